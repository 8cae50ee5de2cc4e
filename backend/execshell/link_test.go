//go:build linux

package execshell_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/workhold-go/workhold/backend"
)

// A link stands between a session and its real shells. It counts round trips,
// and can be cut as a connection is: the far side is not killed, but sees end of
// file.
type link struct {
	backend.Runner

	mu             sync.Mutex
	trips, starts  int
	sent, received int
	// The link is cut once this many bytes have gone that way; 0 is never.
	cutSent, cutReceived int
	down                 bool // it was cut, and no shell can be started
	answered             bool
	request              []byte // the last one
	running              sync.WaitGroup
}

var errLinkDown = errors.New("the link is down")

func newLink(tb testing.TB, runner backend.Runner) *link {
	l := &link{Runner: runner, answered: true}
	tb.Cleanup(l.running.Wait) // R17: every process was waited for
	return l
}

func (l *link) with(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

// reset clears the counts, mends the link, and sets where it will be cut.
func (l *link) reset(cutSent, cutReceived int) {
	l.with(func() {
		l.trips, l.starts, l.sent, l.received = 0, 0, 0, 0
		l.cutSent, l.cutReceived, l.down = cutSent, cutReceived, false
	})
}

func (l *link) Start(ctx context.Context) (backend.Process, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil, errLinkDown
	}
	process, err := l.Runner.Start(ctx)
	if err != nil {
		return nil, err
	}
	l.starts, l.answered = l.starts+1, true
	l.running.Add(1)
	p := &linked{link: l, far: process}
	var stdout, stderr *io.PipeWriter
	p.stdout, stdout = io.Pipe()
	p.stderr, stderr = io.Pipe()
	l.running.Go(func() {
		var outputs sync.WaitGroup
		for pipe, from := range map[*io.PipeWriter]io.Reader{stdout: process.Stdout(), stderr: process.Stderr()} {
			outputs.Go(func() {
				_, _ = io.Copy(pipe, from)
				pipe.Close()
				_, _ = io.Copy(io.Discard, from)
			})
		}
		outputs.Wait()
		_ = process.Wait()
	})
	return p, nil
}

type linked struct {
	*link
	far            backend.Process
	stdout, stderr *io.PipeReader
}

func (p *linked) Stdin() io.WriteCloser { return p }
func (p *linked) Stdout() io.Reader     { return p }
func (p *linked) Stderr() io.Reader     { return p.stderr }
func (p *linked) Close() error          { return p.far.Stdin().Close() }
func (p *linked) Wait() error           { p.running.Done(); return nil }

func (p *linked) Kill() error {
	p.stdout.Close()
	p.stderr.Close()
	return p.Close()
}

// pass counts n bytes, and returns how many get through.
func (p *linked) pass(n int, count, cut *int) (through int, isCut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isCut = *cut > 0 && *count+n >= *cut; isCut {
		n, *cut, p.down = *cut-*count, 0, true
	}
	*count += n
	return n, isCut
}

func (p *linked) Write(data []byte) (int, error) {
	p.with(func() {
		if p.answered {
			p.trips, p.answered, p.request = p.trips+1, false, nil
		}
		p.request = append(p.request, data...)
	})
	through, cut := p.pass(len(data), &p.sent, &p.cutSent)
	n, err := p.far.Stdin().Write(data[:through])
	if cut {
		_ = p.Kill()
		return n, errLinkDown
	}
	return n, err
}

func (p *linked) Read(data []byte) (int, error) {
	n, err := p.stdout.Read(data)
	p.with(func() { p.answered = p.answered || n > 0 })
	n, cut := p.pass(n, &p.received, &p.cutReceived)
	if cut {
		_ = p.Kill()
	}
	return n, err
}

// pidOf returns the process id in the name of a session's worker.
func pidOf(tb testing.TB, session backend.Fencer) int {
	tb.Helper()
	worker, err := session.Worker(tb.Context())
	must(tb, err)
	pid, err := strconv.Atoi(strings.Fields(worker)[2])
	must(tb, err)
	return pid
}

func running(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}
