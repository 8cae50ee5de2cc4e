//go:build unix

package scan

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/snapshot/internal/cache"
	"github.com/workhold-go/workhold/snapshot/internal/object"
)

func kindOf(mode uint32) backend.Kind {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return backend.File
	case unix.S_IFDIR:
		return backend.Dir
	case unix.S_IFLNK:
		return backend.Symlink
	}
	return backend.Special
}

//nolint:unconvert // the fields' types differ between systems
func fromStat(st *unix.Stat_t) (_ cache.Stat, device uint64) {
	return normal(cache.Stat{
		Size: st.Size, ModTime: nanos(st.Mtim.Unix()), ChangeTime: st.Ctim.Nano(), Inode: st.Ino, Kind: kindOf(uint32(st.Mode)),
		Meta: object.Meta{Mode: uint32(st.Mode) & 0o7777, UID: st.Uid, GID: st.Gid}, Linked: st.Nlink > 1,
	}), uint64(st.Dev)
}

func retrying(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// of returns the stat of an open file.
func (*statter) of(fd int) (_ cache.Stat, device uint64, err error) {
	var raw unix.Stat_t
	err = retrying(func() error { return unix.Fstat(fd, &raw) })
	st, device := fromStat(&raw)
	return st, device, err
}

func (*statter) open(dir int, name string, flags int) (fd int, err error) {
	err = retrying(func() error {
		fd, err = unix.Openat(dir, name, flags, 0)
		return err
	})
	return fd, err
}

func portableStat(dir int, name string, st *cache.Stat) (device uint64, err error) {
	var raw unix.Stat_t
	err = retrying(func() error { return unix.Fstatat(dir, name, &raw, unix.AT_SYMLINK_NOFOLLOW) })
	if err == nil {
		*st, device = fromStat(&raw)
	}
	return device, err
}
