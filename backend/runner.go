package backend

import (
	"context"
	"io"
)

// Runner starts a POSIX shell for execshell to talk to.
type Runner interface {
	// Start starts a shell that reads commands from its standard input, which
	// is not a terminal. It may be called again, and concurrently. The context
	// bounds the start, not the shell's life.
	Start(ctx context.Context) (Process, error)
}

// Process is a running shell. Its streams carry raw bytes.
type Process interface {
	// Stdin is the shell's input. Closing it sends end of file.
	Stdin() io.WriteCloser
	// Stdout is the shell's output.
	Stdout() io.Reader
	// Stderr is the shell's error output. The caller drains it. It must reach
	// end of file when the shell ends: that is how an idle session learns that it
	// needs a new one.
	Stderr() io.Reader
	// Wait returns once the shell has ended, with nil for exit status 0, and
	// releases what the process holds. It is called once, after both outputs
	// have ended or Kill was called.
	Wait() error
	// Kill ends the shell, or at least the connection to it, and makes reads
	// and writes of its streams return. It may be called at any time.
	Kill() error
}
