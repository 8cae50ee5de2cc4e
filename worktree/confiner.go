package worktree

import (
	"context"
	"os/exec"
)

// A Confiner runs git in a workspace, inside a sandbox. Git obeys hooks,
// filters and config that the agent may have written, so a Confiner that does
// not confine runs the agent's code with the caller's rights.
type Confiner interface {
	// Confine calls steps once, with a function that runs one command in a
	// sandbox. The sandbox grants what w.Layout lists, and the system's
	// programs; for Collect it must have no network. When Collect's call
	// returns, no process of that sandbox may be left.
	Confine(ctx context.Context, w *Workspace, steps func(RunFunc) error) error
}

// A RunFunc does what cmd.Run does, but confined. Only Path, Args, Env, Dir and
// the three streams of cmd are set. The error for a command that ran and failed
// has an ExitCode method, as an *exec.ExitError has.
type RunFunc func(cmd *exec.Cmd) error
