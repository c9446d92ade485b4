package plugged_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp/mcptest"
	"ockit/lib/plugin/host/hosttest"
)

func TestTools(t *testing.T) {
	t.Parallel()
	dir := hosttest.Folder(t, "shop", shopManifest)
	g := start(t, "", dir)
	has(g.Run("plugins"))(t, "0 shop", "idle", "nothing in oc-gateway consumes its registerSpeechProvider", "contracts.tools for: undeclared")
	has(g.Tool("echo", `{"n":1}`))(t, "200", `"text":"{\"n\":1}"`, `"details":{"n":1}`)
	has(g.Tool("fail", `{}`))(t, "500", "out of stock")
	has(g.HTTP("POST", "/tools/invoke", `{"tool":"whoami","sessionKey":"agent:main:a"}`))(t, "200", "agent:main:a")
	has(g.HTTP("POST", "/tools/invoke", `{"tool":"whoami","sessionKey":"agent:main:b"}`))(t, "200", "agent:main:b")
	for _, name := range []string{"extra", "rare", "undeclared", "smuggled"} {
		has(g.Tool(name, `{}`))(t, "404")
	}
	listed, err := g.MCP().ListTools(t.Context())
	has(string(jsonrpc.Encode(listed)), err)(t, `"title":"Echo Chamber"`, `"whoami"`, `"inputSchema":{"type":"object"}`, "!extra", "!smuggled", "<nil>")
	has(g.Run("plugins", "shop"))(t, "running", "shop: registerTool extra (optional)\n", "shop: registerSpeechProvider voice (recorded only)", "owns speech voice")

	g.Reconfigure(configWith(`{"tools": {"alsoAllow": ["extra"], "deny": ["echo"]}}`, dir))
	has(g.Tool("extra", `{}`))(t, "200")
	has(g.Tool("rare", `{}`))(t, "404")
	has(g.Tool("echo", `{}`))(t, "404")
	g.Reconfigure(configWith(`{"tools": {"allow": ["shop"]}}`, dir))
	has(g.Tool("rare", `{}`))(t, "200")
	g.Reconfigure(configWith(`{"plugins": {"deny": ["shop"]}}`, dir))
	has(g.Tool("echo", `{}`))(t, "404")
	has(g.Run("plugins"))(t, "0 shop", "disabled", "blocked by denylist")
}

const guardOn = `{"plugins": {"entries": {"guard": {"enabled": true, "hooks": {"timeouts": {"before_tool_call": %d}}}}}}`

func guarded(t *testing.T, timeoutMs int) *gatewaytest.Gateway {
	return start(t, fmt.Sprintf(guardOn, timeoutMs), hosttest.Folder(t, "shop", shopManifest), hosttest.Folder(t, "guard", guardManifest), hosttest.Folder(t, "desk", ""))
}

func TestHooksPoliciesAndMiddleware(t *testing.T) {
	t.Parallel()
	g := guarded(t, 60_000)
	has(g.Tool("echo", `{"guard":"policy"}`))(t, "403", "the policy says no")
	has(g.Tool("echo", `{"guard":"block"}`))(t, "403", "the hook says no")
	has(g.Tool("echo", `{"guard":"edit"}`))(t, "200", `"edited":true`)
	has(g.Tool("echo", `{"password":"hunter2"}`))(t, "200", "[hidden]", "!hunter2")
	has(g.Tool("echo", `{"password":"hunter2","guard":"spoil"}`))(t, "500", "post-processing", "!hunter2")
}

func TestPluginHearsHowItsApprovalEnded(t *testing.T) {
	t.Parallel()
	g := guarded(t, 60_000)
	reviewer, answered := g.Operator(), make(chan int, 1)
	go func() {
		status, _ := g.Tool("echo", `{"guard":"ask"}`)
		answered <- status
	}()
	id := gatewaytest.Field(reviewer.Event("plugin.approval.requested"), "id")
	reviewer.Must("plugin.approval.resolve", `{"id":"`+id+`","decision":"allow-once"}`)
	has(<-answered)(t, "200")
	g.AwaitLog(`plugin guard: heard "allow-once"`)
}

func TestMisbehavingGuardBlocksAndHarmsNoOther(t *testing.T) {
	t.Parallel()
	for fault, timeoutMs := range map[string]int{"crash": 60_000, "flood": 60_000, "frames": 60_000, "loop": 300} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			g := guarded(t, timeoutMs)
			has(g.Tool("echo", `{"guard":"`+fault+`"}`))(t, "403", "hook failed")
			has(g.Operator().Must("desk.read", `{}`))(t, `{"open":true}`)
			if fault != "loop" { // whose short limit a busy machine could miss
				has(g.Tool("echo", `{}`))(t, "200")
			}
		})
	}
}

