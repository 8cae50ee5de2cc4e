//go:build linux && (386 || arm)

package unixlocal

import "golang.org/x/sys/unix"

// On these architectures the plain calls take 16-bit ids.
const sysSetresuid, sysSetresgid = unix.SYS_SETRESUID32, unix.SYS_SETRESGID32
