package patch

import (
	"cmp"
	"strings"

	"github.com/workhold-go/workhold/internal/bigbuf"
)

// content returns the file that an Add makes (M8).
func (s *Section) content() []byte {
	size := 1
	for i := range s.hunks {
		size += len(s.hunks[i].body)
	}
	out := make([]byte, 0, size)
	var last hunkLine
	for i := range s.hunks {
		for last = range s.hunks[i].lines() {
			out = append(out, last.text...)
			if s.ownEndings && last.ending == "\r\n" {
				out = append(out, '\r')
			}
			out = append(out, '\n')
		}
	}
	if last.noNewline {
		out = out[:len(out)-1]
	}
	return out
}

// writer builds the edited file.
type writer struct {
	doc        *document
	ownEndings bool
	out        []byte
	pos        int    // the document above this is copied or removed
	top        string // the ending for a line above all others
	bottom     string // and for one below them

	wroteLine bool
	ending    string // of the last line written
	added     bool   // that line is new
	// marked tells that a hunk has reached the end with the marker of G7, and
	// unended that the marker followed a line of the result.
	marked, unended bool
}

func render(doc *document, sites []site, ownEndings bool) []byte {
	size := len(bom) + doc.end() + len("\r\n")
	for i := range sites {
		size += len(sites[i].body) + len("\r\n")
	}
	w := writer{doc: doc, ownEndings: ownEndings, out: bigbuf.Make(size)[:0]}
	_, lastLine := doc.lineBefore(doc.end())
	w.top = cmp.Or(doc.endingBefore(doc.after(0)), "\n")
	w.bottom = cmp.Or(doc.endingBefore(doc.end()), doc.endingBefore(lastLine), "\n")
	if doc.hasBOM {
		w.out = append(w.out, bom...)
	}
	for _, appends := range [...]bool{false, true} {
		for i := range sites {
			if sites[i].appends == appends {
				w.writeHunk(&sites[i])
			}
		}
	}
	w.keep(doc.end())
	w.finish()
	return w.out
}

func (w *writer) writeHunk(s *site) {
	w.keep(s.start)
	var marked, unended bool
	for l := range s.lines() {
		switch {
		case l.op == '+':
			w.add(l)
		case w.pos == s.end: // blank context that M3 dropped
		case l.op == '-':
			w.pos = w.doc.after(w.pos)
		default:
			w.keep(w.doc.after(w.pos))
		}
		marked = marked || l.noNewline
		unended = unended || l.noNewline && l.op != '-'
	}
	if marked && s.end == w.doc.end() {
		w.marked, w.unended = true, unended
	}
}

// keep copies the document's own bytes, up to a position (M7).
func (w *writer) keep(to int) {
	if to > w.pos {
		w.out = append(w.out, w.doc.text[w.pos:to]...)
		w.pos, w.wroteLine, w.ending, w.added = to, true, w.doc.endingBefore(to), false
	}
}

// add writes a new line, with the ending of its neighbour (M8) or its own (U4).
func (w *writer) add(l hunkLine) {
	w.endLine()
	if w.doc.hasBOM && !w.wroteLine {
		l.text = strings.TrimPrefix(l.text, bom) // the file's own is there already
	}
	w.out = append(w.out, l.text...)
	switch {
	case w.ownEndings && l.ending == "\r\n" && l.noNewline:
		w.out = append(w.out, '\r') // the marker denies only the LF
		w.ending = "\n"
	case w.ownEndings && l.ending != "":
		w.ending = l.ending
	case w.pos == 0:
		w.ending = w.top
	default:
		w.ending = cmp.Or(w.doc.endingBefore(w.pos), w.bottom)
	}
	w.out = append(w.out, w.ending...)
	w.wroteLine, w.added = true, true
}

// endLine gives the last line written an ending, if it has none.
func (w *writer) endLine() {
	if w.wroteLine && w.ending == "" {
		w.out = append(w.out, w.bottom...)
	}
}

// finish settles the final newline (M9).
func (w *writer) finish() {
	hadNone := w.doc.end() > 0 && w.doc.endingBefore(w.doc.end()) == ""
	switch {
	case w.marked && !w.unended:
		w.endLine()
	case w.marked, hadNone && w.added:
		w.out = w.out[:len(w.out)-len(w.ending)]
	}
}
