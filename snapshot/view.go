package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/quote"
	"github.com/workhold-go/workhold/internal/txn"
	"github.com/workhold-go/workhold/snapshot/internal/cache"
	"github.com/workhold-go/workhold/snapshot/internal/catalog"
	"github.com/workhold-go/workhold/snapshot/internal/pack"
)

const (
	lockName = "lock"
	// A blocking flock cannot be cancelled, so it is polled for.
	lockRetry = 3 * time.Millisecond
)

// view is one call's hold on the store: its locks, and the catalog as it stood
// when they were taken.
//
// Writers exclude each other with the workspace's lock, and only ever append, so
// readers run beside them. Only GC removes what a reader may need, and the
// store's own lock keeps those two apart (S26).
type view struct {
	*Store
	*objects
	tx      *txn.Tx      // nil for a reader
	lock    *flock.Flock // nil for a writer, and if there is no store yet
	catalog *catalog.Catalog
}

// read opens the store for a reader, who must close the view.
func (s *Store) read(ctx context.Context) (*view, error) {
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	if err := s.engine.State().Check(ctx); err != nil {
		return nil, err
	}
	for {
		v := &view{Store: s}
		err := v.lockStore(ctx, (*flock.Flock).TryRLockContext)
		if err == nil {
			err = v.load()
		}
		if err == nil && (v.lock != nil || !v.catalog.Exists()) {
			return v, nil
		}
		if v.close(); err != nil {
			return nil, err
		}
		// The store was made just now, after we found no lock to take.
	}
}

// locked runs use under the workspace's lock, after any recovery. So no journal
// is left whose snapshots use could end (S27).
func (s *Store) locked(ctx context.Context, use func(*view) error) error {
	if err := s.checkOpen(); err != nil {
		return err
	}
	tx, err := s.engine.Lock(ctx)
	if err != nil {
		return err
	}
	defer tx.Unlock()
	v := &view{Store: s, tx: tx}
	defer v.close()
	err = use(v)
	if v.objects != nil && v.packs.Faulty() {
		err = errors.Join(err, s.quarantine(v.packs))
	}
	if notes := tx.Recovery.Notes(); err != nil && len(notes) > 0 {
		return fmt.Errorf("%s\n%w", strings.Join(notes, "\n"), err)
	}
	return err
}

// write is locked, with the catalog loaded.
func (s *Store) write(ctx context.Context, use func(*view) error) error {
	return s.locked(ctx, func(v *view) error {
		if err := v.load(); err != nil {
			return err
		}
		return use(v)
	})
}

// quarantine keeps later snapshots from leaning on the damage that packs has met
// (S25). With no cache they read every file, and store anew what is lost. The
// indexes go too, in case the fault is theirs.
func (s *Store) quarantine(packs *pack.Store) error {
	return errors.Join(cache.Drop(s.dir), packs.Bar(), pack.DropIndexes(s.dir))
}

func (v *view) lockStore(ctx context.Context, try func(*flock.Flock, context.Context, time.Duration) (bool, error)) error {
	// NFS grants an exclusive lock only on a writable descriptor.
	lock := flock.New(v.dir.Join(lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	switch _, err := try(lock, ctx, lockRetry); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("waiting for the store's lock %s: %w", quote.Text(lock.Path()), err)
	default:
		v.lock = lock
	}
	return nil
}

func (v *view) load() (err error) {
	if v.catalog, err = catalog.Open(v.dir); err == nil {
		v.objects = newObjects(pack.Open(v.dir, v.catalog.State.Packs))
	}
	return err
}

func (v *view) close() {
	if v.objects != nil {
		v.packs.Close()
	}
	if v.catalog != nil {
		v.catalog.Close()
	}
	if v.lock != nil {
		_ = v.lock.Unlock() // closing its descriptor cannot leave it held
	}
}

// find returns the live snapshot with that id.
func (v *view) find(text string) (catalog.Snapshot, error) {
	if id, ok := catalog.ParseID(text); ok {
		if record, ok, err := v.catalog.Find(id); ok || err != nil {
			return record, err
		}
	}
	const most = 40 // an id has 16 digits; more is some other text, of any length
	shown := fmt.Sprintf("%.*q", most, text)
	if utf8.RuneCountInString(text) > most {
		shown += "..."
	}
	return catalog.Snapshot{}, fmt.Errorf("%w %s of %s: list its snapshots, and check the workspace and the state directory",
		backend.ErrNoSnapshot, shown, quote.Text(v.session.Info().Root))
}

// advise adds the remedy to an error about damaged objects.
func (v *view) advise(err error) error {
	if errors.Is(err, backend.ErrDamaged) && v.packs.Faulty() {
		return fmt.Errorf("%w; verify names the snapshots that it affects", err)
	}
	return err
}
