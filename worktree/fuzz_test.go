package worktree

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/workhold-go/workhold/backend"
)

// A record is refused for a stated reason, or else is safe to act on and
// survives being written again.
func FuzzRecord(f *testing.F) {
	first, err := os.ReadFile("testdata/record-v1.json")
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range [][]byte{first, []byte(`{"version":2}`), []byte("null"), bytes.Replace(first, []byte("linked"), []byte("private"), 1)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rec, err := parseRecord(data)
		if err != nil {
			if !errors.Is(err, backend.ErrDamaged) && !errors.Is(err, backend.ErrNewerFormat) {
				t.Fatal(err)
			}
			return
		}
		b := rec.Binding
		if git := b.GitDir.Path; path.Dir(b.Workspace.Path) == b.Workspace.Path || strings.ContainsAny(rec.ID+rec.Name+rec.Start+rec.Branch, "/ \n\x00") ||
			git != "" && git != b.Workspace.Path+"/.git" && !strings.HasPrefix(git, b.Common.Path+"/worktrees/") {
			t.Fatalf("accepted %+v", rec)
		}
		written, err := json.Marshal(rec)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := parseRecord(written); err != nil || again.Binding != b || again.Rescue != rec.Rescue || again.Phase != rec.Phase {
			t.Fatalf("%s reads back as %+v, %v", written, again, err)
		}
	})
}

// What is read from a registry file is all of it, and is one line.
func FuzzRegistryPointer(f *testing.F) {
	for _, seed := range []string{"/a/.git\n", "gitdir: ../b\r\n", "", "\n", "a\nb", "a\x00", "gitdir: "} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, prefix := range []string{"", "gitdir: "} {
			pointer, err := parsePointer(data, prefix)
			if err != nil {
				continue
			}
			rest, ok := strings.CutPrefix(string(data), prefix+pointer)
			if !ok || strings.Trim(rest, "\r\n") != "" || pointer == "" || strings.ContainsAny(pointer, "\x00\r\n") {
				t.Fatalf("%q gave %q", data, pointer)
			}
		}
	})
}

// Whatever an agent calls its refs, git accepts the names that they are saved
// under, and none is in the way of another.
func FuzzSavedRefNames(f *testing.F) {
	for _, seed := range []string{"heads/a\nheads/a/b\nheads/A", "other/1\nother\n../x", "a.lock\na@{\n/a\na//b\n@\n\xff", "a/b\na"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		names, claimed := refNames{}, []string(nil)
		for _, wanted := range strings.SplitN(list, "\n", 6) {
			name := names.claim(wanted)
			if err := exec.Command("git", "check-ref-format", "refs/x/"+name).Run(); errors.As(err, new(*exec.ExitError)) {
				t.Fatalf("git refuses %q", name)
			}
			name = strings.ToLower(name) + "/"
			for _, other := range claimed {
				if strings.HasPrefix(name, other) || strings.HasPrefix(other, name) {
					t.Fatalf("%q and %q clash", name, other)
				}
			}
			claimed = append(claimed, name)
		}
	})
}
