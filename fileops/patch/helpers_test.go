package patch_test

import (
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/workhold-go/workhold/fileops/patch"
)

const (
	bom       = "\uFEFF"
	noNewline = "\\ No newline at end of file\n"
	endOfFile = "*** End of File\n"
	pair      = "--- a/f\n+++ b/f\n"
	gitLine   = "diff --git a/f b/f\n"

	// abc becomes aBc through the hunk bB.
	abc = "a\nb\nc\n"
	aBc = "a\nB\nc\n"
	bB  = "@@\n-b\n+B\n"
)

func v4a(sections string) string { return "*** Begin Patch\n" + sections + "*** End Patch\n" }
func update(hunks string) string { return v4a("*** Update File: f\n" + hunks) }
func add(lines string) string    { return v4a("*** Add File: f\n" + lines) }
func crlf(text string) string    { return strings.ReplaceAll(text, "\n", "\r\n") }

// apply runs every section of a patch on one file.
func apply(text, file string, opts ...patch.Option) (string, []patch.Placement, error) {
	p, err := patch.Parse(text, opts...)
	if err != nil {
		return "", nil, err
	}
	content := []byte(file)
	var placements []patch.Placement
	for _, s := range p.Sections {
		if content, placements, err = s.Apply(content); err != nil {
			return "", nil, err
		}
	}
	return string(content), placements, nil
}

// row is a patch for one file, and either the result or the refusal.
type row struct {
	name, file, patch string
	want              string
	kind              patch.Kind
	says              string
}

func gives(name, file, text, want string) row {
	return row{name: name, file: file, patch: text, want: want}
}

func fails(name, file, text string, kind patch.Kind, says string) row {
	return row{name: name, file: file, patch: text, kind: kind, says: says}
}

func syntax(name, text, says string) row { return fails(name, abc, text, patch.KindSyntax, says) }

func check(t *testing.T, rows ...row) {
	t.Helper()
	checkWith(t, nil, rows...)
}

func checkWith(t *testing.T, opts []patch.Option, rows ...row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			got, _, err := apply(r.patch, r.file, opts...)
			if r.kind == "" {
				if err != nil || got != r.want {
					t.Fatalf("patch:\n%s\ngot %q, %v\nwant %q", r.patch, got, err, r.want)
				}
				return
			}
			if err == nil {
				t.Fatalf("patch:\n%s\ngot %q, want a %s error", r.patch, got, r.kind)
			}
			if e := refusal(t, err); e.Kind != r.kind || !strings.Contains(e.Error(), r.says) {
				t.Fatalf("patch:\n%s\ngot %s: %v\nwant %s with %q", r.patch, e.Kind, e, r.kind, r.says)
			}
		})
	}
}

// refusal checks what every error promises.
func refusal(t testing.TB, err error) *patch.Error {
	t.Helper()
	e, ok := errors.AsType[*patch.Error](err)
	if !ok || e == nil {
		t.Fatalf("got %#v, want a *patch.Error", err)
	}
	unsafe := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }
	if e.Kind == "" || e.Detail == "" || len(e.Detail) >= 1500 || !utf8.ValidString(e.Error()) || strings.ContainsFunc(e.Error(), unsafe) {
		t.Fatalf("malformed error with %d bytes of detail: %#v", len(e.Detail), e)
	}
	return e
}
