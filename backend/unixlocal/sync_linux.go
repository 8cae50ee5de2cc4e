package unixlocal

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// One syncfs beats many fsyncs, but it also waits for what every other process
// has written. It is used for a long run on a machine with little of that.
const (
	longRun        = 16
	dirtyKiBPerOne = 256
)

// A flusher serves one run of syncs.
type flusher struct {
	several bool
	// flushed tells for each device tried whether syncfs has made its files
	// durable. It is nil if syncfs is not worth it.
	flushed map[uint64]bool
	synced  bool // everything has been called
}

func newFlusher(syncs int) *flusher {
	fl := &flusher{several: syncs > 1}
	if syncs >= longRun {
		if dirty, known := dirtyKiB(); known && dirty/dirtyKiBPerOne <= syncs {
			fl.flushed = map[uint64]bool{}
		}
	}
	return fl
}

func dirtyKiB() (kib int, known bool) {
	meminfo, _ := os.ReadFile("/proc/meminfo") // if it is hidden, the amount is unknown
	_, rest, _ := bytes.Cut(meminfo, []byte("\nDirty:"))
	_, err := fmt.Sscan(string(rest), &kib)
	return kib, err == nil
}

// start begins to write f out. Finish reports any failure.
func (fl *flusher) start(f *file) {
	device := entryOf(&f.st).Device
	if _, tried := fl.flushed[device]; !tried && fl.flushed != nil && f.fd >= 0 {
		fl.flushed[device] = flushFileSystem(f.fd)
	}
	if fl.several && !fl.flushed[device] {
		_ = unix.SyncFileRange(f.fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	}
}

func (fl *flusher) finish(f *file) error {
	if !fl.flushed[entryOf(&f.st).Device] {
		return fsync(f.fd)
	}
	// This waits for nothing, and reports a failed write of this very file,
	// which syncfs before Linux 5.8 does not.
	return retry(func() error { return unix.SyncFileRange(f.fd, 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE) })
}

// flushFileSystem reports whether all of fd's file system is now durable.
func flushFileSystem(fd int) bool {
	switch fsType(fd) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC:
		// Without a journal, ext4's syncfs writes its last blocks after it has
		// emptied the drive's cache. The fsync empties that again.
		return unix.Syncfs(fd) == nil && fsync(fd) == nil
	case unix.OVERLAYFS_SUPER_MAGIC:
		// It makes the fsyncs cheap, but only they reach the real files' errors.
		_ = unix.Syncfs(fd)
	}
	return false
}

func (fl *flusher) everything() error {
	if !fl.synced {
		unix.Sync()
		fl.synced = true
	}
	return nil
}

func fsync(fd int) error { return retry(func() error { return unix.Fsync(fd) }) }
