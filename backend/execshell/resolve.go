package execshell

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/workhold-go/workhold/backend"
)

const maxLinks = 40

// resolveReadOnly gives each path as itself, in its resolved directory, and then
// as what it leads to.
func (sh *shell) resolveReadOnly(ctx context.Context, root string, paths []string) ([]string, error) {
	var trails []*trail
	for _, name := range paths {
		if !path.IsAbs(name) {
			name = root + "/" + name
		}
		trails = append(trails, newTrail(name, false), newTrail(name, true))
	}
	resolved, err := sh.follow(ctx, trails)
	return unique(resolved), err
}

// resolve follows the links in absolute paths, and spells them as stored.
func (sh *shell) resolve(ctx context.Context, paths []string) ([]string, error) {
	trails := make([]*trail, len(paths))
	for i, name := range paths {
		trails[i] = newTrail(name, true)
	}
	return sh.follow(ctx, trails)
}

// A trail is a path on its way to being resolved. A missing tail is kept.
type trail struct {
	done       string
	rest       []string
	followLast bool
	links      int
}

func newTrail(name string, followLast bool) *trail {
	return &trail{done: "/", rest: components(name), followLast: followLast}
}

func components(name string) []string {
	return slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
}

// follow takes all trails along together: one round trip, and one more for each
// link or other spelling on the longest.
func (sh *shell) follow(ctx context.Context, trails []*trail) ([]string, error) {
	for {
		var asked []string
		for _, t := range trails {
			name := t.done
			for _, part := range t.rest {
				name = path.Join(name, part)
				asked = append(asked, name)
			}
		}
		if len(asked) == 0 {
			break
		}
		entries, err := sh.identify(ctx, []string{"/"}, asked)
		if err != nil {
			return nil, err
		}
		for _, t := range trails {
			own := entries[:len(t.rest)]
			entries = entries[len(own):]
			if err := t.advance(ctx, sh, own); err != nil {
				return nil, err
			}
		}
	}
	resolved := make([]string, len(trails))
	for i, t := range trails {
		resolved[i] = t.done
	}
	return resolved, nil
}

// advance goes as far as entries, one for each component, are valid.
func (t *trail) advance(ctx context.Context, sh *shell, entries []backend.Entry) error {
	for _, e := range entries {
		name := path.Join(t.done, t.rest[0])
		t.rest = t.rest[1:]
		switch {
		case e.Err != nil:
			return e.Err
		case e.Kind == backend.Symlink && (t.followLast || len(t.rest) > 0):
			if t.links++; t.links > maxLinks {
				return pathError("resolve", name, fmt.Errorf("%w: the links form a loop", backend.ErrSymlink))
			}
			if t.rest = append(components(e.Target), t.rest...); path.IsAbs(e.Target) {
				t.done = "/"
			}
			return nil
		case e.Spelling == backend.SpellingOther:
			stored, err := sh.spelling(ctx, path.Dir(name), e)
			t.done = path.Join(path.Dir(name), stored)
			return err
		}
		t.done = name
	}
	return nil
}

// spelling finds the listed name of an entry that was asked for by another. A
// disk that gives each spelling its own inode folds nothing but case.
func (sh *shell) spelling(ctx context.Context, dir string, e backend.Entry) (string, error) {
	listings, err := sh.list(ctx, nil, []string{dir})
	if err != nil {
		return "", err
	}
	var byInode, byCase []string
	for _, listed := range listings[0].Entries {
		if listed.Device == e.Device && listed.Inode == e.Inode {
			byInode = append(byInode, listed.Name)
		}
		if strings.EqualFold(listed.Name, e.Name) {
			byCase = append(byCase, listed.Name)
		}
	}
	switch {
	case listings[0].Err != nil:
		return "", listings[0].Err
	case len(byInode) == 1:
		return byInode[0], nil
	case len(byCase) == 1:
		return byCase[0], nil
	case len(byInode) == 0 && len(byCase) == 0:
		return e.Name, nil // hidden from listings, like .zfs
	}
	return "", pathError("resolve", path.Join(dir, e.Name),
		fmt.Errorf("%w: several entries could be meant; spell it as its directory lists it", fs.ErrInvalid))
}
