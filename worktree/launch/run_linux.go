package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/workhold-go/workhold/internal/quote"
	"github.com/workhold-go/workhold/internal/statedir"
	"github.com/workhold-go/workhold/worktree"
)

// launch is one call of Run.
type launch struct {
	spec   Spec // resolved
	base   worktree.Base
	plan   *plan
	result *Result
}

func run(ctx context.Context, spec Spec, result *Result) error {
	current, err := os.Getwd()
	if err != nil {
		return err
	}
	spec.anchorAt(current)
	spec.Sandbox = spec.sandbox()
	if tmp := spec.Env["TMPDIR"]; tmp != "" {
		spec.AllowWrite = append(spec.AllowWrite, tmp)
	}
	l := &launch{spec: spec, result: result}
	if spec.Repo == "" {
		return l.runWithoutBase(ctx)
	}
	repo, err := worktree.Open(ctx, spec.Repo, spec.repoOptions()...)
	if errors.Is(err, worktree.ErrNoBase) && spec.Dir != "" {
		return l.runWithoutBase(ctx)
	} else if err != nil {
		return err
	}
	return l.runOnBase(ctx, repo)
}

func (s *Spec) repoOptions() []worktree.Option {
	opts := []worktree.Option{
		worktree.WithStateDir(s.StateDir), worktree.WithScanned(s.Scanned...), worktree.WithOldBackups(s.OldBackups...),
		worktree.WithLimits(s.Limits),
	}
	if s.NoSync {
		opts = append(opts, worktree.WithoutSync())
	}
	return opts
}

// check resolves the Spec and checks its grants, before anything is made.
func (l *launch) check(ctx context.Context, base worktree.Base) (err error) {
	l.base, l.spec.Repo, l.spec.StateDir = base, base.Dir, base.StateDir
	if l.plan, err = planAgent(ctx, &l.spec, base); err != nil {
		return err
	}
	// What cannot be swept must not stop this launch. Prune reports it.
	_ = sweep(base.StateDir)
	return nil
}

func (l *launch) runOnBase(ctx context.Context, repo *worktree.Repo) (err error) {
	if err := l.check(ctx, repo.Base()); err != nil {
		return err
	}
	stored, err := json.Marshal(l.spec.storable())
	if err != nil {
		return err
	}
	opts := []worktree.CreateOption{
		worktree.WithMode(l.spec.Mode), worktree.WithStart(l.spec.Start), worktree.WithDir(l.spec.Dir), worktree.WithConfinerData(stored),
	}
	if l.spec.Keep {
		opts = append(opts, worktree.WithKeep())
	}
	w, err := repo.Create(ctx, l.spec.Name, opts...)
	if err != nil {
		return err
	}
	defer func() {
		var closeErr error
		l.result.Report, closeErr = w.Close(ctx)
		err = errors.Join(err, closeErr)
	}()

	b, err := newBox(l.base.StateDir, w.LockFile())
	if err != nil {
		return err
	}
	prepared := false
	err = l.runAgent(ctx, b, w.Layout(), func() error {
		err := w.Prepare(ctx, checkout{b})
		prepared = err == nil
		return err
	})
	err = errors.Join(err, b.close())
	// With strays alive the files may still change, so nothing could be called home.
	if prepared && !errors.Is(err, errStrays) {
		err = errors.Join(err, w.Collect(context.WithoutCancel(ctx), collector{}))
	}
	return err
}

func (l *launch) runWithoutBase(ctx context.Context) (err error) {
	dir := l.spec.Dir
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || l.spec.Start != "" {
		return &worktree.LifecycleError{Op: "create", Path: dir,
			Err: fmt.Errorf("with no repository the directory must exist, and no start revision can be chosen: %w", worktree.ErrNoBase)}
	}
	config := statedir.Config{Root: l.spec.StateDir, Scanned: l.spec.Scanned, OldBackups: l.spec.OldBackups, NoSync: l.spec.NoSync}
	state, err := statedir.Open(ctx, config, "no repository", []string{dir})
	if err != nil {
		return err
	}
	if err := l.check(ctx, worktree.Base{StateDir: state.Root(), UserName: "workhold", UserEmail: "workhold@localhost"}); err != nil {
		return err
	}
	if err := state.Ensure(); err != nil {
		return err
	}
	b, err := newBox(state.Root(), nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	layout := worktree.Layout{Dir: l.spec.Dir, Home: filepath.Join(b.dir, "home"), Temp: filepath.Join(b.dir, "tmp")}
	layout.Write = []string{layout.Dir, layout.Home, layout.Temp}
	if err := errors.Join(os.Mkdir(layout.Home, 0o700), os.Mkdir(layout.Temp, 0o700)); err != nil {
		return err
	}
	l.result.Dir, l.result.Kept, l.result.Reason = layout.Dir, true, "there is no repository to bring work home to"
	return l.runAgent(ctx, b, layout, func() error { return nil })
}

// runAgent starts the sandbox, calls prepare, and runs the agent to its end.
func (l *launch) runAgent(ctx context.Context, b *box, layout worktree.Layout, prepare func() error) error {
	l.spec.Dir = layout.Dir
	env, err := agentEnv(&l.spec, l.base, layout, b.snapshotPath())
	if err != nil {
		return err
	}
	l.plan.addTerminals(l.spec.Stdin, l.spec.Stdout, l.spec.Stderr)
	snap, err := l.plan.finish(ctx, layout, b.snapshotPath(), lookPath(l.spec.Command[0], getenv(env, "PATH"), layout.Dir))
	if err != nil {
		return err
	}
	snap.Spec = l.spec.storable()
	if isTerminal(l.spec.Stdin) {
		snap.Launch.Group = unix.Getpgrp()
	}

	// Until the agent runs there is nothing to wind down, so cancelling kills.
	disarm := context.AfterFunc(ctx, b.stop)
	err = b.start(ctx, snap, l.base)
	if err == nil {
		err = prepare()
	}
	if !disarm() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	agent := request{Exec: true, Args: rawStrings(l.spec.Command), Env: rawStrings(env), Dir: layout.Dir}
	l.result.Status, err = b.exec(ctx, agent, l.spec.Stdin, l.spec.Stdout, l.spec.Stderr)
	return err
}

// checkout confines the checkout in the sandbox that the agent is about to get.
type checkout struct{ box *box }

func (c checkout) Confine(_ context.Context, _ *worktree.Workspace, steps func(worktree.RunFunc) error) error {
	return steps(c.box.run)
}

// collector confines a collection in a new sandbox, built from the record. It
// has no network, and can write only to the workspace's own directories.
type collector struct{}

func (collector) Confine(ctx context.Context, w *worktree.Workspace, steps func(worktree.RunFunc) error) (err error) {
	if err := checkInit(); err != nil {
		return err
	}
	var spec Spec
	if stored := w.ConfinerData(); len(stored) > 0 {
		if err := json.Unmarshal(stored, &spec); err != nil {
			return fmt.Errorf("the recorded Spec: %s", quote.Text(err.Error()))
		}
	}
	spec.Sandbox, spec.NoNetwork, spec.AllowUnixSockets = spec.sandbox(), true, false
	base := w.Repo().Base()
	p, err := planCollection(ctx, &spec, base)
	if err != nil {
		return err
	}
	b, err := newBox(base.StateDir, w.LockFile())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	snap, err := p.finish(ctx, w.Layout(), b.snapshotPath(), "")
	if err != nil {
		return err
	}
	snap.Spec = spec
	defer context.AfterFunc(ctx, b.stop)()
	if err := b.start(ctx, snap, base); err != nil {
		return err
	}
	return steps(b.run)
}
