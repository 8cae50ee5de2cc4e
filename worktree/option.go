package worktree

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/workhold-go/workhold/internal/statedir"
)

// Mode says how a workspace is tied to the base.
type Mode string

const (
	// Private is a repository of its own that borrows the base's objects. The
	// agent can commit, branch and stash. It is the default.
	Private Mode = "private"
	// Linked is a registered worktree of the base. The agent sees the base's
	// refs and config, and can edit but not commit.
	Linked Mode = "linked"
)

// Check refuses anything but Private, Linked and "", which is the default.
func (m Mode) Check() error {
	if m != "" && m != Private && m != Linked {
		return fmt.Errorf("mode %q is unknown: use private or linked", string(m))
	}
	return nil
}

// CheckName refuses a name that no workspace can have.
func CheckName(name string) error {
	const first = "abcdefghijklmnopqrstuvwxyz0123456789"
	if name == "" || len(name) > 64 || !strings.Contains(first, name[:1]) ||
		strings.Trim(name, first+"._-") != "" || !validRefName(name) {
		return fmt.Errorf(`name %q is not valid: use 1 to 64 of a-z, 0-9, ".", "_" and "-", `+
			`start with a letter or digit, and avoid ".." and a final "." or ".lock"`, name)
	}
	return nil
}

// An Option configures Open.
type Option func(*settings)

type settings struct {
	state     statedir.Config
	packBytes int64
	packTime  time.Duration
}

// WithStateDir sets the state root, which holds records and workspaces. The
// default is $XDG_STATE_HOME/workhold, or else ~/.local/state/workhold.
func WithStateDir(dir string) Option { return func(s *settings) { s.state.Root = dir } }

// WithScanned names directories that another program reads whole. No state may
// lie in them.
func WithScanned(dirs ...string) Option {
	return func(s *settings) { s.state.Scanned = append(s.state.Scanned, dirs...) }
}

// WithOldBackups names backup directories that an earlier program left in a
// scanned directory. Open is refused until they are moved away.
func WithOldBackups(names ...string) Option {
	return func(s *settings) { s.state.OldBackups = append(s.state.OldBackups, names...) }
}

// WithoutSync skips the syncs that guard records and imported work against a
// power cut.
func WithoutSync() Option { return func(s *settings) { s.state.NoSync = true } }

// WithCollectLimits bounds the pack that brings work home, and the time that
// one collection may take. Zero keeps the default: 2 GiB and 10 minutes. Past
// a limit the workspace is kept.
func WithCollectLimits(packBytes int64, timeout time.Duration) Option {
	return func(s *settings) {
		if packBytes > 0 {
			s.packBytes = packBytes
		}
		if timeout > 0 {
			s.packTime = timeout
		}
	}
}

// A CreateOption configures Repo.Create.
type CreateOption func(*request)

type request struct {
	mode Mode
	base string
	dir  string
	keep bool
	spec json.RawMessage
}

// WithMode chooses the kind of a new workspace.
func WithMode(mode Mode) CreateOption { return func(r *request) { r.mode = mode } }

// WithBase starts from a revision other than the base's HEAD. It is refused
// when the name already has a branch or a workspace to go on from.
func WithBase(revision string) CreateOption { return func(r *request) { r.base = revision } }

// WithDir puts the workspace at dir, not under the state root. A directory that
// exists and that workhold did not make is used as it is: it is never checked
// out, collected or removed.
func WithDir(dir string) CreateOption { return func(r *request) { r.dir = dir } }

// WithKeep keeps the workspace, ignored files and all, until Repo.Remove.
func WithKeep() CreateOption { return func(r *request) { r.keep = true } }

// WithSpec stores the caller's own description of the launch in the record, so
// that after a crash its Confiner can build the same sandbox. See Workspace.Spec.
func WithSpec(spec json.RawMessage) CreateOption { return func(r *request) { r.spec = spec } }

// A RemoveOption configures Repo.Remove.
type RemoveOption func(*removal)

type removal struct{ force bool }

// WithForce removes a workspace even though work that could not be brought
// home is lost with it.
func WithForce() RemoveOption { return func(r *removal) { r.force = true } }
