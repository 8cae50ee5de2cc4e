//go:build !linux && !darwin

package backendtest

import (
	"errors"
	"io/fs"
)

func ownerOf(fs.FileInfo) (uid, gid int)   { return -1, -1 }
func mkfifo(string) error                  { return errors.ErrUnsupported }
func setXattr(_, _, _ string) error        { return errors.ErrUnsupported }
func getXattr(_, _ string) (string, error) { return "", errors.ErrUnsupported }
func readDirFD(int) ([]string, error)      { return nil, errors.ErrUnsupported }
