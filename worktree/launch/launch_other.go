//go:build !linux

package launch

import (
	"context"
	"errors"

	"github.com/workhold-go/workhold/worktree"
)

func takeRole() {}

func run(context.Context, Spec, *Result) error { return errors.ErrUnsupported }

func sweep(string) error { return errors.ErrUnsupported }

type collector struct{}

func (collector) Confine(context.Context, *worktree.Workspace, func(worktree.RunFunc) error) error {
	return errors.ErrUnsupported
}
