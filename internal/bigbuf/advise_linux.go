package bigbuf

import "syscall"

// adviseHuge is only advice: a kernel that refuses it is merely slower.
func adviseHuge(buffer []byte) { _ = syscall.Madvise(buffer, syscall.MADV_HUGEPAGE) }
