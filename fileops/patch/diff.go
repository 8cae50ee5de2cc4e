package patch

import "strings"

// readDiff reads a unified or git diff.
func (p *parser) readDiff() *Error {
	first := p.reader
	if err := p.skipProse(); err != nil {
		return err
	}
	if p.done() {
		return refuse(KindSyntax, first.line, "the text starts with %s, and has no `%s` line and no diff header. %s", quote(first.peek()), beginPatch, patchShape)
	}
	for !p.done() {
		if err := p.readDiffFile(); err != nil {
			return err
		}
		if p.skipWhile(isBlank); atSignature(&p.reader, true) || isMailStart(p.peek()) {
			if err := p.skipProse(); err != nil {
				return err
			}
		}
	}
	return nil
}

// skipProse skips to the next file header (U1). It refuses to pass over a line
// that announces a change, which would then be lost without a word.
func (p *parser) skipProse() *Error {
	for first := p.reader; !p.done(); p.next() {
		line := p.peek()
		if op, _ := cutSectionHeader(line); op != 0 && line[0] == '*' {
			return refuse(KindSyntax, p.line, "%s has no `%s` above it. Make that the first line, alone, and `%s` the last.", quote(line), beginPatch, endPatch)
		}
		switch {
		case trimRight(line) == beginPatch:
			return refuse(KindSyntax, first.line, "%s comes before `%s`. Send the patch alone, with no other text around it.", quote(first.peek()), beginPatch)
		case isGitHeader(line), atNamePair(&p.reader), isBinaryNote(line), isSubmoduleNote(line):
			return nil
		case isHunkHeader(line) && parseHint(line[len("@@"):]) != nil && isHunkLine(p.second()):
			return refuse(KindSyntax, p.line, "the hunk %s has no file header. Put `--- a/PATH` and `+++ b/PATH` above it.", quote(line))
		}
	}
	return nil
}

func (p *parser) readDiffFile() *Error {
	s := Section{Line: p.line, format: formatDiff}
	head, err := readFileHeader(&p.reader)
	if err == nil {
		err = head.describe(&s)
	}
	if err != nil {
		return err
	}
	if err := p.admit(&s); err != nil {
		return err
	}
	for p.skipWhile(isGap); strings.HasPrefix(p.peek(), "@@"); p.skipWhile(isGap) {
		h, err := readDiffHunk(&p.reader, s.Op)
		if err != nil {
			return err.in(&s).inHunk(len(s.hunks) + 1)
		}
		if head.crlf {
			h.body = strings.ReplaceAll(h.body, "\r\n", "\n") // any CRLF left was the file's own
		}
		s.ownEndings = s.ownEndings || strings.Contains(h.body, "\r\n") || !head.crlf && strings.HasSuffix(h.body, "\r")
		s.hunks = append(s.hunks, h)
	}
	if !atBoundary(p.reader) {
		p.skipWhile(isBlank)
		return refuse(KindSyntax, p.line, "%s is not expected after a file header. Put `--- a/PATH`, `+++ b/PATH` and a line such as `@@ -1,3 +1,3 @@` above the changed lines.",
			quote(p.peek())).in(&s)
	}
	if s.Op == Update && len(s.hunks) == 0 && s.MoveTo == "" && s.Mode == ModeKeep {
		return refuse(KindSyntax, s.Line, "the file header has no hunk below it, so the diff may be cut off. Add the hunks, or remove the header.").in(&s)
	}
	p.sections = append(p.sections, s)
	return nil
}

// tally counts the lines of a hunk.
type tally struct {
	old, new int
	last     byte // the op of the last line
	marked   bool // the marker of G7 has followed it
}

// add counts a line, and reports whether it can come next in a hunk.
func (t *tally) add(line string, op Op) bool {
	switch {
	case strings.HasPrefix(line, `\ `): // diff(1) translates the rest
		ok := t.last != 0 && !t.marked
		t.marked = true
		return ok
	case line == "" && op == Add:
		line = "+"
	case line == "":
		line = " "
	case !isHunkLine(line):
		return false
	}
	t.last, t.marked = line[0], false
	if t.last != '+' {
		t.old++
	}
	if t.last != '-' {
		t.new++
	}
	return true
}

func (t *tally) shortOf(h *hint) bool { return t.old < h.oldCount || t.new < h.newCount }

func readDiffHunk(r *reader, op Op) (hunk, *Error) {
	h := hunk{line: r.line}
	header := r.next()
	switch {
	case strings.HasPrefix(header, "@@@"):
		return h, unsupportedCombined(h.line)
	case !isHunkHeader(header):
		return h, refuse(KindSyntax, h.line, "%s is not a hunk header. Write it as `@@ -1,3 +1,3 @@`, or as `@@` alone.", quote(header))
	}
	h.addHeader(header, h.line)
	h.bodyLine = r.line
	start := r.pos
	end, counted := endByCounts(*r, h.hint, op)
	if !counted {
		var err *Error
		if end, err = endByHeader(*r, &h, op); err != nil {
			return h, err
		}
	}
	*r = end
	h.body = r.text[start:r.pos]
	if h.body == "" && (op == Update || !counted) {
		return h, emptyHunk(h.line)
	}
	return h, checkOps(&h, op)
}

