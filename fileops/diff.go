package fileops

import (
	"io/fs"
	"strings"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/gitdiff"
	"github.com/workhold-go/workhold/internal/txn"
)

// Diff returns the plan as a git diff, for a person to approve. It names the
// files that really change, behind any symlink. It shows no lines of a binary
// file, nor of one over 1 MiB that is deleted or replaced whole.
//
// The diff holds the files' own bytes: escape it before showing it on a terminal.
func (p *Plan) Diff() string {
	var b strings.Builder
	for _, file := range p.files {
		b.WriteString(file.String())
	}
	return b.String()
}

func (p *planner) fileDiff(n *node, c txn.Change) gitdiff.File {
	old := gitdiff.Side{Mode: fs.ModeSymlink, Data: []byte(n.seen.Target)}
	now := old
	switch b := n.body; {
	case b != nil && b.old != nil:
		old = gitdiff.Side{Mode: n.seen.Mode, Data: b.old.data}
		now = gitdiff.Side{Mode: b.finalMode(n.seen.Mode), Data: b.bytes()}
	case b != nil:
		now = gitdiff.Side{Mode: c.Perm, Data: b.bytes()}
	}
	old.Path, now.Path = p.relative(n.origin), p.relative(n.path)
	return gitdiff.File{Old: old, New: now, Edited: n.origin == "" || n.path == "" || c.NewHash != backend.Hash{}}
}
