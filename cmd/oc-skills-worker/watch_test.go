package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"ockit/lib/clitest"
)

func startWireWatch(t *testing.T, root string, flags ...string) *clitest.Child {
	child := clitest.Start(t, wireCommand(root, "watch", flags...))
	child.Send(strings.ReplaceAll(planRequest, "ROOT", root))
	child.Expect(`"change"`)
	return child
}

func TestWireWatchReportsEdits(t *testing.T) {
	for name, c := range map[string]struct{ before, edit clitest.Files }{
		"a root made late":     {nil, clitest.Files{"ws/skills/a/SKILL.md": ""}},
		"a skill named build":  {clitest.Files{"ws/skills/build/SKILL.md": ""}, clitest.Files{"ws/skills/build/SKILL.md": "x"}},
		"a skill in a group":   {clitest.Files{"ws/skills/a/b/": ""}, clitest.Files{"ws/skills/a/b/c/SKILL.md": ""}},
		"an origin file":       {clitest.Files{"ws/skills/a/SKILL.md": ""}, clitest.Files{"ws/skills/a/.openclaw/source-origin.json": "{}"}},
		"behind a link":        {clitest.Files{"ws/skills/a": "-> ../../ok/a", "ok/a/SKILL.md": ""}, clitest.Files{"ok/a/SKILL.md": "x"}},
		"a link's late target": {clitest.Files{"ws/skills/a": "-> ../../ok/a"}, clitest.Files{"ok/a/SKILL.md": ""}},
		"a linked file":        {clitest.Files{"ws/skills/a/SKILL.md": "-> d/m", "ws/skills/a/d/m": ""}, clitest.Files{"ws/skills/a/d/m": "x"}},
		"beside a nested root": {clitest.Files{"managed/skills/a/SKILL.md": ""}, clitest.Files{"managed/b/SKILL.md": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := clitest.Tree(t, clitest.Files{"build/": ""}) + "/build"
			clitest.Write(t, root, c.before)
			child := startWireWatch(t, root)
			clitest.Write(t, root, c.edit)
			child.Expect(`"change"`)
			child.Stdin.Close()
			if status := child.Wait(); status.ExitStatus() != 0 {
				t.Errorf("ended with %v: %s", status, child.Stderr())
			}
		})
	}
}

func TestWireWatchSkipsARootOutsideTheJail(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"ws/": "", "managed/a/SKILL.md": ""})
	child := startWireWatch(t, root, "--confine", root+"/ws")
	clitest.Eventually(t, "a warning", func() bool { return strings.Contains(child.Stderr(), "managed: it lies outside") })
	child.Send("{}")
	if status := child.Wait(); status.ExitStatus() != 1 {
		t.Errorf("a second line ended it with %v", status)
	}
}

func TestWatchEntersNoSkill(t *testing.T) {
	files := clitest.Files{"ws/skills/a/SKILL.md": ""}
	for i := range 100 {
		files[fmt.Sprintf("ws/skills/a/env/p%d/", i)] = ""
	}
	child := startWireWatch(t, clitest.Tree(t, files))
	dir := fmt.Sprintf("/proc/%d/fdinfo/", child.Cmd.Process.Pid)
	descriptors, err := os.ReadDir(dir)
	if err != nil {
		t.Skip("no /proc to count watches in")
	}
	watches := 0
	for _, fd := range descriptors {
		info, _ := os.ReadFile(dir + fd.Name())
		watches += strings.Count(string(info), "inotify wd:")
	}
	if watches > 10 {
		t.Errorf("%d folders are watched", watches)
	}
}

func TestEventsNameTheSkill(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"ws/skills/a/SKILL.md": skillNamed("first"), "new/SKILL.md": skillNamed("second"), "bad": ""})
	cmd := exec.Command(binary, "--files", root+"/ws", "--watch-files", "--stream", "--debounce", "10ms")
	cmd.Env = []string{"HOME=" + root}
	child := clitest.Start(t, cmd)
	child.Expect(`{"event":"ready","files":1}`)
	clitest.Must(t, os.Rename(root+"/new", root+"/ws/skills/b"))
	child.Expect(`{"event":"change","kind":"created","path":"skills/b/SKILL.md","skill":"second"}`)
	clitest.Must(t, os.Rename(root+"/bad", root+"/ws/skills/b/SKILL.md"))
	child.Expect(`{"event":"change","kind":"modified","path":"skills/b/SKILL.md","skill":"b"}`)
	clitest.Must(t, os.Rename(root+"/ws/skills/a", root+"/old"))
	child.Expect(`{"event":"change","kind":"deleted","path":"skills/a/SKILL.md","skill":"first"}`)
	child.Send(`{"id":7,"operation":"readInstructions","filePath":"` + root + `/ws/skills/b/SKILL.md"}`)
	child.Expect(`{"id":7,"result":""}`)
}

func TestWireWatchOutlivesTheKernelsLimit(t *testing.T) {
	// The limit is that of a new user namespace, so nothing else feels it.
	limited := []string{"unshare", "-r", "sh", "-c", `echo 1 >/proc/sys/user/max_inotify_watches && exec "$@"`, "sh"}
	if err := exec.Command(limited[0], append(limited[1:], "true")...).Run(); err != nil {
		t.Skip("no user namespace:", err)
	}
	root := clitest.Tree(t, clitest.Files{"ws/skills/a/SKILL.md": ""})
	child := clitest.Start(t, exec.Command(limited[0], append(limited[1:], binary, root+"/ws", root, "watch")...))
	child.Send(strings.ReplaceAll(planRequest, "ROOT", root))
	child.Expect(`"change"`)
	clitest.Write(t, root, clitest.Files{"ws/skills/a/SKILL.md": "x"})
	child.Expect(`"change"`)
	clitest.Eventually(t, "a warning", func() bool { return strings.Contains(child.Stderr(), "refused a watch") })
}
