package kit_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
)

const unavailable = "WORKSPACE_ACCESS_UNAVAILABLE"

func TestDocuments(t *testing.T) {
	everywhere(t, "", clitest.Files{"WS/AGENTS.md": "\ufeffrules\r\n", "WS/notes.txt": "other"}, func(s *site) {
		has(s, s.ask("agents.files.list", `{"agentId":"main"}`), `"workspace":"`+s.path("WS")+`"`,
			`AGENTS.md","missing":false,"size":10,"updatedAtMs":1`, `SOUL.md","missing":true,"expectedAbsent":true`)
		file := field(s.ask("agents.files.get", `{"name":"AGENTS.md"}`), "file")
		equal(s, field(file, "content"), "\ufeffrules\r\n")
		has(s, s.ask("agents.files.get", `{"name":"USER.md"}`), `"missing":true`)
		has(s, s.ask("agents.files.get", `{"name":"notes.txt"}`), "INVALID_REQUEST", "unsupported file")
		has(s, s.ask("agents.files.get", `{"name":"AGENTS.md","agentId":"nobody"}`), "INVALID_REQUEST", "not found")
		has(s, s.ask("agents.files.set", `{"name":"AGENTS.md"}`), "INVALID_REQUEST", "content must be")

		edit := `{"name":"AGENTS.md","content":"%s","expectedHash":"` + field(file, "hash") + `"}`
		has(s, s.ask("agents.files.set", fmt.Sprintf(edit, "新")), `"ok":true`, `"size":3`)
		has(s, s.ask("agents.files.set", fmt.Sprintf(edit, "late")), "changed since")
		equal(s, s.read("WS/AGENTS.md"), "新")
		has(s, s.ask("agents.files.set", `{"name":"AGENTS.md","content":""}`), `"ok":true`)
		equal(s, s.read("WS/AGENTS.md"), "")
	})
}

func TestOnlyOneCreationWins(t *testing.T) {
	everywhere(t, "", nil, func(s *site) {
		answers := make([]string, 8)
		var rivals sync.WaitGroup
		for i := range answers {
			rivals.Go(func() {
				answers[i] = s.ask("agents.files.set", fmt.Sprintf(`{"name":"SOUL.md","content":"%d","expectedMissing":true}`, i))
			})
		}
		rivals.Wait()
		for i, answer := range answers {
			if fmt.Sprint(i) == s.read("WS/SOUL.md") {
				has(s, answer, `"ok":true`)
			} else {
				has(s, answer, "changed since")
			}
		}
		has(s, s.ask("agents.files.set", `{"name":"USER.md","content":"","expectedMissing":true}`), `"ok":true`)
		equal(s, s.read("WS/USER.md"), "")
	})
}

func TestDocumentsFollowNoLink(t *testing.T) {
	everywhere(t, "", clitest.Files{"WS/MEMORY.md": "private", "WS/AGENTS.md": "-> MEMORY.md"}, func(s *site) {
		has(s, s.ask("agents.files.list", `{}`), `AGENTS.md","missing":true`)
		has(s, s.ask("agents.files.get", `{"name":"AGENTS.md"}`), "INVALID_REQUEST", "!private")
		has(s, s.ask("agents.files.set", `{"name":"AGENTS.md","content":"x"}`), "INVALID_REQUEST")
		equal(s, s.read("WS/MEMORY.md"), "private")
	})
}

