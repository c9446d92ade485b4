package gateway_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, slowArgument) {
		serveSlowly()
		os.Exit(0)
	}
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker", "oc-mcp-proxy", "oc-codemode")
}

// contains fails unless got, as fmt prints it, holds every part.
func contains(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			t.Errorf("no %q in %.2000s", part, text)
		}
	}
}

// said joins the results of a call, for contains.
func said(results ...any) string { return fmt.Sprintln(results...) }

// later runs a call that blocks until the test has done something else.
func later(call func() string) <-chan string {
	outcome := make(chan string, 1)
	go func() { outcome <- call() }()
	return outcome
}

func field(text string, path ...string) string { return gatewaytest.Field(text, path...) }

func TestEveryDoorReachesTheWorkspace(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"ws/MEMORY.md": "The kettle is blue.\n"})
	contains(t, said(g.Tool("memory_get", `{"path":"MEMORY.md"}`)), `200 {"ok":true`, "kettle is blue")
	contains(t, g.Operator().Must("tools.invoke", `{"name":"memory_search","args":{"query":"kettle"}}`), `"ok":true`, "kettle is blue")
	result, err := g.MCP().CallTool(t.Context(), "memory_get", jsonrpc.Raw(`{"path":"MEMORY.md"}`))
	contains(t, said(string(result), err), "kettle is blue")
	contains(t, said(g.Run("call", "agents.files.get", "--params", `{"name":"MEMORY.md"}`)), "0 {", "kettle is blue")
}

func TestRemoteWorkspace(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"ws/MEMORY.md": "The kettle is blue.\n", "remote/MEMORY.md": "The kettle is red.\n"})
	g.Reconfigure("{" + g.RemoteConfig() + "}")
	contains(t, said(g.Tool("memory_get", `{"path":"MEMORY.md"}`)), "WORKSPACE_ACCESS_UNAVAILABLE")
	g.StartNode()
	contains(t, said(g.Tool("memory_get", `{"path":"MEMORY.md"}`)), "kettle is red")
	contains(t, said(g.Tool("memory_search", `{"query":"kettle"}`)), "kettle is red")
}
