package statedir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/workhold-go/workhold/internal/quote"
)

const (
	lockName = "lock"
	// A blocking flock cannot be cancelled, so other processes are polled for.
	lockRetry = 3 * time.Millisecond
)

// Lock calls Ensure and takes the workspace's lock (S26), which excludes other
// processes and other goroutines. It waits until ctx ends. Calling unlock again
// does nothing.
func (d *Dir) Lock(ctx context.Context) (unlock func() error, err error) {
	name := filepath.Join(d.Path(), lockName)
	select {
	case d.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, waitError(ctx, name)
	}
	lock, err := d.lockFile(ctx, name)
	if err != nil {
		<-d.turn
		return nil, err
	}
	return sync.OnceValue(func() error {
		defer func() { <-d.turn }()
		return lock.Unlock()
	}), nil
}

func (d *Dir) lockFile(ctx context.Context, name string) (*flock.Flock, error) {
	for {
		if ctx.Err() != nil {
			return nil, waitError(ctx, name)
		}
		if err := d.Ensure(); err != nil {
			return nil, err
		}
		// NFS grants an exclusive lock only on a writable descriptor.
		lock := flock.New(name, flock.SetFlag(os.O_CREATE|os.O_RDWR))
		if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
			if ctx.Err() != nil {
				return nil, waitError(ctx, name)
			}
			return nil, d.writeError(err)
		}
		// A lock on a file that was removed meanwhile excludes nobody.
		held, heldErr := lock.Stat()
		named, err := os.Stat(name)
		if heldErr == nil && err == nil && os.SameFile(held, named) {
			return lock, nil
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err = errors.Join(heldErr, err, lock.Unlock()); err != nil {
			return nil, d.writeError(err)
		}
	}
}

func waitError(ctx context.Context, name string) error {
	return fmt.Errorf("waiting for the workspace's lock %s: %w", quote.Text(name), ctx.Err())
}
