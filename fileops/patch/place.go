package patch

import "slices"

// site is a hunk with its place in the file.
type site struct {
	*hunk
	match            // of the old lines; empty for a hunk without any
	old     []string // less a last blank line, if that was dropped
	found   []foundAnchor
	pinned  bool // its first anchor was skipped, so it has no later match
	fixed   bool // a hint or the end of the file put it here
	appends bool // it goes below everything else, and leaves the cursor alone
	below   bool // its old lines were sought below the anchor's line only

	hintIgnored, firstMatch bool
}

type foundAnchor struct {
	text string
	match
}

// placer places the hunks of one section.
type placer struct {
	searcher
	format     format
	firstMatch bool
	hints      map[int]int // position by line number
	cursor     int
}

// place gives every hunk its earliest place (M3), then makes sure that it has
// no other (M6).
func place(s *Section, doc *document, firstMatch bool) ([]site, *Error) {
	p := placer{searcher: searcher{doc: doc, hunks: s.hunks}, format: s.format, firstMatch: firstMatch}
	sites := make([]site, len(s.hunks))
	var hinted []int
	for i := range sites {
		h := &s.hunks[i]
		sites[i] = site{hunk: h, old: h.oldLines()}
		if h.hint != nil {
			hinted = append(hinted, sites[i].hintedLine())
		}
	}
	p.hints = doc.positions(hinted)

	var previous []anchor
	for i := range sites {
		if err := p.earliest(&sites[i], previous); err != nil {
			return nil, err.inHunk(i + 1)
		}
		previous = sites[i].anchors
	}

	var rivals []rival
	limit := doc.end()
	for i := range slices.Backward(sites) {
		var start int
		s := &sites[i]
		if start, limit = p.latest(s, limit); start != s.start && (s.has('-') || s.has('+')) {
			s.firstMatch = true
			rivals = append(rivals, rival{hunk: i + 1, start: start, top: limit})
		}
	}
	if len(rivals) > 0 && !firstMatch {
		slices.Reverse(rivals)
		return nil, p.ambiguous(sites, rivals)
	}
	return sites, nil
}

// hintedLine is the line on which the hint says that the hunk starts.
func (s *site) hintedLine() int {
	if len(s.old) == 0 {
		return s.hint.line + 1
	}
	return s.hint.line
}

func (p *placer) earliest(s *site, previous []anchor) *Error {
	if err := p.findAnchors(s, previous); err != nil {
		return err
	}
	if len(s.old) == 0 {
		return p.placeInsertion(s)
	}
	from := p.cursor
	if n := len(s.found); n > 0 {
		from = s.found[n-1].start
	}
	if !p.findOld(s, s.old, from) && (!s.mayDropLast(s.old) || !p.findOld(s, s.old[:len(s.old)-1], from)) {
		return p.noMatch(s, from)
	}
	p.cursor = s.end
	return nil
}

func (p *placer) findAnchors(s *site, previous []anchor) *Error {
	var repeats map[string]bool
	for i, a := range s.anchors {
		if m, ok := p.search([]string{a.text}, p.cursor, prefix); ok {
			s.found = append(s.found, foundAnchor{a.text, m})
			p.cursor = m.end
			continue
		}
		if repeats == nil {
			repeats = make(map[string]bool, len(previous))
			for _, a := range previous {
				repeats[trim(a.text)] = true
			}
		}
		if !repeats[trim(a.text)] {
			return p.noAnchor(s, a)
		}
		s.pinned = s.pinned || i == 0
	}
	return nil
}

// findOld places old at or after from, which is the cursor or the line above it.
func (p *placer) findOld(s *site, old []string, from int) bool {
	hinted := -1
	if s.hint != nil {
		if pos, ok := p.hints[s.hint.line]; ok && pos >= from {
			hinted = pos
		}
	}
	var m match
	var ok bool
	if s.atEnd {
		m, ok = p.atFileEnd(old, from)
	} else {
		m, ok = p.nearHint(s, old, from, hinted)
	}
	if ok {
		s.old, s.match = old, m
		s.fixed = s.atEnd || m.start == hinted
		s.hintIgnored = s.hint != nil && m.start != hinted
	}
	return ok
}

func (p *placer) atFileEnd(old []string, from int) (match, bool) {
	start, ok := p.doc.back(p.doc.end(), len(old))
	for t := exact; ok && start >= from && t <= punctuation; t++ {
		if m, ok := p.at(old, t, start); ok {
			return m, true
		}
	}
	return match{}, false
}

