//go:build !linux

package watch

import "errors"

// Watcher exists only on Linux.
type Watcher struct{}

// New fails.
func New() (*Watcher, error) { return nil, errors.ErrUnsupported }

// Close does nothing.
func (*Watcher) Close() error { return nil }

// Begin knows nothing.
func (*Watcher) Begin(uint64) *Dirty { return nil }

// Rescan does nothing.
func (*Watcher) Rescan() {}

// Add does nothing.
func (*Watcher) Add(int, string) {}

// End does nothing.
func (*Watcher) End(uint64) {}
