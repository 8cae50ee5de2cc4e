//go:build linux || darwin

package unixlocal

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/workhold-go/workhold/backend"
)

// maxOpenSyncs bounds the descriptors that one run of syncs holds.
const maxOpenSyncs = 64

// syncRun serves OpSyncs at the start of ops, and returns how many.
func (c *call) syncRun(ops []backend.Op) (done int, err error) {
	err = c.asUser(func() error {
		var files []*file
		defer func() {
			for _, f := range files {
				if f != nil {
					release(f.fd)
				}
			}
		}()
		var openErr error
		for i := 0; i < min(len(ops), maxOpenSyncs) && ops[i].Kind == backend.OpSync; i++ {
			f, err := c.openToSync(ops[i].Path)
			c.keepParents(1)
			if openErr = pathError("sync", ops[i].Path, err); err != nil {
				break
			}
			files = append(files, f)
			if f != nil {
				startWriteback(f.fd)
			}
		}
		for _, f := range files {
			if err := f.sync(); err != nil {
				return pathError("sync", ops[done].Path, err)
			}
			done++
		}
		return openErr
	})
	return done, err
}

// openToSync returns nil for an entry whose mode lets the user open it in no way.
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
		return nil, nil
	}
	return f, err
}

func (f *file) sync() error {
	if f == nil {
		return syncEverything()
	}
	err := fsync(f.fd)
	if kindOf(&f.st) == backend.Dir && isAny(err, unix.EINVAL, errors.ErrUnsupported) {
		return nil // the file system has no such thing
	}
	return err
}
