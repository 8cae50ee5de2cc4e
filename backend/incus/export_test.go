//go:build linux

package incus

import (
	"context"
	"time"

	"github.com/workhold-go/workhold/backend"
)

// Start starts a shell as root, with no session on top.
func (i *Instance) Start(ctx context.Context) (backend.Process, error) {
	return runner{instance: i}.Start(ctx)
}

// SetLookTimeout spares a test the wait for a shell that hangs.
func (s *Snapshotter) SetLookTimeout(d time.Duration) { s.lookTimeout = d }
