package identity

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/lookup"
)

// SameFile reports whether a and b lead to one file, following symlinks. Two
// hard links are one file. A path that leads to nothing is no file.
func SameFile(ctx context.Context, id backend.Identity, a, b string) (bool, error) {
	view := lookup.New(id)
	var paths [2]string
	var entries [2]backend.Entry
	for i, name := range []string{a, b} {
		r, err := trace(ctx, view, name)
		if err != nil || r.Existing != r.Path {
			return false, unlessMissing(err)
		}
		if paths[i], entries[i], err = stored(ctx, view, r.Path); err != nil {
			return false, err
		}
	}
	if lookup.SameInode(entries[0], entries[1]) {
		return true, nil
	}
	return samePlace(ctx, view, paths[0], paths[1])
}

// SameEntry reports whether a and b are one name in one directory, so that
// removing one removes the other. Symlinks are followed but for the last
// component. Two hard links are two entries, as are a symlink and its target;
// two spellings on a disk that folds them are one. A missing path is no entry.
func SameEntry(ctx context.Context, id backend.Identity, a, b string) (bool, error) {
	view := lookup.New(id)
	var paths [2]string
	for i, name := range []string{a, b} {
		resolved, err := traceParent(ctx, view, name)
		if err == nil {
			paths[i], _, err = stored(ctx, view, resolved)
		}
		if err != nil {
			return false, unlessMissing(err)
		}
	}
	if path.Base(paths[0]) != path.Base(paths[1]) {
		return false, nil
	}
	return samePlace(ctx, view, path.Dir(paths[0]), path.Dir(paths[1]))
}

// Contains reports whether name is dir or lies inside it, once both are
// resolved. It sees through other spellings and bind mounts of dir. Parts that
// do not exist yet are compared byte for byte.
func Contains(ctx context.Context, id backend.Identity, dir, name string) (bool, error) {
	view := lookup.New(id)
	outer, err := trace(ctx, view, dir)
	if err != nil {
		return false, err
	}
	inner, err := trace(ctx, view, name)
	if err != nil {
		return false, err
	}
	if lookup.Within(outer.Path, inner.Path) {
		return true, nil
	}
	if outer.Existing != outer.Path {
		if !lookup.Within(outer.tail(), inner.tail()) {
			return false, nil
		}
		return samePlace(ctx, view, outer.Existing, inner.Existing)
	}
	for at := inner.Existing; ; at = path.Dir(at) {
		if same, err := samePlace(ctx, view, outer.Path, at); same || err != nil || at == "/" {
			return same, err
		}
	}
}

// Spelling returns the last component of name as its directory stores it. That
// differs from what was asked only on a disk that folds case or Unicode form.
// If nothing is there the error is fs.ErrNotExist.
func Spelling(ctx context.Context, id backend.Identity, name string) (string, error) {
	view := lookup.New(id)
	resolved, err := traceParent(ctx, view, name)
	if err != nil {
		return "", err
	}
	return view.Stored(ctx, resolved)
}

func (r Resolution) tail() string {
	return path.Join("/", strings.TrimPrefix(r.Path, r.Existing))
}

// stored returns name with its last component as stored, and the entry under
// that spelling: FUSE may answer for any other from a stale cache.
func stored(ctx context.Context, view *lookup.View, name string) (string, backend.Entry, error) {
	base, err := view.Stored(ctx, name)
	if err != nil {
		return "", backend.Entry{}, err
	}
	name = path.Join(path.Dir(name), base)
	entry, err := view.Entry(ctx, name)
	return name, entry, err
}

// samePlace compares two resolved paths that exist. Where inode numbers differ
// but the names could be spellings of one, the listings decide.
func samePlace(ctx context.Context, view *lookup.View, a, b string) (bool, error) {
	if a == b {
		return true, nil
	}
	first, errA := view.Entry(ctx, a)
	second, errB := view.Entry(ctx, b)
	switch {
	case errA != nil || errB != nil:
		return false, errors.Join(errA, errB)
	case lookup.SameInode(first, second):
		return true, nil
	case first.Device != second.Device, lookup.Fold(path.Base(a)) != lookup.Fold(path.Base(b)):
		return false, nil
	}
	if same, err := samePlace(ctx, view, path.Dir(a), path.Dir(b)); !same {
		return false, err
	}
	nameA, errA := view.Stored(ctx, a)
	nameB, errB := view.Stored(ctx, b)
	if err := errors.Join(errA, errB); err != nil {
		return false, err
	}
	return nameA == nameB, nil
}

// unlessMissing turns the errors that prove absence into a plain "no".
func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, backend.ErrNotDir) {
		return nil
	}
	return err
}
