package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/node/nodetest"
	"ockit/lib/skills/catalog"
)

func skill(name string) string {
	return "---\nname: " + name + "\ndescription: Does " + name + "\n---\nSteps.\n"
}

func (r *rig) memoryParams(request any) object {
	return object{"workspaceDir": r.ws, "request": stringify(request), "watch": false}
}

func (r *rig) memory(request object) string {
	return r.invoke("workspace.memory", r.memoryParams(request))
}

func read(path string) object {
	return object{"operation": "read", "params": object{"relPath": path}}
}

func maintenance(method string, args ...any) object {
	return object{"operation": "maintenance", "method": method, "args": args}
}

// skillsParams carries a read policy that grants everything, changed by rules.
func (r *rig) skillsParams(operation string, request, rules object) object {
	entry := object{"ask": "off", "allowReadPaths": []string{"/**"}, "followSymlinks": true}
	maps.Copy(entry, rules)
	return object{
		"workspaceDir": r.ws, "operation": operation, "request": stringify(request), "watch": operation == "watch",
		"resourceReadPolicy": object{"nodeId": "n", "pluginConfig": object{"policyVersion": 2, "nodes": object{"n": entry}}},
	}
}

func (r *rig) skills(operation string, request, rules object) string {
	return r.invoke("workspace.skills", r.skillsParams(operation, request, rules))
}

// discovery returns a request that also trusts, and looks for skills in, the given folders.
func (r *rig) discovery(dirs ...string) object {
	plan := catalog.WorkspacePlan(r.ws)
	for _, dir := range dirs {
		plan.Roots = append(plan.Roots, catalog.Root{Dir: dir, Source: catalog.SourceManaged, Tier: catalog.TierManaged})
	}
	plan.AllowSymlinkTargets = []string{r.root}
	return object{"sourcePlan": plan, "additionalBins": []string{}, "status": object{"skillCardKey": "own"}}
}

func (r *rig) watch(command string, params object, argument string) *nodetest.Invoke {
	r.Helper()
	params["watch"] = true
	i := r.node.Invoke(command, params, 0)
	clitest.Must(r, i.Start())
	r.awaitProcesses(1, argument)
	return i
}

func (r *rig) watchMemory() *nodetest.Invoke {
	settings := object{"settings": object{"sync": object{"watchDebounceMs": 10}}}
	return r.watch("workspace.memory", r.memoryParams(settings), "--watch-files")
}

func (r *rig) watchSkills() *nodetest.Invoke {
	return r.watch("workspace.skills", r.skillsParams("watch", r.discovery(), nil), "\x00watch\x00")
}

func TestMemoryRequestsShareWarmWorker(t *testing.T) {
	r := serving(t, clitest.Files{"ws/MEMORY.md": "one\ntwo\n"})
	want := `{"result":{"status":"ok","text":"one\ntwo","path":"MEMORY.md","from":1,"lines":2}}`
	params := r.memoryParams(nil)
	params["request"] = "{\n\"operation\": \"read\",\r\n\"params\": {\"relPath\": \"MEMORY.md\"}\n}\n"
	if got := r.invoke("workspace.memory", params); got != want {
		t.Errorf("got %s", got)
	}
	var warm []int
	clitest.Eventually(t, "one worker answers twice", func() bool { // on a slow machine it may leave in between
		before := r.processes("--stream")
		r.contains(r.memory(read("memory/none.md")), "not_found")
		warm = r.processes("--stream")
		return len(warm) == 1 && slices.Equal(before, warm)
	})

	_ = syscall.Kill(warm[0], syscall.SIGKILL)
	clitest.Eventually(t, "a new worker answers", func() bool { return r.memory(read("MEMORY.md")) == want })
}

func TestConcurrentInvokesGetTheirOwnReplies(t *testing.T) {
	files := clitest.Files{}
	text := func(i int) string { return strings.Repeat(fmt.Sprint("记", i, " "), 100*i) }
	for i := range 60 {
		files[fmt.Sprintf("ws/memory/%d.md", i)] = text(i)
	}
	r := serving(t, files)
	var invokes []*nodetest.Invoke
	for i := range len(files) {
		request := object{"operation": "readForIndexing", "filePath": fmt.Sprintf("%s/memory/%d.md", r.ws, i)}
		invokes = append(invokes, r.node.Invoke("workspace.memory", r.memoryParams(request), 0))
	}
	for _, i := range slices.Backward(invokes) { // all are open at once, and start in the opposite order
		clitest.Must(t, i.Start())
	}
	for i, invoke := range invokes {
		r.contains(outcome(invoke), `{"content":"`+text(i)+`"`)
	}
	r.awaitProcesses(0, "--stream") // idle workers do not stay
}

