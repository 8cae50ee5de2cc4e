package fileops

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/workhold-go/workhold/backend"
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
	// arrivals holds the nodes that have come to their path, by its foldKey.
	arrivals map[string]map[*node]bool
	// emptied holds the paths that a node has left.
	emptied map[string]bool
	// folding holds the directories that are known to fold names.
	folding map[string]bool
	bodies  map[fileID]*body // of files with several links
	nodes   []*node
	// absent are the paths at which the backend found nothing.
	absent []string
	// readOnlyFiles maps the files under read-only paths to those paths, once needed.
	readOnlyFiles map[fileID]string
}

type fileID struct{ device, inode uint64 }

func idOf(e backend.Entry) fileID { return fileID{e.Device, e.Inode} }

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
	// written is what the first such section called it.
	written string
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
		at: map[string]*node{}, arrivals: map[string]map[*node]bool{}, emptied: map[string]bool{},
		folding: map[string]bool{}, bodies: map[fileID]*body{},
	}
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
	// An earlier section may have put something here under another spelling. Only
	// case can be probed for; where other names collide, commit refuses (P6).
	if alike := t.arrivals[foldKey(here)]; len(alike) > 0 && t.folds(ctx, dir) {
		for n := range alike {
			if strings.EqualFold(path.Base(n.path), name) {
				return n, nil
			}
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
	id := idOf(n.seen)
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
	delete(t.arrivals[foldKey(n.path)], n)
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
	key := foldKey(p.path)
	if t.arrivals[key] == nil {
		t.arrivals[key] = map[*node]bool{}
	}
	t.arrivals[key][n] = true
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
