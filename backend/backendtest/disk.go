package backendtest

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/workhold-go/workhold/backend"
)

// otherID is a user and group id that is not the test's.
const otherID = 54321

// give hands an entry to the session's user.
func (w *workspace) give(name string, mode fs.FileMode) {
	w.Helper()
	info := w.stat(name)
	if uid, gid := ownerOf(info); uid != w.uid || gid != w.gid {
		w.must(os.Lchown(w.hostPath(name), w.uid, w.gid))
	}
	if kindOf(info) != backend.Symlink {
		w.chmod(name, mode)
	}
}

func (w *workspace) chmod(name string, mode fs.FileMode) {
	w.Helper()
	w.must(os.Chmod(w.hostPath(name), mode))
}

func (w *workspace) mkdir(name string) {
	w.Helper()
	if _, err := os.Lstat(w.hostPath(name)); err == nil {
		return
	}
	if name != "." {
		w.mkdir(filepath.Dir(name))
	}
	w.must(os.Mkdir(w.hostPath(name), 0o755))
	w.give(name, 0o755)
}

func (w *workspace) write(name, text string) {
	w.Helper()
	w.mkdir(filepath.Dir(name))
	w.must(os.WriteFile(w.hostPath(name), []byte(text), 0o644))
	w.give(name, 0o644)
}

func (w *workspace) symlink(name, target string) {
	w.Helper()
	w.mkdir(filepath.Dir(name))
	if err := os.Symlink(target, w.hostPath(name)); err != nil {
		w.Skipf("this disk has no symlinks: %v", err)
	}
	w.give(name, 0)
}

func (w *workspace) hardLink(from, name string) {
	if err := os.Link(w.hostPath(from), w.hostPath(name)); err != nil {
		w.Skipf("this disk has no hard links: %v", err)
	}
}

func (w *workspace) fifo(name string) {
	if err := mkfifo(w.hostPath(name)); err != nil {
		w.Skipf("this disk has no FIFOs: %v", err)
	}
	w.give(name, 0o644)
}

// hasModes reports whether chmod works on this disk.
func (w *workspace) hasModes() bool {
	w.write("modes", "")
	w.chmod("modes", 0o640)
	kept := w.stat("modes").Mode() == 0o640
	w.must(os.Remove(w.hostPath("modes")))
	return kept
}

func (w *workspace) needModes() {
	if !w.hasModes() {
		w.Skip("this disk keeps no modes")
	}
}

func (w *workspace) needRoot() {
	if os.Geteuid() != 0 {
		w.Skip("only root can make another user's files")
	}
}

func (w *workspace) stat(name string) fs.FileInfo {
	w.Helper()
	info, err := os.Lstat(w.hostPath(name))
	w.must(err)
	return info
}

func (w *workspace) wantMode(name string, want fs.FileMode) {
	w.Helper()
	equal(w, "mode of "+name, w.stat(name).Mode()&backend.ModeBits, want)
}

func kindOf(info fs.FileInfo) backend.Kind {
	switch info.Mode().Type() {
	case 0:
		return backend.File
	case fs.ModeDir:
		return backend.Dir
	case fs.ModeSymlink:
		return backend.Symlink
	default:
		return backend.Special
	}
}

// A tree maps each name to a file's bytes, "-> " and a symlink's target, or one
// of these.
type tree map[string]string

const (
	aDir       = "(directory)"
	aSpecial   = "(special)"
	unreadable = "(unreadable)"
)

// A state is a tree with the modes and owners.
type state struct{ tree, metadata tree }

func (w *workspace) tree() state {
	s := state{tree{}, tree{}}
	w.scan(s, "")
	return s
}

func (w *workspace) scan(s state, dir string) {
	entries, _ := os.ReadDir(w.hostPath(dir)) // some cases make it unreadable
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		info, err := entry.Info()
		if err != nil {
			s.tree[name] = unreadable
			continue
		}
		uid, gid := ownerOf(info)
		s.metadata[name] = fmt.Sprint(info.Mode(), uid, gid)
		switch kindOf(info) {
		case backend.Dir:
			s.tree[name] = aDir
			w.scan(s, name)
		case backend.Symlink:
			target, _ := os.Readlink(w.hostPath(name))
			s.tree[name] = "-> " + target
		case backend.File:
			s.tree[name] = unreadable
			if data, err := os.ReadFile(w.hostPath(name)); err == nil {
				s.tree[name] = string(data)
			}
		default:
			s.tree[name] = aSpecial
		}
	}
}

// want checks that the directory holds exactly this.
func (w *workspace) want(want tree) {
	w.Helper()
	w.compare(w.tree().tree, want)
}

func (w *workspace) wantSame(before, after state) {
	w.Helper()
	w.compare(after.tree, before.tree)
	w.compare(after.metadata, before.metadata)
}

func (w *workspace) compare(got, want tree) {
	w.Helper()
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if wanted, ok := want[name]; !ok {
			w.Errorf("%q should not be there", name)
		} else {
			equal(w, strconv.Quote(name), got[name], wanted)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if _, ok := got[name]; !ok {
			w.Errorf("%q is missing", name)
		}
	}
}

func printable(value any) string {
	if text, ok := value.(string); ok {
		return fmt.Sprintf("%.60q (%d bytes)", text, len(text))
	}
	return fmt.Sprint(value)
}

// removeAll also removes what a case made unreadable.
func removeAll(dir string) error {
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // RemoveAll reports what matters
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// noise returns the same n arbitrary bytes each time.
func noise(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return string(data)
}

// oddNames returns those that this disk stores as they are, of names that trip
// up shells, tools and parsers.
func (w *workspace) oddNames() []string {
	var names []string
	for _, name := range []string{
		" ", "two words ", "-rf", "--", "'", `"`, "$(echo x)", "`echo x`", `back\slash\n`, "*", "[a]?", "%s%n", "~",
		"line\nbreak", "last\n", "\t\r\x01\x7f", "é☃", "\xff\xfe", "...", "a;b&c|d>e", strings.Repeat("n", 255),
	} {
		if os.WriteFile(w.hostPath(name), nil, 0o600) != nil {
			continue
		}
		if _, stored := w.tree().tree[name]; stored {
			names = append(names, name)
		}
		w.must(os.Remove(w.hostPath(name)))
	}
	return names
}
