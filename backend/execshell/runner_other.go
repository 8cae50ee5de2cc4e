//go:build !unix

package execshell

import (
	"errors"
	"fmt"
	"os/exec"
)

func (c command) configure(*exec.Cmd) error {
	if c.user != nil {
		return fmt.Errorf("%w: this system has no Unix users", errors.ErrUnsupported)
	}
	return nil
}

func kill(cmd *exec.Cmd) error { return cmd.Process.Kill() }
