package kit_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/mcp/mcptest"
)

const ownTools = "memory_search memory_get memory_append skills_list skills_read exec wait"

var oneServer = `mcp: {servers: {fix: {` + fixture() + `}}},`

func TestStdio(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t, clitest.Files{"ws/MEMORY.md": "Green tea.", "openclaw.json": "{" + oneServer + "}"})
	server := clitest.Start(t, g.Command("mcp", "--workspace", "ws"))
	ask := func(method, params string) string {
		server.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params))
		return server.Line()
	}
	has(t, ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`), `"listChanged":true`)
	server.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	has(t, ask("tools/list", `{}`), `"memory_search"`, `"exec"`, `"fix__echo"`, `"readOnlyHint":true`)
	has(t, ask("tools/call", `{"name":"memory_search","arguments":{"query":"tea"}}`), `"structuredContent":{"results":[{"path":"MEMORY.md"`)
	has(t, ask("tools/call", `{"name":"memory_get"}`), `"isError":true`, "path is required")
	has(t, ask("tools/call", `{"name":"nothing"}`), `"error":`)

	// A script closes stdin without waiting.
	server.Send(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"exec","arguments":{"code":"return MCP.fix.echo({text:'last'})"}}}`)
	server.Stdin.Close()
	has(t, server.Line(), "completed", "last")
	if status := server.Wait(); status != 0 {
		t.Errorf("wait status %#x; stderr: %s", status, server.Stderr())
	}
}

func TestPolicy(t *testing.T) {
	const served = "fix__echo fix__mirror fix__exit"
	s := local(t, oneServer, nil)
	equal(t, s.toolNames(), ownTools+" "+served)
	for keys, want := range map[string]string{
		`tools: {profile: "coding"}`:                                                                   ownTools + " " + served,
		`tools: {profile: "messaging"}`:                                                                served,
		`tools: {profile: "minimal", alsoAllow: ["memory_get"]}`:                                       "memory_get",
		`tools: {allow: ["group:memory"]}`:                                                             "memory_search memory_get",
		`tools: {allow: ["read", "FIX__e*"], deny: ["*exit"]}`:                                         "skills_list skills_read fix__echo",
		`tools: {deny: ["group:memory", "bundle-mcp", "exec"]}`:                                        "skills_list skills_read",
		`gateway: {tools: {deny: ["write", "fix__*", "skills_*"]}}`:                                    "memory_search memory_get exec wait",
		`memory: {search: {enabled: false}}, tools: {allow: ["mem*"]}`:                                 "memory_get memory_append",
		`tools: {allow: ["memory_*"]}, agents: {entries: {main: {tools: {allow: ["*_get", "exec"]}}}}`: "memory_get",
	} {
		s.Reconfigure("{" + oneServer + keys + "}")
		if got := s.toolNames(); got != want {
			t.Errorf("%s offers %q, want %q", keys, got, want)
		}
	}
}

func TestADeniedToolDoesNotExistAtAnyDoor(t *testing.T) {
	s := local(t, oneServer+`tools: {deny: ["memory_append", "fix__mirror"]}`, nil)
	has(t, s.call("memory_append", `{"text":"x"}`), "404 ", "Tool not available: memory_append", "!policy")
	has(t, s.ask("tools.invoke", `{"name":"fix__mirror"}`), "not_found", "!policy")
	if result, err := s.MCP().CallTool(t.Context(), "fix__mirror", nil); err == nil {
		t.Errorf("MCP gave %s", result)
	}
	has(t, s.cell(`return MCP.fix.mirror({})`), `"status":"failed"`)
	has(t, s.cell(`return memory_append({text: "x"})`), `"status":"failed"`)
	s.AwaitLog("hint: the tool policy denies it")
	if files := clitest.Read(t, s.path("WS")); len(files) > 0 {
		t.Errorf("written: %v", files)
	}
}

func TestBadSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		`tools: {profile: "codng"}`:                                                            `"codng"`,
		`tools: {denny: ["exec"]}`:                                                             `unknown key "denny"`,
		`agents: {entries: {main: {tools: {allowed: ["wait"]}}}}`:                              `unknown key "allowed"`,
		`tools: {deny: "exec"}`:                                                                "tools.deny must be",
		`agents: {defaults: {sandbox: {mode: "all"}}}`:                                         "sandbox.mode",
		`agents: {defaults: {workspace: "$ROOT/no"}}`:                                          "find the workspace",
		`plugins: {entries: {"file-transfer": {config: {workspaces: {main: {nodeId: "n"}}}}}}`: "remoteRoot",
		`plugins: {entries: {"file-transfer": {config: {workspaces: {mian: {nodeId: "n", remoteRoot: "/w"}}}}}}`: `"mian"`,
	} {
		status, output := gatewaytest.New(t, clitest.Files{"openclaw.json": "{" + keys + "}"}).Run("mcp")
		has(t, fmt.Sprint(status, " ", output), "1 oc-gateway: ", want)
	}
}

