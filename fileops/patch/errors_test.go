package patch_test

import (
	"strings"
	"testing"

	"github.com/workhold-go/workhold/fileops/patch"
)

const program = `package shop

func Total(items []Item) int {
	sum := 0
	for _, item := range items {
		sum += item.Price
	}
	return sum
}

func Count(items []Item) int {
	return len(items)
}
`

func TestErrors_NoMatch(t *testing.T) {
	long := strings.Repeat("é ", 200)
	check(t,
		noMatch("closest place", program, " \tsum := 0\n \tfor _, it := range items {\n-\t\tsum += item.Price\n",
			"f, hunk 1, patch line 3: the old lines were not found. The closest place starts at line 4, and first differs here:\n"+
				"  patch line 4: `\tfor _, it := range items {`\n  file line 5: `\tfor _, item := range items {`\n"+
				"The file has:\n  3|func Total(items []Item) int {\n  4|\tsum := 0\n"),
		noMatch("a similar line beats a brace", program, "-\treturn len(item)\n }\n", "file line 12: `\treturn len(items)`"),
		noMatch("a line left out", program, " package shop\n-func Total(items []Item) int {\n \tsum := 0\n", "file line 2: ``"),
		noMatch("of equal places, the one after the cursor", "alpha\nx\nmid\nalpha\ny\nalpha\nw\n", "-mid\n@@\n alpha\n-z\n", "file line 5: `y`"),
		noMatch("of equal places, the hinted one", "alpha\nx\nalpha\ny\n", "@@ -3,2 +3 @@\n alpha\n-z\n", "file line 4: `y`"),
		noMatch("past the end", abc, " c\n-d\n-e\n", "file: ends after line 3"),
		noMatch("above the top", abc, "-z\n a\n", "above line 1"),
		noMatch("nothing alike", program, "-qqq www\n", "nothing in the file, which has 13 lines, is like `qqq www`"),
		noMatch("empty file", "", bB, "0 lines"),
		noMatch("a difference far to the right", long+"left\n", "-"+long+"right\n", "é left`"),
		noMatch("another Unicode form", "un cafe\u0301\n", "-un caf\u00e9\n", `where the patch has "\u00e9", the file has "e\u0301"`),
		noMatch("another letter", "un caf\u00e8\n", "-un caf\u00e9\n", `where the patch has "\u00e9", the file has "\u00e8"`),
		noMatch("already applied", aBc, " a\n-b\n+B\n", "already applied: its result is at line 1"),
		noMatch("already removed", "a\nc\n", " a\n-b\n c\n", "already applied"),
		noMatch("before the previous hunk", abc, "-c\n@@\n-a\n", "match at line 1, but that is before the end of the previous hunk on line 3"),
		noMatch("before the anchor", abc, "@@ c\n-a\n", "before the anchor `c` on line 3"),
		noMatch("missing anchor", program, "@@\n@@ func Count(item []Item) int {\n-}\n", "patch line 4: the anchor `func Count(item []Item) int {` matches no line of the file. The closest is line 11"),
		noMatch("passed anchor", abc, "-b\n@@ a\n-c\n", "the anchor `a` is on line 1, but it must come after"),
		noMatch("control characters", "\x1b[2J\u202eab\xff\n", "-\x1b[2J\u202eab\n", `\x1b[2J\u202eab\xff`),
	)
	if _, _, err := apply(update(" a\n-x\n"), abc); strings.Contains(err.Error(), "already") {
		t.Errorf("context on one side is no sign of a removal: %v", err)
	}
}

// refusal checks the size.
func TestErrors_StayShort(t *testing.T) {
	long := strings.Repeat("\x01", 5000)
	file := strings.Repeat(long+"a\n", 100_000/len(long))
	check(t,
		noMatch("no match", file, " "+long+"a\n "+long+"a\n-b"+long+"\n+"+long+"a\n", "already applied"),
		noMatch("no match beyond ASCII", strings.Repeat("😀😀"+long+"\n", 9), strings.Repeat(" 😀😀"+long+"\n", 3)+"-😁😁"+long+"\n", "where the patch has"),
		noMatch("anchor", file, "@@ "+long+"b\n-x\n", "closest"),
		ambiguous("ambiguous", "x"+file, "@@ "+long+"a\n+x\n@@ "+long+"a\n+x\n", ""),
		syntax("syntax", update(long), ""),
	)
}

func TestLimits(t *testing.T) {
	if got, want := patch.DefaultLimits(), (patch.Limits{PatchBytes: 256 << 20, FileBytes: 1 << 30, Sections: 100_000, PathBytes: 4096}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	over := func(name, text, says string) row { return fails(name, abc, text, patch.KindLimit, says) }
	within := func(limits patch.Limits) []patch.Option { return []patch.Option{patch.WithLimits(limits)} }
	const remove, removeJSON = "*** Delete File: f\n", `{"type":"delete_file","path":"f"},`
	path := strings.Repeat("p", 4096)
	check(t,
		gives("sections at the default", "", v4a(strings.Repeat(remove, 100_000)), ""),
		over("sections over it", v4a(strings.Repeat(remove, 100_001)+"not read\n"), "more than 100000 sections"),
		gives("path at the default", "", v4a("*** Delete File: "+path+"\n"), ""),
		over("path over it", v4a("*** Delete File: p"+path+"\n"), "4097 bytes"),
		over("destination over it", update("*** Move to: p"+path+"\n"), "4097 bytes"),
		over("path in a diff", "--- p\n+++ p"+path+"\n"+countedBB, "4097 bytes"),
	)
	checkWith(t, within(patch.Limits{Sections: 1, PathBytes: 2}),
		over("sections in JSON", "["+removeJSON+removeJSON+"not read", "more than 1"),
		over("sections in a diff", pair+countedBB+pair+"not read", "more than 1"),
		over("path in JSON", `{"type":"delete_file","path":"abc"}`, "3 bytes"),
	)
	checkWith(t, within(patch.Limits{PatchBytes: int64(len(update(bB))), FileBytes: int64(len(abc))}),
		gives("at both sizes", abc, update(bB), aBc),
		over("patch size", update(bB)+"\n", "Split it"),
		fails("file size", abc+"\n", update(bB), patch.KindLimit, "the file has 7 bytes"),
	)
	checkWith(t, within(patch.Limits{FileBytes: 1}), gives("a move takes any size", abc, update("*** Move to: g\n"), abc))
}

func TestApply_OptionsAndInput(t *testing.T) {
	p, err := patch.Parse(update(bB))
	if err != nil {
		t.Fatal(err)
	}
	old := []byte("b\nb\n")
	got, _, err := p.Sections[0].Apply(old, patch.WithFirstMatch())
	if err != nil || string(got) != "B\nb\n" || string(old) != "b\nb\n" {
		t.Errorf("got %q, %v, and the input is %q", got, err, old)
	}
	_, _, err = p.Sections[0].Apply(old)
	before := strings.Clone(refusal(t, err).Error())
	clear(old)
	if err.Error() != before {
		t.Errorf("the error shares memory with the input: %v", err)
	}
}

func TestO1_ACallInProgressIsRefused(t *testing.T) {
	_, err := patch.Parse(`{"type":"apply_patch_call","status":"in_progress","operation":{"type":"create_file","path":"a","diff":"+hal"}}`)
	if got := refusal(t, err); got.Kind != patch.KindSyntax || !strings.Contains(got.Detail, "in_progress") {
		t.Errorf("got %v", err)
	}
}
