// Package identity answers questions about paths by asking the file system,
// never by comparing strings alone: where does this lead, are these two one
// file or one entry, is this inside that, and how is this name stored?
//
// Each answer is yes, no or an error. A probe that fails is an error, never
// "different". Paths are absolute and slash-separated, in the namespace of the
// [backend.Identity] that is asked. An answer holds for the moment of asking.
package identity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/lookup"
)

// Resolution is where a path leads, and how.
type Resolution struct {
	// Path is clean and has no symlink in it.
	Path string
	// Existing is the longest part of Path that exists.
	Existing string
	// Links are the symlinks that were followed, each by its own resolved path.
	Links []string
}

// Resolve follows every symlink in name, as the kernel would: "link/.." is the
// parent of the link's target. A tail that does not exist yet is kept. A loop,
// a link to nothing, an unreadable or non-directory component, and ".." in the
// missing tail are each an *fs.PathError that names the component.
func Resolve(ctx context.Context, id backend.Identity, name string) (string, error) {
	r, err := Trace(ctx, id, name)
	return r.Path, err
}

// Trace is Resolve with the details.
func Trace(ctx context.Context, id backend.Identity, name string) (Resolution, error) {
	return trace(ctx, lookup.New(id), name)
}

var errDangling = fmt.Errorf("a symlink to nothing: %w", fs.ErrNotExist)

// part is one component still to be walked, and the link whose text it is from.
type part struct{ name, link string }

func split(name, link string) []part {
	var parts []part
	for p := range strings.SplitSeq(name, "/") {
		if p != "" {
			parts = append(parts, part{p, link})
		}
	}
	return parts
}

func trace(ctx context.Context, view *lookup.View, name string) (Resolution, error) {
	if !path.IsAbs(name) || strings.Contains(name, "\x00") {
		return refuse(name, fmt.Errorf("%w: the path must be absolute and free of NUL", fs.ErrInvalid))
	}
	if err := view.Prefetch(ctx, nil, path.Clean(name)); err != nil {
		return Resolution{}, err
	}
	r := Resolution{Path: "/"}
	for todo := split(name, ""); len(todo) > 0; {
		next := path.Join(r.Path, todo[0].name)
		entry, err := view.Entry(ctx, next)
		if err != nil {
			return refuse(next, err)
		}
		switch {
		case entry.Kind == backend.Absent:
			return keepTail(r, todo)
		case entry.Kind == backend.Symlink:
			if r.Links = append(r.Links, next); len(r.Links) > lookup.MaxLinks {
				return refuse(next, lookup.ErrLoop)
			}
			if path.IsAbs(entry.Target) {
				r.Path = "/"
			}
			todo = append(split(entry.Target, next), todo[1:]...)
		case entry.Kind != backend.Dir && len(todo) > 1:
			return refuse(next, backend.ErrNotDir)
		default:
			r.Path, todo = next, todo[1:]
		}
	}
	r.Existing = r.Path
	return r, nil
}

func keepTail(r Resolution, tail []part) (Resolution, error) {
	if link := tail[0].link; link != "" {
		return refuse(link, errDangling)
	}
	r.Existing = r.Path
	names := []string{r.Path}
	for _, p := range tail {
		if p.name == ".." {
			return refuse(path.Join(names...), fmt.Errorf(`".." follows a missing directory: %w`, fs.ErrNotExist))
		}
		names = append(names, p.name)
	}
	r.Path = path.Join(names...)
	return r, nil
}

func refuse(name string, err error) (Resolution, error) {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return Resolution{}, &fs.PathError{Op: "resolve", Path: name, Err: err}
}

// traceParent resolves all of name but its last component.
func traceParent(ctx context.Context, view *lookup.View, name string) (string, error) {
	dir, base := path.Split(name)
	if base == "" || base == "." || base == ".." || strings.Contains(base, "\x00") {
		dir, base = name, ""
	}
	r, err := trace(ctx, view, dir)
	return path.Join(r.Path, base), err
}
