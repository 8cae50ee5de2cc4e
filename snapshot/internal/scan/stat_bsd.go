//go:build unix && !linux

package scan

import "github.com/workhold-go/workhold/snapshot/internal/cache"

type statter struct{}

func (*statter) at(dir int, name string, st *cache.Stat) (device uint64, err error) {
	return portableStat(dir, name, st)
}

// isFine vouches only for file systems that have been tested.
func isFine(int) bool { return false }