func TestLargeReplyAndItsLimit(t *testing.T) {
	text := strings.Repeat("0123456789abcdef", 1<<17)
	r := serving(t, clitest.Files{"ws/MEMORY.md": text})
	params := r.memoryParams(object{"operation": "readForIndexing", "filePath": r.ws + "/MEMORY.md"})
	r.contains(r.invoke("workspace.memory", params), `"`+text+`"`)
	params["maxReplyBytes"] = len(text)
	r.contains(r.invoke("workspace.memory", params), "failed: ", "over the Gateway's maxBytes")
}

func TestWatchesReportBeatAndCancel(t *testing.T) {
	r := serving(t, clitest.Files{"ws/memory/": "", "ws/skills/": ""})
	memory, skills := r.watchMemory(), r.watchSkills()
	clitest.Write(t, r.ws, clitest.Files{"memory/new.md": "x", "skills/new/SKILL.md": skill("new")})
	for _, i := range []*nodetest.Invoke{memory, skills} {
		if line := string(r.next(i).Message); line != "\"change\"\n" {
			t.Errorf("got %q", line)
		}
	}
	for e := (nodetest.Event{}); !e.Heartbeat; {
		var err error
		e, err = memory.NextOrHeartbeat()
		clitest.Must(t, err)
	}

	memory.Cancel()
	r.awaitProcesses(0, "--watch-files")
	clitest.Must(t, syscall.Kill(r.processes("\x00watch\x00")[0], syscall.SIGKILL))
	r.contains(outcome(skills), "failed: oc-skills-worker ended with status SIGKILL")
	r.stop()
	<-r.node.Closed
	for memory.Unread() > 0 {
		if e, _ := memory.NextOrHeartbeat(); e.Result != nil {
			t.Errorf("a cancelled invoke got the result %+v", e.Result)
		}
	}
}

func TestDuplexRules(t *testing.T) {
	r := serving(t, nil)
	frame := func(message, index int, last bool, data string) string {
		return stringify(object{"v": 1, "kind": "data", "message": message, "index": index, "last": last, "data": []byte(data)})
	}
	for bad, want := range map[string]string{
		frame(0, 0, true, "go"):     `expected the duplex message "start"`,
		frame(1, 0, true, "start"):  "out of order",
		frame(0, 0, false, "start"): "wrong size",
		`{"v":1,"kind":"ready"}`:    "unknown version or kind",
	} {
		i := r.node.Invoke("workspace.memory", r.memoryParams(maintenance("mkdir", r.ws+"/made")), 0)
		r.next(i)
		i.SendFrame(bad)
		r.contains(outcome(i), "failed: ", want)
	}
	unstarted := r.node.Invoke("workspace.memory", r.memoryParams(maintenance("mkdir", r.ws+"/made")), 100*time.Millisecond)
	e := r.next(unstarted)
	if e.Ready {
		e = r.next(unstarted)
	}
	r.contains(stringify(e.Result), `"code":"TIMEOUT"`)
	if _, err := os.Stat(r.ws + "/made"); err == nil {
		t.Error("an invoke that was never started did its work")
	}
}

func TestBadInvokesFailAlone(t *testing.T) {
	r := serving(t, nil)
	r.node.Emit("node.invoke.request", 7)
	r.node.Emit("something.new", object{})
	r.contains(r.invoke("system.run", object{"command": []string{"true"}}), "failed: command not supported (UNAVAILABLE)")
	r.contains(r.invoke("file.stat", object{"path": 7}), "failed: invalid params")
	r.contains(r.invoke("workspace.memory", object{"workspaceDir": r.root}), "does not belong to this node")
	r.contains(r.invoke("workspace.memory", r.memoryParams("text")), "failed: read the request")
	r.contains(r.memory(object{"operation": "drop"}), `unknown memory operation "drop"`)
	r.contains(r.memory(maintenance("unlink", r.ws)), `unknown memory maintenance method "unlink"`)
	r.contains(r.skills("removeSkill", object{}, nil), `unknown skills operation "removeSkill"`)
	r.contains(r.skills("readInstructions", object{"filePath": r.ws + "/none.md"}, nil), "failed: oc-skills-worker ended with status 1: ", "none.md")
	r.contains(r.memory(object{"operation": "list"}), `"files":[]`)
}

