package scan

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/workhold-go/workhold/snapshot/internal/cache"
	"github.com/workhold-go/workhold/snapshot/internal/object"
)

// statter stats by name without allocating, which is most of an unchanged scan.
type statter struct {
	name     [unix.NAME_MAX + 1]byte
	raw      unix.Statx_t
	portable bool // statx is missing or filtered
}

// at uses statx, since only that tells a bind mount from a directory.
func (s *statter) at(dir int, name string, st *cache.Stat) (device uint64, err error) {
	if s.portable || len(name) >= len(s.name) {
		return portableStat(dir, name, st)
	}
	s.name[copy(s.name[:], name)] = 0
	_, _, errno := unix.Syscall6(unix.SYS_STATX, uintptr(dir), uintptr(unsafe.Pointer(&s.name)),
		unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS, uintptr(unsafe.Pointer(&s.raw)), 0)
	switch errno {
	case 0:
	case unix.ENOSYS, unix.EPERM, unix.EINTR:
		s.portable = errno != unix.EINTR
		return portableStat(dir, name, st)
	default:
		return 0, errno
	}
	raw := &s.raw
	*st = normal(cache.Stat{
		Size: int64(raw.Size), Inode: raw.Ino,
		ModTime: nanos(raw.Mtime.Sec, int64(raw.Mtime.Nsec)), ChangeTime: nanos(raw.Ctime.Sec, int64(raw.Ctime.Nsec)),
		Meta: object.Meta{Mode: uint32(raw.Mode) & 0o7777, UID: raw.Uid, GID: raw.Gid},
		Kind: kindOf(uint32(raw.Mode)), Linked: raw.Nlink > 1, Mount: raw.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
	})
	return unix.Mkdev(raw.Dev_major, raw.Dev_minor), nil
}

// isFine reports whether fd is on a local file system that keeps ctime in
// nanoseconds, by this machine's clock, and tells inotify of every change.
func isFine(fd int) bool {
	const zfsMagic = 0x2fc12fc1
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC,
		unix.F2FS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}
