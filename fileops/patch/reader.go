package patch

import "strings"

const bom = "\uFEFF"

// reader walks the lines of a patch. A copy of it looks ahead.
type reader struct {
	text string
	pos  int // where the next line starts
	line int // the next line's number
}

func (r *reader) done() bool { return r.pos >= len(r.text) }

// read returns the next line and its ending, LF or CRLF (G2). At the end of the
// text both are empty.
func (r *reader) read() (text, ending string) {
	rest := r.text[r.pos:]
	if i := strings.IndexByte(rest, '\n'); i >= 0 {
		rest = rest[:i+1]
	}
	r.pos += len(rest)
	r.line++
	text = strings.TrimSuffix(strings.TrimSuffix(rest, "\n"), "\r")
	if len(text) < len(rest) && rest[len(text)] == '\r' {
		return text, "\r\n" // also if a shell has stripped the last LF
	}
	return text, rest[len(text):]
}

func (r *reader) next() string {
	text, _ := r.read()
	return text
}

func (r *reader) peek() string {
	ahead := *r
	return ahead.next()
}

// second returns the line after the next.
func (r *reader) second() string {
	ahead := *r
	ahead.next()
	return ahead.next()
}

func (r *reader) skipWhile(skip func(line string) bool) {
	for !r.done() && skip(r.peek()) {
		r.next()
	}
}

func isBlank(line string) bool { return trim(line) == "" }

// isGap reports whether a line is blank without being a line of context.
func isGap(line string) bool { return isBlank(line) && !strings.HasPrefix(line, " ") }

// unwrap skips what may stand before a patch (G1). It returns the delimiter of
// the heredoc, if one was opened.
func (r *reader) unwrap() (delimiter string) {
	for !r.done() {
		line := r.peek()
		bare := strings.TrimLeft(line, whitespace+bom)
		if word := heredocDelimiter(bare); word != "" && delimiter == "" {
			delimiter = word
		} else if bare != "" && !strings.HasPrefix(bare, "```") && !strings.HasPrefix(bare, "~~~") {
			r.pos += len(line) - len(bare)
			break
		}
		r.next()
	}
	return delimiter
}

// dropClosers cuts closing fences and the heredoc's delimiter off the end. In a
// diff they must not be indented, or they could be its last line of context.
func (r *reader) dropClosers(delimiter string, mayIndent bool) {
	for {
		rest := trimRight(r.text[r.pos:])
		start := strings.LastIndexByte(rest, '\n') + 1
		last := rest[start:]
		if mayIndent {
			last = trim(last)
		}
		isFence := len(last) >= 3 && (strings.Trim(last, "`") == "" || strings.Trim(last, "~") == "")
		if !isFence && (last == "" || last != delimiter) {
			return
		}
		r.text = r.text[:r.pos+start]
	}
}

func heredocDelimiter(line string) string {
	word, ok := strings.CutPrefix(trim(strings.TrimPrefix(line, "apply_patch")), "<<")
	if !ok {
		return ""
	}
	word = strings.Trim(trim(strings.TrimPrefix(word, "-")), `'"\`)
	if strings.ContainsFunc(word, func(r rune) bool { return !isWordRune(r) }) {
		return ""
	}
	return word
}
