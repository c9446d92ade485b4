package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/skills"
	"ockit/lib/skills/catalog"
)

func skillNamed(name string) string { return "---\nname: " + name + "\ndescription: Helps.\n---\n" }

// planRequest is a Gateway's request for the workspace ROOT/ws. Links may lead into ROOT/ok.
const planRequest = `{"sourcePlan":{"workspaceDir":"ROOT/ws","managedSkillsDir":"ROOT/ws/skills","allowSymlinkTargets":["ROOT/ok"],"roots":[` +
	`{"dir":"ROOT/managed","source":"openclaw-managed","tier":"managed"},` +
	`{"dir":"ROOT/ws/skills","source":"openclaw-workspace","tier":"workspace"}]},"additionalBins":[],"status":{}}`

// wireCommand runs an operation for the workspace root/ws, after any flags.
func wireCommand(root, operation string, flags ...string) *exec.Cmd {
	cmd := exec.Command(binary, append(flags, root+"/ws", root, operation)...)
	cmd.Env = []string{"HOME=" + root, "PATH=" + root + "/bin"}
	return cmd
}

// ask sends one request, in which ROOT stands for root, and decodes the reply into a T.
func ask[T any](t *testing.T, cmd *exec.Cmd, root, request string) (reply T, stderr string, err error) {
	t.Helper()
	var diagnostics strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.ReplaceAll(request, "ROOT", root)), &diagnostics
	stdout, err := cmd.Output()
	if err == nil {
		clitest.Must(t, json.Unmarshal(stdout, &reply))
	}
	return reply, strings.ReplaceAll(diagnostics.String(), root+"/", ""), err
}

func discover(t *testing.T, root, request string, flags ...string) (reply catalog.Discovery, stderr string) {
	t.Helper()
	reply, stderr, err := ask[catalog.Discovery](t, wireCommand(root, "discovery", flags...), root, request)
	if err != nil {
		t.Fatal(err, stderr)
	}
	return reply, stderr
}

// folders lists where the skills of a reply lie.
func folders(reply catalog.Discovery, root string) string {
	var dirs []string
	for _, e := range reply.Entries {
		dirs = append(dirs, strings.TrimPrefix(e.Skill.BaseDir, root+"/"))
	}
	return strings.Join(dirs, " ")
}

func TestAPathThatJSONCannotHoldIsSkipped(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"ws/skills/a/SKILL.md": skillNamed("a")})
	if err := os.Rename(root+"/ws/skills/a", root+"/ws/skills/caf\xe9"); err != nil {
		t.Skip("this file system takes only UTF-8:", err)
	}
	if reply, stderr := discover(t, root, planRequest); len(reply.Entries) > 0 || !strings.Contains(stderr, "its path is not UTF-8") {
		t.Errorf("found %q, and stderr is %q", folders(reply, root), stderr)
	}
}

