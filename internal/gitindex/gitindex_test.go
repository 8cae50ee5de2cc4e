package gitindex

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
)

// version4 builds an index without a checksum, in which each path is the one
// before it and a suffix.
func version4(extensions string, suffixes ...string) []byte {
	data := binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x04"), uint32(len(suffixes)))
	length := 0
	for _, suffix := range suffixes {
		length += len(suffix)
		data = binary.BigEndian.AppendUint16(append(data, make([]byte, 60)...), uint16(min(length, lengthMask)))
		data = append(data, "\x00"+suffix+"\x00"...)
	}
	return append(append(data, extensions...), make([]byte, 20)...)
}

func TestRefusals(t *testing.T) {
	if x, err := Parse(version4("NEWS\x00\x00\x00\x01x", "a", "b")); err != nil || !x.Has("ab") {
		t.Fatalf("an optional extension: %v", err)
	}
	newer := version4("", "a")
	newer[7] = 5
	for _, data := range [][]byte{newer, version4("news\x00\x00\x00\x01x", "a")} {
		if _, err := Parse(data); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("a newer format: %v", err)
		}
	}
	for why, data := range map[string][]byte{
		"impossibly long": version4("", slices.Repeat([]string{strings.Repeat("x", 100)}, 1000)...),
		"no name":         version4("", ""),
		"cut short":       version4("link\x00\x00\x00\x01x", "a"),
	} {
		if _, err := Parse(data); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("want %q, got %v", why, err)
		}
	}
	if x := (*Index)(nil); x.Has("a") || x.HasUnder("") {
		t.Error("the nil index is not empty")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(version4("TREE\x00\x00\x00\x00", "a", "b/c", "d/"))
	f.Fuzz(func(t *testing.T, data []byte) {
		x, err := Parse(data)
		if err != nil {
			return
		}
		if count := binary.BigEndian.Uint32(data[8:]); len(x.paths) != int(count) {
			t.Errorf("%d paths of %d", len(x.paths), count)
		}
		for _, path := range x.paths {
			if slash := strings.LastIndexByte(path, '/'); !x.Has(path) || slash > 0 && !x.HasUnder(path[:slash]) {
				t.Errorf("%q is listed but not found", path)
			}
		}
	})
}

func FuzzBitmap(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x41\x00\x00\x00\x02"+"\x00\x00\x00\x02\x00\x00\x00\x03"+"\x00\x00\x00\x00\x00\x00\x00\x01"), uint8(65))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		flags, err := parseBitmap(data, int(size))
		if err != nil {
			return
		}
		wider, err := parseBitmap(data, 1000)
		if err != nil || !slices.Equal(flags, wider[:size]) || slices.Contains(wider[size:], true) {
			t.Errorf("a bit was dropped: %v", err)
		}
	})
}
