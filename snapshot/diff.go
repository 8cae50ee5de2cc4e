package snapshot

import (
	"context"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/snapshot/internal/catalog"
	"github.com/workhold-go/workhold/snapshot/internal/object"
)

// Workspace stands, as the second id of a diff, for the workspace as it is now.
const Workspace = ""

// Action is what happened to a path.
type Action string

// The actions. A new mode, owner or kind is a modification too.
const (
	Added    Action = "A"
	Modified Action = "M"
	Deleted  Action = "D"
)

// Change is one path that differs.
type Change struct {
	Action Action `json:"action"`
	// Path is relative to the root, which is ".".
	Path string `json:"path"`
}

// Diff is how two trees differ.
type Diff struct {
	// Changes are in the tree's order. A directory that came or went is listed
	// only if nothing in it is.
	Changes []Change `json:"changes"`
	// NotCovered are paths that cannot be compared, since one side has left
	// them out and the other has not.
	NotCovered []backend.Omission `json:"not_covered,omitempty"`
	// Warnings are as in backend.Snapshot.
	Warnings []string `json:"warnings,omitempty"`
}

// Diff returns the paths that differ between two snapshots, or between one and
// Workspace. The latter scans as a restore would, but takes no snapshot.
func (s *Store) Diff(ctx context.Context, from, to string) (*Diff, error) {
	return s.compare(ctx, from, to, func(*objects, string, object.Entry, object.Entry) error { return nil })
}

// differ finds changes, and hands each to visit.
type differ struct {
	*objects
	ctx   context.Context
	diff  Diff
	visit func(o *objects, path string, old, now object.Entry) error
}

func (s *Store) compare(ctx context.Context, from, to string, visit func(*objects, string, object.Entry, object.Entry) error) (*Diff, error) {
	d := &differ{ctx: ctx, diff: Diff{Changes: []Change{}}, visit: visit}
	run := func(v *view) error {
		d.objects = v.objects
		old, err := v.find(from)
		if err != nil {
			return err
		}
		if to == Workspace {
			d.diff.Warnings = v.tx.Recovery.Notes()
			guide, err := v.guideTo(old)
			if err != nil {
				return v.advise(err)
			}
			return v.capture(ctx, guide, nil, func(c *capture) error { return d.roots(old.Content, c.Content) })
		}
		now, err := v.find(to)
		if err != nil {
			return err
		}
		return v.advise(d.roots(old.Content, now.Content))
	}
	var err error
	if to == Workspace {
		err = s.write(ctx, run)
	} else {
		var v *view
		if v, err = s.read(ctx); err == nil {
			defer v.close()
			err = run(v)
		}
	}
	if err != nil {
		return nil, err
	}
	return &d.diff, nil
}

func (d *differ) roots(old, now catalog.Content) error { return d.entry("", rootOf(old), rootOf(now)) }

func (d *differ) entry(path string, old, now object.Entry) error {
	switch gap := max(old.Gap, now.Gap); {
	case unchanged(old, now), old.Gap != object.Covered && now.Gap != object.Covered:
		return nil
	case gap != object.Covered:
		d.diff.NotCovered = append(d.diff.NotCovered, backend.Omission{Path: path, Reason: reasonOf(gap)})
		return nil
	}
	if err := d.ctx.Err(); err != nil {
		return err
	}
	if old.Present() && now.Present() && !old.Same(now) {
		if err := d.report(Modified, path, old, now); err != nil {
			return err
		}
	}
	listed := len(d.diff.Changes)
	err := d.eachName(func(name string, e []object.Entry) error { return d.entry(object.Join(path, name), e[0], e[1]) }, old, now)
	switch {
	case err != nil, len(d.diff.Changes) > listed:
		return err
	case !old.Present():
		return d.report(Added, path, old, now)
	case !now.Present():
		return d.report(Deleted, path, old, now)
	}
	return nil
}

func (d *differ) report(action Action, path string, old, now object.Entry) error {
	if path == "" {
		path = "."
	}
	d.diff.Changes = append(d.diff.Changes, Change{action, path})
	return d.visit(d.objects, path, old, now)
}
