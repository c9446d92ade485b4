package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	seccomp "github.com/elastic/go-seccomp-bpf"
	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"ockit/lib/clitest"
	"ockit/lib/sandbox"
)

// An attempt is something that the child tries, on a path of the test's own.
type attempt struct{ What, Path string }

func (a attempt) try() error {
	switch a.What {
	case "read":
		_, err := os.ReadFile(a.Path)
		return err
	case "create":
		return os.WriteFile(a.Path+".new", nil, 0o600)
	case "socket":
		_, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0) // it is never connected
		return err
	case "spawn":
		_, err := syscall.ForkExec(a.Path, []string{a.Path}, nil)
		return err
	case "exec":
		return syscall.Exec(a.Path, []string{a.Path}, nil) // the program answers in our place
	case "signal":
		return errors.Join(syscall.Kill(os.Getpid(), 0), syscall.Tgkill(os.Getpid(), os.Getpid(), 0))
	case "map":
		_, err := syscall.Mmap(-1, 0, 2*memory, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
		return err
	case "inherited":
		_, err := syscall.Write(inheritedFD, []byte("x"))
		return err
	case "threads":
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				time.Sleep(time.Millisecond)
				runtime.GC()
			})
		}
		all.Wait()
	case "environment":
		return fmt.Errorf("%s", os.Getenv("SECRET"))
	case "hang":
		time.Sleep(time.Minute)
	case "crash":
		panic("on purpose")
	}
	return nil
}

const (
	memory      = 512 << 20
	inheritedFD = 200
)

func TestMain(m *testing.M) {
	sandbox.Main(func(conn sandbox.Conn) error {
		for {
			var a attempt
			if err := conn.Receive(&a); err != nil {
				return err
			}
			if err := conn.Send(fmt.Sprint(a.try())); err != nil {
				return err
			}
		}
	})
	m.Run()
}

const allowed = "<nil>"

func start(t *testing.T, unconfined bool) *sandbox.Child {
	t.Helper()
	child, err := sandbox.Start(sandbox.Options{Memory: memory, MaxMessage: 1 << 10, Unconfined: unconfined})
	clitest.Must(t, err)
	t.Cleanup(func() { clitest.Must(t, child.Close()) })
	return child
}

func ask(t *testing.T, child *sandbox.Child, a attempt) (answer string) {
	t.Helper()
	clitest.Must(t, child.Call(t.Context(), time.Now().Add(time.Minute), a, &answer))
	return answer
}

func checkConfined(t *testing.T, want sandbox.Level) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	clitest.Must(t, os.WriteFile(program, []byte("#!/bin/sh\necho '\""+allowed+"\"'\n"), 0o700))
	for _, what := range []string{"read", "create", "socket", "spawn", "exec", "signal"} {
		if answer := ask(t, start(t, true), attempt{what, program}); answer != allowed {
			t.Errorf("%s fails even without the sandbox: %s", what, answer)
		}
		child := start(t, false)
		if answer := ask(t, child, attempt{what, program}); !strings.Contains(answer, syscall.EPERM.Error()) || child.Level() != want {
			t.Errorf("%s under %s, not %s: %s", what, child.Level(), want, answer)
		}
	}
}

func TestChildIsConfined(t *testing.T) {
	if abi, err := landlock.LandlockGetABIVersion(); err != nil || abi == 0 {
		checkConfined(t, sandbox.Seccomp)
	} else {
		checkConfined(t, sandbox.SeccompLandlock)
	}
}

// without reports whether this test runs where a system call is missing. If not, it runs itself there.
func without(t *testing.T, call string) bool {
	t.Helper()
	if os.Getenv("WITHOUT") != call {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "WITHOUT="+call)
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Errorf("%v\n%s", err, out)
		}
		return false
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	clitest.Must(t, seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Flag: seccomp.FilterFlagTSync, Policy: seccomp.Policy{
		DefaultAction: seccomp.ActionAllow,
		Syscalls:      []seccomp.SyscallGroup{{Action: seccomp.ActionErrno | seccomp.Action(syscall.ENOSYS), Names: []string{call}}},
	}}))
	return true
}

func TestKernelWithoutLandlock(t *testing.T) {
	if without(t, "landlock_create_ruleset") {
		checkConfined(t, sandbox.Seccomp)
	}
}

func TestKernelWithoutSeccomp(t *testing.T) {
	if !without(t, "seccomp") {
		return
	}
	var answer string
	if err := start(t, false).Call(t.Context(), time.Time{}, attempt{}, &answer); !errors.Is(err, sandbox.ErrUnavailable) {
		t.Errorf("got %q and %v", answer, err)
	}
	if child := start(t, true); ask(t, child, attempt{}) != allowed || child.Level() != sandbox.None {
		t.Errorf("opting out gave %s", child.Level())
	}
}

func TestChildInheritsNoFiles(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	clitest.Must(t, err)
	defer file.Close()
	clitest.Must(t, syscall.Dup3(int(file.Fd()), inheritedFD, 0))
	defer syscall.Close(inheritedFD)
	for unconfined, want := range map[bool]string{true: allowed, false: syscall.EBADF.Error()} {
		if answer := ask(t, start(t, unconfined), attempt{What: "inherited"}); answer != want {
			t.Errorf("unconfined: %v: %s", unconfined, answer)
		}
	}
}

func TestChildComputesWithinItsMeans(t *testing.T) {
	t.Setenv("SECRET", "leaked")
	child := start(t, false)
	for what, want := range map[string]string{"threads": allowed, "environment": "", "map": syscall.ENOMEM.Error()} {
		if answer := ask(t, child, attempt{What: what}); answer != want && (what != "map" || sandbox.MemoryCapped) {
			t.Errorf("%s: got %q, want %q", what, answer, want)
		}
	}
}

func TestFailedCallEndsTheChild(t *testing.T) {
	gaveUp := errors.New("gave up")
	brief, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, gaveUp)
	defer cancel()
	for want, c := range map[string]struct {
		ctx     context.Context
		timeout time.Duration
		attempt attempt
	}{
		"i/o timeout":       {t.Context(), 50 * time.Millisecond, attempt{What: "hang"}},
		"gave up":           {brief, time.Minute, attempt{What: "hang"}},
		"panic: on purpose": {t.Context(), time.Minute, attempt{What: "crash"}},
		"too long":          {t.Context(), time.Minute, attempt{Path: strings.Repeat("x", 2000)}},
	} {
		child := start(t, false)
		err := child.Call(c.ctx, time.Now().Add(c.timeout), c.attempt, new(string))
		if err == nil || !strings.Contains(err.Error(), want) || !child.Exited() {
			t.Errorf("got %v, want %s; exited: %v", err, want, child.Exited())
		}
	}
}
