package incus

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/workhold-go/workhold/backend"
	"github.com/workhold-go/workhold/backend/execshell"
)

// Session is a workspace in an instance: an [execshell.Session], with its methods
// and its promises. After the instance restarts, the next call gets a new shell.
type Session struct {
	*shellSession
	info backend.Info
}

// shellSession keeps the embedded field unexported.
type shellSession = execshell.Session

var (
	_ backend.Session  = (*Session)(nil)
	_ backend.Walker   = (*Session)(nil)
	_ backend.Fencer   = (*Session)(nil)
	_ backend.Reopener = (*Session)(nil)
)

// Open opens the workspace at dir, an absolute path in the instance, which must
// be running. The session acts as root, or as the user of backend.WithUser, who
// need not have an account. The context bounds only the opening.
func (i *Instance) Open(ctx context.Context, dir string, opts ...backend.Option) (*Session, error) {
	if !path.IsAbs(dir) {
		return nil, i.wrap(notAbsolute(dir))
	}
	rec, err := i.running(ctx)
	if err != nil {
		return nil, i.wrap(err)
	}
	// The time tells apart instances of one name on two daemons. Unlike the
	// server's certificate or volatile.uuid, no renewal or restore changes it.
	machine := fmt.Sprintf("incus:%s/%s@%s", i.client.project, i.name, rec.Created.UTC().Format(time.RFC3339Nano))
	// Given a location, execshell does not insist on the instance's host name.
	inner, err := execshell.Open(ctx, runner{instance: i, created: rec.Created}, dir, append(slices.Clip(opts), backend.WithLocation(machine))...)
	if err != nil {
		return nil, err
	}
	info := inner.Info()
	info.HostDirs = i.hostDirs(rec)
	info.Location = cmp.Or(backend.NewConfig(opts...).Location, machine+":"+info.Root)
	return &Session{shellSession: inner, info: info}, nil
}

// hostDirs are this machine's directories that the instance can see. Read-only
// disks count too: the state directory holds secrets.
func (i *Instance) hostDirs(rec *record) []string {
	if !i.client.local && !isThisHost(rec.Member) {
		return nil
	}
	var dirs []string
	for _, name := range slices.Sorted(maps.Keys(rec.Devices)) {
		dev := rec.Devices[name]
		if dev.Type != "disk" || dev.Pool != "" || !path.IsAbs(dev.Source) {
			continue
		}
		if stat, err := os.Stat(dev.Source); err != nil || stat.IsDir() {
			dirs = append(dirs, dev.Source)
		}
	}
	return dirs
}

// Info describes the session. Its Location names the project and the instance,
// however the daemon was reached. If the daemon is on this machine, HostDirs are
// the directories that were attached as disks when the session opened.
func (s *Session) Info() backend.Info { return s.info }

// Reopen implements backend.Reopener, for any user.
func (s *Session) Reopen(ctx context.Context, opts ...backend.Option) (backend.Session, error) {
	again, err := s.shellSession.Reopen(ctx, opts...)
	if err != nil {
		return nil, err
	}
	info := again.Info()
	info.Location, info.HostDirs = s.info.Location, s.info.HostDirs
	return &Session{shellSession: again.(*execshell.Session), info: info}, nil //nolint:errcheck // its Reopen promises the type
}