func TestNotes(t *testing.T) {
	files := clitest.Files{"WS/MEMORY.md": "# Drinks\n\nGreen tea at noon.", "WS/AGENTS.md": "rules", "WS/docs/a.md": "周日备份数据"}
	everywhere(t, `memory: {search: {extraPaths: ["docs"]}}, agents: {defaults: {userTimezone: "UTC"}}`, files, func(s *site) {
		has(s, s.call("memory_search", `{"query":"When is tea?"}`), `"citation":"MEMORY.md#L1-L3"`, "!decoy")
		has(s, s.call("memory_search", `{"query":"备份","maxResults":1.0}`), `"path":"docs/a.md"`)
		has(s, s.call("memory_get", `{"path":"MEMORY.md","from":3,"lines":1}`), `"text":"Green tea at noon."`)
		has(s, s.call("memory_get", `{"path":"memory/none.md"}`), `"not_found"`)
		has(s, s.call("memory_get", `{"path":"AGENTS.md"}`), "MEMORY_PATH_NOT_ALLOWED", "!rules")

		equal(s, s.call("memory_append", `{"path":"MEMORY.md","text":"Cocoa at night."}`), `{"path":"MEMORY.md","from":4}`)
		equal(s, s.read("WS/MEMORY.md"), "# Drinks\n\nGreen tea at noon.\nCocoa at night.\n")
		has(s, s.call("memory_search", `{"query":"cocoa"}`), "Cocoa at night.")
		daily := field(s.call("memory_append", `{"text":"Lemonade."}`), "path")
		if _, err := time.Parse("memory/2006-01-02.md", daily); err != nil || s.read("WS/"+daily) != "Lemonade.\n" {
			s.Errorf("the daily note is %q", daily)
		}
		for _, path := range []string{"AGENTS.md", "memory/../AGENTS.md", "memory/a.sh"} {
			has(s, s.call("memory_append", `{"text":"x","path":"`+path+`"}`), "400 ")
		}

		s.write(clitest.Files{"WS/memory/later.md": "Espresso."})
		s.soon("memory_search", `{"query":"espresso"}`, "memory/later.md")
		s.write(clitest.Files{"WS/memory/later.md": "Espresso and mocha.", "WS/docs/a.md": "Latte."})
		s.soon("memory_search", `{"query":"mocha"}`, "memory/later.md")
		s.soon("memory_search", `{"query":"latte"}`, "docs/a.md")
		clitest.Must(s, os.Remove(s.path("WS/memory/later.md")))
		s.soon("memory_search", `{"query":"espresso"}`, `"results":[]`)
	})
}

func TestNoAppendIsLost(t *testing.T) {
	everywhere(t, "", nil, func(s *site) {
		var writers sync.WaitGroup
		for i := range 20 {
			writers.Go(func() {
				place := s.call("memory_append", fmt.Sprintf(`{"path":"memory/new/log.md","text":"entry %d."}`, i))
				line := s.call("memory_get", `{"path":"memory/new/log.md","lines":1,"from":`+field(place, "from")+`}`)
				has(s, line, fmt.Sprintf(`"text":"entry %d.`, i))
			})
		}
		writers.Wait()
		equal(s, fmt.Sprint(strings.Count(s.read("WS/memory/new/log.md"), "\n")), "20")
	})
}

func TestRemoteWorkspaceNeverFallsBack(t *testing.T) {
	s := declared(t, "", clitest.Files{"WS/MEMORY.md": "real tea", "WS/skills/a/SKILL.md": skill("a", "real")})
	calls := map[string]string{
		"memory_search": `{"query":"tea"}`, "memory_get": `{"path":"MEMORY.md"}`, "skills_list": `{}`, "skills_read": `{"name":"a"}`,
	}
	absent := func() {
		for tool, args := range calls {
			has(t, s.call(tool, args), "503 ", unavailable)
		}
		has(t, s.call("memory_append", `{"text":"x","path":"MEMORY.md"}`), unavailable)
		for _, method := range []string{"agents.files.list", "agents.files.get", "agents.files.set", "skills.status"} {
			has(t, s.ask(method, `{"name":"AGENTS.md","content":"x"}`), `"code":"UNAVAILABLE"`, `"code":"`+unavailable)
		}
	}
	present := func(word string) {
		for tool, args := range calls {
			s.soon(tool, args, word)
		}
	}
	absent()
	node := s.StartNode()
	present("real")

	clitest.Must(t, node.Cmd.Process.Kill())
	s.AwaitLog("disconnected")
	absent() // though the index and the snapshot could answer
	s.write(clitest.Files{"WS/MEMORY.md": "newer tea", "WS/skills/a/SKILL.md": skill("a", "newer")})
	s.StartNode()
	present("newer")

	for _, command := range [][]string{{"context"}, {"context", "--workspace", "ws"}, {"search", "tea"}} {
		status, output := s.Gateway.Run(command...)
		has(t, fmt.Sprint(status, " ", output), "1 oc-gateway: "+unavailable)
	}
	equal(t, s.read("ws/MEMORY.md")+s.read("ws/AGENTS.md"), "decoy teadecoy")
}

