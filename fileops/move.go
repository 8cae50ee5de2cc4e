package fileops

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/fileops/patch"
	"github.com/workhold-go/workhold/internal/lookup"
)

// move follows P10 to P14.
func (p *planner) move(ctx context.Context, s *patch.Section, n *node) error {
	from := place{path: n.path, node: n}
	to, err := p.locate(ctx, s.MoveTo, toEntry)
	if errors.Is(err, backend.ErrNotDir) && to.node == n { // into a directory that takes the file's name
		p.remove(n)
		to, err = p.locate(ctx, s.MoveTo, toEntry)
	}
	if err != nil {
		return atDestination(s, err)
	}
	if to.node != nil && to.node != n {
		if same, err := p.sameEntry(ctx, n, to.node); same || err != nil {
			return atDestination(s, err) // P11, through a second mount
		}
	}
	if to.node == n {
		spelling := path.Base(p.absolute(s.MoveTo))
		if spelling == path.Base(n.path) || spelling == path.Base(p.absolute(s.Path)) {
			return nil // P11
		}
		to = place{path: path.Join(path.Dir(n.path), spelling)} // P12
	}
	if err := p.permitEntry(ctx, from); err != nil {
		return err
	}
	arrived := n
	if to.node != nil {
		arrived, err = p.replace(ctx, s, n, to)
	} else if err = p.permitEntry(ctx, to); err == nil {
		p.put(n, to)
	}
	if err != nil {
		return atDestination(s, err)
	}
	p.moved[n] = arrived
	report := n.report
	if report.From == "" && n.origin != "" {
		report.Action, report.From = Modified, n.written
	}
	report.Path = path.Clean(s.MoveTo)
	n.report, arrived.report, arrived.line = nil, report, s.Line
	return nil
}

// replace moves n onto another entry (P13, P14), and returns the one that is
// there afterwards.
func (p *planner) replace(ctx context.Context, s *patch.Section, n *node, to place) (*node, error) {
	old := to.node
	if !p.config.overwrite {
		return nil, refuse(KindExists, fs.ErrExist, "a %s exists there already%s. Choose another name, or delete it first to replace it.",
			old.kind, p.storedAs(old, s.MoveTo))
	}
	if n.kind == backend.File && old.kind == backend.File {
		if old.body != n.body {
			if err := p.permitWrite(ctx, old); err != nil {
				return nil, err
			}
			old.body.source = n.body.source
			old.body.setMode(s.Mode)
			p.edits = append(p.edits, edit{section: s, body: old.body, copyOf: n.body})
		}
		p.remove(n)
		return old, nil
	}
	switch leads, err := p.leadsTo(ctx, n, old); {
	case err != nil:
		return nil, err
	case leads:
		p.remove(n)
		return old, nil
	}
	if err := p.permitEntry(ctx, to); err != nil {
		return nil, err
	}
	p.remove(old)
	p.put(n, to)
	return n, nil
}

// leadsTo reports whether following link, step by step, passes target. If it
// does, putting the link in target's place would leave a loop and no file.
func (p *planner) leadsTo(ctx context.Context, link, target *node) (bool, error) {
	var passed []*node
	for link.kind == backend.Symlink && !slices.Contains(passed, link) {
		passed = append(passed, link)
		name := link.seen.Target
		if !path.IsAbs(name) {
			name = path.Dir(link.path) + "/" + name
		}
		next, err := p.resolve(ctx, name, anywhere)
		if _, leadsNowhere := errors.AsType[*refusal](err); leadsNowhere {
			return false, nil
		} else if err != nil || next.node == nil { // a probe that fails is never "different" (P5)
			return false, err
		}
		link = next.node
		if same, err := p.sameEntry(ctx, link, target); same || err != nil {
			return same, err
		}
	}
	return false, nil
}

// sameEntry reports whether two nodes are one entry after all, as they are when
// a directory is mounted twice.
func (p *planner) sameEntry(ctx context.Context, a, b *node) (bool, error) {
	if a == b || a.path != a.origin || b.path != b.origin || lookup.Fold(path.Base(a.path)) != lookup.Fold(path.Base(b.path)) {
		return a == b, nil
	}
	dirA, errA := p.view.Entry(ctx, path.Dir(a.path))
	dirB, errB := p.view.Entry(ctx, path.Dir(b.path))
	switch err := errors.Join(errA, errB); {
	case err != nil, !lookup.SameInode(dirA, dirB):
		return false, err
	case path.Base(a.path) == path.Base(b.path):
		return true, nil
	case a.seen.Spelling == backend.SpellingStored && b.seen.Spelling == backend.SpellingStored:
		return false, nil
	}
	return false, refuse(KindPermission, fs.ErrPermission,
		"its directory cannot be listed, so the two names may be spellings of one file. Make the directory readable.")
}

func atDestination(s *patch.Section, err error) error {
	if err == nil {
		return nil
	}
	problem := asProblem(err)
	problem.Detail = "cannot move it to " + shown(s.MoveTo) + ": " + problem.Detail
	return &refusal{problem}
}
