package txn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/workhold-go/workhold/backend"
)

// grace is how long a rollback or clean-up may go on after cancellation. Past
// it, the journal stays for the next recovery.
const grace = 30 * time.Second

// Commit makes all of the changes or none. After an error the workspace is as
// it was, unless the error is backend.ErrIncomplete; it is then also
// backend.ErrUnknownOutcome if the backend could not be asked what happened.
// The step that failed is an *Error. Commit may alter req.Changes.
func (tx *Tx) Commit(ctx context.Context, req Request) (Result, error) {
	e, info := tx.engine, tx.engine.session.Info()
	for i := range req.Changes {
		if c := &req.Changes[i]; c.validate(info) != nil {
			return Result{}, &Error{Change: i, Path: cmp.Or(c.To, c.From), Err: c.validate(info)}
		}
	}
	if tx.used {
		if at, err := e.store.find(); err != nil || at != noJournal {
			return Result{}, cmp.Or(err, ErrPending)
		}
	}
	tx.used = true
	t := &attempt{Engine: e, req: req, useExchange: info.Features.Exchange && info.Features.NoReplace}
	for {
		result, err := t.run(ctx)
		if err == nil || errors.Is(err, backend.ErrIncomplete) || !t.fallBack(ctx, err) {
			return result, err
		}
	}
}

// attempt is a transaction on its way, with what earlier tries have taught it.
type attempt struct {
	*Engine
	req         Request
	useExchange bool
	fallbacks   int

	*program
	journal *journal
	phase   phase
	failed  backend.OpKind
}

func (t *attempt) run(ctx context.Context) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	t.program, t.failed = compile(t.req, t.useExchange, t.store.sync), 0
	if len(t.steps) == 0 {
		if done, err := t.apply(ctx); err != nil {
			return Result{}, t.explain(done, err, true)
		}
		return Result{}, nil
	}
	if err := t.begin(ctx); err != nil {
		return Result{}, errors.Join(err, t.store.end(t.phase, t.journal))
	}
	done, err := t.apply(ctx)
	ctx, cancel := lingering(ctx)
	defer cancel()
	if err != nil {
		return Result{}, t.rollBack(ctx, done, err)
	}
	if t.phase == intent {
		if err := os.Rename(t.store.file(intent), t.store.file(committed)); err != nil {
			return Result{}, t.rollBack(ctx, done, stateError(err))
		}
		t.phase = committed
		// Were the record lost, recovery would undo with the originals gone.
		if err := t.store.syncDir(t.store.dir); err != nil {
			return Result{Warnings: []string{leftBehind(err)}}, nil
		}
	}
	return t.cleanUp(ctx), nil
}

func (t *attempt) apply(ctx context.Context) (int, error) {
	if len(t.ops) == 0 {
		return 0, nil
	}
	return t.session.Apply(ctx, t.ops...)
}

// begin writes the journal and the backups. It changes nothing in the workspace.
func (t *attempt) begin(ctx context.Context) error {
	info := t.session.Info()
	t.journal = &journal{
		ID: randomID(), Grants: convert[text](info.Grants), ReadOnly: convert[text](info.ReadOnly),
		UID: info.User.UID, GID: info.User.GID, Bound: info.Bound, Snapshots: t.req.Snapshots, Steps: t.steps,
	}
	if t.phase = intent; t.atomic(t.useExchange) {
		t.phase = atomic
	}
	if fencer, ok := t.session.(backend.Fencer); ok {
		worker, err := fencer.Worker(ctx)
		if err != nil {
			return err
		}
		t.journal.Worker = text(worker)
	}
	if err := t.store.write(t.phase, t.journal); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	for i, note := range t.notes {
		if t.ops[i].Kind == backend.OpOverwrite {
			if err := t.backUp(ctx, &t.ops[i], note); err != nil {
				return &Error{Change: note.change, Path: note.path, Err: err}
			}
		}
	}
	return nil
}

// backUp stores the bytes that op will overwrite, and has op record when it
// begins: only from then on may recovery take other bytes for a torn write.
func (t *attempt) backUp(ctx context.Context, op *backend.Op, note opNote) error {
	name := t.store.backup(note.step, false)
	put := func(_ int, file backend.Entry, old io.Reader) error {
		if file.Err != nil {
			return file.Err
		}
		hash, err := t.store.putHashed(old, func(backend.Hash) string { return name })
		if err == nil && hash != op.Expect.Hash {
			return backend.ErrChanged
		}
		return err
	}
	var err error
	if old := t.req.Changes[note.change].OldBytes; old != nil {
		err = put(0, backend.Entry{}, bytes.NewReader(old))
	} else {
		err = t.session.Read(ctx, []string{op.Path}, put)
	}
	if err != nil {
		return err
	}
	began := func() error { return t.store.rename(name, t.store.backup(note.step, true)) }
	content := op.Content
	if content == nil {
		return began()
	}
	op.Content = &backend.Content{Size: content.Size, Open: func() (io.ReadCloser, error) {
		if err := began(); err != nil {
			return nil, err
		}
		return content.Open()
	}}
	return nil
}