func TestTooManyInvokes(t *testing.T) {
	r := serving(t, nil)
	for range 256 {
		r.node.Invoke("workspace.memory", r.memoryParams(read("MEMORY.md")), 0) // never started
	}
	r.contains(r.invoke("file.stat", object{"path": r.ws}), "failed: this node already serves 256 invokes")
}

func TestSkillsObeyGatewayReadPolicy(t *testing.T) {
	r := serving(t, clitest.Files{
		"ws/skills/own/SKILL.md": skill("own"), "ws/skills/own/skill-card.md": "card", "ws/skills/own/.env": "key",
		"ws/skills/alias": "-> ../private/hidden", "ws/private/hidden/SKILL.md": skill("hidden"),
	})
	resources := object{"skill": object{"baseDir": r.ws + "/skills/own"}}
	r.contains(r.skills("discovery", r.discovery(), nil), `"name":"own"`, `"name":"hidden"`, `"content":"card"`)
	r.contains(r.skills("readResources", resources, nil), `{"path":".env","content":"a2V5"`)
	r.contains(r.skills("readInstructions", object{"filePath": r.ws + "/skills/own/SKILL.md"}, nil), "Does own")
	r.contains(r.skills("resolveResource", object{"path": r.ws + "/skills/own/run.sh"}, nil), `"name":"own"`)

	for _, rules := range []object{
		{"ask": "always"},
		{"followSymlinks": false},
		{"allowReadPaths": []string{r.ws + "/skills/**"}},
		{"denyPaths": []string{"**/private/**"}},
		{"denyPaths": []string{"!**/skills/**"}},
		{"denyPaths": []string{"**/skill-card.md"}},
	} {
		r.contains(r.skills("discovery", r.discovery(), rules), "failed: the Gateway's read policy denies")
	}
	r.contains(r.skills("readResources", resources, object{"denyPaths": []string{"**/own/*nv"}}), "failed: ", "/.env")
	params := r.skillsParams("readResources", resources, nil)
	delete(params, "resourceReadPolicy")
	r.contains(r.invoke("workspace.skills", params), "failed: reading skills needs the Gateway's resourceReadPolicy")
}

// installer stands in for uv: it says what it was given, and hangs if the package is "slow".
const installer = `#!/bin/sh
echo "uv $* token=${OPENCLAW_GATEWAY_TOKEN-none}"
case $* in *slow) tail -f "$0" ;; esac
`

func installing(t *testing.T, args ...string) *rig {
	r := newRig(t, clitest.Files{"bin/": "", "ws/memory/": "", "ws/uv": installer})
	// Copied by another process: a file that this process has had open for writing may be busy in a fork.
	clitest.Must(t, exec.Command("install", "-m", "755", r.ws+"/uv", r.root+"/bin/uv").Run())
	r.env = append(r.env, "OPENCLAW_GATEWAY_TOKEN="+sharedToken)
	r.gateway.Start()
	r.connect(args...)
	return r
}

func install(name string) object {
	return object{"skillKey": "k", "spec": object{"kind": "uv", "package": name}, "preferences": object{"nodeManager": "npm"}, "timeoutMs": 900_000}
}

func TestInstallIsRefusedByDefault(t *testing.T) {
	r := installing(t)
	reply := r.skills("installDependencies", install("ruff"), nil)
	r.contains(reply, `"ok":false`, "--allow-install")
	r.lacks(reply, "ruff")
}

func TestAllowInstall(t *testing.T) {
	r := installing(t, "--allow-install")
	r.contains(r.skills("installDependencies", install("ruff"), nil), `"ok":true`, "uv tool install ruff token=none")
}

func TestNoProcessIsLeftBehind(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			r := installing(t, "--allow-install")
			r.watchMemory()
			r.watchSkills()
			r.contains(r.memory(read("MEMORY.md")), "not_found")
			clitest.Must(t, r.node.Invoke("workspace.skills", r.skillsParams("installDependencies", install("slow"), nil), 0).Start())
			r.awaitProcesses(1, "tail\x00-f")

			clitest.Must(t, r.host.Cmd.Process.Signal(signal))
			if signal == syscall.SIGKILL {
				r.awaitProcesses(0)
			} else if r.exits(0); len(r.processes()) > 0 {
				t.Errorf("%v outlived the node", r.processes())
			}
		})
	}
}
