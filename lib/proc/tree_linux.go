package proc

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable names this program even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// becomeReaper makes the keeper the parent of every orphan below it, and returns the child's attributes.
func becomeReaper() (*syscall.SysProcAttr, error) {
	_ = os.WriteFile("/proc/self/comm", []byte(keeperName), 0) // only for ps, which would say "exe"
	// Pdeathsig covers a keeper that is killed itself. It follows the starting thread, here the main one.
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// groups returns the process groups of the keeper's children, adopted ones included. A group never spans
// sessions and the keeper began its own, so these hold nothing but descendants.
func groups(leader int, reaped bool) (found []int) {
	if !reaped {
		found = append(found, leader)
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		// waitid succeeds only for a child of ours, whatever namespace /proc shows.
		if err != nil || unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
			continue
		}
		if group, err := syscall.Getpgid(pid); err == nil {
			found = append(found, group)
		}
	}
	return found
}

// straysRemain reports descendants that outlive the keeper's last child. A subreaper has none.
func straysRemain(int) bool { return false }
