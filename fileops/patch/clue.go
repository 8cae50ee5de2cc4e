package patch

import "strings"

// clue is text that every match of a run of lines contains. Looking for it is
// several times faster than splitting lines, so a search begins by skipping what
// lacks it. It skips only once, which keeps the worst case linear.
type clue struct {
	text         string
	above, below int // how many lines of the run surround the one that holds it
}

func newClue(t tier, keys []string) (c clue) {
	for i, key := range keys {
		// A key of the punctuation tier is no part of its line's bytes.
		if key = trim(key); t != punctuation && len(key) > len(c.text) {
			c = clue{text: key, above: i, below: len(keys) - 1 - i}
		}
	}
	// On periodic text, strings.Index costs the product of both lengths.
	c.text = c.text[:min(len(c.text), 128)]
	return c
}

// skipDown returns a position, not above pos, before which no match starts.
func (d *document) skipDown(c clue, pos int) int {
	i := strings.Index(d.text[pos:], c.text)
	if i < 0 {
		return d.end()
	}
	passed := d.text[pos : pos+i]
	for range c.above + 1 {
		if i = strings.LastIndexByte(passed, d.separator); i < 0 {
			return pos
		}
		passed = passed[:i]
	}
	return pos + i + 1
}

// skipUp returns a position, not below pos, after which no match ends.
func (d *document) skipUp(c clue, pos int) int {
	// The standard library is fast only forwards, so take the text in windows
	// that overlap, and that grow with the distance covered.
	end := pos
	for {
		step := len(c.text) + (pos-end)/8 + 1
		start := end - step - len(c.text)
		if start < 0 || strings.Contains(d.text[start:end], c.text) {
			break
		}
		end -= step
	}
	for range c.below + 1 {
		i := strings.IndexByte(d.text[end:pos], d.separator)
		if i < 0 {
			return pos
		}
		end += i + 1
	}
	return end
}
