package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
)

// operates runs a command beside a gateway, and checks its exit status and the parts of its output.
func operates(t *testing.T, g *gatewaytest.Gateway, status int, args []string, parts ...string) string {
	t.Helper()
	got, output := g.Run(args...)
	for _, part := range parts {
		if got != status || !strings.Contains(output, part) {
			t.Errorf("%q: want exit %d and %q, got exit %d: %s", args, status, part, got, output)
		}
	}
	return output
}

func TestCallCommand(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t, clitest.Files{"ws/MEMORY.md": "tea", "stale": "stale\n"})
	operates(t, g, 1, []string{"call", "health"}, `start it with "oc-gateway serve"`)
	g.Launch()
	invoke := func(params string) []string { return []string{"call", "tools.invoke", "--params", params} }
	operates(t, g, 0, invoke(`{"name":"memory_get","args":{"path":"MEMORY.md"}}`), `"text":"tea"`)
	operates(t, g, 1, invoke(`{"name":"nothing"}`), `"code":"not_found"`)
	operates(t, g, 2, invoke(`{name`), "--params is not JSON")
	operates(t, g, 1, []string{"call", "no.such"}, "unknown method: no.such")

	elsewhere := []string{"call", "health", "--state-dir", "other", "--url", g.URL}
	operates(t, g, 1, elsewhere, "token missing", "OPENCLAW_GATEWAY_TOKEN")
	operates(t, g, 1, append(elsewhere, "--token-file", "stale"), "token mismatch")
	g.Write(clitest.Files{"saved": "\ufeff" + g.Token + "\r\n"})
	operates(t, g, 0, append(elsewhere, "--token-file", "saved"), `"ok":true`)

	// The token of this machine's gateway goes to no other.
	second := gatewaytest.Start(t, nil)
	operates(t, g, 1, []string{"call", "health", "--url", second.URL}, "token missing")

	piped := g.Command("call", "agents.files.get", "--params", "-")
	piped.Stdin = strings.NewReader("\ufeff{\"name\": \"MEMORY.md\"}\r\n")
	if out, err := piped.Output(); !strings.Contains(string(out), `"content":"tea"`) {
		t.Errorf("params on stdin: %s, %v", out, err)
	}
}

func TestPairCommand(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": `{gateway: {nodes: {pairing: {autoApproveLocal: false}, commands: {allow: ["file.stat"]}}}}`})
	operates(t, g, 0, []string{"pair"}, "no device is paired")
	operates(t, g, 0, []string{"pair", "--json"}, "[]")
	admin := g.Operator()
	clitest.Start(t, g.Command("node", "--url", g.URL, "--workspace", "ws", "--name", "attic\x1b[2J"))
	next := func(kind string) string { return gatewaytest.Field(admin.Event(kind+".pair.requested"), "requestId") }

	request := next("device")
	g.AwaitLog("oc-gateway pair approve " + request)
	if list := operates(t, g, 0, []string{"pair"}, request, "pending", "attic"); strings.Contains(list+g.Process.Stderr(), "\x1b") {
		t.Errorf("a node's name reaches the terminal as it is: %q", list)
	}
	operates(t, g, 1, []string{"pair", "approve", "zzz"}, `0 pending ids start with "zzz"`)
	operates(t, g, 2, []string{"pair", "approve", ""}, "the id is empty")
	operates(t, g, 0, []string{"pair", "reject", request}, "rejected the device")
	operates(t, g, 0, []string{"pair", "approve", next("device")[:6]}, "approved the device")
	operates(t, g, 0, []string{"pair", "approve", next("node")}, "approved the node", "file.stat")
	operates(t, g, 0, []string{"pair", "--json"}, fmt.Sprintf(`[{"id":%q,"state":"paired"`, g.NodeID()), `"grants":["node","file.stat"]`)
	operates(t, g, 0, []string{"doctor", "--json"}, "1 of 1 node connected")
	operates(t, g, 0, []string{"pair", "remove", g.NodeID()[:8]}, "removed the device")
	operates(t, g, 0, []string{"call", "node.list"}, `"nodes":[]`)
}

func TestDoctorCommand(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t, clitest.Files{"openclaw.json": `{talk: {voice: "a"}, gateway: {port: 0, tailscale: {mode: "off"}}}`})
	output := operates(t, g, 0, []string{"doctor", "--json"},
		`"unused key","detail":"gateway.tailscale"`, `"unused key","detail":"talk"`, `"gateway","detail":"not running"`)
	if strings.Contains(output, "gateway.port") {
		t.Errorf("a key that counts is called unused: %s", output)
	}
	if files := clitest.Read(t, g.Root); len(files) != 1 {
		t.Errorf("doctor left %v", files)
	}
	operates(t, g, 1, []string{"doctor", "--workspace", "typo"}, "fail", "typo")
	operates(t, g, 1, []string{"doctor", "--state-dir", g.Root + "/openclaw.json/state"}, "fail\tstate folder", "not a directory")

	g = gatewaytest.Start(t, clitest.Files{"openclaw.json": `{plugins: {load: {paths: ["$ROOT/typo"]}}}`})
	operates(t, g, 1, []string{"doctor"}, "fail\tplugin typo")
}

func TestStartThatWaitsForAPluginSaysSoAndCanBeStopped(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t, clitest.Files{
		"openclaw.json":              `{plugins: {load: {paths: ["$ROOT/stuck"]}}}`,
		"stuck/openclaw.plugin.json": `{"id": "stuck", "ockit": {"command": ["sleep", "600"]}, "configSchema": {}}`,
	})
	cmd := g.Command("serve", "--port", "0")
	serve := clitest.Start(t, cmd)
	clitest.Eventually(t, "it names the plugin", func() bool { return strings.Contains(serve.Stderr(), "plugin stuck: waiting up to 30s") })
	clitest.Must(t, cmd.Process.Signal(syscall.SIGTERM))
	if status := serve.Wait(); status != 0 {
		t.Errorf("it ended with %v", status)
	}
	clitest.Has(t, serve.Stderr(), "!did not register", "!listening")
}

func TestBrokenConfigurationLocksNoOperatorOut(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": `{gateway: {auth: {token: "configured"}}}`, "token": "configured"})
	g.Write(clitest.Files{"openclaw.json": "{gateway:"})
	operates(t, g, 0, []string{"call", "health", "--token-file", g.Root + "/token"}, `"ok":true`)
	operates(t, g, 1, []string{"call", "health"}, "openclaw.json: line")
}

func TestMCPExpandsTheHomeFolder(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t, clitest.Files{"home/notes/": "", "home/mine.json": "{}"})
	operates(t, g, 0, []string{"mcp", "--workspace", "~/notes", "--config", "~/mine.json"})
}
