package txn

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/internal/statedir"
)

// phase is how far a transaction got. It is the journal's file name: a rename
// cannot be torn, and truncating the file cannot take a commit back.
type phase string

const (
	noJournal phase = ""
	intent    phase = "journal.intent"
	committed phase = "journal.committed"
	// atomic is the intent of a change that is one rename. The tree is whole
	// with or without this journal, so it is never synced.
	atomic phase = "journal.atomic"
)

// errUnwritten is an atomic journal whose bytes a power cut took.
var errUnwritten = errors.New("the journal never reached the disk")

// store keeps a workspace's journal and saved copies. The lock guards it.
type store struct {
	dir  string
	sync bool
}

func (s store) file(at phase) string { return filepath.Join(s.dir, string(at)) }

// backup holds the old bytes of the file that step n writes in place. It is
// renamed just before that write begins.
func (s store) backup(n int, began bool) string {
	if began {
		return filepath.Join(s.dir, "journal.began."+strconv.Itoa(n))
	}
	return filepath.Join(s.dir, "journal.backup."+strconv.Itoa(n))
}

func (s store) began(n int) error { return s.rename(s.backup(n, false), s.backup(n, true)) }

func (s store) find() (phase, error) {
	for _, at := range [...]phase{committed, intent, atomic} {
		if _, err := os.Lstat(s.file(at)); err == nil {
			return at, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return noJournal, err
		}
	}
	return noJournal, nil
}

func (s store) read(at phase) (*journal, error) {
	data, err := os.ReadFile(s.file(at))
	if err != nil {
		return nil, err
	}
	if at == atomic && len(bytes.Trim(data, "\x00")) == 0 {
		return nil, errUnwritten
	}
	return decodeJournal(data)
}

func (s store) write(at phase, j *journal) error {
	s.sync = s.sync && at != atomic
	return s.put(j.encode, func() string { return s.file(at) })
}

// put stores a file whole or not at all, under a name that is asked for last.
func (s store) put(write func(io.Writer) error, name func() string) error {
	temp := filepath.Join(s.dir, "journal.tmp")
	// O_NONBLOCK means nothing to a file, and spares package os four system calls.
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return stateError(err)
	}
	if err = write(file); err == nil && s.sync {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = s.rename(temp, name())
	}
	if err != nil {
		return errors.Join(stateError(err), remove(temp))
	}
	return nil
}

// putHashed is put for content whose hash is wanted, perhaps in its name.
func (s store) putHashed(content io.Reader, name func(backend.Hash) string) (hash backend.Hash, err error) {
	sum := sha256.New()
	write := func(file io.Writer) error {
		_, err := io.Copy(io.MultiWriter(file, sum), content)
		return err
	}
	err = s.put(write, func() string {
		sum.Sum(hash[:0])
		return name(hash)
	})
	return hash, err
}

func (s store) rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return stateError(err)
	}
	return s.syncDir(filepath.Dir(to))
}

func (s store) syncDir(name string) error {
	if !s.sync {
		return nil
	}
	return stateError(statedir.SyncDir(name))
}

// end removes a journal whose work is done. Its backups go first, so that none
// is ever left to be taken for a later transaction's.
func (s store) end(at phase, j *journal) error {
	backups := false
	for n, step := range j.Steps {
		if step.Do == doWrite {
			backups = true
			if err := errors.Join(remove(s.backup(n, true)), remove(s.backup(n, false))); err != nil {
				return err
			}
		}
	}
	if err := remove(s.file(at)); err != nil {
		return err
	}
	// An intent that came back after a power cut would be undone a second time.
	if backups || at == intent {
		return s.syncDir(s.dir)
	}
	return nil
}

// save keeps content for the user, and returns where. The name has the hash in
// it, so a recovery that runs again never replaces what an earlier one saved.
func (s store) save(id string, original text, content io.Reader) (name string, hash backend.Hash, err error) {
	dir := filepath.Join(s.dir, "saved", id)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", hash, stateError(err)
	}
	if err := errors.Join(s.syncDir(s.dir), s.syncDir(filepath.Dir(dir))); err != nil {
		return "", hash, err
	}
	hash, err = s.putHashed(content, func(hash backend.Hash) string {
		name = filepath.Join(dir, fmt.Sprintf("%x-%s", hash[:8], portable(path.Base(string(original)))))
		return name
	})
	if err != nil {
		return "", hash, err
	}
	// The message that names this copy can be lost with the process.
	index, err := os.OpenFile(filepath.Join(dir, "index"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", hash, stateError(err)
	}
	_, err = fmt.Fprintf(index, "%s\t%s\n", filepath.Base(name), quoted(original))
	return name, hash, stateError(errors.Join(err, index.Close()))
}

// portable makes a name that any host can store, whatever the workspace allows.
func portable(name string) string {
	name = strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || strings.ContainsRune(`\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, name)
	return name[max(0, len(name)-100):]
}

func remove(name string) error {
	if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func stateError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w that holds the state directory: %w", backend.ErrNoSpace, err)
	}
	return err
}
