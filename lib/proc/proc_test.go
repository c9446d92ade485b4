package proc_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/proc"
)

// The test binary also plays two parts, chosen by its last argument.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "owner":
		p, err := proc.Start(stubbornTree())
		if err != nil {
			panic(err)
		}
		_, _ = io.Copy(os.Stdout, p.Stdout)
	case "daemon":
		if runtime.GOOS == "linux" {
			_, _ = syscall.Setsid()
		}
		panic(syscall.Exec("/bin/sh", []string{"sh", "-c", `trap "" TERM; echo $$; exec sleep 600`}, os.Environ()))
	default:
		m.Run()
	}
}

func shell(script string, keeper bool) proc.Command {
	return proc.Command{Argv: []string{"sh", "-c", script, os.Args[0]}, Env: []string{"PATH=" + os.Getenv("PATH")}, Keeper: keeper}
}

// stubbornTree prints the pids of three processes that ignore EOF and SIGTERM. On Linux one is in its own session.
func stubbornTree() proc.Command {
	cmd := shell(`trap "" TERM; sleep 600 & echo $!; "$0" daemon & echo $$; exec sleep 600`, true)
	cmd.Grace = 50 * time.Millisecond
	return cmd
}

func start(t *testing.T, cmd proc.Command) *proc.Process {
	t.Helper()
	p, err := proc.Start(cmd)
	clitest.Must(t, err)
	t.Cleanup(func() {
		_, _ = p.Kill()
		p.Stdout.Close()
	})
	return p
}

func readPids(t *testing.T, r io.Reader, n int) []int {
	t.Helper()
	in, pids := bufio.NewReader(r), make([]int, n)
	for i := range pids {
		_, err := fmt.Fscanln(in, &pids[i])
		clitest.Must(t, err)
	}
	return pids
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func bothWays(t *testing.T, test func(t *testing.T, keeper bool)) {
	t.Run("direct", func(t *testing.T) { test(t, false) })
	t.Run("kept", func(t *testing.T) { test(t, true) })
}

func TestExactEnvironment(t *testing.T) {
	bothWays(t, func(t *testing.T, keeper bool) {
		for want, env := range map[string][]string{"": nil, "B=\xff\nA=2\n": {"A=1", "B=\xff", "A=2"}} {
			var out strings.Builder
			_, err := proc.Run(t.Context(), proc.Command{Argv: []string{"env"}, Env: env, Keeper: keeper}, &out)
			if err != nil || out.String() != want {
				t.Errorf("environment %q, %v; want %q", out.String(), err, want)
			}
		}
	})
}

func TestLookupUsesTheChildsPathAndDir(t *testing.T) {
	bothWays(t, func(t *testing.T, keeper bool) {
		dir := clitest.Tree(t, clitest.Files{"where": "-> /bin/sh"})
		var out strings.Builder
		_, err := proc.Run(t.Context(), proc.Command{Argv: []string{"where", "-c", "pwd"}, Env: []string{"PATH=" + dir}, Dir: dir, Keeper: keeper}, &out)
		if err != nil || out.String() != dir+"\n" {
			t.Errorf("got %q, %v", out.String(), err)
		}
	})
}

func TestStartFailures(t *testing.T) {
	bothWays(t, func(t *testing.T, keeper bool) {
		for argv0, want := range map[string]error{"no-such-program": exec.ErrNotFound, "/no/such": fs.ErrNotExist, "/": fs.ErrPermission, "/bin/sh\x00": syscall.EINVAL} {
			if _, err := proc.Start(proc.Command{Argv: []string{argv0}, Keeper: keeper}); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", argv0, err, want)
			}
		}
	})
}

func TestExitAndStderrTail(t *testing.T) {
	bothWays(t, func(t *testing.T, keeper bool) {
		var all strings.Builder
		cmd := shell(`head -c 100000 /dev/zero | tr '\0' x >&2; echo end >&2; exit 7`, keeper)
		cmd.Stderr = &all
		got, err := proc.Run(t.Context(), cmd, nil)
		if want := strings.Repeat("x", proc.TailBytes-4) + "end"; err != nil || got.Exit.String() != "7" || got.StderrTail != want || all.Len() != 100004 {
			t.Errorf("exit %v, tail of %d bytes, copy of %d, error %v", got.Exit, len(got.StderrTail), all.Len(), err)
		}
	})
}

func TestStopEscalates(t *testing.T) {
	bothWays(t, func(t *testing.T, keeper bool) {
		for _, c := range []struct {
			script string
			stop   func(*proc.Process) (proc.Cleanup, error)
			grace  time.Duration
			want   string
		}{
			{`echo 0; exec cat`, (*proc.Process).Stop, time.Minute, "0"},
			{`echo 0; exec sleep 600`, (*proc.Process).Terminate, time.Minute, "SIGTERM"},
			{`trap "" TERM; echo 0; exec sleep 600`, (*proc.Process).Stop, time.Millisecond, "SIGKILL"},
			{`echo 0; exec sleep 600`, (*proc.Process).Kill, time.Minute, "SIGKILL"},
		} {
			cmd := shell(c.script, keeper)
			cmd.Grace = c.grace
			p := start(t, cmd)
			readPids(t, p.Stdout, 1)
			got, err := c.stop(p)
			if err != nil || got.Exit.String() != c.want || got.Forced != (c.want == "SIGKILL") || alive(p.Pid) {
				t.Errorf("%s: got %+v, %v; want exit %s", c.script, got, err, c.want)
			}
		}
	})
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := proc.Run(ctx, shell(`sleep 600 & wait`, true), nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestStopEndsTheTreeAndNothingElse(t *testing.T) {
	bystander := start(t, shell(`exec sleep 600`, false))
	p := start(t, stubbornTree())
	pids := readPids(t, p.Stdout, 3)
	_, err := p.Stop()
	clitest.Must(t, err)
	for _, pid := range pids {
		if alive(pid) {
			t.Errorf("process %d survived a confirmed cleanup", pid)
		}
	}
	select {
	case <-bystander.Done():
		t.Error("a process outside the tree was ended")
	default:
	}
}

func TestExitOfTheChildEndsTheTree(t *testing.T) {
	p := start(t, shell(`"$0" daemon & read line; exit 3`, true))
	daemon := readPids(t, p.Stdout, 1)[0]
	p.Stdin.Close()
	if exit, err := p.Wait(); err != nil || exit.Code != 3 || alive(daemon) {
		t.Errorf("exit %v, error %v, daemon alive: %v", exit, err, alive(daemon))
	}
}

func TestKilledOwnerLeavesNothing(t *testing.T) {
	owner := start(t, shell(`exec "$0" owner`, false))
	pids := readPids(t, owner.Stdout, 3)
	_, err := owner.Kill()
	clitest.Must(t, err)
	for _, pid := range pids {
		clitest.Eventually(t, fmt.Sprint("process ", pid, " is gone"), func() bool { return !alive(pid) })
	}
}

func TestKilledKeeperIsUnconfirmed(t *testing.T) {
	p := start(t, shell(`echo $PPID; exec cat`, true))
	clitest.Must(t, syscall.Kill(readPids(t, p.Stdout, 1)[0], syscall.SIGKILL))
	if _, err := p.Stop(); !errors.Is(err, proc.ErrUnconfirmed) {
		t.Errorf("got %v", err)
	}
}
