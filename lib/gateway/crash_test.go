package gateway_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
)

func needProc(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
}

// family returns the command line of each process below pid.
func family(t *testing.T, pid int) map[int]string {
	t.Helper()
	needProc(t)
	found := map[int]string{}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list) // the thread may have ended
		for word := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(word)
			found[child] = commandLine(child)
			maps.Copy(found, family(t, child))
		}
	}
	return found
}

// commandLine is "" for a process that has ended, even if nobody has waited for it.
func commandLine(pid int) string {
	argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.ReplaceAll(string(argv), "\x00", " ")
}

// kill is kill -9 of the gateway's descendants that run a program, and returns them.
func kill(t *testing.T, g *gatewaytest.Gateway, program string) (pids []int) {
	t.Helper()
	for pid, line := range family(t, g.Process.Cmd.Process.Pid) {
		if first, _, _ := strings.Cut(line, " "); filepath.Base(first) == program && syscall.Kill(pid, syscall.SIGKILL) == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func awaitEnd(t *testing.T, processes map[int]string) {
	t.Helper()
	for pid, line := range processes {
		clitest.Eventually(t, line+" ends", func() bool { return commandLine(pid) != line || line == "" })
	}
}

func TestKilledChildFailsOneCall(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{filepath.Base(os.Args[0]), "oc-mcp-proxy", "oc-codemode"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			g := gatewaytest.Start(t, clitest.Files{"openclaw.json": "{" + slowServer() + "}"})
			tool, stuck, quick := "slow__hang", `{}`, [2]string{"slow__hung", `{}`}
			if victim == "oc-codemode" {
				tool, stuck, quick = "exec", `{"code":"await MCP.slow.hang({})"}`, [2]string{"exec", `{"code":"return await MCP.slow.hung({})"}`}
			}
			outcome := hang(t, g, tool, stuck)
			if kill(t, g, victim) == nil {
				t.Fatalf("no %s among %v", victim, family(t, g.Process.Cmd.Process.Pid))
			}
			contains(t, <-outcome, "unavailable", "has ended")
			contains(t, said(g.Tool(quick[0], quick[1])), "200 ", "hung ")
		})
	}
}

// A stand-in for the worker holds the first request, so that the kill comes in the middle of it.
const heldWorker = `#!/bin/sh
case "$*" in *watch*) ;; *) if mkdir "$ROOT/held" 2>/dev/null; then echo $$ > "$ROOT/held/pid"; read -r _; kill -STOP $$; fi ;; esac
exec REAL "$@"
`

// holdWorker makes the machine's next request to a worker hang. The result waits for that, and returns the pid.
func holdWorker(t *testing.T, g *gatewaytest.Gateway, name string) func() int {
	t.Helper()
	needProc(t)
	program, err := exec.LookPath(name)
	clitest.Must(t, err)
	g.Write(clitest.Files{"held-bin/" + name: strings.Replace(heldWorker, "REAL", program, 1)})
	clitest.Must(t, os.Chmod(g.Root+"/held-bin/"+name, 0o755))
	g.Env = append(g.Env, "OCKIT_BIN_DIR="+g.Root+"/held-bin")
	return func() (pid int) {
		clitest.Eventually(t, "the worker has the request", func() bool {
			text, _ := os.ReadFile(g.Root + "/held/pid")
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return strings.Contains(string(stat), ") T ")
		})
		return pid
	}
}

func TestKilledWorkerFailsOneCall(t *testing.T) {
	t.Parallel()
	for worker, call := range map[string][2]string{
		"oc-memory-worker": {"tools.invoke", `{"name":"memory_get","args":{"path":"MEMORY.md"}}`},
		"oc-skills-worker": {"skills.status", `{}`},
	} {
		t.Run(worker, func(t *testing.T) {
			t.Parallel()
			g := gatewaytest.New(t, clitest.Files{"ws/MEMORY.md": "brew", "ws/skills/tea/SKILL.md": "---\nname: tea\ndescription: brew\n---\n"})
			held := holdWorker(t, g, worker)
			g.Launch()
			operator := g.Operator()
			outcome := later(func() string { return said(operator.Try(call[0], call[1])) })
			clitest.Must(t, syscall.Kill(held(), syscall.SIGKILL))
			contains(t, <-outcome, "SIGKILL")
			contains(t, operator.Must(call[0], call[1]), "brew")
		})
	}
}

func TestKilledNodeFailsOneCall(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"remote/MEMORY.md": "remote tea", "ws/MEMORY.md": "local tea"})
	g.Reconfigure("{" + g.RemoteConfig() + "}")
	held := holdWorker(t, g, "oc-memory-worker")
	node := g.StartNode()
	outcome := later(func() string { return post(g) })
	held()
	workers := family(t, node.Cmd.Process.Pid)
	clitest.Must(t, node.Cmd.Process.Kill())
	contains(t, <-outcome, "WORKSPACE_ACCESS_UNAVAILABLE")
	node.Wait()
	awaitEnd(t, workers)
	g.StartNode()
	contains(t, post(g), "200 ", "remote tea")
}

func TestKilledGatewayLeavesNothing(t *testing.T) {
	t.Parallel()
	files := clitest.Files{"openclaw.json": "{" + slowServer() + "}", "ws/MEMORY.md": "The kettle is blue."}
	g := gatewaytest.Start(t, files)
	contains(t, said(g.Tool("memory_search", `{"query":"kettle"}`)), "kettle is blue")
	g.Operator().Must("skills.status", `{}`)
	outcome := hang(t, g, "exec", `{"code":"await MCP.slow.hang({})"}`)
	for i := range 300 { // so that the index is being written
		g.Write(clitest.Files{fmt.Sprintf("ws/memory/%d.md", i): fmt.Sprint("Note about teapot", i)})
	}
	later(func() string { return said(g.Tool("memory_search", `{"query":"teapot7"}`)) })
	children := family(t, g.Process.Cmd.Process.Pid)
	contains(t, children, "oc-memory-worker", "oc-skills-worker", "oc-mcp-proxy", "oc-codemode", "sleep 600")

	g.Kill()
	<-outcome
	awaitEnd(t, children)
	g.Launch()
	clitest.Eventually(t, "the last note is found", func() bool {
		return strings.Contains(said(g.Tool("memory_search", `{"query":"teapot299"}`)), "memory/299.md")
	})
}