func TestGatewayMethodsAndServices(t *testing.T) {
	t.Parallel()
	g := start(t, "", hosttest.Folder(t, "desk", ""))
	g.AwaitLog("plugin desk: opening")
	admin, reader := g.Operator(), g.Operator("operator.read")
	has(reader.Try("desk.read", `{}`))(t, `{"open":true} <nil>`)
	has(reader.Try("desk.refuse", `{}`))(t, "missing scope: operator.admin")
	has(reader.Try("config.sneak", `{}`))(t, "missing scope: operator.admin")
	has(admin.Try("config.sneak", `{}`))(t, "<nil>")
	has(admin.Try("desk.refuse", `{}`))(t, "closed for lunch")
	has(admin.Try("health", `{}`))(t, "uptimeMs", "!hijacked")
	has(admin.Try("desk.ask", `{"name":"runtime.nodes.list"}`))(t, `"nodes":[]`)
	has(admin.Try("desk.ask", `{"name":"runtime.tts.speak"}`))(t, "api.runtime.tts.speak is not available")
	has(admin.Try("desk.vanish", `{}`))(t, "plugin desk is unavailable: it ended with status 4")
	has(reader.Try("desk.read", `{}`))(t, `{"open":true} <nil>`)
	has(g.Run("plugins", "reload"))(t, "0 desk", "gateway method already registered: health")
	g.Stop()
	has(g.Process.Stderr())(t, "plugin desk: closing")
}

func TestManifestServers(t *testing.T) {
	t.Parallel()
	server := object{"command": "./server", "args": mcptest.Argv()[1:]}
	dir := hosttest.Folder(t, "desk", string(jsonrpc.Encode(object{"mcpServers": object{"one": server, "two": server}})))
	clitest.Must(t, os.Symlink(mcptest.Argv()[0], filepath.Join(dir, "server")))
	g := start(t, `{"mcp": {"servers": {"two": {"enabled": false}}}}`, dir)
	has(g.Tool("one__echo", `{"text":"hello"}`))(t, "200", "hello")
	has(g.Tool("two__echo", `{"text":"hello"}`))(t, "404")
	g.Reconfigure(configWith(`{"plugins": {"enabled": false}}`, dir))
	has(g.Tool("one__echo", `{"text":"hello"}`))(t, "404")
}

func TestWithoutADaemon(t *testing.T) {
	t.Parallel()
	example := filepath.Join(t.TempDir(), "word-count")
	clitest.Must(t, os.CopyFS(example, os.DirFS("../../../examples/plugins/word-count")))
	if out, err := exec.Command("go", "build", "-o", example+"/", "ockit/examples/plugins/word-count").CombinedOutput(); err != nil {
		t.Fatalf("build the example: %v\n%s", err, out)
	}
	settings := `{"plugins": {"entries": {"word-count": {"config": {"maxBytes": 30}}, "lost": {}}}}`
	g := gatewaytest.New(t, clitest.Files{"openclaw.json": configWith(settings, example, hosttest.Folder(t, "desk", ""), "/no/such/plugin")})
	has(g.Run("plugins"))(t, "1 word-count", "where there is no plugin", "lost: it is not in plugins.load.paths", "1 plugin did not load")

	server := clitest.Start(t, g.Command("mcp", "--workspace", "ws"))
	ask := func(line string) string {
		server.Send(line)
		return server.Line()
	}
	ask(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`)
	has(ask(mcptest.Call(2, "word_count", `{"text":"one two three"}`)))(t, `"text":"3"`)
	has(ask(mcptest.Call(3, "word_count", `{"text":"one two three four five six"}`)))(t, "the arguments are over 30 bytes")
	for deadline := time.Now().Add(time.Minute); !strings.Contains(server.Stderr(), "opening") && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	server.Stdin.Close()
	has(server.Wait().ExitStatus(), server.Stderr())(t, "0 ", "plugin desk: opening", "plugin desk: closing")
}

func TestGuardThatNoLongerLoadsStillBlocks(t *testing.T) {
	t.Parallel()
	shopDir, guardDir := hosttest.Folder(t, "shop", shopManifest), hosttest.Folder(t, "guard", guardManifest)
	g := start(t, fmt.Sprintf(guardOn, 60_000), shopDir, guardDir)
	has(g.Tool("echo", `{}`))(t, "200")
	for _, manifest := range []string{`{"id": "guard", "configSchema": {}, "ockit": {"command": ["false"]}}`, `{"id": "guard", "configSchema": {"required": ["key"]}, "ockit": {"command": ["true"]}}`, `{`} {
		g.Stop()
		clitest.Write(t, guardDir, clitest.Files{"openclaw.plugin.json": manifest})
		g.Launch()
		has(g.Tool("echo", `{}`))(t, "403", "policy evaluation failed")
		has(g.Run("plugins"))(t, "stays blocked", "on before_tool_call")
	}
	g.Reconfigure(configWith(`{"plugins": {"deny": ["guard"]}}`, shopDir, guardDir))
	has(g.Tool("echo", `{}`))(t, "200")
}
