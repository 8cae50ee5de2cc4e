package snapshot

import "github.com/workhold-go/workhold/snapshot/internal/watch"

// Watcher returns the watch of WithWatch.
func (s *Store) Watcher() *watch.Watcher { return s.watcher }
