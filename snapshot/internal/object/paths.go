package object

import (
	"strings"

	"github.com/workhold-go/workhold/snapshot/internal/disk"
)

// Paths is a list of paths, of which a directory's ends in a slash.
type Paths []string

// Encode returns the list's object.
func (p Paths) Encode() []byte {
	data := []byte{version, tagPaths}
	for _, path := range p {
		data = disk.AppendCounted(data, path)
	}
	return data
}

// DecodePaths parses what Encode returns.
func DecodePaths(data []byte) (Paths, error) {
	f, err := body(data, tagPaths)
	if err != nil {
		return nil, err
	}
	var paths Paths
	for len(f.Rest) > 0 {
		path := string(f.Counted())
		if !validPath(strings.TrimSuffix(path, "/")) {
			return nil, malformed("list of paths")
		}
		paths = append(paths, path)
	}
	return paths, nil
}
