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

// resolveReadOnly gives what each path leads to, after the links on the way:
// replacing any of them would give the path other content.
func (sh *shell) resolveReadOnly(ctx context.Context, root string, paths []string) ([]string, error) {
	absolute := make([]string, len(paths))
	for i, name := range paths {
		if absolute[i] = name; !path.IsAbs(name) {
			absolute[i] = root + "/" + name
		}
	}
	trails, err := sh.resolve(ctx, absolute)
	var resolved []string
	for _, t := range trails {
		resolved = append(append(resolved, t.links...), t.done)
	}
	return unique(resolved), err
}

// A trail is a path on its way to being resolved. A missing tail is kept.
type trail struct {
	done  string
	rest  []string
	links []string
}

func components(name string) []string {
	return slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
}

// resolve follows the links in absolute paths, and spells them as stored. All go
// along together: one round trip, and more for each link or other spelling.
func (sh *shell) resolve(ctx context.Context, paths []string) ([]*trail, error) {
	trails := make([]*trail, len(paths))
	for i, name := range paths {
		trails[i] = &trail{done: "/", rest: components(name)}
	}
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
			return trails, nil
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
}

// advance goes as far as entries, one for each component, are valid.
func (t *trail) advance(ctx context.Context, sh *shell, entries []backend.Entry) error {
	for _, e := range entries {
		asked := path.Join(t.done, t.rest[0])
		name := asked
		if t.rest = t.rest[1:]; e.Err != nil {
			return e.Err
		}
		if e.Spelling == backend.SpellingOther {
			stored, err := sh.spelling(ctx, path.Dir(asked), e)
			if err != nil {
				return err
			}
			name = path.Join(path.Dir(asked), stored)
		}
		if e.Kind == backend.Symlink {
			if t.links = append(t.links, name); len(t.links) > maxLinks {
				return pathError("resolve", name, fmt.Errorf("%w: the links form a loop", backend.ErrSymlink))
			}
			if t.rest = append(components(e.Target), t.rest...); path.IsAbs(e.Target) {
				t.done = "/"
			}
			return nil
		}
		if t.done = name; name != asked {
			return nil
		}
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
