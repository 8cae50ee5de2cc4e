package execshell

import (
	"context"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/workhold-go/workhold/internal/hostfs"
)

const maxMountTable = 16 << 20

func hostBootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without one, nothing is provably ours
	return strings.TrimSpace(string(id))
}

func hostMountSpace() string {
	name, _ := os.Readlink("/proc/self/ns/mnt")
	return name
}

// A mount shows the directory root of a device's file system at point.
type mount struct{ device, root, point string }

func (f *facts) readMounts(r *reply) error {
	table, err := r.part(maxMountTable)
	if err != nil {
		return err
	}
	f.mounts = parseMounts(string(table))
	return r.end()
}

// parseMounts reads /proc/PID/mountinfo.
func parseMounts(table string) []mount {
	var mounts []mount
	for line := range strings.Lines(table) {
		if fields := strings.Split(line, " "); len(fields) > 5 {
			mounts = append(mounts, mount{fields[2], unescape(fields[3]), unescape(fields[4])})
		}
	}
	return mounts
}

// unescape undoes the kernel's octal escapes, such as \040 for a space.
func unescape(field string) string {
	var text []byte
	for ; field != ""; field = field[1:] {
		c := field[0]
		if c == '\\' && len(field) >= 4 {
			if code, err := strconv.ParseUint(field[1:4], 8, 8); err == nil {
				c, field = byte(code), field[3:]
			}
		}
		text = append(text, c)
	}
	return string(text)
}

// hostDirs are this machine's names for the grants, and for the volumes mounted
// in them (S29). Under one kernel, a device and an inode name one directory.
func hostDirs(ctx context.Context, f *facts) []string {
	if f.bootID == "" || f.bootID != hostBootID() {
		return nil
	}
	var ours []mount
	if len(f.mounts) > 0 {
		table, _ := os.ReadFile("/proc/self/mountinfo")
		ours = parseMounts(string(table))
	}
	var dirs []string
	for _, g := range f.grants {
		names, volumes := []string{g.path}, []string(nil)
		for _, theirs := range f.mounts {
			if rest, ok := below(theirs.point, g.path); ok {
				names = append(names, hostNames(ours, theirs.device, path.Join(theirs.root, rest))...)
			} else if _, ok := below(g.path, theirs.point); ok {
				volumes = append(volumes, hostNames(ours, theirs.device, theirs.root)...)
			}
		}
		entries, _ := hostfs.Identity{}.Identify(context.WithoutCancel(ctx), names...) // it fails only if cancelled
		for i, e := range entries {
			if e.Err == nil && e.Device == g.device && e.Inode == g.inode {
				dirs = append(dirs, names[i])
			}
		}
		dirs = append(dirs, slices.DeleteFunc(volumes, func(name string) bool {
			info, err := os.Lstat(name)
			return err != nil || !info.IsDir()
		})...)
	}
	return unique(dirs)
}

// hostNames are the paths at which mounts show dir of a device's file system.
func hostNames(mounts []mount, device, dir string) []string {
	var names []string
	for _, m := range mounts {
		if rest, ok := below(m.root, dir); ok && m.device == device {
			names = append(names, path.Join(m.point, rest))
		}
	}
	return names
}
