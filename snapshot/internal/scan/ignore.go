package scan

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/gitignore"
	"github.com/workhold-go/workhold/internal/gitindex"
	"github.com/workhold-go/workhold/snapshot/internal/cache"
	"github.com/workhold-go/workhold/snapshot/internal/object"
)

const (
	rulesName = ".gitignore"
	gitName   = ".git"

	// Larger ones count as unreadable.
	maxRules   = 16 << 20
	maxIndex   = 1 << 30
	maxPointer = 8 << 10
)

// ignoreState is the rules and the index that hold in a directory. Neither is
// parsed until a name needs a verdict that the cache does not have.
type ignoreState struct {
	matcher func() *gitignore.Matcher
	index   func() (*gitindex.Index, error) // nil outside a repository
	top     string                          // where the index's paths start
}

func (outer *ignoreState) with(dir, rules string) *ignoreState {
	var inner ignoreState
	if outer != nil {
		inner = *outer
	}
	below := inner.matcher
	inner.matcher = sync.OnceValue(func() (m *gitignore.Matcher) {
		if below != nil {
			m = below()
		}
		return m.With(dir, gitignore.Parse([]byte(rules)))
	})
	return &inner
}

// loadSources reads the ignore sources that start in d, if they have changed.
func (w *worker) loadSources(d *dir, readRules func(size int64) (string, error)) error {
	old := d.old.Sources()
	if git := find(w.now, gitName); git.Kind == backend.Dir || git.Kind == backend.File {
		err := w.asCaller(func() (err error) {
			d.sources.Repo, err = w.loadRepo(w.abs(d, gitName), git.Kind, old.Repo)
			return err
		})
		if err != nil {
			return err
		}
	}
	repo := d.sources.Repo
	if repo.IndexPath != "" { // as in git, no rule from outside a repository holds in it
		d.ignore = (*ignoreState)(nil).with(d.path, repo.Exclude)
		d.ignore.top, d.ignore.index = d.path, sync.OnceValues(func() (*gitindex.Index, error) { return w.loadIndex(repo.IndexPath) })
		d.retrack = repo.Stamp == 0 || repo.Stamp != old.Repo.Stamp
	}

	if rules := find(w.now, rulesName); rules.Kind == backend.File && rules.Size <= maxRules {
		if d.sources.Rules = old.Rules; !trusted(rules, find(w.was, rulesName)) {
			var err error
			if d.sources.Rules, err = readRules(rules.Size); err != nil && !unreadable(err) {
				return w.fail("read", d, rulesName, err)
			}
		}
	}
	if d.sources.Rules != "" {
		d.ignore = d.ignore.with(d.path, d.sources.Rules)
	}
	d.rematch = d.rematch || d.sources.Rules != old.Rules || repo.Exclude != old.Repo.Exclude || repo.IndexPath != old.Repo.IndexPath
	return nil
}

// unreadable reports whether err is a reason to go on without an ignore source,
// as git does.
func unreadable(err error) bool {
	return slices.ContainsFunc([]error{
		fs.ErrNotExist, fs.ErrPermission, fs.ErrInvalid, backend.ErrSymlink, backend.ErrNotDir, backend.ErrNotRegular, backend.ErrChanged,
	}, func(reason error) bool { return errors.Is(err, reason) })
}

// markIgnored sets e's flags Matched, Ignored and Holding (S11).
func (w *worker) markIgnored(d *dir, e, was *cache.Entry) error {
	isDir := e.Kind == backend.Dir
	known := was.Kind != backend.Absent && (was.Kind == backend.Dir) == isDir && !d.rematch
	if known && (!d.retrack || !was.Flags.Has(cache.Matched)) {
		e.Flags = was.Flags & (cache.Matched | cache.Ignored | cache.Holding)
		return nil
	}
	if !known && !w.matches(d, e.Name, isDir) {
		return nil
	}
	e.Flags = cache.Matched
	name := object.Join(d.path, e.Name)
	if d.included || w.includes(name) {
		return nil
	}
	holding := isDir && slices.ContainsFunc(w.Policy.Include, func(included string) bool { return object.Within(name, included) })
	if d.ignore != nil && d.ignore.index != nil {
		var index *gitindex.Index
		err := w.asCaller(func() (err error) {
			index, err = d.ignore.index()
			return err
		})
		inRepo := strings.TrimPrefix(name[len(d.ignore.top):], "/")
		if err != nil || index.Has(inRepo) {
			return err
		}
		holding = holding || (isDir && index.HasUnder(inRepo))
	}
	if e.Flags |= cache.Ignored; holding {
		e.Flags |= cache.Holding
	}
	return nil
}

func (w *worker) matches(d *dir, name string, isDir bool) bool {
	return !object.IsRepository(name) && (d.self.Flags.Has(cache.Ignored) ||
		(w.Policy.Exclude != "" && w.exclude().Ignored(d.path, name, isDir)) ||
		(d.ignore != nil && d.ignore.matcher().Ignored(d.path, name, isDir)))
}

