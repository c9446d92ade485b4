package resident

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapCode drops our hold on the pages of the executable. A start runs a little of every linked package, and
// Linux maps 64 KiB around each page that is touched, so soon most of the file counts as ours. The pages stay in
// the system's cache, from where the next call takes those that it needs, in about a millisecond.
func unmapCode() {
	smaps, _ := os.ReadFile("/proc/self/smaps") // without /proc, they stay
	for _, m := range cleanMappings(string(smaps)) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // likewise
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings returns the read-only mappings of the first file, which is the executable. It leaves out any
// with pages of our own, such as relocations or a debugger's breakpoints, because those would be lost.
func cleanMappings(smaps string) (clean []mapping) {
	var (
		m          mapping
		executable string // its inode
		eligible   bool
	)
	for line := range strings.Lines(smaps) {
		switch f := strings.Fields(line); {
		case len(f) >= 5 && !strings.HasSuffix(f[0], ":"):
			if executable == "" && f[4] != "0" {
				executable = f[4]
			}
			_, err := fmt.Sscanf(f[0], "%x-%x", &m.start, &m.end)
			eligible = err == nil && f[4] == executable && !strings.Contains(f[1], "w")
		case f[0] == "Anonymous:" || f[0] == "Swap:":
			eligible = eligible && f[1] == "0"
		case f[0] == "VmFlags:" && eligible: // the last line of a mapping
			clean = append(clean, m)
		}
	}
	return clean
}
