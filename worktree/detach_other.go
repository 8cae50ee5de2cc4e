//go:build !linux

package worktree

import "os/exec"

func detach(*exec.Cmd) {}