func (s *scanner) includes(name string) bool { return slices.Contains(s.Policy.Include, name) }

// repoPaths returns the files whose stats tell whether a repository's index or
// excludes have changed.
func repoPaths(git string, kind backend.Kind, repo cache.Repo) []string {
	if kind == backend.Dir {
		return []string{git + "/index", git + "/info/exclude"}
	}
	if repo.IndexPath == "" {
		return nil
	}
	return []string{repo.IndexPath, repo.ExcludePath, git}
}

// loadRepo brings old up to date with the .git at that path.
func (s *scanner) loadRepo(git string, kind backend.Kind, old cache.Repo) (cache.Repo, error) {
	paths := repoPaths(git, kind, old)
	stamp, err := s.stamp(paths)
	if err != nil || (stamp != 0 && stamp == old.Stamp) {
		return old, err
	}
	if kind == backend.File {
		found, err := s.followGitFile(git)
		if err != nil || found.IndexPath == "" {
			return cache.Repo{}, err
		}
		paths = repoPaths(git, kind, found)
		if stamp, err = s.stamp(paths); err != nil {
			return cache.Repo{}, err
		}
	}
	exclude, err := s.readSmall(paths[1], maxRules)
	return cache.Repo{IndexPath: paths[0], ExcludePath: paths[1], Exclude: string(exclude), Stamp: stamp}, err
}

// followGitFile finds the repository of a submodule or a linked work tree.
func (s *scanner) followGitFile(git string) (cache.Repo, error) {
	resolve := func(from string, to []byte) string {
		target := strings.TrimRight(string(to), "\r\n")
		if path.IsAbs(target) {
			return path.Clean(target)
		}
		return path.Join(from, target)
	}
	const prefix = "gitdir: "
	text, err := s.readSmall(git, maxPointer)
	if err != nil || !strings.HasPrefix(string(text), prefix) || slices.Contains(text, 0) {
		return cache.Repo{}, err
	}
	gitDir := resolve(path.Dir(git), text[len(prefix):])
	common, err := s.readSmall(path.Join(gitDir, "commondir"), maxPointer)
	if slices.Contains(common, 0) {
		common = nil
	}
	return cache.Repo{IndexPath: path.Join(gitDir, "index"), ExcludePath: path.Join(resolve(gitDir, common), "info/exclude")}, err
}

// stamp sums up the stats of paths. It is zero if they cannot be relied on.
func (s *scanner) stamp(paths []string) (uint64, error) {
	entries := make([]backend.Entry, 0, len(paths))
	for _, name := range paths {
		if e, ok := s.identified[name]; ok {
			entries = append(entries, e)
		}
	}
	if len(entries) < len(paths) {
		var err error
		if entries, err = s.Session.Identify(s.ctx, paths...); err != nil {
			return 0, err
		}
	}
	sum := fnv.New64a()
	for i, e := range entries {
		var st cache.Stat
		if e.Err == nil && e.Kind != backend.Absent {
			if st = statOf(e); s.racy(&st) {
				return 0, nil
			}
		}
		_, _ = fmt.Fprintln(sum, paths[i], st.Kind, st.Size, st.ModTime, st.ChangeTime, st.Inode) // a hash cannot fail
	}
	if len(paths) == 0 {
		return 0, nil
	}
	return cmp.Or(sum.Sum64(), 1), nil
}

// readSmall returns a file's bytes, or none if it is unreadable or over limit.
func (s *scanner) readSmall(name string, limit int64) (data []byte, err error) {
	if e, ok := s.identified[name]; (ok && e.Err == nil && e.Kind == backend.Absent) || s.Session.Info().CheckRead(name) != nil {
		return nil, nil
	}
	err = s.Session.Read(s.ctx, []string{name}, func(_ int, file backend.Entry, content io.Reader) (err error) {
		if file.Err != nil || file.Size > limit {
			return file.Err
		}
		data, err = readAll(content, file.Size)
		return err
	})
	if err != nil && unreadable(err) && s.ctx.Err() == nil {
		return nil, nil
	}
	return data, err
}

// readAll reads a file that should have that size.
func readAll(content io.Reader, size int64) ([]byte, error) {
	data := make([]byte, size+1)
	n, err := io.ReadFull(content, data)
	if int64(n) == size && (err == io.EOF || err == io.ErrUnexpectedEOF) { //nolint:errorlint // ReadFull's own
		return data[:n], nil
	}
	return nil, cmp.Or(err, backend.ErrChanged)
}

// loadIndex returns nil for an index that is missing or cannot be understood.
func (s *scanner) loadIndex(name string) (*gitindex.Index, error) {
	data, err := s.readSmall(name, maxIndex)
	if data == nil {
		return nil, err
	}
	index, _ := gitindex.Load(data, func(shared string) (data []byte, _ error) {
		data, err = s.readSmall(path.Join(path.Dir(name), shared), maxIndex)
		return data, err
	})
	return index, err
}
