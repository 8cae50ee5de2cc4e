// Package txn commits a list of changes to a workspace, all or nothing.
//
// A transaction is compiled into steps (compile.go), which a journal on the
// caller's machine records before the first is taken (journal.go). The steps
// destroy nothing: originals move to staging names, and are removed only after
// the journal says "committed" (commit.go). Before that record a failure or a
// crash undoes the steps, wherever the entry is still ours (undo.go); after it,
// recovery only cleans up (recover.go). docs/journal.md has the format.
package txn

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/quote"
	"github.com/workhold-go/workhold/internal/statedir"
)

// ErrPending means that a crash left a journal, and nobody has recovered yet.
var ErrPending = errors.New(`an earlier change was interrupted; run "workhold recover" (or call Recover) first`)

// Config says where an Engine keeps its state, and how.
type Config struct {
	State  statedir.Config
	NoSync bool
}

// Engine commits to one workspace. It is safe for concurrent use.
type Engine struct {
	session backend.Session
	state   *statedir.Dir
	store   store
}

// Open checks where the state lies (S2 to S6). It writes nothing.
func Open(ctx context.Context, session backend.Session, cfg Config) (*Engine, error) {
	info := session.Info()
	cfg.State.NoSync = cfg.NoSync
	state, err := statedir.Open(ctx, cfg.State, info.Location, info.HostDirs)
	if err != nil {
		return nil, err
	}
	return &Engine{session: session, state: state, store: store{dir: state.Path(), sync: !cfg.NoSync}}, nil
}

// State returns the workspace's state directory.
func (e *Engine) State() *statedir.Dir { return e.state }

// Tx holds the workspace's lock. It is not safe for concurrent use.
type Tx struct {
	// Recovery tells what Lock found and did. Pass its notes on to the user.
	Recovery Recovery

	engine *Engine
	unlock func() error
	used   bool // by a Commit, which may have left a journal
}

// Lock checks the state's placement again (S7), waits for the workspace's lock,
// and recovers from any crash. The caller must Unlock.
func (e *Engine) Lock(ctx context.Context) (*Tx, error) {
	if err := e.state.Check(ctx); err != nil {
		return nil, err
	}
	unlock, err := e.state.Lock(ctx)
	if err != nil {
		return nil, err
	}
	recovery, err := e.recover(ctx)
	if err != nil {
		return nil, errors.Join(err, unlock())
	}
	return &Tx{Recovery: recovery, engine: e, unlock: unlock}, nil
}

// Unlock releases the lock. Closing its descriptor cannot leave it held, so
// there is nothing to report.
func (tx *Tx) Unlock() { _ = tx.unlock() }

// View calls read while no commit is under way. It recovers nothing, and so
// refuses with ErrPending while a crashed journal remains (P3).
func (e *Engine) View(ctx context.Context, read func() error) (err error) {
	if err := e.state.Check(ctx); err != nil {
		return err
	}
	if _, err := os.Lstat(e.state.Path()); errors.Is(err, fs.ErrNotExist) {
		return read() // nobody has committed here yet, and a reader creates no state
	}
	unlock, err := e.state.Lock(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	switch at, err := e.store.find(); {
	case err != nil:
		return err
	case at != noJournal:
		return ErrPending
	}
	return read()
}

func quoted[S ~string](name S) string { return quote.Text(string(name)) }
