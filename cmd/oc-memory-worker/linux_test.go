//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"ockit/lib/clitest"
)

func TestLargeNoteTakesConstantMemory(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"ws/MEMORY.md": strings.Repeat("line\n", 20)})
	clitest.Must(t, os.Truncate(root+"/ws/MEMORY.md", 500<<20)) // one more line, of zeros
	child := clitest.Start(t, command(root, "--files", "ws", "--stream"))
	converse(t, child, []exchange{
		{`{"operation":"read","params":{"relPath":"MEMORY.md","lines":10,"maxChars":1e9}}`, `{"status":"ok","text":"line\n`},
		{`{"operation":"read","params":{"relPath":"MEMORY.md","from":21}}`, `{"status":"ok","text":"\u0000`},
		{onFile("inspect", "ws/MEMORY.md"), `{"path":"MEMORY.md"`},
	})
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", child.Cmd.Process.Pid))
	clitest.Must(t, err)
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	if err != nil || peak > 100<<10 { // room for the race detector
		t.Errorf("peak memory %d KiB, %v", peak, err)
	}
}

func TestAtATerminal(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"ws/MEMORY.md": "12345"})
	screen, terminal := clitest.Terminal(t)
	lines := bufio.NewScanner(screen)
	expect := func(pattern string) {
		t.Helper()
		if lines.Scan(); !regexp.MustCompile(pattern).MatchString(lines.Text()) {
			t.Fatalf("got %q, want %s", lines.Text(), pattern)
		}
	}
	list, watch := command(root, "list", "ws"), command(root, "--watch-files", "ws")
	list.Stdout, list.Env = terminal, append(list.Env, "NO_COLOR=1")
	clitest.Must(t, list.Run())
	expect(`^MODIFIED +BYTES  NOTE$`)
	expect(`^[-\d]+ [:\d]+  5      MEMORY.md$`)

	watch.Stdin, watch.Stdout, watch.Stderr, watch.Env = terminal, terminal, terminal, append(watch.Env, "NO_COLOR=", "TERM=xterm")
	clitest.Must(t, watch.Start())
	defer func() { _, _ = watch.Process.Kill(), watch.Wait() }()
	expect(`watching 1 file$`)
	save(t, root, "ws/memory/\x1b[2J.md")
	expect(`\x1b\[32mcreated \x1b\[0m  "memory/\\x1b\[2J.md"$`)
}
