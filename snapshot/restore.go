package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/txn"
	"github.com/workhold-go/workhold/snapshot/internal/object"
	"github.com/workhold-go/workhold/snapshot/internal/scan"
)

// Restore takes a safety snapshot and then returns the workspace to snapshot
// id, touching only what differs. Restoring the safety snapshot undoes that.
//
// It destroys nothing that the safety snapshot does not hold. What it leaves for
// that reason is in the result's Skipped; if that is in the way of a path to be
// restored, it refuses with ErrNotCovered.
//
// After an error the workspace is as it was, unless the error is
// backend.ErrIncomplete: then call fileops.Editor.Recover, which the next call
// that writes also does. If the safety snapshot was taken by then, it is
// returned too.
func (s *Store) Restore(ctx context.Context, id string) (safety backend.Snapshot, err error) {
	return s.RestorePaths(ctx, id, ".")
}

// RestorePaths is Restore for the given paths and all below them. They are
// literal, and either relative to the root or absolute below the session's
// Info().Root.
//
// No path at all, an empty one or one outside the workspace is fs.ErrInvalid.
// One that is not covered is ErrNotCovered. One that is in neither the snapshot
// nor the workspace is fs.ErrNotExist, but not backend.ErrNoSnapshot.
func (s *Store) RestorePaths(ctx context.Context, id string, paths ...string) (safety backend.Snapshot, err error) {
	if len(paths) == 0 {
		return safety, fmt.Errorf(`%w: no path to restore; "." is the whole workspace`, fs.ErrInvalid)
	}
	if paths, err = selection(s.session.Info().Root, paths); err != nil {
		return safety, err
	}
	err = s.write(ctx, func(v *view) error {
		target, err := v.find(id)
		if err != nil {
			return err
		}
		guide, err := v.guideTo(target)
		if err != nil {
			return v.advise(err)
		}
		safety, err = v.change(ctx, "before restoring "+id, []string{id}, guide, func(p *plan) error {
			if err := p.restorePaths(rootOf(target.Content), paths); err != nil {
				return err
			}
			return p.relink(target.Content, func(path string) bool {
				return slices.ContainsFunc(paths, func(dir string) bool { return object.Within(dir, path) })
			})
		})
		return err
	})
	return safety, err
}

// change is what a restore and a revert share: scan, plan, check, commit the
// safety snapshot, and commit the transaction. A refusal leaves no snapshot.
func (v *view) change(ctx context.Context, label string, ids []string, guide *scan.Guide, decide func(*plan) error) (safety backend.Snapshot, err error) {
	err = v.capture(ctx, guide, nil, func(c *capture) error {
		for live := map[string]bool{}; ; {
			p := &plan{capture: c, live: live, byPath: map[string]*edit{}}
			if err := decide(p); err != nil {
				return err
			}
			if err := p.refusal(); err != nil {
				return err
			}
			t, err := p.transaction(ctx)
			if err == nil && safety.ID == "" {
				safety, err = c.commitSafety(ctx, label, p.made())
			}
			if err != nil {
				return err
			}
			warnings, err := t.commit(ctx, append(slices.Clip(ids), safety.ID))
			if err == nil {
				safety.Skipped, safety.Warnings = p.skipped, append(safety.Warnings, warnings...)
				return nil
			}
			if err := t.excuse(ctx, err); err != nil {
				return err
			}
		}
	})
	return safety, err
}

// excuse returns nil if the transaction failed only on an ignored file that is
// being written. That is then in the plan's live set, for the next try (S18).
func (t *transaction) excuse(ctx context.Context, err error) error {
	failed, ok := errors.AsType[*txn.Error](err)
	if !ok || errors.Is(err, backend.ErrIncomplete) || (!errors.Is(err, backend.ErrChanged) && !errors.Is(err, fs.ErrExist)) {
		return err
	}
	paths, relErr := relative(t.session.Info().Root, []string{failed.Path})
	if relErr != nil {
		return err
	}
	if !slices.ContainsFunc(t.edits, func(e *edit) bool { return e.path == paths[0] }) { // only ignored files are left there
		return &ConflictError{paths, "it was written while the restore ran; stop the writer and try again"}
	}
	t.live[paths[0]] = true

	// Find the others now, rather than with a rollback for each.
	ignored, names := t.edits, []string(nil)
	for _, e := range ignored {
		names = append(names, t.abs(e.path))
	}
	entries, err := t.session.Identify(ctx, names...)
	for i := 0; err == nil && i < len(entries); i++ {
		var seen backend.Entry
		seen, err = t.Seen(ignored[i].path)
		if entries[i].Spelling != backend.SpellingOther && !expect(seen).Matches(entries[i]) {
			t.live[ignored[i].path] = true
		}
	}
	return err
}
