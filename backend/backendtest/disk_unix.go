//go:build linux || darwin

package backendtest

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownerOf(info fs.FileInfo) (uid, gid int) {
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(st.Uid), int(st.Gid)
	}
	return -1, -1
}

func mkfifo(name string) error { return unix.Mkfifo(name, 0o644) }

func setXattr(name, attr, value string) error { return unix.Setxattr(name, attr, []byte(value), 0) }

func getXattr(name, attr string) (string, error) {
	buf := make([]byte, 4096)
	n, err := unix.Getxattr(name, attr, buf)
	return string(buf[:max(n, 0)]), err
}

// readDirFD lists a short directory from the descriptor's offset.
func readDirFD(fd int) ([]string, error) {
	buf := make([]byte, 4096)
	n, err := unix.ReadDirent(fd, buf)
	_, _, names := unix.ParseDirent(buf[:max(n, 0)], -1, nil)
	return names, err
}
