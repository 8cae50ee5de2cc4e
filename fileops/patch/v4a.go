package patch

import "strings"

const (
	beginPatch = "*** Begin Patch"
	endPatch   = "*** End Patch"
	addFile    = "*** Add File:"
	deleteFile = "*** Delete File:"
	updateFile = "*** Update File:"
	moveTo     = "*** Move to:"
	endOfFile  = "*** End of File"

	sectionShape = "`" + addFile + " PATH`, `" + updateFile + " PATH` or `" + deleteFile + " PATH`"
	patchShape   = "Send `" + beginPatch + "`, then sections that start with " + sectionShape + ", then `" + endPatch +
		"`; or a unified diff with `--- a/PATH` and `+++ b/PATH` headers."
	hunkShape = "Start each line of a hunk with a space (unchanged), `-` (removed) or `+` (added), and each hunk with a line `@@` or `@@ ANCHOR`."
)

func (p *parser) readV4A() *Error {
	p.text = trimRight(p.text)
	// First, since a patch that is cut off can show any other fault as well.
	ahead := p.reader
	ahead.skipWhile(func(line string) bool { return trim(line) != endPatch })
	if ahead.done() {
		return p.missingEnd(ahead.line - 1)
	}
	p.next()
	for {
		p.skipWhile(isBlank)
		switch {
		case p.done():
			return p.missingEnd(p.line - 1)
		case trim(p.peek()) == endPatch:
			return p.readEnd()
		}
		if err := p.readSection(); err != nil {
			return err
		}
	}
}

func (p *parser) missingEnd(line int) *Error {
	last := p.text[strings.LastIndexByte(p.text, '\n')+1:]
	return refuse(KindSyntax, line, "the patch ends with %s and not with `%s`, so it may be cut off. "+
		"Send all of it again, with `%[2]s` alone on the last line.", quote(last), endPatch)
}

func (p *parser) readEnd() *Error {
	if len(p.sections) == 0 {
		return refuse(KindSyntax, p.line, "the patch has no section. Before `%s`, put at least one that starts with %s.", endPatch, sectionShape)
	}
	p.skipWhile(func(line string) bool { return isBlank(line) || trim(line) == endPatch })
	if !p.done() {
		return refuse(KindSyntax, p.line, "%s follows `%s`. Put all sections between one `%s` and one `%[2]s`, with no other text around them.",
			quote(p.peek()), endPatch, beginPatch)
	}
	return nil
}

// cutSectionHeader returns what a section's first line says, or Op 0.
func cutSectionHeader(line string) (op Op, path string) {
	for op, marker := range [...]string{Add: addFile, Update: updateFile, Delete: deleteFile} {
		if path, ok := strings.CutPrefix(trim(line), marker); ok && marker != "" {
			return Op(op), trim(path)
		}
	}
	return 0, ""
}

func (p *parser) readSection() *Error {
	s := Section{Line: p.line}
	header := p.next()
	if s.Op, s.Path = cutSectionHeader(header); s.Op == 0 {
		return p.notASection(header, s.Line)
	}
	if s.Op == Update {
		p.skipWhile(isGap)
		if line := p.peek(); !strings.HasPrefix(line, " ") && strings.HasPrefix(trim(line), moveTo) {
			if s.MoveTo = trim(trim(line)[len(moveTo):]); s.MoveTo == "" {
				return refuse(KindSyntax, p.line, "`%s` names no path. Put the new path after it, or remove the line.", moveTo).in(&s)
			}
			p.next()
		}
	}
	if err := p.admit(&s); err != nil {
		return err
	}
	if err := readBody(&p.reader, &s); err != nil {
		return err.in(&s)
	}
	p.sections = append(p.sections, s)
	return nil
}

func (p *parser) notASection(text string, line int) *Error {
	if len(p.sections) == 0 {
		return refuse(KindSyntax, line, "%s does not start a section. After `%s`, start each file with %s, and leave out `diff`, `---` and `+++` headers.",
			quote(text), beginPatch, sectionShape)
	}
	last := &p.sections[len(p.sections)-1]
	advice := "Start the next file with " + sectionShape + ", or finish with `" + endPatch + "`."
	switch {
	case strings.HasPrefix(trim(text), moveTo):
		advice = "Put it directly below the `" + updateFile + " PATH` of the file to move, above any hunk."
	case last.Op == Delete && !isMarker(text):
		advice = "A Delete section is its header alone: remove the lines below it."
	case last.Op == Update:
		advice += " If it is a line of the file, start it with a space, `-` or `+`."
	}
	return refuse(KindSyntax, line, "%s is not expected here. %s", quote(text), advice).in(last)
}

