package unixlocal

import (
	"fmt"
	"io/fs"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/workhold-go/workhold/backend"
)

func onMainThread() bool { return unix.Gettid() == unix.Getpid() }

// becomeUser changes this thread alone, for good. Package syscall's functions
// would change every thread. The real and saved ids stay, so that the user
// cannot signal or trace the process through this thread.
func becomeUser(user backend.User) error {
	const keep = math.MaxUint32
	if user.UID == keep || user.GID == keep {
		return fmt.Errorf("%w: no user or group has this id", fs.ErrInvalid)
	}
	if err := dropGroups(user.GID); err != nil {
		return fmt.Errorf("drop the caller's groups, which takes root or CAP_SETGID: %w", err)
	}
	if _, _, errno := unix.RawSyscall(sysSetresgid, keep, uintptr(user.GID), keep); errno != 0 {
		return fmt.Errorf("set the group, which takes root or CAP_SETGID: %w", errno)
	}
	if _, _, errno := unix.RawSyscall(sysSetresuid, keep, uintptr(user.UID), keep); errno != 0 {
		return fmt.Errorf("set the user, which takes root or CAP_SETUID: %w", errno)
	}
	if user.UID == 0 {
		return nil // root's capabilities are its own
	}
	// The kernel drops them by itself only if the caller was root, and not even
	// then under SECBIT_NO_SETUID_FIXUP.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("drop the caller's capabilities: %w", err)
	}
	return nil
}

func dropGroups(gid uint32) error {
	err := unix.Setgroups(nil)
	if err == nil {
		return nil
	}
	// An ordinary user may bind itself, if it has no other group to lose.
	groups, listErr := unix.Getgroups()
	if listErr != nil || slices.ContainsFunc(groups, func(group int) bool { return uint32(group) != gid }) {
		return err
	}
	return nil
}
