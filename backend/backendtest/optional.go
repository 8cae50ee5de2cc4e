package backendtest

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/workhold-go/workhold/backend"
)

func optionalCases() []testCase {
	return []testCase{
		{"LendDir", testLendDir},
		{"LendDirAsTheUser", testLendDirUser},
		{"Walk", testWalk},
		{"WalkReportsWhatItCannotList", testWalkUnreadable},
		{"Fence", testFence},
		{"Reopen", testReopen},
	}
}

func optional[T any](w *workspace) T {
	session, ok := w.session.(T)
	if !ok {
		w.Skipf("the session is no %T", (*T)(nil))
	}
	return session
}

func testLendDir(w *workspace) {
	lender := optional[backend.DirLender](w)
	w.write("d/f", "")
	wantF := func(fd int) error {
		names, err := readDirFD(fd)
		equal(w, "names", strings.Join(names, " "), "f")
		return err
	}
	w.must(lender.LendDir(w.Context(), w.path("d"), func(fd int) error {
		overlapping := make(chan error)
		go func() { overlapping <- lender.LendDir(w.Context(), w.path("d"), wantF) }()
		return errors.Join(<-overlapping, wantF(fd))
	}))
	stop := errors.New("stop")
	fail := func(int) error { return stop }
	equal(w, "LendDir returned use's error", errors.Is(lender.LendDir(w.Context(), w.root, fail), stop), true)
	w.wantErr("missing", lender.LendDir(w.Context(), w.path("missing"), fail), fs.ErrNotExist)
	w.wantErr("d/f", lender.LendDir(w.Context(), w.path("d/f"), fail), backend.ErrNotDir)
	w.symlink("link", "d")
	w.wantErr("link", lender.LendDir(w.Context(), w.path("link"), fail), backend.ErrSymlink)
}

func testLendDirUser(w *workspace) {
	optional[backend.DirLender](w)
	w = w.unprivileged()
	caller := os.Geteuid()
	w.must(optional[backend.DirLender](w).LendDir(w.Context(), w.root, func(int) error {
		equal(w, "ids in use", [2]int{os.Geteuid(), os.Getegid()}, [2]int{w.uid, w.gid})
		started := make(chan int)
		go func() { started <- os.Geteuid() }()
		equal(w, "id in a goroutine that use starts", <-started, caller)
		return nil
	}))
}

// walk returns what Walk visits, by relative name.
func (w *workspace) walk(prune ...string) (map[string]backend.Entry, time.Time) {
	w.Helper()
	visited := map[string]backend.Entry{}
	started, err := optional[backend.Walker](w).Walk(w.Context(), w.root, w.paths(prune...), func(name string, entry backend.Entry) error {
		name = path.Clean("." + strings.TrimPrefix(name, w.root))
		if _, twice := visited[name]; twice {
			w.Errorf("%q was visited twice", name)
		}
		if _, ok := visited[path.Dir(name)]; !ok && name != "." {
			w.Errorf("%q came before its directory", name)
		}
		visited[name] = entry
		return nil
	})
	w.must(err)
	return visited, started
}

func testWalk(w *workspace) {
	walker := optional[backend.Walker](w)
	for _, name := range []string{"a/b/f", "a/.git/config", "sub/.git", "pruned/f", "p[r]*/f", "prefix/f", "line\nbreak"} {
		w.write(name, name)
	}
	w.symlink("link", "a")
	visited, started := w.walk("pruned", "p[r]*")
	want := []string{".", "a", "a/.git", "a/b", "a/b/f", "line\nbreak", "link", "p[r]*", "prefix", "prefix/f", "pruned", "sub", "sub/.git"}
	if got := slices.Sorted(maps.Keys(visited)); !slices.Equal(got, want) {
		w.Fatalf("visited %q, want %q", got, want)
	}
	for name, entry := range visited {
		w.wantEntry(entry, name)
	}
	// The allowance is for the coarse clock that stamps files.
	w.write("later", "")
	if later := w.stat("later").ModTime(); started.After(later.Add(20*time.Millisecond)) || started.Before(later.Add(-time.Hour)) {
		w.Errorf("the walk's time is %v, and that of a file written after it %v", started, later)
	}

	stop := errors.New("stop")
	_, err := walker.Walk(w.Context(), w.root, nil, func(string, backend.Entry) error { return stop })
	equal(w, "Walk returned visit's error", errors.Is(err, stop), true)
	_, err = walker.Walk(w.Context(), w.path("link/b"), nil, func(_ string, entry backend.Entry) error { return entry.Err })
	w.wantErr("link/b", err, backend.ErrSymlink)
	_, err = walker.Walk(w.Context(), w.path("missing"), nil, func(_ string, entry backend.Entry) error { return entry.Err })
	w.wantErr("missing", err, fs.ErrNotExist)
}

func testWalkUnreadable(w *workspace) {
	optional[backend.Walker](w)
	w = w.unprivileged()
	for name, mode := range map[string]fs.FileMode{"open": 0o700, "unreadable": 0o300, "unsearchable": 0o600} {
		w.write(name+"/f", "")
		w.chmod(name, mode)
	}
	visited, _ := w.walk()
	w.wantEntry(visited["open/f"], "open/f")
	w.wantErr("unreadable", visited["unreadable"].Err, fs.ErrPermission)
	w.wantErr("unsearchable", visited["unsearchable"].Err, fs.ErrPermission)
}

func testFence(w *workspace) {
	fencer := optional[backend.Fencer](w)
	own, err := fencer.Worker(w.Context())
	w.must(err)
	other := w.fresh().start()
	theirs, err := optional[backend.Fencer](other).Worker(w.Context())
	w.must(err)
	if own == "" || own == theirs {
		w.Errorf("two sessions' workers are named %q and %q", own, theirs)
	}
	w.must(other.session.Close())
	for _, worker := range []string{own, theirs, "unknown; worker"} {
		w.must(fencer.Fence(w.Context(), worker))
	}
	w.apply(w.create("after", ""))
}

func testReopen(w *workspace) {
	optional[backend.Reopener](w)
	w = w.fresh()
	w.mkdir("granted")
	w.start(backend.WithGrants("granted"), backend.WithReadOnly("a"), backend.WithLocation("volume 7"))
	session, err := optional[backend.Reopener](w).Reopen(w.Context(), backend.WithReadOnly("b"))
	w.must(err)
	second := *w
	second.adopt(session)
	info := session.Info()
	if info.Root != w.root || info.Location != "volume 7" || len(info.Grants) != 1 || !slices.Equal(info.ReadOnly, w.paths("b")) {
		w.Errorf("the second session's Info = %+v", info)
	}
	w.refuse(w.create("a", ""), backend.ErrProtected)
	w.must(w.session.Close())
	second.refuse(second.create("b", ""), backend.ErrProtected)
	second.apply(second.create("a", ""))
}
