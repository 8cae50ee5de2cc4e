package fileops

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/fileops/patch"
	"github.com/workhold-go/workhold/internal/lookup"
)

// tree is the workspace as the sections so far have left it: what the backend
// reported, under a layer of changes (P1). Its paths have no symlink in them,
// and are in the spelling that is or will be stored.
type tree struct {
	view *lookup.View
	info backend.Info

	// at holds each path that has been looked at or changed; nil is nothing there.
	at map[string]*node
	// arrivals holds the nodes that came to a path, by that path's foldKey.
	arrivals map[string][]*node
	// emptied holds the paths that a node has left.
	emptied map[string]bool
	// folding holds the directories that are known to fold names.
	folding map[string]bool
	bodies  map[[2]uint64]*body // by device and inode, for hard links
	nodes   []*node
	// absent are the paths at which the backend found nothing.
	absent []string
}

// node is one entry, followed through the patch.
type node struct {
	kind   backend.Kind
	origin string        // where it is on disk; "" if the patch makes it
	seen   backend.Entry // what is at origin
	path   string        // where it is now; "" once removed
	body   *body         // nil unless it is a file

	// report is nil until a section is about this node, and line is that section's.
	report *Change
	line   int
}

// place is where a path as written leads.
type place struct {
	path string // the node's, or else the one that a new node would get
	node *node
	// missing are the parents that do not exist yet, outermost first.
	missing []string
}

func newTree(session backend.Session) *tree {
	return &tree{
		view: lookup.New(session), info: session.Info(),
		at: map[string]*node{}, arrivals: map[string][]*node{}, emptied: map[string]bool{},
		folding: map[string]bool{}, bodies: map[[2]uint64]*body{},
	}
}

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
	return t.view.Prefetch(ctx, func(name string) bool { return t.grantOf(name) == name }, names...)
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

// resolve walks an absolute path. Symlinks are followed, the last one only if
// follow is set.
func (t *tree) resolve(ctx context.Context, name string, follow bool) (place, error) {
	dir, todo := t.start(name)
	// The first linked components of todo come from the text of a symlink.
	for links, linked := 0, 0; len(todo) > 0; {
		part, inLink := todo[0], linked > 0
		if todo, linked = todo[1:], max(0, linked-1); part == "." || part == ".." {
			dir = path.Join(dir, part)
			continue
		}
		here := path.Join(dir, part)
		if isGit(part) && t.grantOf(dir) != "" {
			return place{}, errInGit()
		}
		n, err := t.child(ctx, dir, part)
		switch {
		case t.grantOf(here) == "" && (err != nil || n == nil || (n.kind != backend.Dir && n.kind != backend.Symlink)):
			return place{}, t.errOutside() // say nothing of what is out there
		case err != nil:
			return place{}, err
		case n == nil && inLink:
			return place{}, refuse(KindNotFound, fs.ErrNotExist,
				"a symlink on the way leads to %s, which does not exist. Name the real file instead.", t.show(here))
		case n == nil:
			return missingPlace(here, todo), nil
		case n.kind == backend.Symlink && (follow || len(todo) > 0):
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

// child returns what the name reaches in dir, under whatever spelling.
func (t *tree) child(ctx context.Context, dir, name string) (*node, error) {
	here := path.Join(dir, name)
	n, known := t.at[here]
	if !known && !t.isNew(dir) {
		var err error
		if n, err = t.load(ctx, here); err != nil {
			return nil, err
		}
	}
	if n != nil {
		return n, nil
	}
	// An earlier section may have put something here under another spelling.
	for _, n := range t.arrivals[foldKey(here)] {
		if n.path == "" || path.Dir(n.path) != dir || lookup.Fold(path.Base(n.path)) != lookup.Fold(name) {
			continue
		}
		// Only case can be probed for. Where other names collide, commit refuses (P6).
		if strings.EqualFold(path.Base(n.path), name) && t.folds(ctx, dir) {
			return n, nil
		}
	}
	return nil, nil
}

func (t *tree) isNew(dir string) bool { return t.at[dir] != nil && t.at[dir].origin == "" }

// onDisk returns the nearest ancestor of name that the patch does not create.
func (t *tree) onDisk(name string) string {
	dir := path.Dir(name)
	for t.isNew(dir) {
		dir = path.Dir(dir)
	}
	return dir
}

// folds predicts. If it cannot, the names stay two, and exclusive creation decides.
func (t *tree) folds(ctx context.Context, dir string) bool {
	dir = t.onDisk(path.Join(dir, "x"))
	folds, known := t.folding[dir]
	if !known {
		folds, _ = t.view.FoldsCase(ctx, dir)
		t.folding[dir] = folds
	}
	return folds
}

func foldKey(name string) string {
	dir, base := path.Split(name)
	return dir + lookup.Fold(base)
}

// load brings the entry at name into the tree, under its stored spelling (P5).
func (t *tree) load(ctx context.Context, name string) (*node, error) {
	entry, err := t.view.Entry(ctx, name)
	if err != nil {
		return nil, err
	}
	if entry.Kind == backend.Absent {
		t.at[name], t.absent = nil, append(t.absent, name)
		return nil, nil
	}
	if entry.Spelling == backend.SpellingOther {
		stored, err := t.view.Stored(ctx, name)
		if errors.Is(err, lookup.ErrUnlisted) {
			return nil, nil // a stale cache: trust the listing, and create exclusively
		} else if err != nil {
			return nil, err
		}
		if isGit(stored) {
			return nil, errInGit()
		}
		t.folding[path.Dir(name)] = true
		name = path.Join(path.Dir(name), stored)
		if n, known := t.at[name]; known {
			return n, nil
		}
		if entry, err = t.view.Entry(ctx, name); err != nil || entry.Kind == backend.Absent {
			return nil, err
		}
	}
	n := &node{kind: entry.Kind, origin: name, seen: entry, path: name}
	if n.kind == backend.File {
		n.body = t.bodyOf(n)
	}
	t.at[name], t.nodes = n, append(t.nodes, n)
	return n, nil
}

// bodyOf gives hard links one body, so that an edit through one shows in all.
func (t *tree) bodyOf(n *node) *body {
	id := [2]uint64{n.seen.Device, n.seen.Inode}
	b := t.bodies[id]
	if b == nil {
		b = newBody(&original{path: n.origin, seen: n.seen})
	}
	if n.seen.Links > 1 {
		t.bodies[id] = b
	}
	b.nodes = append(b.nodes, n)
	return b
}

func (t *tree) remove(n *node) {
	t.at[n.path], t.emptied[n.path] = nil, true
	n.path = ""
}

// put brings n to a vacant place, and makes its missing parents.
func (t *tree) put(n *node, p place) {
	for _, dir := range p.missing {
		t.create(backend.Dir, place{path: dir})
	}
	if n.path != "" {
		t.remove(n)
	}
	n.path, t.at[p.path] = p.path, n
	t.arrivals[foldKey(p.path)] = append(t.arrivals[foldKey(p.path)], n)
}

func (t *tree) create(kind backend.Kind, p place) *node {
	n := &node{kind: kind}
	if kind == backend.File {
		n.body = newBody(nil)
		n.body.nodes = []*node{n}
	}
	t.put(n, p)
	t.nodes = append(t.nodes, n)
	return n
}

// relative returns name from the root, if it is inside.
func (t *tree) relative(name string) string { return relativeTo(t.info.Root, name) }

func (t *tree) show(name string) string { return shown(t.relative(name)) }

func relativeTo(root, name string) string {
	if name != root && lookup.Within(root, name) {
		return strings.TrimPrefix(name[len(root):], "/")
	}
	return name
}