func isMarker(line string) bool { return strings.HasPrefix(trim(line), "***") }

// readBody reads what follows a section's header, up to the next marker.
func readBody(r *reader, s *Section) *Error {
	switch s.Op {
	case Add:
		return readAdded(r, s)
	case Update:
		return readHunks(r, s)
	default:
		return nil
	}
}

func readAdded(r *reader, s *Section) *Error {
	h := hunk{line: r.line, bodyLine: r.line}
	start := r.pos
	for {
		ahead := *r
		ahead.skipWhile(func(line string) bool { return line == "" })
		if !strings.HasPrefix(ahead.text[ahead.pos:], "+") {
			break
		}
		*r = ahead
		r.next()
	}
	h.body = r.text[start:r.pos]
	s.hunks = []hunk{h}

	ahead := *r
	ahead.skipWhile(isBlank)
	if ahead.done() || isMarker(ahead.peek()) {
		*r = ahead
		return nil
	}
	r.skipWhile(func(line string) bool { return line == "" })
	if trim(r.peek()) == noNewline {
		return refuse(KindSyntax, r.line, "`%s` cannot stand in an Add, which ends every line. Remove it, or create the file with a unified diff.", noNewline)
	}
	return refuse(KindSyntax, r.line, "%s does not start with `+`. Start every line of a new file with `+`, and use no `@@`.", quote(r.peek()))
}

// atUpdateEnd reports whether an Update's hunks end here. A line that starts
// with a space is context, unless it is the last of a V4A patch (G3).
func atUpdateEnd(r *reader, f format) bool {
	ahead := *r
	line := ahead.next()
	if strings.HasPrefix(line, " ") {
		return f == formatV4A && ahead.done()
	}
	return r.done() || isMarker(line)
}

func readHunks(r *reader, s *Section) *Error {
	for r.skipWhile(isGap); !atUpdateEnd(r, s.format); r.skipWhile(isGap) {
		h, err := readHunk(r, s)
		if err != nil {
			return err.inHunk(len(s.hunks) + 1)
		}
		s.hunks = append(s.hunks, h)
	}
	if len(s.hunks) == 0 && s.MoveTo == "" {
		return refuse(KindSyntax, s.Line, "the Update has no hunk and no move. Add a hunk, or remove the section. %s", hunkShape)
	}
	return nil
}

func readHunk(r *reader, s *Section) (hunk, *Error) {
	h := hunk{line: r.line}
	for ahead := *r; isV4AHeader(ahead.peek()); ahead.skipWhile(isGap) {
		h.addHeader(trim(ahead.peek()), ahead.line)
		ahead.next()
		*r = ahead
	}
	if r.line == h.line && len(s.hunks) > 0 {
		return h, refuse(KindSyntax, r.line, "%s follows `%s`, which ends a hunk. Move that marker below the hunk's last line, or start a new hunk with `@@`.",
			quote(r.peek()), endOfFile)
	}

	start := r.pos
	h.bodyLine = r.line
	for ahead, marked := *r, true; !atUpdateEnd(&ahead, s.format); {
		line := ahead.next()
		isNote := !isHunkLine(line) && trim(line) == noNewline
		if line != "" && !isHunkLine(line) && (!isNote || marked) {
			break
		}
		if marked = isNote; line != "" {
			*r = ahead // empty lines count only once something follows them (G4)
		}
	}
	h.body = r.text[start:r.pos]

	ahead := *r
	ahead.skipWhile(isGap)
	switch line := ahead.peek(); {
	case !atUpdateEnd(&ahead, s.format) && !isV4AHeader(line):
		r.skipWhile(func(line string) bool { return line == "" })
		return h, notAHunkLine(r)
	case h.body == "":
		return h, emptyHunk(h.line)
	case trim(line) == endOfFile:
		h.atEnd = true
		*r = ahead
		r.next()
		r.skipWhile(isBlank)
	}
	return h, nil
}

func isV4AHeader(line string) bool { return !isHunkLine(line) && isHunkHeader(trim(line)) }

func notAHunkLine(r *reader) *Error {
	if trim(r.peek()) == noNewline {
		return refuse(KindSyntax, r.line, "`%s` must come directly below a line of the hunk, and only once. Move or remove it.", noNewline)
	}
	return refuse(KindSyntax, r.line, "%s is not a line of a hunk. %s", quote(r.peek()), hunkShape)
}

func emptyHunk(line int) *Error {
	return refuse(KindSyntax, line, "this `@@` has no lines below it. Remove it, or add the hunk's lines. %s", hunkShape)
}
