package lookup

import (
	"context"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/workhold-go/workhold/backend"
)

// Fold maps names that some file system takes for one to the same key. It errs
// towards equal keys, and only ever predicts: the disk decides (P6).
func Fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	if !utf8.ValidString(name) {
		return name
	}
	// HFS+ and ext4 skip invisible characters; exFAT and NTFS compare in upper case.
	name = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return -1
		}
		return unicode.ToUpper(r)
	}, norm.NFD.String(name))
	return norm.NFD.String(cases.Fold().String(name))
}

// FoldsCase guesses, without writing, whether dir takes "a" and "A" for one
// name. It tries another case of an entry in dir or, failing that, above it.
func (v *View) FoldsCase(ctx context.Context, dir string) (bool, error) {
	start, err := v.Entry(ctx, dir)
	for at := start; err == nil && at.Device == start.Device; at, err = v.Entry(ctx, dir) {
		var entries []backend.Entry
		if entries, err = v.List(ctx, dir); err != nil {
			break
		}
		for _, e := range entries {
			if other := strings.Map(swapCase, e.Name); other != e.Name && utf8.ValidString(e.Name) {
				found, err := v.Entry(ctx, path.Join(dir, other))
				return found.Kind != backend.Absent && !Listed(entries, other), err
			}
		}
		if dir == "/" {
			break
		}
		dir = path.Dir(dir)
	}
	return false, err
}

func swapCase(r rune) rune {
	if r < utf8.RuneSelf && unicode.IsLetter(r) {
		return r ^ 0x20
	}
	return r
}
