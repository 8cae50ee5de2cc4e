//go:build linux

package incus

import "time"

// SetLookTimeout spares a test the wait for a shell that hangs.
func (s *Snapshotter) SetLookTimeout(d time.Duration) { s.lookTimeout = d }
