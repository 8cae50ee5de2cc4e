//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/workhold-go/workhold/backend/unixlocal"
	"github.com/workhold-go/workhold/fileops"
	"github.com/workhold-go/workhold/snapshot"
)

var deleteNotes = item{
	Type: "apply_patch_call", CallID: "call_1", Status: "completed",
	Operation: json.RawMessage(`{"type": "delete_file", "path": "notes.txt"}`),
}

func TestADeleteCanBeRewound(t *testing.T) {
	h, notes := newHarness(t)
	outputs, err := h.answer(t.Context(), []item{deleteNotes})
	if err != nil || len(outputs) != 1 || outputs[0].Status != "completed" {
		t.Fatalf("got %v, %v", outputs, err)
	}
	if _, err := os.Stat(notes); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the file was not deleted: %v", err)
	}
	if err := h.rewind(t.Context(), "call_9"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("rewinding an unknown call: %v", err)
	}
	if err := h.rewind(t.Context(), "call_1"); err != nil {
		t.Fatal(err)
	}
	wantIntact(t, notes)
}

func TestNoPatchWithoutItsCheckpoint(t *testing.T) {
	h, notes := newHarness(t, snapshot.WithLimits(snapshot.Limits{StoreBytes: 1}))
	if _, err := h.answer(t.Context(), []item{deleteNotes}); !errors.Is(err, snapshot.ErrQuota) {
		t.Errorf("got %v, want ErrQuota", err)
	}
	wantIntact(t, notes)
}

func TestAnUnfinishedCallIsNotApplied(t *testing.T) {
	h, notes := newHarness(t)
	call := deleteNotes
	call.Status = "in_progress"
	if _, err := h.answer(t.Context(), []item{call}); err == nil {
		t.Error("no error")
	}
	wantIntact(t, notes)
}

func newHarness(t *testing.T, opts ...snapshot.Option) (h *harness, notes string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, state := t.TempDir(), t.TempDir()
	notes = filepath.Join(dir, "notes.txt")
	must(os.WriteFile(notes, []byte("buy milk\n"), 0o644))
	session, err := unixlocal.Open(dir)
	must(err)
	t.Cleanup(func() { session.Close() })
	editor, err := fileops.New(session, fileops.WithStateDir(state))
	must(err)
	store, err := snapshot.Open(t.Context(), session, append(opts, snapshot.WithStateDir(state))...)
	must(err)
	t.Cleanup(func() { store.Close() })
	return &harness{editor: editor, store: store, before: map[string]string{}}, notes
}

func wantIntact(t *testing.T, notes string) {
	t.Helper()
	if text, err := os.ReadFile(notes); string(text) != "buy milk\n" {
		t.Errorf("notes.txt holds %q: %v", text, err)
	}
}
