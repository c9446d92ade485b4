package main_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// serverArg makes the test binary an MCP server. The next argument is a file that it adds a line to when it starts.
const serverArg = "mcp-server"

func serveFixture(log string) {
	if f, err := os.OpenFile(log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(f, "started")
		f.Close()
	}
	var grown atomic.Bool
	server := mcp.Server{Info: mcp.Implementation{Name: "fixture"}}
	server.Tools = func(context.Context) ([]mcp.Tool, error) {
		tools := []mcp.Tool{
			{Name: "echo_back", Description: "Returns its input.", InputSchema: []byte(`{"properties":{"a":{},"b":{"default":2}},"required":["a"]}`)},
			{Name: "grow"}, {Name: "exit"}, {Name: "hang"}, {Name: "secret"},
		}
		if grown.Load() {
			tools = append(tools, mcp.Tool{Name: "new"})
		}
		return tools, nil
	}
	server.Call = func(ctx context.Context, call mcp.ToolCall) (any, error) {
		switch call.Name {
		case "exit":
			os.Exit(3)
		case "grow":
			grown.Store(true)
			fmt.Println(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		case "hang":
			<-ctx.Done()
			_ = os.WriteFile(log+".canceled", nil, 0o600) // the test waits for it
		}
		return mcp.ToolResult{Structured: call.Arguments}, nil
	}
	_ = mcp.Relay(context.Background(), os.Stdin, os.Stdout, server.Dial, mcp.Policy{}) // its client reports any failure
}

// A session is "oc-codemode serve" in front of two good servers and some bad ones.
type session struct {
	*clitest.Child
	t   *testing.T
	dir string
}

func serve(t *testing.T, limits, more string, args ...string) session {
	t.Helper()
	t.Parallel()
	self, err := os.Executable()
	clitest.Must(t, err)
	dir := clitest.Tree(t, nil)
	entry := func(name string) string {
		return fmt.Sprintf("command: %q, args: [%q, %q]", self, serverArg, dir+"/"+name)
	}
	clitest.Write(t, dir, clitest.Files{"config.json": `{tools: {codeMode: {timeoutMs: 60000, ` + limits + `}}, mcp: {servers: {
		"first-one": {` + entry("first") + `, toolFilter: {exclude: ["secret"]}}, second: {` + entry("second") + `},
		dead: {command: "false"}, itself: {command: "sh", args: ["-c", "exec oc-codemode serve"]}, ` + more + `}}}`})
	s := session{clitest.Start(t, exec.Command("oc-codemode", append([]string{"serve", "--config", dir + "/config.json"}, args...)...)), t, dir}
	s.request("initialize", `{"protocolVersion":"2025-11-25"}`)
	return s
}

func (s session) request(method, params string) jsonrpc.Raw {
	s.Send(`{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`)
	return jsonrpc.Get([]byte(s.Line()), "result")
}

func (s session) call(tool, arguments string) jsonrpc.Raw {
	return s.request("tools/call", `{"name":"`+tool+`","arguments":`+arguments+`}`)
}

func (s session) exec(code string) jsonrpc.Raw {
	return jsonrpc.Get(s.call("exec", `{"code":`+string(jsonrpc.Quote(code))+`}`), "structuredContent")
}

func (s session) wait(result jsonrpc.Raw) jsonrpc.Raw {
	return s.call("wait", `{"runId":`+string(jsonrpc.Get(result, "runId"))+`}`)
}

func (s session) expect(result jsonrpc.Raw, parts ...string) jsonrpc.Raw {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(result), part) {
			s.t.Errorf("no %s in %s", part, result)
		}
	}
	return result
}

func (s session) starts(name string) int {
	log, _ := os.ReadFile(s.dir + "/" + name)
	return strings.Count(string(log), "\n")
}

func TestServersStartOnFirstUse(t *testing.T) {
	s := serve(t, "", "")
	s.expect(s.request("tools/list", "{}"), `MCP servers: MCP.dead MCP.firstOne (\"first-one\") MCP.second\n`)
	s.expect(s.exec(`return Object.keys(MCP)`), `"value":["dead","firstOne","second","$api"]`)
	for range 2 {
		s.expect(s.exec(`return [Object.keys(MCP["firstOne"]), await MCP.firstOne.echoBack({ a: 1 })]`),
			`[["$serverName","echoBack","exit","grow","hang","$api"],{"content":[],"structuredContent":{"a":1,"b":2}}]`)
	}
	if s.starts("first") != 1 || s.starts("second") != 0 {
		t.Errorf("%d and %d starts", s.starts("first"), s.starts("second"))
	}
	s.expect(s.exec(`return (await catalog.search("secret")).map((tool) => tool.callableName)`),
		`"value":["MCP.second.secret"]`, `a search left out MCP server \"dead\"`)
	s.expect(s.exec(`return (await API.read("mcp/second.d.ts")).content`), "function echoBack(input: { a: unknown; b?: unknown })")
	s.expect(s.exec(`await MCP.second.echoBack()`), "lacks required arguments: a", `"failurePhase":"bridge"`)
}

