package patch

import (
	"iter"
	"math"
	"strings"
)

const noNewline = `\ No newline at end of file`

// hunk keeps its lines as the stretch of the patch that holds them, so a long
// one costs no memory of its own.
type hunk struct {
	line     int // the patch line where it starts
	anchors  []anchor
	hint     *hint
	body     string
	bodyLine int
	atEnd    bool // it has "*** End of File"
}

type anchor struct {
	text string
	line int
}

// hint is a header's "-line,oldCount +_,newCount".
type hint struct {
	line, oldCount, newCount int
}

// hunkLine is a line of context (' '), a removed one ('-') or an added one ('+').
type hunkLine struct {
	op           byte
	text, ending string
	line         int
	noNewline    bool // the marker of G7 follows
}

func isHunkLine(line string) bool {
	return line != "" && (line[0] == ' ' || line[0] == '-' || line[0] == '+')
}

func (h *hunk) lines() iter.Seq[hunkLine] {
	return func(yield func(hunkLine) bool) {
		r := reader{text: h.body, line: h.bodyLine}
		for !r.done() {
			l := hunkLine{op: ' ', line: r.line}
			if l.text, l.ending = r.read(); l.text != "" {
				l.op, l.text = l.text[0], l.text[1:]
			}
			// The parser lets no other line into a body.
			if !r.done() && !isHunkLine(r.text[r.pos:]) && r.peek() != "" {
				l.noNewline = true
				r.next()
			}
			if !yield(l) {
				return
			}
		}
	}
}

// without returns the text of all lines but those marked op.
func (h *hunk) without(op byte) []string {
	var texts []string
	for l := range h.lines() {
		if l.op != op {
			texts = append(texts, l.text)
		}
	}
	return texts
}

func (h *hunk) oldLines() []string { return h.without('+') }
func (h *hunk) newLines() []string { return h.without('-') }

// oldLine returns the old line with that index, or the zero line.
func (h *hunk) oldLine(index int) hunkLine {
	for l := range h.lines() {
		if l.op == '+' {
			continue
		}
		if index--; index < 0 {
			return l
		}
	}
	return hunkLine{}
}

func (h *hunk) has(op byte) bool {
	for l := range h.lines() {
		if l.op == op {
			return true
		}
	}
	return false
}

// mayDropLast reports whether the last of old, the hunk's old lines, is blank
// context that M3 lets go.
func (h *hunk) mayDropLast(old []string) bool {
	last := len(old) - 1
	return last > 0 && isBlank(old[last]) && h.oldLine(last).op == ' '
}

// isHunkHeader reports whether line is "@@", alone or before whitespace.
func isHunkHeader(line string) bool {
	rest, ok := strings.CutPrefix(line, "@@")
	return ok && (rest == "" || isSpace(rest[0]))
}

// addHeader takes in an "@@" line: bare, a hint or an anchor (G5, G6).
func (h *hunk) addHeader(header string, line int) {
	rest := trimRight(header[len("@@"):])
	if rest == "" || strings.HasPrefix(trim(rest), "... @@") {
		return
	}
	if hint := parseHint(rest); hint != nil {
		h.hint = hint
		return
	}
	h.anchors = append(h.anchors, anchor{text: rest[1:], line: line})
}

// parseHint reads " -l,n +l,n @@ text", or returns nil.
func parseHint(text string) *hint {
	line, oldCount, text, oldOK := cutRange(text, "-")
	_, newCount, text, newOK := cutRange(text, "+")
	if !oldOK || !newOK || !strings.HasPrefix(trim(text), "@@") {
		return nil
	}
	return &hint{line: line, oldCount: oldCount, newCount: newCount}
}

func cutRange(text, sign string) (line, count int, rest string, ok bool) {
	if rest, ok = strings.CutPrefix(trim(text), sign); !ok {
		return 0, 0, "", false
	}
	line, rest, ok = cutNumber(rest)
	count = 1
	if after, comma := strings.CutPrefix(rest, ","); comma && ok {
		count, rest, ok = cutNumber(after)
	}
	return line, count, rest, ok
}

// cutNumber saturates: a number that large is wrong in any case.
func cutNumber(text string) (n int, rest string, ok bool) {
	rest = strings.TrimLeft(text, "0123456789")
	for _, digit := range text[:len(text)-len(rest)] {
		n = min(n, math.MaxInt/100)*10 + int(digit-'0')
	}
	return n, rest, len(rest) < len(text)
}