// nearHint searches for old, and prefers the hinted position if it matches
// there at the tier that the search needed (M5).
func (p *placer) nearHint(s *site, old []string, from, hinted int) (m match, ok bool) {
	if hinted >= 0 {
		if m, ok = p.at(old, exact, hinted); ok {
			return m, true
		}
	}
	if p.firstMatch && from < p.cursor {
		m, ok = p.search(old, p.cursor, punctuation)
		s.below = ok
	}
	if !ok {
		m, ok = p.search(old, from, punctuation)
	}
	if ok && hinted >= 0 {
		if there, ok := p.at(old, m.tier, hinted); ok {
			return there, true
		}
	}
	if s.below {
		_, s.firstMatch = p.at(old, m.tier, from)
	}
	return m, ok
}

// placeInsertion places a hunk that has no old lines (M4).
func (p *placer) placeInsertion(s *site) *Error {
	if len(s.anchors) > 0 && len(s.found) == 0 {
		return refuse(KindNoMatch, s.line, "the hunk only adds lines, and the previous hunk has already passed its anchor %s, so nothing says where they go. "+
			"Add an unchanged line or two from above them as context.", quote(s.anchors[0].text))
	}
	pos := p.cursor
	if s.hint != nil {
		var ok bool
		if pos, ok = p.hints[s.hintedLine()]; !ok || pos < p.cursor || s.hint.oldCount != 0 {
			return p.badInsertionHint(s)
		}
		s.fixed = true
	}
	bare := s.hint == nil && len(s.anchors) == 0
	if bare && !s.atEnd && p.format == formatOperation && p.doc.end() > 0 {
		return refuse(KindAmbiguous, s.line, "the hunk only adds lines, and nothing says whether they go at the top or the bottom. "+
			"Add an unchanged line from above or below them as context, or end the hunk with `%s` to append.", endOfFile)
	}
	if bare || s.atEnd {
		s.hintIgnored = s.hint != nil && pos != p.doc.end()
		s.appends, s.fixed, pos = true, true, p.doc.end()
	} else {
		p.cursor = pos
	}
	s.match = match{start: pos, end: pos}
	return nil
}

// rival is the latest place of a hunk whose earliest place is another.
type rival struct {
	hunk  int
	start int
	top   int // where its first anchor is, or else start
}

// latest returns where the hunk starts if it goes as late as it can and still
// ends by limit, and the limit that this sets for the hunk before it (M6).
func (p *placer) latest(s *site, limit int) (start, top int) {
	switch {
	case s.appends && len(s.found) == 0:
		return s.start, limit
	case s.pinned && len(s.found) > 0:
		return s.start, s.found[0].start
	case s.pinned:
		return s.start, s.start
	}

	// Going upwards, put every part as late as it fits. That finds the last
	// match of the first anchor from which the rest can still be found in time.
	switch {
	case s.fixed && !s.appends:
		limit = s.start
	case len(s.old) > 0:
		limit = p.last(s.old, s.tier, limit)
	}
	if len(s.found) == 0 {
		return limit, limit
	}
	if len(s.old) > 0 && (s.fixed || !s.below) {
		limit = p.doc.after(limit) // the anchor may be the first of the old lines
	}
	for _, a := range slices.Backward(s.found) {
		limit = p.last([]string{a.text}, a.tier, limit)
	}
	if s.fixed || limit == s.found[0].start {
		return s.start, limit
	}

	m := match{end: limit}
	for _, a := range s.found {
		m, _ = p.first([]string{a.text}, a.tier, m.end)
	}
	if len(s.old) == 0 {
		return m.end, limit
	}
	if s.below {
		m.start = m.end
	}
	m, _ = p.first(s.old, s.tier, m.start)
	return m.start, limit
}

// report describes the sites (M10).
func report(doc *document, sites []site) []Placement {
	placements := make([]Placement, len(sites))
	pos, line, lineAtEnd := 0, 1, 0
	for i := range sites {
		s := &sites[i]
		loosest := s.tier
		for _, a := range s.found {
			loosest = max(loosest, a.tier)
		}
		placements[i] = Placement{Hunk: i + 1, Tier: loosest.public(), HintIgnored: s.hintIgnored, FirstMatch: s.firstMatch}
		if !s.appends {
			pos, line = s.start, line+doc.count(pos, s.start)
			placements[i].Line = line
			continue
		}
		if lineAtEnd == 0 {
			lineAtEnd = doc.number(doc.end())
		}
		placements[i].Line = lineAtEnd
	}
	return placements
}
