package execshell

import (
	"context"
	"os"
	"strings"

	"github.com/workhold-go/workhold/internal/hostfs"
)

// hostDirs are the grants that are provably this machine's directories: under
// one kernel, a device and an inode name one directory.
func hostDirs(f *facts) []string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil || strings.TrimSpace(string(boot)) != f.bootID {
		return nil
	}
	var dirs []string
	for _, g := range f.grants {
		entries, err := hostfs.Identity{}.Identify(context.Background(), g.path)
		if err == nil && entries[0].Err == nil && entries[0].Device == g.device && entries[0].Inode == g.inode {
			dirs = append(dirs, g.path)
		}
	}
	return dirs
}
