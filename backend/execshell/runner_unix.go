//go:build unix

package execshell

import (
	"os"
	"os/exec"
	"syscall"
)

// configure gives the command a process group, so that kill reaches its children
// and a Ctrl-C does not cut a change short. But a background group is stopped
// when it reads the terminal, as ssh and sudo do for a password.
func (c command) configure(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !c.mayPrompt || !hasTerminal()}
	if c.user == nil {
		return nil
	}
	// Another user gets neither the caller's secrets nor its terminal.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// Only root may set groups, even to what they are. Open checks the result.
	if os.Geteuid() == 0 || int64(c.user.UID) != int64(os.Geteuid()) || int64(c.user.GID) != int64(os.Getegid()) {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: c.user.UID, Gid: c.user.GID, Groups: c.user.Groups}
	}
	return nil
}

func hasTerminal() bool {
	tty, err := os.Open("/dev/tty")
	if err == nil {
		closeAll(tty)
	}
	return err == nil
}

func kill(cmd *exec.Cmd) error {
	if cmd.SysProcAttr.Setpgid || cmd.SysProcAttr.Setsid {
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	return cmd.Process.Kill()
}