func TestDiscoveryLosesNothingSilently(t *testing.T) {
	for name, c := range map[string]struct {
		files        clitest.Files
		want, stderr string
	}{
		"a stray SKILL.md hides nothing": {
			clitest.Files{"ws/skills/SKILL.md": skillNamed("b"), "ws/skills/a/SKILL.md": skillNamed("a")},
			"ws/skills/a ws/skills", "",
		},
		"nor does an invalid one": {
			clitest.Files{"ws/skills/SKILL.md": "notes", "ws/skills/a/SKILL.md": skillNamed("a")},
			"ws/skills/a", "skipped ws/skills/SKILL.md:1: the file has no frontmatter",
		},
		"a cycle is not followed": {
			clitest.Files{"ws/skills/loop/me": "-> ..", "ws/skills/z/SKILL.md": skillNamed("z")},
			"ws/skills/z", "skipped ws/skills/loop/me: a link leads back to ws/skills",
		},
		"an allowed link within a linked root": {
			clitest.Files{"ws/skills": "-> ../store", "store/a": "-> ../ok/a", "ok/a/SKILL.md": skillNamed("a")},
			"ws/skills/a", "",
		},
		"a link that is not allowed": {
			clitest.Files{"ws/skills/a": "-> ../../away", "away/SKILL.md": skillNamed("a")},
			"", "skipped ws/skills/a: the link leads out of its root, to away",
		},
		"a misnamed file": {
			clitest.Files{"ws/skills/a/skills.md": skillNamed("a")},
			"", "skipped ws/skills/a/skills.md: the file is named skills.md, not SKILL.md",
		},
		"a skill too deep": {
			clitest.Files{"ws/skills/1/2/3/4/5/6/7/SKILL.md": skillNamed("a")},
			"", "skipped ws/skills/1/2/3/4/5/6: cut by depth",
		},
		"a shadowed skill": {
			clitest.Files{"managed/a/SKILL.md": skillNamed("a"), "ws/skills/b/SKILL.md": skillNamed("a")},
			"ws/skills/b", "skipped managed/a/SKILL.md:2: the name a goes to ws/skills/b/SKILL.md",
		},
		"a description that YAML shortens": {
			clitest.Files{"ws/skills/a/SKILL.md": "---\ndescription: fix issue #12 fast\n---\n"},
			"ws/skills/a", `ws/skills/a/SKILL.md:2: YAML takes "#12 fast" for a comment`,
		},
		"a name that would forge a line": {
			clitest.Files{"ws/skills/a\nb/SKILL.md": ""},
			"", `skipped "ws/skills/a\nb/SKILL.md:1"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := clitest.Tree(t, c.files)
			reply, stderr := discover(t, root, planRequest)
			if got := folders(reply, root); got != c.want {
				t.Errorf("found %q, want %q", got, c.want)
			}
			if !strings.Contains(stderr, c.stderr) || strings.Count(stderr, "\n") != min(1, len(c.stderr)) {
				t.Errorf("stderr is %q, want the one line %q", stderr, c.stderr)
			}
		})
	}
}

func TestEachCutIsReported(t *testing.T) {
	files := clitest.Files{}
	for i := range 310 {
		files[fmt.Sprintf("ws/skills/s%03d/SKILL.md", i)] = skillNamed(fmt.Sprint("s", i))
	}
	reply, stderr := discover(t, clitest.Tree(t, files), strings.Replace(planRequest, "{", `{"explain":true,`, 1))
	got := []int{
		len(reply.Entries), len(reply.Skipped),
		strings.Count(stderr, "cut by maxSkillsLoadedPerSource"), strings.Count(stderr, "cut by maxCandidatesPerRoot"),
	}
	if want := []int{200, 110, 100, 10}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyRealThingsCount(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{
		"ws/skills/constructor/SKILL.md": skillNamed("constructor"),
		"ws/.clawhub/lock.json":          `{"version":1,"skills":{}}`,
		"bin/go/":                        "",
		"bin/uv":                         "",
	})
	clitest.Must(t, os.Chmod(root+"/bin/uv", 0o755))
	reply, _ := discover(t, root, planRequest)
	if link := reply.Status.Files[0].ClawHub; link != nil || !slices.Equal(reply.Runtime.Bins, []string{"uv"}) {
		t.Errorf("got the link %v and the programs %v", link, reply.Runtime.Bins)
	}
}

func TestNoReadBlocksOrGrowsWithoutEnd(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"ws/skills/pipe/": "", "ws/huge": ""})
	clitest.Must(t, syscall.Mkfifo(root+"/ws/skills/pipe/SKILL.md", 0o644))
	clitest.Must(t, os.Truncate(root+"/ws/huge", skills.MaxInstructionBytes+1))
	for _, c := range []struct{ operation, request, want string }{
		{"discovery", planRequest, "not a regular file"},
		{"readInstructions", `{"filePath":"ROOT/ws/skills/pipe/SKILL.md"}`, "not a regular file"},
		{"readResources", `{"skill":{"baseDir":"ROOT/ws/skills/pipe"}}`, "not a regular file"},
		{"readInstructions", `{"filePath":"ROOT/ws/huge"}`, "too large"},
	} {
		_, stderr, err := ask[any](t, wireCommand(root, c.operation), root, c.request)
		if !strings.Contains(stderr, c.want) || (err == nil) != (c.operation == "discovery") {
			t.Errorf("%s: got %v, %q", c.request, err, stderr)
		}
	}
}

func TestUnreadableFolderIsSkipped(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"ws/skills/a/SKILL.md": skillNamed("a"), "ws/skills/b/": ""})
	cmd := clitest.Unprivileged(t, wireCommand(root, "discovery"), root)
	clitest.Must(t, os.Chmod(root+"/ws/skills/b", 0))
	reply, stderr, err := ask[catalog.Discovery](t, cmd, root, planRequest)
	if err != nil || folders(reply, root) != "ws/skills/a" || !strings.Contains(stderr, "permission denied") {
		t.Errorf("got %v, %q, %q", err, folders(reply, root), stderr)
	}
}

func TestResourcesLeaveOutAVirtualEnvironment(t *testing.T) {
	files := clitest.Files{"s/SKILL.md": skillNamed("s"), "s/env/pyvenv.cfg": "", "s/env/bin/python": "-> /bin/sh"}
	for i := range 300 {
		files[fmt.Sprintf("s/.venv/lib/p%d/__init__.py", i)] = ""
	}
	root := clitest.Tree(t, files)
	reply, stderr, err := ask[[]catalog.Resource](t, wireCommand(root, "readResources"), root, `{"skill":{"baseDir":"ROOT/s"}}`)
	if err != nil || len(reply) != 1 || reply[0].Path != "SKILL.md" || strings.Count(stderr, "left out") != 2 {
		t.Errorf("got %v, %v, %q", reply, err, stderr)
	}
}

func TestConfine(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{
		"ws/skills/a/SKILL.md": skillNamed("a"),
		"ws/skills/b":          "-> ../../ok/b",
		"ws/file":              "-> ../ok/b/SKILL.md",
		"ok/b/SKILL.md":        skillNamed("b"),
		"managed/c/SKILL.md":   skillNamed("c"),
	})
	jail := []string{"--confine", root + "/ws"}
	reply, stderr := discover(t, root, planRequest, jail...)
	if got := folders(reply, root); got != "ws/skills/a" || strings.Count(stderr, "outside the permitted folders") != 2 {
		t.Errorf("found %q; stderr is %q", got, stderr)
	}
	reply, _ = discover(t, root, planRequest, append(jail, "--confine", root+"/ok")...)
	if got := folders(reply, root); got != "ws/skills/a ws/skills/b" {
		t.Errorf("with two folders, found %q", got)
	}
	for _, c := range []struct{ operation, request string }{
		{"readInstructions", `{"filePath":"ROOT/ws/file"}`},
		{"readInstructions", `{"filePath":"ROOT/absent"}`},
		{"resolveResource", `{"path":"ROOT/ws/skills/b/SKILL.md"}`},
		{"readResources", `{"skill":{"baseDir":"ROOT/ws/skills/b"}}`},
		{"readResources", `{"skill":{"baseDir":"ROOT/absent"},"allowMissingRoot":true}`},
	} {
		if _, stderr, err := ask[any](t, wireCommand(root, c.operation, jail...), root, c.request); err == nil || !strings.Contains(stderr, "outside") {
			t.Errorf("%s: got %v, %q", c.request, err, stderr)
		}
	}
}
