package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/workhold-go/workhold/worktree"
)

// probe is a file that the helper must fail to open.
type probe struct {
	Path  string `json:"path"`
	Write bool   `json:"write,omitempty"`
}

// try opens the file and changes nothing. It gives 0 for success.
func (p probe) try() unix.Errno {
	mode := unix.O_RDONLY
	if p.Write {
		mode = unix.O_WRONLY
	}
	fd, err := unix.Open(p.Path, mode|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	_ = unix.Close(fd)
	return 0
}

func (p probe) String() string {
	if p.Write {
		return fmt.Sprintf("%q for writing", p.Path)
	}
	return fmt.Sprintf("%q for reading", p.Path)
}

func chooseProbes(canary, snapshot string, base worktree.Base, grants []grant) []probe {
	probes := []probe{{Path: canary}, {Path: canary, Write: true}, {Path: snapshot, Write: true}}
	if base.CommonDir != "" {
		probes = append(probes, probe{Path: filepath.Join(base.CommonDir, "HEAD"), Write: true})
	}
	if file := someFile(base.WorkTree, grants); file != "" {
		probes = append(probes, probe{Path: file})
	}
	return probes
}

// someFile finds a readable file near the top of a working tree, other than
// those that are granted on purpose. It gives "" if there is none.
func someFile(tree string, grants []grant) string {
	const maxDirs = 200
	dirs := []string{tree}
	for i := 0; tree != "" && i < min(len(dirs), maxDirs); i++ {
		entries, _ := os.ReadDir(dirs[i]) // what cannot be read proves nothing
		for _, entry := range entries {
			path := filepath.Join(dirs[i], entry.Name())
			switch {
			case entry.Name() == ".git" || !utf8.ValidString(path) || covered(grants, grant{Path: path}):
			case entry.IsDir():
				dirs = append(dirs, path)
			case entry.Type().IsRegular() && (probe{Path: path}).try() == 0:
				return path
			}
		}
	}
	return ""
}

// judge accepts an attestation only if the sandbox itself denied every probe.
func (c confinement) judge(a attestation) error {
	if a.Nonce != c.Nonce || len(a.Answers) != len(c.Probes) {
		return errors.New("what answered has not read this launch's snapshot")
	}
	denials := []unix.Errno{unix.EACCES, unix.EPERM, unix.EROFS, unix.ENOENT}
	for i, p := range c.Probes {
		switch answer := a.Answers[i]; {
		case answer == 0:
			return fmt.Errorf("it let the helper open %v, so it confines too little", p)
		case !slices.Contains(denials, answer):
			return fmt.Errorf("opening %v gave %q, which proves no denial", p, answer.Error())
		}
		if errno := (probe{Path: p.Path}).try(); errno != 0 {
			return fmt.Errorf("%q cannot be read outside it either (%w), so its denial proves nothing", p.Path, errno)
		}
	}
	return nil
}
