//go:build !unix

package disk

import (
	"io"
	"os"
)

// Windows cannot replace a file that is mapped, so it is read instead.
func mapFile(f *os.File, size int) ([]byte, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(f, data)
	return data, err
}

func unmap([]byte) {}
