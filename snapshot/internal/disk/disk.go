// Package disk is the one way by which a snapshot store touches its own files,
// so that modes, syncs and errors are alike for all of them.
package disk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/workhold-go/workhold/backend"
)

// Step is a kind of access to the store.
type Step string

// The steps that a Dir reports to its hook.
const (
	StepOpen     Step = "open"
	StepCreate   Step = "create"
	StepWrite    Step = "write"
	StepSync     Step = "sync"
	StepTruncate Step = "truncate"
	StepRename   Step = "rename"
	StepRemove   Step = "remove"
)

// tempSuffix ends the name of a file that Replace has not finished.
const tempSuffix = ".tmp"

// Dir is a store's directory. Names are slash-separated and relative to it.
type Dir struct {
	Path   string
	NoSync bool
	// Hook, if set, runs before each step and can fail it. Tests use it to count
	// steps and to crash between them.
	Hook func(step Step, name string) error
}

// Join returns the host's path for name.
func (d *Dir) Join(name string) string { return filepath.Join(d.Path, filepath.FromSlash(name)) }

func (d *Dir) do(step Step, name string, act func() error) error {
	var err error
	if d.Hook != nil {
		err = d.Hook(step, name)
	}
	if err == nil {
		err = act()
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w: %w", backend.ErrNoSpace, err)
	}
	return err
}

// Open opens a file for reading.
func (d *Dir) Open(name string) (f *os.File, err error) {
	err = d.do(StepOpen, name, func() error {
		f, err = os.Open(d.Join(name))
		return err
	})
	return f, err
}

// Names lists a directory, in no order. A missing one is empty.
func (d *Dir) Names(name string) ([]string, error) {
	f, err := d.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // it was only read
	return f.Readdirnames(-1)
}

// Mkdir makes a directory unless it exists.
func (d *Dir) Mkdir(name string) error {
	return d.do(StepCreate, name, func() error { return os.MkdirAll(d.Join(name), 0o700) })
}

// Remove unlinks a file unless it is gone.
func (d *Dir) Remove(name string) error {
	err := d.do(StepRemove, name, func() error { return os.Remove(d.Join(name)) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// SyncDir makes a directory's entries survive a power cut.
func (d *Dir) SyncDir(name string) error {
	if d.NoSync || runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	return d.do(StepSync, name, func() error {
		f, err := os.Open(d.Join(name))
		if err != nil {
			return err
		}
		return errors.Join(f.Sync(), f.Close())
	})
}

// Replace gives name new content in one rename. If durable, that survives a
// power cut. Only the holder of the workspace's lock may call it.
func (d *Dir) Replace(name string, durable bool, write func(io.Writer) error) error {
	temp := name + tempSuffix
	f, err := d.Create(temp)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(io.NewOffsetWriter(f, 0), 256<<10)
	if err = write(buffer); err == nil {
		err = buffer.Flush()
	}
	if err == nil && durable {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = d.do(StepRename, name, func() error { return os.Rename(d.Join(temp), d.Join(name)) })
	}
	if err != nil {
		return errors.Join(err, d.Remove(temp))
	}
	if durable {
		return d.SyncDir(filepath.Dir(name))
	}
	return nil
}

// RemoveUnfinished removes what a crash left of a Replace, at the top level.
func (d *Dir) RemoveUnfinished() error {
	names, err := d.Names(".")
	for _, name := range names {
		if strings.HasSuffix(name, tempSuffix) {
			err = errors.Join(err, d.Remove(name))
		}
	}
	return err
}

// File is a store's file, open for writing.
type File struct {
	dir  *Dir
	name string
	file *os.File
}

// Create makes an empty file, or empties one.
func (d *Dir) Create(name string) (*File, error) {
	return d.openFile(StepCreate, name, os.O_CREATE|os.O_TRUNC)
}

// Edit opens a file that exists.
func (d *Dir) Edit(name string) (*File, error) { return d.openFile(StepOpen, name, 0) }

func (d *Dir) openFile(step Step, name string, flag int) (*File, error) {
	f := &File{dir: d, name: name}
	err := d.do(step, name, func() (err error) {
		f.file, err = os.OpenFile(d.Join(name), os.O_WRONLY|flag, 0o600)
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// WriteAt implements io.WriterAt.
func (f *File) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.dir.do(StepWrite, f.name, func() error {
		n, err = f.file.WriteAt(data, offset)
		return err
	})
	return n, err
}

// Truncate cuts the file to size.
func (f *File) Truncate(size int64) error {
	return f.dir.do(StepTruncate, f.name, func() error { return f.file.Truncate(size) })
}

// Sync makes the file's bytes survive a power cut.
func (f *File) Sync() error {
	if f.dir.NoSync {
		return nil
	}
	return f.dir.do(StepSync, f.name, f.file.Sync)
}

// Close releases the file.
func (f *File) Close() error { return f.file.Close() }

// Mapping is a file's bytes, used in place. The file must never shrink.
type Mapping struct{ Data []byte }

// Map maps the whole of a file for reading.
func (d *Dir) Map(name string) (*Mapping, error) {
	f, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // it was only read
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return &Mapping{}, nil
	}
	data, err := mapFile(f, int(info.Size()))
	if err != nil {
		return nil, &fs.PathError{Op: "map", Path: f.Name(), Err: err}
	}
	return &Mapping{Data: data}, nil
}

// Close ends the use of Data. A nil Mapping needs nothing.
func (m *Mapping) Close() {
	if m != nil && m.Data != nil {
		unmap(m.Data)
		m.Data = nil
	}
}
