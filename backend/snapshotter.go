package backend

import (
	"context"
	"time"
)

// Snapshotter takes snapshots of a workspace and returns to them. Both
// snapshot.Store and an Incus instance are one.
type Snapshotter interface {
	// Create takes a snapshot. One that fails has no id.
	Create(ctx context.Context, label string) (Snapshot, error)
	// List returns the snapshots, oldest first.
	List(ctx context.Context) ([]Snapshot, error)
	// Restore takes a safety snapshot, then returns the workspace to snapshot
	// id. Restoring the safety snapshot undoes that. An unknown id is
	// fs.ErrNotExist, and changes nothing.
	Restore(ctx context.Context, id string) (safety Snapshot, err error)
	// Delete ends a snapshot. An unknown id is fs.ErrNotExist.
	Delete(ctx context.Context, id string) error
}

// Snapshot describes one snapshot.
type Snapshot struct {
	ID      string
	Label   string
	Created time.Time
	// Safety tells that it was taken by a restore, to make that undoable.
	Safety bool
}
