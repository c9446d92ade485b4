package quickjs

import "golang.org/x/sys/unix"

// preferHugePages spares a large heap most of its page faults.
func preferHugePages(mem []byte) {
	_ = unix.Madvise(mem, unix.MADV_HUGEPAGE) // only advice
}
