package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"strconv"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// runtimeEnv stops the Go runtime from signalling its own threads, which the filter refuses.
var runtimeEnv = []string{"GODEBUG=asyncpreemptoff=1"}

// allowed is what the Go runtime needs to compute and to use the pipes that it has.
var allowed = []string{
	"read", "write", "close", "exit", "exit_group", "restart_syscall",
	"mmap", "munmap", "mremap", "madvise", "mprotect",
	"futex", "nanosleep", "sched_yield", "sched_getaffinity", "gettid", "getpid",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack",
	"clock_gettime", "gettimeofday", "getrandom",
	"epoll_create1", "epoll_ctl", "epoll_pwait", "eventfd2",
	"brk", "set_robust_list", "rseq", "clock_nanosleep", // for the C library, in a build with cgo
}

// launcher names the running binary itself, so that an upgrade cannot give a parent a child of another release.
func launcher(bool) ([]string, error) { return []string{"/proc/self/exe"}, nil }

// bound caps this process's memory, and ends it with its parent.
func bound(memory int) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &limit); err != nil {
		return os.NewSyscallError("getrlimit", err)
	}
	// RLIMIT_AS would also count the address space that the Go runtime only reserves.
	if memoryCapped {
		limit.Cur = min(limit.Cur, uint64(memory))
		limit.Max = limit.Cur
	}
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &limit); err != nil {
		return os.NewSyscallError("setrlimit", err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return os.NewSyscallError("setrlimit", err)
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0))
}

// closeInherited closes the files that our parent was itself started with, which Go passes on.
// Only they lack the close-on-exec flag.
func closeInherited() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > unix.Stderr && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
	return err
}

// confine takes the file system and all but a few system calls from every thread of this process.
func confine() (Level, error) {
	runtime.LockOSThread() // no_new_privs and the filter that needs it must come from one thread
	defer runtime.UnlockOSThread()
	if err := closeInherited(); err != nil {
		return "", err
	}
	level := Seccomp
	if abi, err := landlocksys.LandlockGetABIVersion(); err == nil && abi > 0 {
		if err := landlock.V5.BestEffort().RestrictPaths(); err != nil {
			return "", fmt.Errorf("landlock: %w", err)
		}
		level = SeccompLandlock
	}
	return level, seccomp.LoadFilter(seccomp.Filter{
		NoNewPrivs: true,
		Flag:       seccomp.FilterFlagTSync,
		Policy: seccomp.Policy{
			DefaultAction: seccomp.ActionErrno,
			Syscalls: []seccomp.SyscallGroup{
				{Action: seccomp.ActionAllow, Names: allowed},
				// A filter cannot read the flags of clone3. ENOSYS makes callers use clone.
				{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS), Names: []string{"clone3"}},
				// Threads, but no processes. This rule must stay the last and the only one with a condition:
				// after a failed condition, the assembled filter takes the argument for the call's number.
				{Action: seccomp.ActionAllow, NamesWithCondtions: []seccomp.NameWithConditions{{
					Name:       "clone",
					Conditions: []seccomp.Condition{{Argument: 0, Operation: seccomp.BitsSet, Value: unix.CLONE_THREAD}},
				}}},
			},
		},
	})
}
