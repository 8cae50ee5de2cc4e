package worktree

import (
	"os/exec"
	"syscall"
)

// detach keeps a terminal's Ctrl-C from a git step, and cancels the step with
// the signal on which git removes its lock files.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}
