//go:build linux || darwin

package unixlocal_test

import (
	"testing"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/backend/backendtest"
	"github.com/workhold-go/workhold/backend/unixlocal"
	"github.com/workhold-go/workhold/internal/testbed"
)

func conform(t *testing.T) {
	backendtest.Run(t, func(_ *testing.T, dir string, opts ...backend.Option) (backend.Session, error) {
		return unixlocal.Open(dir, opts...)
	})
}

func TestConformance(t *testing.T) { conform(t) }

func TestConformanceAsAnOrdinaryUser(t *testing.T) { testbed.Unprivileged(t, conform) }

func TestP22_ConformanceAsABoundUser(t *testing.T) {
	testbed.Root(t)
	backendtest.Run(t, func(_ *testing.T, dir string, opts ...backend.Option) (backend.Session, error) {
		return unixlocal.Open(dir, append([]backend.Option{backend.WithUser(4000, 4001)}, opts...)...)
	})
}

// P19: none of the FUSE beds has a no-replace rename, and exFAT has no hard links.
func TestP19_ConformanceOnFoldingDisks(t *testing.T) {
	testbed.Folding(t, func(t *testing.T, bed testbed.Bed) {
		t.Setenv("TMPDIR", bed.TempDir(t))
		conform(t)
	}, "exfat", "ntfs", "zfs")
}
