package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"ockit/lib/clitest"
)

// TestSearchKilledWhileIndexing also shows that a terminal gets progress, and that a note cannot drive it.
func TestSearchKilledWhileIndexing(t *testing.T) {
	t.Parallel()
	files := clitest.Files{"ws/MEMORY.md": "first \x1b[2J"}
	for i := range 1500 {
		files[fmt.Sprintf("ws/memory/%04d.md", i)] = fmt.Sprintf("note n%d", i)
	}
	root := clitest.Tree(t, files)
	search := func() *exec.Cmd {
		cmd := exec.Command("oc-gateway", "search", "first n1499", "--workspace", root+"/ws", "--state-dir", root+"/state")
		cmd.Env = append(os.Environ(), "HOME="+root)
		return cmd
	}
	screen, terminal := clitest.Terminal(t)
	killed := search()
	killed.Stderr = terminal
	clitest.Must(t, killed.Start())
	for shown, line := bufio.NewReader(screen), ""; !strings.Contains(line, "indexing notes: 1000 of"); {
		var err error
		line, err = shown.ReadString('f')
		clitest.Must(t, err)
	}
	clitest.Must(t, killed.Process.Kill())
	_ = killed.Wait()

	out, err := search().CombinedOutput()
	if got := string(out); err != nil || strings.Count(got, ".md:1-1") != 2 || !strings.Contains(got, `"first \x1b[2J"`) {
		t.Errorf("got %q, %v", got, err)
	}
	if len(clitest.Read(t, root+"/ws")) != len(files) {
		t.Error("a search wrote in the workspace")
	}
}
