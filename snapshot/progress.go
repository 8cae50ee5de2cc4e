package snapshot

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/workhold-go/workhold/snapshot/internal/scan"
)

// Phase is a stage of long work.
type Phase string

// The phases, and what Progress counts in each.
const (
	PhaseScan    Phase = "scanning"   // entries looked at
	PhaseCheck   Phase = "checking"   // files or objects rehashed
	PhaseRestore Phase = "restoring"  // files written
	PhaseCollect Phase = "collecting" // snapshots walked, then packs swept
)

// Progress tells how far a phase has come.
type Progress struct {
	Phase Phase
	// Total is zero if it is not known. For a scan it is the last scan's.
	Done, Total int64
	// Bytes is how much a scan has read.
	Bytes int64
}

const progressInterval = 100 * time.Millisecond

// meter is one phase's counters, which a goroutine reports from.
type meter struct {
	scan.Meter
	total atomic.Int64
	stop  func()
}

func (m *meter) set(done, total int) {
	m.Entries.Store(int64(done))
	m.total.Store(int64(total))
}

// begin starts a phase. Its stop makes a last report.
func (s *Store) begin(phase Phase, total int) *meter {
	m := &meter{stop: func() {}}
	m.set(0, total)
	if s.config.progress == nil {
		return m
	}
	report := func() {
		p := Progress{Phase: phase, Done: m.Entries.Load(), Total: m.total.Load(), Bytes: m.Bytes.Load()}
		if p.Done > p.Total {
			p.Total = 0
		}
		s.config.progress(p)
	}
	var reporter sync.WaitGroup
	stopped := make(chan struct{})
	reporter.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				report()
			case <-stopped:
				report()
				return
			}
		}
	})
	m.stop = func() {
		close(stopped)
		reporter.Wait()
	}
	return m
}
