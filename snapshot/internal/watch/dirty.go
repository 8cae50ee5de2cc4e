// Package watch learns from the kernel which paths of a workspace have changed,
// so that a scan can leave the others alone. It runs no goroutine: events wait
// in the kernel's queue until a scan drains it.
package watch

import (
	"slices"
	"strings"
)

// Dirty is a directory's names at or below which something happened. The nil
// Dirty says that nothing is known, so everything must be looked at.
type Dirty struct {
	names map[string]*Dirty
	// replaced tells that a directory came or went under this name.
	replaced bool
}

// Has reports whether something may have happened at or below name.
func (d *Dirty) Has(name string) bool {
	if d == nil {
		return true
	}
	_, ok := d.names[name]
	return ok
}

// Among reports whether all that happened is known to be at or below some of
// names, which are sorted.
func (d *Dirty) Among(names []string) bool {
	if d == nil {
		return false
	}
	for name := range d.names {
		if _, ok := slices.BinarySearch(names, name); !ok {
			return false
		}
	}
	return true
}

// Below returns what is known of the directory name.
func (d *Dirty) Below(name string) *Dirty {
	if d == nil {
		return nil
	}
	switch below := d.names[name]; {
	case below == nil:
		return &Dirty{}
	case below.replaced:
		return nil
	default:
		return below
	}
}

// Add marks a relative path, and returns its node.
func (d *Dirty) Add(path string) *Dirty {
	if path == "" {
		return d
	}
	for name := range strings.SplitSeq(path, "/") {
		if d.names == nil {
			d.names = map[string]*Dirty{}
		}
		if d.names[name] == nil {
			d.names[name] = &Dirty{}
		}
		d = d.names[name]
	}
	return d
}
