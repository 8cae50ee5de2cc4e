package disk

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/workhold-go/workhold/backend"
)

// Format names a kind of file. Each starts with the line "workhold KIND VERSION".
type Format string

const version = 1

// MaxHeader is how much of a file Check needs to see.
const MaxHeader = 64

// Header returns the line that this version writes.
func (f Format) Header() []byte { return []byte(f.prefix() + strconv.Itoa(version) + "\n") }

func (f Format) prefix() string { return "workhold " + string(f) + " " }

// Check returns what follows the header in data, the start of the file at path.
// It fails with backend.ErrNewerFormat or backend.ErrDamaged.
func (f Format) Check(path string, data []byte) ([]byte, error) {
	if rest, ok := bytes.CutPrefix(data, f.Header()); ok {
		return rest, nil
	}
	line, _, _ := bytes.Cut(data[:min(len(data), MaxHeader)], []byte("\n"))
	if digits, ok := bytes.CutPrefix(line, []byte(f.prefix())); ok {
		if n, err := strconv.Atoi(string(digits)); err == nil && n > version {
			return nil, fmt.Errorf("%s: %w (format %d, this one reads %d): upgrade workhold", path, backend.ErrNewerFormat, n, version)
		}
	}
	return nil, fmt.Errorf("%s: %w: it does not start like a snapshot %s", path, backend.ErrDamaged, f)
}
