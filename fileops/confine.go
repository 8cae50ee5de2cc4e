package fileops

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/lookup"
)

const maxName = 255

// checkWritten applies the parts of P4 that need only the text of a path.
func (t *tree) checkWritten(written string, maxPath int) error {
	switch {
	case written == "":
		return refuse(KindBadPath, fs.ErrInvalid, "the path is empty. Name a file, relative to the workspace.")
	case len(written) > maxPath:
		return refuse(KindLimit, fs.ErrInvalid, "the path is longer than %d bytes. Use a shorter one.", maxPath)
	case strings.Contains(written, "\x00"):
		return refuse(KindBadPath, fs.ErrInvalid, "the path has a NUL byte in it. Remove that.")
	case strings.HasSuffix(written, "/"):
		return refuse(KindNotFile, backend.ErrNotRegular, "a path that ends in / names a directory. Name the file itself.")
	}
	name := t.absolute(written)
	switch grant := t.grantOf(name); {
	case grant == "" && !path.IsAbs(written): // an absolute path may yet lead in, by a symlink
		return t.errOutside()
	case grant != "" && slices.ContainsFunc(components(name[len(grant):]), isGit):
		return errInGit()
	}
	return nil
}

// isGit reports whether some file system would take name for ".git".
func isGit(name string) bool { return strings.TrimRight(lookup.Fold(name), ". ") == ".git" }

func errInGit() error {
	return refuse(KindProtected, backend.ErrProtected, "it is, or leads into, a .git, which a patch may not change. Use git itself for that.")
}

func (t *tree) errOutside() error {
	return refuse(KindOutside, backend.ErrOutsideGrants,
		"it is, or leads, outside the workspace. Use a path inside %s, relative to it.", shown(t.info.Root))
}

func (t *tree) errReadOnly(readOnly string) error {
	return refuse(KindProtected, backend.ErrProtected, "this would change %s, which is read-only. Leave it out of the patch.", t.show(readOnly))
}

// permit refuses a change at a resolved path that the grants do not allow.
func (t *tree) permit(ctx context.Context, name string) error {
	grant := t.grantOf(name)
	if grant == "" {
		return t.errOutside()
	}
	if slices.ContainsFunc(components(name[len(grant):]), isGit) {
		return errInGit()
	}
	for _, readOnly := range t.info.ReadOnly {
		switch inside, err := t.under(ctx, readOnly, grant, name); {
		case err != nil:
			return err
		case inside:
			return t.errReadOnly(readOnly)
		}
	}
	return nil
}

// under reports whether a change at name could alter readOnly: by its text, by
// another spelling, or through a second mount of it.
func (t *tree) under(ctx context.Context, readOnly, grant, name string) (bool, error) {
	if lookup.Within(readOnly, name) || lookup.Within(name, readOnly) {
		return true, nil
	}
	if lookup.Within(lookup.Fold(readOnly), lookup.Fold(name)) {
		if distinct, err := t.distinct(ctx, readOnly, name); !distinct {
			return true, err
		}
	}
	protected, err := t.view.Entry(ctx, readOnly)
	if n := t.at[name]; n != nil && n.seen.Links == 1 && lookup.SameInode(n.seen, protected) {
		return true, nil
	}
	if err != nil || protected.Kind != backend.Dir {
		return false, nil //nolint:nilerr // what the user cannot examine, no second mount lets them change
	}
	for dir := path.Dir(name); len(dir) > len(grant); dir = path.Dir(dir) {
		if n := t.at[dir]; n != nil && lookup.SameInode(n.seen, protected) {
			return true, nil
		}
	}
	return false, nil
}

// distinct reports whether the disk proves two paths that fold together to be
// two: where they first differ, readOnly is stored as it is spelt, and name is
// no mere spelling. Absence proves nothing, since FUSE caches it.
func (t *tree) distinct(ctx context.Context, readOnly, name string) (bool, error) {
	a, b := components(readOnly), components(name)
	i := 0
	for a[i] == b[i] {
		i++
	}
	protected, errA := t.view.Entry(ctx, "/"+path.Join(a[:i+1]...))
	other, errB := t.view.Entry(ctx, "/"+path.Join(b[:i+1]...))
	if err := errors.Join(errA, errB); err != nil {
		return false, err
	}
	return protected.Kind != backend.Absent && protected.Spelling == backend.SpellingStored &&
		(other.Kind == backend.Absent || other.Spelling == backend.SpellingStored), nil
}

// permitContent refuses to change the bytes or mode of a file that has a hard
// link under a read-only path.
func (t *tree) permitContent(ctx context.Context, n *node) error {
	if n.seen.Links < 2 {
		return nil
	}
	if t.readOnlyFiles == nil {
		files := map[fileID]string{}
		for _, readOnly := range t.info.ReadOnly {
			entry, err := t.view.Entry(ctx, readOnly)
			if err == nil {
				err = t.eachFile(ctx, readOnly, entry, func(file backend.Entry) { files[idOf(file)] = readOnly })
			}
			if err != nil {
				return err
			}
		}
		t.readOnlyFiles = files
	}
	if readOnly, linked := t.readOnlyFiles[idOf(n.seen)]; linked {
		return t.errReadOnly(readOnly)
	}
	return nil
}

func (t *tree) eachFile(ctx context.Context, name string, entry backend.Entry, visit func(backend.Entry)) error {
	if entry.Kind != backend.Dir {
		visit(entry)
		return entry.Err
	}
	entries, err := t.view.List(ctx, name)
	for _, child := range entries {
		if err == nil {
			err = t.eachFile(ctx, path.Join(name, child.Name), child, visit)
		}
	}
	return err
}

// permitEntry refuses to add or remove an entry where the user may not.
func (t *tree) permitEntry(ctx context.Context, p place) error {
	if err := t.permit(ctx, p.path); err != nil {
		return err
	}
	top := p.path
	if len(p.missing) > 0 {
		top = p.missing[0]
	}
	dir := t.onDisk(top)
	// In a directory that exists, the disk has already had its say.
	if slices.ContainsFunc(components(p.path[len(dir):])[1:], func(name string) bool { return len(name) > maxName }) {
		return refuse(KindBadPath, fs.ErrInvalid, "a name in it is longer than %d bytes. Use a shorter one.", maxName)
	}
	entry, err := t.view.Entry(ctx, dir)
	if err == nil && !entry.Writable {
		return refuse(KindPermission, fs.ErrPermission,
			"the directory %s is not writable, so no file can be added to it or removed from it. Change its permissions first.", t.show(dir))
	}
	return err
}