// rollBack undoes the first done operations, the next of which failed with cause.
func (t *attempt) rollBack(ctx context.Context, done int, cause error) error {
	u := &undoer{Engine: t.Engine, journal: t.journal, taken: len(t.steps), torn: -1}
	var err error
	if errors.Is(cause, backend.ErrUnknownOutcome) {
		err = fence(ctx, t.session, t.journal)
	} else {
		u.certain, u.taken = true, 0
		for _, note := range t.notes[:done] {
			u.taken = max(u.taken, note.step+1)
		}
		// These two can fail halfway.
		if done < len(t.ops) && (t.ops[done].Kind == backend.OpCreate || t.ops[done].Kind == backend.OpSymlink ||
			t.ops[done].Kind == backend.OpOverwrite && !errors.Is(cause, backend.ErrChanged)) {
			u.torn = u.taken
			u.taken++
		}
	}
	if err == nil {
		err = u.run(ctx)
	}
	if err == nil {
		err = t.store.end(t.phase, t.journal)
	}
	report := Recovery{Kept: u.kept}
	if err != nil {
		return errors.Join(t.explain(done, cause, false), report.error(), fmt.Errorf(
			`%w, and rolling it back failed; run "workhold recover" (or call Recover): %w`, backend.ErrIncomplete, err))
	}
	return errors.Join(t.explain(done, cause, true), report.error())
}

// explain names the workspace's path for the operation that failed. Once
// settled, a lost answer is no longer an unknown outcome.
func (t *attempt) explain(done int, err error, settled bool) error {
	if errors.Is(err, backend.ErrUnknownOutcome) {
		if settled {
			return settledError{err}
		}
		return err
	}
	if done >= len(t.ops) {
		return err
	}
	t.failed = t.ops[done].Kind
	// The backend's own path may be a staging name, which tells a user nothing.
	if inner, ok := err.(*fs.PathError); ok { //nolint:errorlint // only the outermost
		err = inner.Err
	}
	return &Error{Change: t.notes[done].change, Path: t.notes[done].path, Err: err}
}

// settledError is a lost answer whose change has since been rolled back.
type settledError struct{ cause error }

func (e settledError) Error() string {
	return "the workspace stopped answering (" + e.cause.Error() + "), but came back, and the change was rolled back"
}

func (e settledError) Is(target error) bool {
	return target != backend.ErrUnknownOutcome && errors.Is(e.cause, target) //nolint:errorlint // target is a sentinel
}

// cleanUp removes the originals, then the journal. The change is made whatever
// happens here, so failures are warnings.
func (t *attempt) cleanUp(ctx context.Context) (result Result) {
	t.req.Changes, t.notes = nil, nil
	ops := appendFinishOps(t.ops[:0], t.steps) // they are spent, and may be many
	if t.store.sync {
		names := afterwards(t.steps)
		if t.phase == atomic {
			names = touched(t.steps)
		}
		ops = append(ops, syncOps(names)...)
	}
	for _, name := range t.req.Vacant {
		ops = append(ops, backend.Op{Kind: backend.OpCheck, Path: name})
	}
	var err error
	if len(ops) > 0 {
		var done int
		if done, err = t.session.Apply(ctx, ops...); err != nil {
			if done >= len(ops)-len(t.req.Vacant) {
				err = nil
			} else if err = t.recordCommit(); err == nil {
				err = t.finish(ctx, t.journal)
			}
			result = t.occupied(ctx)
		}
	}
	if err == nil {
		err = t.store.end(t.phase, t.journal)
	}
	if err != nil {
		result.Warnings = append(result.Warnings, leftBehind(err))
	}
	return result
}

// recordCommit keeps recovery from undoing an atomic change that leaves litter.
func (t *attempt) recordCommit() error {
	if t.phase == committed {
		return nil
	}
	if err := t.store.write(committed, t.journal); err != nil {
		return err
	}
	t.phase = committed
	return remove(t.store.file(atomic))
}

func (t *attempt) occupied(ctx context.Context) (result Result) {
	if len(t.req.Vacant) == 0 {
		return result
	}
	entries, err := t.session.Identify(ctx, t.req.Vacant...)
	if err != nil {
		return Result{Warnings: []string{"could not confirm that the moved names are gone: " + err.Error()}}
	}
	for i, entry := range entries {
		if entry.Err == nil && entry.Kind != backend.Absent && entry.Spelling != backend.SpellingOther {
			result.Occupied = append(result.Occupied, t.req.Vacant[i])
		}
	}
	return result
}

func leftBehind(err error) string {
	return `the change is made, but cleaning up after it failed; the next change or "workhold recover" will finish that: ` + err.Error()
}

// appendFinishOps appends the operations that follow the commit.
func appendFinishOps(ops []backend.Op, steps []step) []backend.Op {
	for _, s := range steps {
		switch {
		case s.destroys():
			ops = append(ops, backend.Op{Kind: backend.OpRemove, Path: string(s.Temp), Expect: backend.Expect{Kind: s.Old.Kind, Target: string(s.Old.Target)}})
		case s.Do == doSeal:
			ops = append(ops, backend.Op{Kind: backend.OpSetMeta, Path: string(s.Path), Expect: backend.Expect{Kind: backend.Dir}, Meta: s.New.meta()})
		}
	}
	return ops
}

// afterwards lists what those operations change.
func afterwards(steps []step) []string {
	var names []string
	for _, s := range steps {
		switch {
		case s.destroys():
			names = append(names, path.Dir(string(s.Temp)))
		case s.Do == doSeal:
			names = append(names, string(s.Path))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// destroys reports whether the step leaves at Temp an original that is to go.
func (s step) destroys() bool { return s.Do == doExchange || (s.Do == doTake && !s.Moved) }

// lingering returns a context that ends only some time after ctx does.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	inner, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			cancel()
		case <-inner.Done():
		}
	})
	return inner, func() { stop(); cancel() }
}
