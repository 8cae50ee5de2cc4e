package incus

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/url"
	"strconv"
	"strings"

	"github.com/workhold-go/workhold/backend"
)

// Incus keeps no label with a snapshot, so the name carries it:
//
//	workhold-v1-RANDOM[.safety][-LABEL]
//
// In LABEL a space is ".", and any byte but a letter, a digit or "-" is "_" and
// two hexadecimal digits.
const (
	familyPrefix = "workhold-v"
	namePrefix   = familyPrefix + "1-"
	randomDigits = 12
	safetyMark   = ".safety"
	// maxLabel keeps the name within a file name's 255 bytes.
	maxLabel = 220
)

func newName(label string, safety bool) (string, error) {
	if len(label) > maxLabel || len(encodeLabel(label)) > maxLabel {
		return "", fmt.Errorf("%w: the label is too long for an Incus snapshot's name; shorten it to %d bytes, counting three for each that is not a letter, a digit, a space or a hyphen",
			fs.ErrInvalid, maxLabel)
	}
	var random [randomDigits / 2]byte
	_, _ = rand.Read(random[:]) // never fails
	return formatName(fmt.Sprintf("%x", random), label, safety), nil
}

func formatName(random, label string, safety bool) string {
	name := namePrefix + random
	if safety {
		name += safetyMark
	}
	if label != "" {
		name += "-" + encodeLabel(label)
	}
	return name
}

func encodeLabel(label string) string {
	var b strings.Builder
	for _, c := range []byte(label) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-':
			b.WriteByte(c)
		case c == ' ':
			b.WriteByte('.')
		default:
			fmt.Fprintf(&b, "_%02x", c)
		}
	}
	return b.String()
}

// parseName accepts exactly the names that newName makes. Any other is
// backend.ErrNoSnapshot, or backend.ErrNewerFormat.
func parseName(name string) (backend.Snapshot, error) {
	if rest, ok := strings.CutPrefix(name, namePrefix); ok && len(rest) >= randomDigits {
		random := rest[:randomDigits]
		rest, safety := strings.CutPrefix(rest[randomDigits:], safetyMark)
		label, err := url.PathUnescape(strings.NewReplacer("_", "%", ".", " ").Replace(strings.TrimPrefix(rest, "-")))
		if err == nil && strings.Trim(random, "0123456789abcdef") == "" && formatName(random, label, safety) == name {
			return backend.Snapshot{ID: name, Label: label, Safety: safety}, nil
		}
	}
	rest, ours := strings.CutPrefix(name, familyPrefix)
	digits, _, _ := strings.Cut(rest, "-")
	if version, err := strconv.ParseUint(digits, 10, 32); ours && err == nil && version > 1 {
		return backend.Snapshot{}, fmt.Errorf("snapshot %s: %w; upgrade to use it", printable(name), backend.ErrNewerFormat)
	}
	return backend.Snapshot{}, unknownError(name)
}

// unknownError is backend.ErrNoSnapshot, in words that fit a native one.
type unknownError string

func (e unknownError) Error() string {
	return fmt.Sprintf("workhold has no native snapshot %.300q; list the snapshots to see their ids", string(e))
}

func (unknownError) Unwrap() error { return backend.ErrNoSnapshot }
