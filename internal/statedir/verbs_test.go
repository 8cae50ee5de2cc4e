//go:build unix

package statedir_test

import (
	"context"
	"testing"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/backend/unixlocal"
	"github.com/workhold-go/workhold/fileops"
)

const edit = "*** Begin Patch\n*** Update File: file\n-old\n+new\n*** End Patch\n"

var (
	untouched = tree{"ws/file": {Text: "old\n"}}
	edited    = tree{"ws/file": {Text: "new\n"}}
)

var verbs = []verb{
	{"Plan", withEditor(func(ctx context.Context, e *fileops.Editor) error { return failure(e.Plan(ctx, edit)) }), untouched},
	{"Apply", withEditor(func(ctx context.Context, e *fileops.Editor) error { return failure(e.Apply(ctx, edit)) }), edited},
	{"Commit", prepareCommit, edited},
	{"Move", withEditor(func(ctx context.Context, e *fileops.Editor) error { return failure(e.Move(ctx, "file", "moved")) }), tree{"ws/moved": {Text: "old\n"}}},
	{"Recover", withEditor(func(ctx context.Context, e *fileops.Editor) error { return failure(e.Recover(ctx)) }), untouched},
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

func withEditor(use func(context.Context, *fileops.Editor) error) func(*testing.T, scene) (func(context.Context) error, error) {
	return func(t *testing.T, s scene) (func(context.Context) error, error) {
		editor, err := s.editor(t)
		return func(ctx context.Context) error { return use(ctx, editor) }, err
	}
}

func prepareCommit(t *testing.T, s scene) (func(context.Context) error, error) {
	editor, err := s.editor(t)
	if err != nil {
		return nil, err
	}
	plan, err := editor.Plan(t.Context(), edit)
	return func(ctx context.Context) error { return failure(editor.Commit(ctx, plan)) }, err
}
