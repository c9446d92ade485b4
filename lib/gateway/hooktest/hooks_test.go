package hooktest

import (
	"fmt"
	"strings"
	"testing"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/wire"
)

func TestEveryDoorPassesTheHooks(t *testing.T) {
	s := start(t, "", nil)
	const blocked = `{"hook":{"block":true,"blockReason":"not today"}}`
	operator := s.Operator()
	s.has(s.echo(blocked), "403", `"type":"tool_call_blocked"`, "not today")
	s.has(operator.Must("tools.invoke", `{"name":"echo","args":`+blocked+`}`), `"code":"forbidden"`, "not today")
	s.has(operator.Must("tools.invoke", cell("return await MCP.ockit.echo("+blocked+")")), "not today")
	result, err := s.MCP().CallTool(t.Context(), "echo", jsonrpc.Raw(blocked))
	s.has(fmt.Sprint(string(result), err), `"isError":true`, "not today")
	s.has(s.echo(`{"policy":{"allow":false}}`), "403", "blocked by rule")
	s.has(s.echo(`{"hook":{"params":{"n":"two"}}}`), "400", "invalid arguments")

	s.has(s.echo(`{"n":1,"hook":{"block":false,"params":{"n":2}}}`), "200", `"details":{"n":2,`)
	s.AwaitLog(`"result":{"content":[],"details":{"n":2,`)
	s.AwaitLog(`"error":"not today"`)
	if ran := strings.Count(s.Process.Stderr(), "ran ["); ran > 1 {
		t.Errorf("the tool ran %d times", ran)
	}
}

func TestTheOneWithoutADaemonPassesThemToo(t *testing.T) {
	s := start(t, "", nil)
	door := clitest.Start(t, s.Command("mcp", "--workspace", "ws"))
	door.Send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`)
	door.Line()
	door.Send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"hook":"ask"}}}`)
	s.has(door.Line(), "no approval route")
}

func TestABrokenGuardBlocks(t *testing.T) {
	s := start(t, "", nil)
	s.has(s.echo(`{}`), "200")
	for _, args := range []string{`{"hook":"throw"}`, `{"policy":"throw"}`, `{"hook":{"params":7}}`, `{"hook":"crash"}`} {
		s.has(s.echo(args), "403", " failed")
	}
	clitest.Eventually(t, "the guard is back", func() bool { return strings.HasPrefix(s.echo(`{}`), "200") })
	s.Reconfigure(s.config("", "timeouts: {before_tool_call: 50}"))
	s.has(s.echo(`{"hook":"hang"}`), "403", "hook failed")
	s.AwaitLog("timed out after 50ms")
}

func TestACellCallsAsItsCaller(t *testing.T) {
	s := start(t, "", nil)
	alice, aliceID := s.device(auth.ScopeWrite)
	bob, bobID := s.device(auth.ScopeAdmin)
	const tell = `return (await MCP.ockit.echo({hook: "tell", requester: {senderId: "x"}})).details.scope`
	s.has(alice.Must("tools.invoke", cell(tell)), aliceID, `"sessionKey":"agent:main:main"`, "!senderIsOwner")
	s.has(bob.Must("tools.invoke", cell(tell)), bobID, `"senderIsOwner":true`)
	s.has(s.echo(`{"hook":"tell"}`), `"requester":{"senderIsOwner":true}`)

	runID := gatewaytest.Field(alice.Must("tools.invoke", cell("await yield_control(); "+tell)), "output", "details", "runId")
	wait := fmt.Sprintf(`{"name":"wait","args":{"runId":%q}}`, runID)
	s.has(bob.Must("tools.invoke", wait), "unavailable or expired")
	s.has(alice.Must("tools.invoke", wait), aliceID)
}

func TestInstallAndGatewayHooks(t *testing.T) {
	const skill = "---\nname: %s\ndescription: It is %[1]s.\n---\n"
	s := start(t, "", clitest.Files{"harmful/SKILL.md": fmt.Sprintf(skill, "harmful"), "useful/SKILL.md": fmt.Sprintf(skill, "useful")})
	s.AwaitLog(`gateway_start [{"port":` + s.URL[strings.LastIndex(s.URL, ":")+1:])
	operator := s.Operator()
	s.has(fmt.Sprint(operator.Try("skills.install", `{"source":"path","spec":"`+s.Root+`/harmful"}`)), "it is harmful")
	operator.Must("skills.install", `{"source":"path","spec":"`+s.Root+`/useful"}`)
	s.has(fmt.Sprint(s.Tool("skills_list", `{}`)), "useful", "!harmful")
	s.Stop()
	s.has(s.Process.Stderr(), `gateway_stop [{"reason":`)
}

func TestRecentCallsHoldNoContent(t *testing.T) {
	s := start(t, "", nil)
	other := s.Operator()
	watcher, err := s.Dial(func(wire.Challenge) wire.ConnectParams {
		params := s.Login(auth.ScopeRead)
		params.Caps = []string{"tool-calls"}
		return params
	})
	clitest.Must(t, err)
	s.echo(`{"text":"private"}`)
	s.echo(`{"hook":{"block":true,"blockReason":"private"}}`)
	s.has(watcher.Event("tools.called"), `"seq":1`, `"toolName":"echo"`, `"door":"http"`, `"outcome":"ok"`, `"hooksMs"`, "!private")
	s.has(other.Must("tools.recent", `{"after":1}`), `"outcome":"tool_call_blocked","blockedBy":"guard"`, `!"seq":1`, "!private")
	if heard := other.Events("tools.called"); len(heard) > 0 {
		t.Errorf("an operator that did not ask heard %v", heard)
	}
}
