package gateway_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"ockit/lib/mcp"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/wire"
)

func TestClientThatStopsReading(t *testing.T) {
	t.Parallel()
	const size, asked = 256 << 10, 2000
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": allowEcho})
	node, deaf := newPuppet(t, g, newDevice(t), "echo"), dialBare(t, g, nil)
	contains(t, deaf.ask("connect", g.Login(auth.ScopeAdmin)), "hello-ok")
	go func() {
		for range asked {
			deaf.send(request("node.invoke", jsonrpc.Raw(invocation(node.device, "echo"))))
		}
	}()

	// The node counts the requests that the gateway takes on. Others' calls go through all the while.
	served, operator, payload := 0, g.Operator(), string(jsonrpc.Quote(strings.Repeat("x", size/2)))
	for quiet := 0; quiet < 100 || served == 0; quiet++ {
		operator.Must("health", `{}`)
		for range node.Events(wire.EventInvokeRequest) {
			node.answer(field(node.Event(wire.EventInvokeRequest), "id"), payload)
			served, quiet = served+1, 0
		}
	}
	if served*size > wire.MaxBuffered {
		t.Errorf("the gateway took on %d requests of a client that read no answer", served)
	}
	contains(t, post(g), "200 ")
	contains(t, deaf.next(), `"ok":true`)
	_ = deaf.CloseNow()
}

func TestHTTPClientThatStopsReading(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": "{" + slowServer() + "}"})
	// Requests of this revision have no session, and share one connection inside the gateway.
	overMCP := func(tool string) (body string, headers []string) {
		body = fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"_meta":{%q:%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`,
			tool, mcp.MetaVersion, mcp.ModernVersion)
		return body, []string{"Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", mcp.ModernVersion, "Mcp-Method", "tools/call", "Mcp-Name", tool}
	}
	big, headers := overMCP("slow__big")
	for path, body := range map[string]string{"/mcp": big, "/tools/invoke": `{"tool":"slow__big"}`} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+path, strings.NewReader(body))
		clitest.Must(t, err)
		for pair := range slices.Chunk(append(headers, "Authorization", "Bearer "+g.Token, "Content-Type", "application/json"), 2) {
			request.Header.Set(pair[0], pair[1])
		}
		unread, err := http.DefaultClient.Do(request)
		clitest.Must(t, err)
		defer unread.Body.Close()
		contains(t, unread.Status, "200")
	}
	small, headers := overMCP("slow__hung")
	contains(t, said(g.HTTP("POST", "/mcp", small, headers...)), "200 ", "hung 0")
	contains(t, said(g.Tool("slow__hung", `{}`)), "200 ", "hung 0")
}
