//go:build linux || darwin

package unixlocal

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/workhold-go/workhold/backend"
)

// threads runs steps with a bound user's credentials. Linux keeps credentials
// for each thread, so the rest of the program is not affected. There are as
// many threads as steps have ever overlapped. A nil *threads runs steps in place.
type threads struct {
	user    backend.User
	mu      sync.Mutex
	idle    []*thread
	running sync.WaitGroup
}

type thread struct {
	steps    chan func() error
	outcomes chan outcome
}

// An outcome is how a step ended: with an error or nil, a panic, or neither if
// it called runtime.Goexit.
type outcome struct {
	returned bool
	err      error
	panicked any
}

// do runs step and waits for it. It ends as step ends, even by a panic.
func (ts *threads) do(step func() error) error {
	if ts == nil {
		return step()
	}
	t, err := ts.take()
	if err != nil {
		return err
	}
	t.steps <- step
	out := <-t.outcomes
	if out.panicked != nil {
		panic(out.panicked)
	}
	if !out.returned {
		runtime.Goexit()
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.idle = append(ts.idle, t)
	return out.err
}

func (ts *threads) take() (*thread, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if last := len(ts.idle) - 1; last >= 0 {
		t := ts.idle[last]
		ts.idle = ts.idle[:last]
		return t, nil
	}
	t := &thread{make(chan func() error), make(chan outcome, 1)}
	ready := make(chan error, 1)
	ts.running.Go(func() { ts.serve(t, ready) })
	if err := <-ready; err != nil {
		return nil, fmt.Errorf("act as user %d:%d: %w", ts.user.UID, ts.user.GID, err)
	}
	return t, nil
}

func (ts *threads) serve(t *thread, ready chan<- error) {
	// A goroutine that ends while locked takes its thread with it, so these
	// credentials never reach other code.
	runtime.LockOSThread()
	if onMainThread() {
		// That one cannot end, and its ids are what others see as the
		// process's. Hold it until another thread has taken the job.
		defer runtime.UnlockOSThread()
		other := make(chan error, 1)
		ts.running.Go(func() { ts.serve(t, other) })
		ready <- <-other
		return
	}
	err := becomeUser(ts.user)
	ready <- err
	if err != nil {
		return
	}
	defer func() { t.outcomes <- outcome{panicked: recover()} }()
	for step := range t.steps {
		t.outcomes <- outcome{returned: true, err: step()}
	}
}

// stop ends the threads. No step may be running.
func (ts *threads) stop() {
	if ts == nil {
		return
	}
	for _, t := range ts.idle {
		close(t.steps)
	}
	ts.running.Wait()
}