func TestArgumentsAreChecked(t *testing.T) {
	s := local(t, oneServer, nil)
	for _, c := range [][3]string{
		{"memory_get", `{}`, "path is required"},
		{"memory_get", `{"path":"MEMORY.md","from":0}`, "from must be at least 1"},
		{"memory_get", `{"path":"MEMORY.md","line":1}`, "line is not allowed"},
		{"memory_search", `{"query":" "}`, "query must be some text"},
		{"memory_search", `[]`, "object"},
		{"fix__mirror", `{"n":1.5}`, "n must be of type"},
		{"exec", `{"command":"ls"}`, "code is required"},
	} {
		has(t, s.call(c[0], c[1]), "400 ", c[2])
	}
}

func TestServers(t *testing.T) {
	s := local(t, `env: {vars: {WORD: "expanded"}}, mcp: {servers: {
		fix: {`+fixture()+`}, off: {`+fixture()+`, enabled: false}, gone: {command: "$ROOT/none"},
		"my.env": {command: "sh", args: ["-c", "echo $0 $1 $OPENCLAW_GATEWAY_TOKEN > $ROOT/args", "${WORD}", "$${WORD}"]},
	}}`, nil)
	equal(t, s.toolNames(), ownTools+" fix__echo fix__mirror fix__exit")
	equal(t, s.read("args"), "expanded ${WORD}\n")
	equal(t, s.call("fix__mirror", `{"n":9007199254740993}`), `{"n":9007199254740993}`)
	has(t, s.call("gone__x", `{}`), "503 ", `\"gone\"`)
	has(t, s.call("my-env__x", `{}`), "503 ")

	has(t, s.call("fix__exit", `{"text":"my secret","n":3}`), "503 ", "!my secret")
	s.AwaitLog("my secret")
	has(t, s.call("fix__echo", `{"text":"again"}`), `"text":"again"`)
}

func TestAServerThatStopsAnswering(t *testing.T) {
	script := "echo $$ > $ROOT/pid; exec " + strings.Join(mcptest.Argv(), " ")
	s := local(t, fmt.Sprintf(`mcp: {servers: {fix: {command: "sh", args: ["-c", %q], requestTimeoutMs: 500}}}`, script), nil)
	s.soon("fix__echo", `{"text":"awake"}`, "awake")
	pid, err := strconv.Atoi(strings.TrimSpace(s.read("pid")))
	clitest.Must(t, err)
	clitest.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
	s.soon("fix__echo", `{"text":"asleep"}`, "504 ")
	clitest.Must(t, syscall.Kill(pid, syscall.SIGCONT))
	s.soon("fix__echo", `{"text":"awake"}`, "awake")
}

func TestCellsReachEveryTool(t *testing.T) {
	everywhere(t, oneServer, clitest.Files{"WS/MEMORY.md": "Green tea.", "WS/skills/a/SKILL.md": skill("a", "brewing")}, func(s *site) {
		has(s, s.cell(`const {results} = await memory_search({query: "tea"});
			const {text} = await memory_get({path: results[0].path});
			const {skills} = await skills_list({});
			return (await MCP.fix.echo({text: text + skills[0].description})).content[0].text`), `"value":"Green tea.brewing"`)
		has(s, s.cell(`try { await memory_get({}) } catch (e) { return e.message }`), "path")
	})
}

func TestAWaitingCellMeetsTheNewPolicy(t *testing.T) {
	s := local(t, "", clitest.Files{"WS/MEMORY.md": "Green tea."})
	const code = `await yield_control(); return (await memory_get({path: "MEMORY.md"})).text`
	first, second := s.cell(code), s.cell(code)
	equal(t, field(first, "status"), "waiting")
	has(t, s.call("wait", `{"runId":"`+field(first, "runId")+`"}`), `"value":"Green tea."`)
	s.Reconfigure(`{tools: {deny: ["memory_get"]}}`)
	has(t, s.call("wait", `{"runId":"`+field(second, "runId")+`"}`), `"status":"failed"`, "Tool not available: memory_get", "!Green tea.")
}

func TestAnExecutorThatIsOff(t *testing.T) {
	s := local(t, "", nil)
	for _, keys := range []string{`tools: {codeMode: false}`, `plugins: {deny: ["code-mode-quickjs"]}`} {
		s.Reconfigure("{" + keys + "}")
		equal(t, field(s.cell("return 1"), "code"), "runtime_unavailable")
	}
	s.Reconfigure(`{plugins: {enabled: false}, tools: {codeMode: {timeoutMs: 200}}}`)
	equal(t, field(s.cell("for (;;);"), "code"), "timeout")
}

func TestAnExecutorThatIsMissing(t *testing.T) {
	t.Parallel()
	s := &site{T: t, Gateway: gatewaytest.New(t, clitest.Files{"some/": ""})}
	install := func(name string) string {
		program, err := exec.LookPath(name)
		clitest.Must(t, cmp.Or(err, os.Link(program, s.path("some/"+name))))
		return s.path("some/" + name)
	}
	install("oc-memory-worker")
	install("oc-skills-worker")
	cmd := s.Command("mcp")
	cmd.Path, cmd.Env = install("oc-gateway"), append(cmd.Env, "PATH="+s.path("some"))
	server := clitest.Start(t, cmd)
	server.Send(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`)
	server.Line()
	const call = `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"exec","arguments":{"code":"return 6*7"}}}`
	server.Send(call)
	has(t, server.Line(), `"code":"runtime_unavailable"`, `"isError":true`)
	install("oc-codemode")
	server.Send(call)
	has(t, server.Line(), `"value":42`)
}