// endByCounts finds the end of a hunk whose counts are right (U3).
func endByCounts(r reader, counts *hint, op Op) (end reader, ok bool) {
	if counts == nil {
		return r, false
	}
	var all, kept tally
	end = r
	for all.shortOf(counts) || strings.HasPrefix(r.text[r.pos:], `\ `) {
		if r.done() {
			return r, false
		}
		line := r.next()
		if !all.add(line, op) {
			return r, false
		}
		if line != "" {
			end, kept = r, all
		}
	}
	// Empty lines at the end are dropped (G4), but not if they are all that
	// could place the hunk.
	if op == Update && kept.old == 0 {
		end = r
	}
	return end, all.old == counts.oldCount && all.new == counts.newCount && atBoundary(r)
}

// endByHeader finds the end of a hunk whose counts are wrong or missing (U3).
func endByHeader(r reader, h *hunk, op Op) (end reader, err *Error) {
	var all, kept tally
	end = r
	for !r.done() && !atHeader(&r) && !atSignature(&r, false) {
		at := r
		line, ending := r.read()
		if ending == "" && isBlank(line) {
			break // indentation after the patch's last newline
		}
		if !all.add(line, op) {
			if isBlank(line) && atBoundary(r) {
				break
			}
			return r, notAHunkLine(&at)
		}
		if line != "" {
			end, kept = r, all
		}
	}
	r.skipWhile(isBlank)
	if h.hint != nil && !atHeader(&r) && kept.shortOf(h.hint) && kept.last != ' ' {
		return r, refuse(KindSyntax, h.line, "the diff seems cut off: the header of its last hunk promises %d old and %d new lines, but %d and %d follow. "+
			"Send the rest of it, or correct the counts if it is whole.", h.hint.oldCount, h.hint.newCount, kept.old, kept.new)
	}
	return end, nil
}

// checkOps refuses old lines in a new file, and new lines in a deleted one.
func checkOps(h *hunk, op Op) *Error {
	if op == Update {
		return nil
	}
	for r := (reader{text: h.body, line: h.bodyLine}); !r.done(); {
		number, line := r.line, r.next()
		switch {
		case strings.HasPrefix(line, `\`):
		case op == Add && line != "" && line[0] != '+':
			return refuse(KindSyntax, number, "%s does not start with `+`, but the header makes this a new file. Start every line with `+`, or name the existing file after `---`.", quote(line))
		case op == Delete && !strings.HasPrefix(line, "-"):
			return refuse(KindSyntax, number, "%s does not start with `-`, but the header deletes the file. Start every line with `-`, or name the file after `+++` to keep it.", quote(line))
		}
	}
	return nil
}

// atBoundary reports whether a header, a signature or the end comes next.
func atBoundary(r reader) bool {
	r.skipWhile(isGap)
	if atHeader(&r) || atSignature(&r, true) {
		return true
	}
	r.skipWhile(isBlank)
	return r.done()
}

// atHeader reports whether a hunk, a file or a mail starts here.
func atHeader(r *reader) bool {
	line := r.peek()
	return strings.HasPrefix(line, "@@") || strings.HasPrefix(line, "diff ") || atNamePair(r) ||
		atIndexHeader(r) || isBinaryNote(line) || isSubmoduleNote(line) || isMailStart(line)
}

// atSignature reports whether a mail's signature starts here. Its first line
// also reads as the removal of "- ", so what follows must not continue a hunk;
// and unless the counts say that the hunk is over, it must be unable to.
func atSignature(r *reader, hunkIsOver bool) bool {
	if line := r.peek(); line != "-- " && line != "--" {
		return false
	}
	ahead := *r
	exact := ahead.next() == "-- "
	if ahead.skipWhile(isGap); ahead.done() || atHeader(&ahead) {
		return hunkIsOver && exact && !strings.HasPrefix(ahead.peek(), "@@")
	}
	return !isHunkLine(ahead.peek()) && !strings.HasPrefix(ahead.peek(), `\`) && (hunkIsOver || isVersion(ahead.peek()))
}

func isVersion(line string) bool {
	_, rest, ok := cutNumber(line)
	return ok && strings.HasPrefix(rest, ".")
}

// isMailStart knows the first line of git format-patch by its fixed date.
func isMailStart(line string) bool {
	return strings.HasPrefix(line, "From ") && strings.HasSuffix(line, " Mon Sep 17 00:00:00 2001")
}
