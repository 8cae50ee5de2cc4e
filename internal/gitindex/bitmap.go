package gitindex

import "encoding/binary"

// parseBitmap expands the EWAH bitmap that starts data into size flags. A set
// bit beyond them is an error. No data is an empty bitmap.
func parseBitmap(data []byte, size int) ([]bool, error) {
	flags := make([]bool, size)
	if len(data) == 0 {
		return flags, nil
	}
	malformed := damaged("its list of deleted entries is malformed")
	if len(data) < 8 || uint64(binary.BigEndian.Uint32(data[4:])) > uint64(len(data)-8)/8 {
		return nil, malformed
	}
	words := data[8:][:8*int(binary.BigEndian.Uint32(data[4:]))]
	var at, literals uint64
	set := func(bit uint64) bool {
		if bit >= uint64(len(flags)) {
			return false
		}
		flags[bit] = true
		return true
	}
	for ; len(words) > 0; words = words[8:] {
		word := binary.BigEndian.Uint64(words)
		if literals > 0 {
			for bit := range uint64(64) {
				if word>>bit&1 != 0 && !set(at+bit) {
					return nil, malformed
				}
			}
			at, literals = at+64, literals-1
			continue
		}
		// A marker: one bit's value, 32 bits for how many words repeat it, and 31
		// for how many literal words follow.
		end := at + 64*(word>>1&0xffffffff)
		for ; word&1 != 0 && at < end; at++ {
			if !set(at) {
				return nil, malformed
			}
		}
		at, literals = end, word>>33
	}
	if literals > 0 {
		return nil, malformed
	}
	return flags, nil
}
