package fileops

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/txn"
)

// side is a file before or after a plan. Its path is "" if it does not exist
// then, and its data is nil if that was not held.
type side struct {
	path string
	mode string
	data []byte
}

type fileDiff struct {
	old, now side
	edited   bool
}

func (p *planner) fileDiff(n *node, c txn.Change) fileDiff {
	d := fileDiff{edited: n.origin == "" || n.path == "" || c.NewHash != backend.Hash{}}
	d.old = side{mode: "120000", data: []byte(n.seen.Target)}
	d.now = d.old
	if b := n.body; b != nil {
		d.now = side{mode: gitMode(b.finalMode(cmp.Or(n.seen.Mode, 0o666))), data: b.bytes()}
		if b.old != nil {
			d.old = side{mode: gitMode(n.seen.Mode), data: b.old.data}
		}
	}
	if d.old.path = p.relative(n.origin); n.origin == "" {
		d.old = side{data: []byte{}}
	}
	if d.now.path = p.relative(n.path); n.path == "" {
		d.now = side{data: []byte{}}
	}
	return d
}

func gitMode(mode fs.FileMode) string {
	if mode&0o100 != 0 {
		return "100755"
	}
	return "100644"
}

// Diff returns the plan as a git diff, for a person to approve. It names the
// files that really change, behind any symlink. It shows no lines of a binary
// file, nor of one over 1 MiB that is deleted or replaced whole.
//
// The diff holds the files' own bytes: escape it before showing it on a terminal.
func (p *Plan) Diff() string {
	var b strings.Builder
	for _, d := range p.files {
		d.write(&b)
	}
	return b.String()
}

func (d fileDiff) write(b *strings.Builder) {
	from, to := cmp.Or(d.old.path, d.now.path), cmp.Or(d.now.path, d.old.path)
	fmt.Fprintf(b, "diff --git %s %s\n", gitQuote("a/"+from), gitQuote("b/"+to))
	switch {
	case d.old.path == "":
		fmt.Fprintf(b, "new file mode %s\n", d.now.mode)
	case d.now.path == "":
		fmt.Fprintf(b, "deleted file mode %s\n", d.old.mode)
	case d.old.mode != d.now.mode:
		fmt.Fprintf(b, "old mode %s\nnew mode %s\n", d.old.mode, d.now.mode)
	}
	if from != to {
		fmt.Fprintf(b, "rename from %s\nrename to %s\n", gitQuote(from), gitQuote(to))
	}
	oldLabel, newLabel := d.old.label("a/"), d.now.label("b/")
	switch {
	case !d.edited:
	case d.old.data == nil || d.now.data == nil:
		fmt.Fprintf(b, "Files %s and %s differ\n", oldLabel, newLabel)
	case bytes.IndexByte(d.old.data, 0) >= 0 || bytes.IndexByte(d.now.data, 0) >= 0:
		fmt.Fprintf(b, "Binary files %s and %s differ\n", oldLabel, newLabel)
	default:
		b.WriteString(udiff.Unified(oldLabel, newLabel, string(d.old.data), string(d.now.data)))
	}
}

func (s side) label(prefix string) string {
	if s.path == "" {
		return "/dev/null"
	}
	return gitQuote(prefix + s.path)
}

// gitQuote writes a name as git does: in quotes, with octal escapes, unless it
// is plain ASCII.
func gitQuote(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			b.Write([]byte{'\\', c})
		case c < ' ' || c > '~':
			fmt.Fprintf(&b, `\%03o`, c)
		default:
			b.WriteByte(c)
		}
	}
	if b.Len() == len(name) {
		return name
	}
	return `"` + b.String() + `"`
}