func TestPathRulesOfANode(t *testing.T) {
	s := remote(t, "", clitest.Files{"WS/MEMORY.md": "tea", "WS/memory/private/a.md": "secret tea", "WS/AGENTS.md": "rules"})
	has(t, s.ask("agents.files.set", `{"name":"MEMORY.md","content":"x"}`), "edited on its host")
	has(t, s.call("memory_search", `{"query":"tea"}`), "secret tea")

	rules := strings.NewReplacer(`allowWritePaths: ["$ROOT/remote/**"]`, `denyPaths: ["$ROOT/remote/memory/private/**"]`)
	s.Reconfigure("{" + rules.Replace(s.RemoteConfig()) + "}")
	has(t, s.call("memory_search", `{"query":"tea"}`), "MEMORY.md", "!secret")
	has(t, s.call("memory_get", `{"path":"memory/private/a.md"}`), "POLICY_DENIED")
	has(t, s.call("memory_append", `{"text":"x"}`), "POLICY_DENIED")
	has(t, s.ask("agents.files.set", `{"name":"AGENTS.md","content":"x"}`), "POLICY_DENIED")

	s.Reconfigure("{" + strings.Replace(s.RemoteConfig(), `"file.create",`, "", 1) + "}")
	has(t, s.ask("agents.files.set", `{"name":"USER.md","content":"x","expectedMissing":true}`), "file.create is not among")
	equal(t, s.read("WS/USER.md"), "absent")

	s.Reconfigure("{" + strings.Replace(s.RemoteConfig(), "enabled: true", "enabled: false", 1) + "}")
	has(t, s.call("memory_get", `{"path":"MEMORY.md"}`), unavailable)
}

func TestEachAgentHasItsOwnWorkspace(t *testing.T) {
	s := local(t, `agents: {entries: {main: {default: true}, work: {workspace: "$ROOT/work", tools: {deny: ["memory_append"]}}}}`,
		clitest.Files{"WS/MEMORY.md": "tea", "work/MEMORY.md": "coffee"})
	has(t, s.ask("tools.invoke", `{"name":"memory_get","args":{"path":"MEMORY.md"}}`), "tea")
	has(t, s.ask("tools.invoke", `{"name":"memory_get","args":{"path":"MEMORY.md"},"agentId":"work"}`), "coffee")
	has(t, s.ask("tools.invoke", `{"name":"memory_append","args":{"text":"x"},"agentId":"work"}`), "not_found")
	has(t, s.ask("tools.invoke", `{"name":"exec","args":{"code":"return await memory_get({path:'MEMORY.md'})"},"agentId":"work"}`), "coffee")
}

func TestStoppingAWorkspaceRevokesItsCalls(t *testing.T) {
	s := local(t, "", clitest.Files{"bin/npm": "#!/bin/sh\necho $$ > $ROOT/pid; exec sleep 600\n", "WS/skills/a/SKILL.md": skill("a", "a", needsWidget)})
	answer := async(func() string { return s.ask("skills.install", `{"name":"a","installId":"npm"}`) })
	var pid int
	clitest.Eventually(t, "the installer runs", func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(s.read("pid")))
		return pid > 0
	})
	s.Reconfigure("{" + s.RemoteConfig() + "}")
	has(t, <-answer, unavailable)
	clitest.Eventually(t, "the installer ends", func() bool { return syscall.Kill(pid, 0) != nil })
}
