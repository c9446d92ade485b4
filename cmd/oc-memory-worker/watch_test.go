package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
)

func change(kind, path string) string {
	return fmt.Sprintf(`{"event":"change","kind":%q,"path":%q}`, kind, path)
}

func ready(files int) string { return fmt.Sprintf(`{"event":"ready","files":%d}`, files) }

// save puts a file in place in one step, so that it is one change however slow the machine.
func save(t *testing.T, root, path string) {
	t.Helper()
	clitest.Write(t, root, clitest.Files{"draft": path, path[:strings.LastIndexByte(path, '/')+1]: ""})
	clitest.Must(t, os.Rename(root+"/draft", root+"/"+path))
}

func TestWatchMissesNothing(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"venv/ws/MEMORY.md": "x"}) + "/venv"
	child := clitest.Start(t, command(root, "--files", "ws", "--watch-files", "--initial", "--debounce", "1ms", "--extra-path", "../later/notes"))
	child.Expect(change("created", "MEMORY.md"), ready(1))

	save(t, root, "ws/DREAMS.md") // none of these is a note
	save(t, root, "ws/memory/state.json")
	save(t, root, "ws/MEMORY.md")
	child.Expect(change("modified", "MEMORY.md"))
	clitest.Must(t, os.Remove(root+"/ws/MEMORY.md"))
	child.Expect(change("deleted", "MEMORY.md"))
	save(t, root, "ws/MEMORY.md")
	child.Expect(change("created", "MEMORY.md"))

	clitest.Must(t, os.RemoveAll(root+"/ws"))
	child.Expect(change("deleted", "MEMORY.md"))
	save(t, root, "ws/memory/node_modules/a.md")
	child.Expect(change("created", "memory/node_modules/a.md"))
	save(t, root, "later/notes/b.md")
	child.Expect(change("created", "../later/notes/b.md"))

	child.Stdout.Close()
	if status := child.Wait(); status.ExitStatus() != 0 || child.Stderr() != "" {
		t.Errorf("with no reader left: status %v, stderr %q", status, child.Stderr())
	}
}

func TestWatchNamesAMissingWorkspace(t *testing.T) {
	t.Parallel()
	child := clitest.Start(t, command(clitest.Tree(t, nil), "--files", "wz", "--watch-files"))
	child.Expect(ready(0))
	clitest.Eventually(t, "a warning", func() bool { return strings.Contains(child.Stderr(), "workspace wz: no such file") })
}

func TestWatchOnce(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, nil)
	child := clitest.Start(t, command(root, "--files", "list", "--watch-files", "--once"))
	child.Stdin.Close() // which this form does not read
	child.Expect(ready(0))
	save(t, root, "list/USER.md")
	child.Expect(change("created", "USER.md"))
	if status := child.Wait(); status.ExitStatus() != 0 {
		t.Errorf("status %v", status)
	}
}

func TestWatchWithStream(t *testing.T) {
	t.Parallel()
	child := clitest.Start(t, command(clitest.Tree(t, nil), "--files", "ws", "--watch-files", "--stream"))
	child.Send(maintain("replaceReport", "ws/memory/a.md", "x"))
	child.Expect(ready(0))
	if got := child.Line() + child.Line(); strings.Replace(got, "{}", "", 1) != change("created", "memory/a.md") {
		t.Errorf("got %s", got)
	}
	child.Stdin.Close()
	if status := child.Wait(); status.ExitStatus() != 0 {
		t.Errorf("status %v", status)
	}
}

func TestWatchOutage(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"ws/memory/d/a.md": "x", "ws/memory/d/b.md": "x"})
	child := clitest.Start(t, clitest.Unprivileged(t, command(root, "--files", "ws", "--watch-files"), root))
	child.Expect(ready(2))
	clitest.Must(t, os.Chmod(root+"/ws/memory/d", 0o300))
	child.Expect(`{"event":"unavailable"}`)
	clitest.Must(t, os.Remove(root+"/ws/memory/d/a.md"))
	clitest.Must(t, os.Chmod(root+"/ws/memory/d", 0o755))
	child.Expect(change("deleted", "memory/d/a.md"), `{"event":"available"}`)
}

func TestWatchPollsWhenTheKernelRunsOut(t *testing.T) {
	t.Parallel()
	const limited = `echo 2 >/proc/sys/user/max_inotify_watches && exec "$@"` // in a user namespace of its own
	if exec.Command("unshare", "-Ur", "sh", "-c", limited, "sh", "true").Run() != nil {
		t.Skip("needs Linux with user namespaces")
	}
	root := clitest.Tree(t, clitest.Files{"memory/a/": "", "memory/b/": ""})
	child := clitest.Start(t, exec.Command("unshare", "-Ur", "sh", "-c", limited, "sh", binary, "--files", root, "--watch-files"))
	child.Expect(ready(0))
	save(t, root, "memory/b/a.md")
	child.Expect(change("created", "memory/b/a.md"))
	if !strings.Contains(child.Stderr(), "refused a watch") {
		t.Errorf("stderr: %q", child.Stderr())
	}
}

func TestWireWatch(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"ws/memory/d/": ""})
	child := clitest.Start(t, clitest.Unprivileged(t, command(root, "--watch-files", "ws"), root))
	save(t, root, "ws/pictures/a.png") // before it can know what to watch
	child.Send(`{"settings":{"extraPaths":["pictures"],"multimodal":{"enabled":true,"modalities":["image"]},"sync":{"watchDebounceMs":1}}}`)
	child.Expect(`"change"`)

	clitest.Must(t, os.Chmod(root+"/ws/memory/d", 0))
	child.Expect(`"unavailable"`, `"change"`)
	clitest.Must(t, os.Chmod(root+"/ws/memory/d", 0o755))
	child.Expect(`"change"`) // a Gateway would reject "available"
	save(t, root, "ws/pictures/b.png")
	child.Expect(`"change"`)

	clitest.Must(t, child.Cmd.Process.Signal(syscall.SIGTERM))
	if status := child.Wait(); status.Signal() != syscall.SIGTERM {
		t.Errorf("status %v", status)
	}
}

func TestWireWatchReportsAChangeDuringASlowStart(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says when a process was started")
	}
	root := clitest.Tree(t, clitest.Files{"memory/": ""})
	const slowly = `echo note >"$2/memory/a.md" && sleep 0.2 && exec "$1" --watch-files "$2"`
	child := clitest.Start(t, exec.Command("sh", "-c", slowly, "sh", binary, root))
	child.Send(`{"settings":{"sync":{"watchDebounceMs":1}}}`)
	child.Expect(`"change"`)
}

func TestWatchExample(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("needs jq")
	}
	root := clitest.Tree(t, clitest.Files{"ws/": ""})
	cmd := exec.Command("../../examples/watch-notes.sh", root+"/ws")
	cmd.Env, cmd.SysProcAttr = command(root).Env, &syscall.SysProcAttr{Setpgid: true}
	child := clitest.Start(t, cmd)
	defer syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) //nolint:errcheck // the whole pipeline
	// The example hides "ready", so write until it shows.
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second / 4):
				_ = exec.Command("sh", "-c", `echo hello | "$0" append "$1" USER.md`, binary, root+"/ws").Run()
			}
		}
	}()
	child.Expect("USER.md: hello")
}
