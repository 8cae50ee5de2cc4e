//go:build linux || darwin

package unixlocal

import (
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/workhold-go/workhold/backend"
)

// A dualError answers to two errors in errors.Is, and reads as one message.
type dualError struct {
	text        string
	first, also error
}

func (e *dualError) Error() string   { return e.text }
func (e *dualError) Unwrap() []error { return []error{e.first, e.also} }

var (
	errBadPath      = &dualError{"not an absolute, clean path", fs.ErrInvalid, unix.EINVAL}
	errParentNotDir = &dualError{"a parent is not a directory", backend.ErrNotDir, fs.ErrNotExist}
	errAppeared     = &dualError{"something is there already", backend.ErrChanged, fs.ErrExist}
	errVanished     = &dualError{"no longer there", backend.ErrChanged, fs.ErrNotExist}
)

// pathError adds the operation and path, unless err has them, and gives an
// errno the contract's name for it.
func pathError(op, path string, err error) error {
	switch cause := err.(type) { //nolint:errorlint // a wrapped error has been explained already
	case nil, *fs.PathError:
		return err
	case unix.Errno:
		err = translate(cause)
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

func translate(errno unix.Errno) error {
	var sentinel error
	switch errno {
	case unix.ELOOP:
		sentinel = backend.ErrSymlink
	case unix.ENOTDIR:
		sentinel = backend.ErrNotDir
	case unix.EISDIR, unix.ENXIO:
		sentinel = backend.ErrNotRegular
	case unix.EXDEV:
		sentinel = backend.ErrCrossDevice
	case unix.ENOSPC, unix.EDQUOT:
		sentinel = backend.ErrNoSpace
	case unix.EROFS:
		return &dualError{errno.Error(), fs.ErrPermission, errno}
	default:
		return errno
	}
	return &dualError{sentinel.Error(), sentinel, errno}
}

func isAny(err error, targets ...error) bool {
	return err != nil && slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// notRegular says why an entry of this kind cannot serve as a file.
func notRegular(kind backend.Kind) error {
	switch kind {
	case backend.File:
		return nil
	case backend.Absent:
		return unix.ENOENT
	case backend.Symlink:
		return backend.ErrSymlink
	default:
		return backend.ErrNotRegular
	}
}
