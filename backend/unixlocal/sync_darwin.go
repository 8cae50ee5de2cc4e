package unixlocal

import "golang.org/x/sys/unix"

// A flusher serves one run of syncs.
type flusher struct{}

func newFlusher(int) *flusher { return nil }

func (*flusher) start(*file) {}

// finish also empties the drive's cache, which fsync on macOS does not.
func (*flusher) finish(f *file) error {
	err := retry(func() error {
		_, err := unix.FcntlInt(uintptr(f.fd), unix.F_FULLFSYNC, 0)
		return err
	})
	if isAny(err, unix.ENOTSUP, unix.ENOTTY, unix.EINVAL) {
		return retry(func() error { return unix.Fsync(f.fd) })
	}
	return err
}

func (*flusher) everything() error { return unix.Sync() }
