package fileops

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"sync"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/fileops/patch"
)

// planner runs a patch's sections against a tree. Which entries come and go
// never depends on their bytes, so it settles that first, and notes the edits
// for when every file that they need has been read in one batch.
type planner struct {
	*tree
	config   config
	edits    []edit
	problems []Problem
	hashing  sync.WaitGroup
	// moved maps the source of each move to the node at its destination: itself,
	// unless it overwrote a file.
	moved map[*node]*node
}

func (p *planner) section(ctx context.Context, s *patch.Section) error {
	at, err := p.locate(ctx, s.Path, toEntry)
	if err != nil {
		return err
	}
	if s.Op == patch.Add {
		return p.add(ctx, s, at)
	}
	if at.node == nil {
		return p.errNotFound(ctx, s, at)
	}
	if s.Op == patch.Delete {
		return p.delete(ctx, s, at)
	}
	return p.update(ctx, s, at)
}

func (p *planner) errNotFound(ctx context.Context, s *patch.Section, at place) error {
	advice := "Check the path, or use Add File to create it."
	if s.Op == patch.Delete || s.MoveTo != "" {
		advice = "Check the path."
	}
	if p.emptied[at.path] {
		advice = "An earlier section of this patch has moved or deleted it."
	} else if len(at.missing) == 0 && !p.isNew(path.Dir(at.path)) {
		if like := p.view.Like(ctx, at.path); len(like) > 0 {
			advice = "Did you mean " + p.show(path.Join(path.Dir(at.path), like[0].Name)) + "?"
		}
	}
	return refuse(KindNotFound, fs.ErrNotExist, "there is no such file. %s", advice)
}

// locate resolves a path as written, to a file, a symlink or a vacant place.
func (p *planner) locate(ctx context.Context, written string, how walk) (place, error) {
	if err := p.checkWritten(written, p.config.limits.PathBytes); err != nil {
		return place{}, err
	}
	at, err := p.resolve(ctx, p.absolute(written), how)
	switch {
	case err != nil:
		return at, err
	case p.grantOf(at.path) == "":
		return place{}, p.errOutside()
	case at.node != nil && at.node.kind != backend.File && at.node.kind != backend.Symlink:
		return place{}, refuse(KindNotFile, backend.ErrNotRegular,
			"it is a %s, and only files and symlinks can be patched, moved or deleted. Name the file itself.", at.node.kind)
	}
	return at, nil
}

// add follows P7 and P13.
func (p *planner) add(ctx context.Context, s *patch.Section, at place) error {
	n := at.node
	switch {
	case n != nil && !p.config.overwrite:
		return refuse(KindExists, fs.ErrExist, "a %s exists there already%s. Use Update File to change it, or Delete File first to replace it.",
			n.kind, p.storedAs(n, s.Path))
	case n != nil && n.kind == backend.File:
		if err := p.permitWrite(ctx, n); err != nil {
			return err
		}
	default:
		if err := p.permitEntry(ctx, at); err != nil {
			return err
		}
		if n != nil {
			p.remove(n)
		}
		n = p.create(backend.File, at)
	}
	n.body.source = nil
	n.body.setMode(s.Mode)
	p.edits = append(p.edits, edit{section: s, body: n.body})
	n.record(s, Change{Action: Added, Path: path.Clean(s.Path)})
	return nil
}

// delete follows P9.
func (p *planner) delete(ctx context.Context, s *patch.Section, at place) error {
	n := at.node
	if err := p.permitEntry(ctx, at); err != nil {
		return err
	}
	if s.NeedsContent() {
		if n.kind != backend.File {
			return refuse(KindNotFile, backend.ErrNotRegular, "it is a symlink, and the diff deletes a file. Use Delete File to remove the link.")
		}
		if err := p.edit(s, n, nil); err != nil {
			return err
		}
	}
	p.remove(n)
	n.record(s, Change{Action: Deleted, Path: path.Clean(s.Path)})
	return nil
}

// update follows P8, and then moves.
func (p *planner) update(ctx context.Context, s *patch.Section, at place) error {
	n, file := at.node, at.node
	touches := s.NeedsContent() || s.Mode != patch.ModeKeep
	if touches && n.kind == backend.Symlink {
		target, err := p.locate(ctx, s.Path, toTarget)
		if err != nil {
			return err
		}
		file = target.node
	}
	reported := file
	if s.MoveTo != "" {
		reported = n
	}
	if reported.report == nil {
		reported.record(s, Change{Action: Modified, Path: path.Clean(s.Path)})
	}
	if s.NeedsContent() {
		if err := errors.Join(p.permitWrite(ctx, file), p.edit(s, file, reported.report)); err != nil {
			return err
		}
	}
	if s.Mode != patch.ModeKeep {
		if err := errors.Join(p.permit(ctx, file.path), p.permitContent(ctx, file)); err != nil {
			return err
		}
		file.body.setMode(s.Mode)
	}
	if s.MoveTo == "" {
		return nil
	}
	return p.move(ctx, s, n)
}

func (p *planner) permitWrite(ctx context.Context, n *node) error {
	if err := p.permit(ctx, n.path); err != nil {
		return err
	}
	if n.origin != "" && !n.seen.Writable {
		return refuse(KindPermission, fs.ErrPermission, "the file is not writable (mode %04o). Change its permissions first, or leave it alone.", n.seen.Mode.Perm())
	}
	return p.permitContent(ctx, n)
}

// edit notes that a section needs the bytes of n.
func (p *planner) edit(s *patch.Section, n *node, report *Change) error {
	if source := n.body.source; source != nil {
		if limit := p.config.limits.FileBytes; source.seen.Size > limit {
			return refuse(KindLimit, nil, "the file has %d bytes, and hunks apply only up to %d. Change it by other means.", source.seen.Size, limit)
		}
		source.need, source.by = needBytes, s
	}
	p.edits = append(p.edits, edit{section: s, body: n.body, report: report})
	return nil
}

// storedAs points out that an entry was reached under another spelling.
func (p *planner) storedAs(n *node, written string) string {
	if path.Base(n.path) == path.Base(written) {
		return ""
	}
	return " (as " + shown(path.Base(n.path)) + ", which this disk takes for the same name)"
}

func (n *node) record(s *patch.Section, report Change) {
	n.report, n.line, n.written = &report, s.Line, cmp.Or(n.written, report.Path)
}
