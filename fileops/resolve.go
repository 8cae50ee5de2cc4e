package fileops

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/fileops/patch"
	"github.com/workhold-go/workhold/internal/lookup"
)

// absolute resolves "." and ".." as text (P4).
func (t *tree) absolute(written string) string {
	if path.IsAbs(written) {
		return path.Clean(written)
	}
	return path.Join(t.info.Root, written)
}

// grantOf returns the first grant that holds name, or "".
func (t *tree) grantOf(name string) string {
	for _, grant := range t.info.Grants {
		if lookup.Within(grant, name) {
			return grant
		}
	}
	return ""
}

// prefetch asks in one round trip for all that the sections name.
func (t *tree) prefetch(ctx context.Context, sections []patch.Section, maxPath int) error {
	names := append([]string{t.info.Root}, t.info.ReadOnly...)
	for _, s := range sections {
		for _, written := range [...]string{s.Path, s.MoveTo} {
			if t.checkWritten(written, maxPath) == nil {
				names = append(names, t.absolute(written))
			}
		}
	}
	// Each detour costs one more round trip for all paths, not one for each.
	for detours := 0; len(names) > 0 && detours < lookup.MaxLinks; detours++ {
		if err := t.view.Prefetch(ctx, func(name string) bool { return t.grantOf(name) == name }, names...); err != nil {
			return err
		}
		for i, name := range names {
			names[i] = t.detour(ctx, name)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == "" || len(name) > maxPath })
	}
	return nil
}

// detour guesses where a prefetched path goes on after its first symlink or
// other spelling, or returns "" if it has neither. Resolve has the last word.
func (t *tree) detour(ctx context.Context, name string) string {
	for end := len(t.grantOf(name)); end < len(name); {
		end += 1 + strings.IndexByte(name[end+1:]+"/", '/')
		at, rest := name[:end], name[end:]
		entry, _ := t.view.Entry(ctx, at)
		switch {
		case entry.Spelling == backend.SpellingOther:
			if stored, err := t.view.Stored(ctx, at); err == nil {
				return path.Join(path.Dir(at), stored, rest)
			}
			return ""
		case entry.Kind == backend.Symlink && path.IsAbs(entry.Target):
			return path.Join(entry.Target, rest)
		case entry.Kind == backend.Symlink:
			return path.Join(path.Dir(at), entry.Target, rest)
		case entry.Kind != backend.Dir:
			return ""
		}
	}
	return ""
}

// start returns where the walk of an absolute path begins, and what is left of
// it. Grants were resolved when the session opened.
func (t *tree) start(name string) (dir string, rest []string) {
	if dir = t.grantOf(name); dir == "" {
		dir = "/"
	}
	return dir, components(name[len(dir):])
}

func components(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// walk says how resolve goes. Symlinks in the parents are always followed.
type walk uint8

const (
	toEntry  walk = iota // stop at a last symlink
	toTarget             // follow that too
	anywhere             // as toEntry, but only to look, so past the grants and into .git
)

// resolve walks an absolute path.
func (t *tree) resolve(ctx context.Context, name string, how walk) (place, error) {
	dir, todo := t.start(name)
	// The first linked components of todo come from the text of a symlink.
	for links, linked := 0, 0; len(todo) > 0; {
		part, inLink := todo[0], linked > 0
		if todo, linked = todo[1:], max(0, linked-1); part == "." || part == ".." {
			dir = path.Join(dir, part)
			continue
		}
		here := path.Join(dir, part)
		if how != anywhere && isGit(part) && t.grantOf(dir) != "" {
			return place{}, errInGit()
		}
		n, err := t.child(ctx, dir, part)
		switch {
		case how != anywhere && t.grantOf(here) == "" && (err != nil || n == nil || (n.kind != backend.Dir && n.kind != backend.Symlink)):
			return place{}, t.errOutside() // say nothing of what is out there
		case err != nil:
			return place{}, err
		case n == nil && inLink:
			return place{}, refuse(KindNotFound, fs.ErrNotExist,
				"a symlink on the way leads to %s, which does not exist. Name the real file instead.", t.show(here))
		case n == nil:
			return missingPlace(here, todo), nil
		case n.kind == backend.Symlink && (how == toTarget || len(todo) > 0):
			if links++; links > lookup.MaxLinks {
				return place{}, refuse(KindBadPath, lookup.ErrLoop, "its symlinks form a loop. Name the real file instead.")
			}
			target := components(n.seen.Target)
			if path.IsAbs(n.seen.Target) {
				dir, target = t.start(n.seen.Target)
			}
			todo, linked = append(target, todo...), linked+len(target)
		case len(todo) == 0:
			return place{path: n.path, node: n}, nil
		case n.kind != backend.Dir:
			return place{node: n}, refuse(KindBadPath, backend.ErrNotDir,
				"%s is a %s, so nothing can be inside it. Choose another path, or delete it first.", t.show(n.path), n.kind)
		default:
			dir = n.path
		}
	}
	return place{path: dir, node: &node{kind: backend.Dir, origin: dir, path: dir}}, nil
}

func missingPlace(name string, rest []string) place {
	p := place{path: name}
	for _, part := range rest {
		p.missing, p.path = append(p.missing, p.path), path.Join(p.path, part)
	}
	return p
}
