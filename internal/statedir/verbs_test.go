//go:build unix

package statedir_test

import (
	"context"
	"testing"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/backend/unixlocal"
	"github.com/workhold-go/workhold/fileops"
	"github.com/workhold-go/workhold/snapshot"
)

const edit = "*** Begin Patch\n*** Update File: file\n-old\n+new\n*** End Patch\n"

var (
	untouched = tree{"ws/file": {Text: "old\n"}}
	edited    = tree{"ws/file": {Text: "new\n"}}
	moved     = tree{"ws/moved": {Text: "old\n"}}
)

var verbs = []verb{
	editorVerb("Plan", untouched, func(ctx context.Context, e *fileops.Editor) error { return failure(e.Plan(ctx, edit)) }),
	editorVerb("Apply", edited, func(ctx context.Context, e *fileops.Editor) error { return failure(e.Apply(ctx, edit)) }),
	{"Commit", prepareCommit, edited},
	editorVerb("Move", moved, func(ctx context.Context, e *fileops.Editor) error { return failure(e.Move(ctx, "file", "moved")) }),
	editorVerb("Recover", untouched, func(ctx context.Context, e *fileops.Editor) error { return failure(e.Recover(ctx)) }),

	storeVerb("Create", func(ctx context.Context, s *snapshot.Store, _ string) error { return failure(s.Create(ctx, "")) }),
	storeVerb("List", func(ctx context.Context, s *snapshot.Store, _ string) error { return failure(s.List(ctx)) }),
	storeVerb("Diff", func(ctx context.Context, s *snapshot.Store, id string) error { return failure(s.Diff(ctx, id, id)) }),
	storeVerb("Restore", func(ctx context.Context, s *snapshot.Store, id string) error { return failure(s.Restore(ctx, id)) }),
	storeVerb("Revert", func(ctx context.Context, s *snapshot.Store, id string) error { return failure(s.Revert(ctx, id, id)) }),
	storeVerb("Delete", func(ctx context.Context, s *snapshot.Store, id string) error { return s.Delete(ctx, id) }),
	storeVerb("Verify", func(ctx context.Context, s *snapshot.Store, _ string) error { return failure(s.Verify(ctx)) }),
	storeVerb("GC", func(ctx context.Context, s *snapshot.Store, _ string) error { return failure(s.GC(ctx)) }),
}

func failure[T any](_ T, err error) error { return err }

func (s scene) session(t *testing.T) backend.Session {
	t.Helper()
	session, err := unixlocal.Open(s.workspace, backend.WithGrants(s.grants...), backend.WithLocation(location))
	must(t, err)
	t.Cleanup(func() { must(t, session.Close()) })
	return session
}

func (s scene) editor(t *testing.T) (*fileops.Editor, error) {
	t.Helper()
	return fileops.New(s.session(t),
		fileops.WithStateDir(s.root), fileops.WithScanned(s.scanned...), fileops.WithOldBackups(s.oldBackups...), fileops.WithoutSync())
}

func editorVerb(name string, leaves tree, use func(context.Context, *fileops.Editor) error) verb {
	return verb{name, func(t *testing.T, s scene) (func(context.Context) error, error) {
		editor, err := s.editor(t)
		return func(ctx context.Context) error { return use(ctx, editor) }, err
	}, leaves}
}

// storeVerb gives use a store, and the id of a snapshot in it.
func storeVerb(name string, use func(ctx context.Context, s *snapshot.Store, id string) error) verb {
	return verb{name, func(t *testing.T, s scene) (func(context.Context) error, error) {
		store, err := snapshot.Open(t.Context(), s.session(t),
			snapshot.WithStateDir(s.root), snapshot.WithScanned(s.scanned...), snapshot.WithOldBackups(s.oldBackups...), snapshot.WithoutSync())
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { must(t, store.Close()) })
		first, err := store.Create(t.Context(), "")
		return func(ctx context.Context) error { return use(ctx, store, first.ID) }, err
	}, untouched}
}

func prepareCommit(t *testing.T, s scene) (func(context.Context) error, error) {
	editor, err := s.editor(t)
	if err != nil {
		return nil, err
	}
	plan, err := editor.Plan(t.Context(), edit)
	return func(ctx context.Context) error { return failure(editor.Commit(ctx, plan)) }, err
}
