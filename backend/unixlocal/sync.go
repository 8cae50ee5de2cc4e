//go:build linux || darwin

package unixlocal

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/workhold-go/workhold/backend"
)

// maxOpenSyncs bounds the descriptors that a run holds. Linux stalls a threaded
// process for milliseconds when its table first grows past 64.
const maxOpenSyncs = 32

// syncRun serves the OpSyncs at the start of ops, and returns how many it did.
// Starting all the writes of a group before waiting for any lets them share the
// disk's queue and one journal commit.
func (c *call) syncRun(ops []backend.Op) (done int, err error) {
	if end := slices.IndexFunc(ops, func(op backend.Op) bool { return op.Kind != backend.OpSync }); end >= 0 {
		ops = ops[:end]
	}
	flusher := newFlusher(len(ops))
	for group := range slices.Chunk(ops, maxOpenSyncs) {
		if err := c.ctx.Err(); err != nil {
			return done, err
		}
		err := c.asUser(func() error {
			files, openErr := c.openGroup(group)
			defer func() {
				for _, f := range files {
					release(f.fd)
				}
			}()
			for _, f := range files {
				flusher.start(f)
			}
			for _, f := range files {
				if err := f.sync(flusher); err != nil {
					return pathError("sync", ops[done].Path, err)
				}
				done++
			}
			return openErr
		})
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

// openGroup opens the entries before the first that fails.
func (c *call) openGroup(ops []backend.Op) (files []*file, err error) {
	for i := range ops {
		f, err := c.openToSync(ops[i].Path)
		if err != nil {
			return files, pathError("sync", ops[i].Path, err)
		}
		files = append(files, f)
		c.keepParents(1)
	}
	return files, nil
}

// openToSync gives a file with no descriptor if its mode lets the user open it
// in no way.
func (c *call) openToSync(name string) (*file, error) {
	at, kind, err := c.other(name, true)
	if err == nil && kind != backend.Dir {
		err = notRegular(kind)
	}
	if err != nil {
		return nil, err
	}
	f, err := at.openAs(kind, unix.O_RDONLY)
	if errors.Is(err, unix.EACCES) && kind == backend.File {
		f, err = at.openAs(kind, unix.O_WRONLY)
	}
	if errors.Is(err, unix.EACCES) {
		return &file{fd: -1}, nil
	}
	return f, err
}

func (f *file) sync(flusher *flusher) error {
	if f.fd < 0 {
		return flusher.everything()
	}
	err := flusher.finish(f)
	if kindOf(&f.st) == backend.Dir && isAny(err, unix.EINVAL, errors.ErrUnsupported) {
		return nil // the file system has no such thing
	}
	return err
}