func TestMisnamedToolsAreExplained(t *testing.T) {
	s := serve(t, "", "")
	s.expect(s.exec(`await MCP.second.echo_back({ a: 1 })`), `"warnings":["MCP.second.echo_back is not a tool; call MCP.second.echoBack"]`)
	s.expect(s.exec(`await MCP.second.grow(); await MCP.third.x()`), `"warnings":["MCP.third is not a server; MCP.$api() lists them"]`)
	s.expect(s.exec(`await MCP.second.nothing()`), `MCP.second.nothing is not a tool; MCP.second.$api() lists them`)
}

// The next program of a script inherits the same pipes.
func TestStdioIsLeftBlocking(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"serve", "executor"} {
		r, w, err := os.Pipe()
		clitest.Must(t, err)
		defer r.Close()
		clitest.Must(t, w.Close())
		fd := r.Fd() // which makes it blocking
		cmd := exec.Command("oc-codemode", command)
		cmd.Stdin = r
		clitest.Must(t, cmd.Run())
		if flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK != 0 {
			t.Errorf("%s leaves stdin with the flags %#x (%v)", command, flags, err)
		}
	}
}

func TestServersComeAndGo(t *testing.T) {
	s := serve(t, "", "")
	s.expect(s.exec(`const calls = [MCP.dead.any.thing(), MCP.firstOne.exit(), MCP.second.grow()];
		return (await Promise.allSettled(calls)).map((r) => r.reason?.message.split(":")[0] ?? "fine")`),
		`["MCP server \"dead\"","MCP server \"first-one\"","fine"]`)
	s.expect(s.exec(`return [await MCP.firstOne.echoBack({ a: 1 }), await MCP.second.new2()].length`), `"value":2`)
}

func TestAServerThatNeverAnswersSparesTheOthers(t *testing.T) {
	s := serve(t, "timeoutMs: 5000", `mute: {command: "sh", args: ["-c", "cat >/dev/null"]}`)
	s.expect(s.exec(`return (await MCP.$api()).servers.find((s) => s.identifier === "mute").error`), "still starting")
	s.expect(s.exec(`MCP.mute.anything(); text((await MCP.second.echoBack({ a: 1 })).structuredContent); await yield_control()`),
		`"status":"waiting"`, `"reason":"pending_tools"`, `{\"a\":1,\"b\":2}`)
}

func TestExpiryCancelsCalls(t *testing.T) {
	s := serve(t, "snapshotTtlSeconds: 1", "")
	waiting := s.expect(s.exec(`const hung = MCP.second.hang(); await MCP.second.grow(); await yield_control(); await hung`), `"status":"waiting"`)
	clitest.Eventually(t, "the cancellation", func() bool {
		_, err := os.Stat(s.dir + "/second.canceled")
		return err == nil
	})
	s.expect(s.wait(waiting), "unavailable or expired", `"isError":true`)
}

func TestOnlyResultsPassBetweenCells(t *testing.T) {
	s := serve(t, "", "", "--max-output=2KiB")
	big := s.expect(s.exec(`globalThis.rows = Array.from({ length: 500 }, (_, id) => ({ id })); return { rows }`),
		`"truncated":true`, `$.rows: 500 items, sampled 3/500: {\"id\":number}`)
	s.expect(s.exec(`return [typeof rows, (await results.load(`+string(jsonrpc.Get(big, "value", "reference", "id"))+`)).rows[499]]`),
		`"value":["undefined",{"id":499}]`)
}

func TestOutputIsCumulativeOverWaits(t *testing.T) {
	s := serve(t, "maxOutputBytes: 1024", "")
	first := s.expect(s.exec(`text("a"); await yield_control(); text("b"); await yield_control(); text("c".repeat(990)); await yield_control()`),
		`"output":[{"type":"text","text":"a"}]`, `"pendingToolCalls":[{"id":"bridge:yield:1","method":"yield"}]`)
	s.expect(s.wait(first), `"output":[{"type":"text","text":"b"}]`)
	s.expect(s.wait(first), `"output":[{"truncated":true`)
	s.expect(s.wait(first), `"status":"completed"`)
	s.expect(s.wait(first), "unavailable or expired")
}

func TestArguments(t *testing.T) {
	s := serve(t, "", "")
	for arguments, want := range map[string]string{
		`{}`: "code must be", `{"code":5}`: "must be strings", `{"code":"1","command":"2"}`: "must match",
		`{"code":"1","language":"ts"}`: "JavaScript only", `{"command":"return 7","title":"t"}`: `"value":7`,
		`{"code":"await MCP.dead.x()","restartSafe":true}`: `"code":"invalid_input"`, `{"code":"throw 1"}`: `"isError":true`,
	} {
		s.expect(s.call("exec", arguments), want)
	}
	s.expect(s.call("wait", `{}`), "runId must be")
}
