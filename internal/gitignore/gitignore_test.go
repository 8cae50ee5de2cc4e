package gitignore_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/workhold-go/workhold/internal/gitignore"
)

func matcher(rules string) *gitignore.Matcher {
	return (*gitignore.Matcher)(nil).With("", gitignore.Parse([]byte(rules)))
}

// ignored takes a path that ends in a slash for a directory.
func ignored(m *gitignore.Matcher, name string) bool {
	name, isDir := strings.CutSuffix(name, "/")
	dir, name := path.Split(name)
	return m.Ignored(strings.TrimSuffix(dir, "/"), name, isDir)
}

func TestS11_Patterns(t *testing.T) {
	for _, c := range []struct{ rules, yes, no string }{
		{"*.o", "a.o|d/.o|d.o/", "a.oo|o|d.o/a"},
		{"build/", "build/|a/build/", "build"},
		{"/top", "top", "a/top"},
		{"a/**", "a/b|a/b/c", "a/|b/a/c"},
		{"a/**/z", "a/z|a/b/c/z", "az|z"},
		{`a/**\/z`, "a/b/z|a/b/c/z", "a/z"},
		{"*.log\n!keep.*\nkeep.x.log", "a.log|keep.x.log", "keep.log"},
		{"\xef\xbb\xbfa\r\nb \r\n#c\r\nd\r", "a|b|d", "#c|b "},
		{`a\  ` + "\n" + `\#b` + "\n" + `\!c`, "a |#b|!c", "a|a  "},
		{"[a\nb\\\n[[:nope:]]\n\nz", "z", `[a|a|b|b\|n`},
		{"??", "é|ab", "éé"},
		// As gitignore(5) says. Some versions of git read these stars as "**/".
		{"a**/z", "a/z|ab/z", "az|a/b/z"},
	} {
		m := matcher(c.rules)
		for want, names := range map[bool]string{true: c.yes, false: c.no} {
			for name := range strings.SplitSeq(names, "|") {
				if ignored(m, name) != want {
					t.Errorf("rules %q: %q ignored = %v", c.rules, name, !want)
				}
			}
		}
	}
}

func TestS11_RulesStayInTheirDirectory(t *testing.T) {
	root := matcher("x")
	m := root.With("a", gitignore.Parse([]byte("!x\n/y"))).With("b", nil)
	for name, want := range map[string]bool{"a/x": false, "a/b/x": false, "ab/x": true, "x": true, "a/y": true, "a/b/y": false, "y": false} {
		if ignored(m, name) != want {
			t.Errorf("%q ignored = %v", name, !want)
		}
	}
	if !ignored(root, "a/x") {
		t.Error("With changed its receiver")
	}
}

// A matcher that backtracks into every star would not finish these.
func TestNoPatternIsExponential(t *testing.T) {
	for rules, name := range map[string]string{
		strings.Repeat("*a", 100) + "*[b]":       strings.Repeat("a", 255),
		strings.Repeat("**/a/", 100) + "b/**/a":  strings.Repeat("a/", 2000) + "a",
		"[" + strings.Repeat("[:", 1<<20) + "b]": "a",
	} {
		if ignored(matcher(rules), name) {
			t.Errorf("%.20q matched", rules)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("*.o\n!a/**/[[:alpha:]-z]?\\ \n", "a/b/c.o")
	f.Add("[!]-\\]]*/\r\n", "x/")
	f.Fuzz(func(t *testing.T, rules, name string) {
		if strings.Contains("/"+name, "//") || name == "" || strings.HasPrefix(rules, "\xef\xbb\xbf") {
			t.Skip()
		}
		want := ignored(matcher(rules), name)
		if !strings.Contains(rules, "\r") && ignored(matcher("\xef\xbb\xbf"+strings.ReplaceAll(rules, "\n", "\r\n")), name) != want {
			t.Error("a BOM and CRLF changed the verdict")
		}
		var stacked *gitignore.Matcher
		for line := range strings.Lines(rules) {
			stacked = stacked.With("sub", gitignore.Parse([]byte("\n"+line)))
		}
		if ignored(stacked, "sub/"+name) != want {
			t.Error("one file for each line, in a subdirectory, changed the verdict")
		}
	})
}

func BenchmarkIgnored(b *testing.B) {
	var rules strings.Builder
	for i := range 50 {
		fmt.Fprintf(&rules, "*.ext%d\nname%d/\n/dir/path%d\n", i, i, i)
	}
	m := matcher(rules.String() + "*~\n.#*\n*.py[cod]\nnpm-debug.log*\ndocs/**/out/*\n")
	for b.Loop() {
		m.Ignored("src/internal/server", "handler_test.go", false)
	}
}
