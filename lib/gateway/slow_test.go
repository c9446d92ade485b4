package gateway_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/era"
)

const slowArgument = "slow-server"

// slowServer returns the key "mcp", with this test binary as the server "slow".
func slowServer() string {
	return fmt.Sprintf(`mcp: {servers: {slow: {command: %q, args: [%q]}}}`, os.Args[0], slowArgument)
}

// serveSlowly is that server. Its tool "hang" starts a child and never answers, and "hung" counts such calls.
// The answer of "big" is more than a socket holds.
func serveSlowly() {
	var hung atomic.Int32
	server := mcp.Server{
		Info: mcp.Implementation{Name: "slow", Version: "1"},
		Tools: func(context.Context) ([]mcp.Tool, error) {
			schema := jsonrpc.Raw(`{"type":"object"}`)
			return []mcp.Tool{{Name: "hang", InputSchema: schema}, {Name: "hung", InputSchema: schema}, {Name: "big", InputSchema: schema}}, nil
		},
		Call: func(ctx context.Context, call mcp.ToolCall) (any, error) {
			switch call.Name {
			case "big":
				return mcp.TextResult(strings.Repeat("x", 8<<20)), nil
			case "hang":
				if err := exec.Command("sleep", "600").Start(); err != nil {
					return nil, err
				}
				hung.Add(1)
				<-ctx.Done()
			}
			return mcp.TextResult(fmt.Sprint("hung ", hung.Load())), nil
		},
	}
	if err := mcp.Relay(context.Background(), os.Stdin, os.Stdout, era.Bridge(server.Dial), mcp.Policy{}); err != nil {
		log.Fatal(err)
	}
}

// hang starts a call that leads to the tool "hang", and returns once it has got there.
func hang(t *testing.T, g *gatewaytest.Gateway, tool, args string) <-chan string {
	t.Helper()
	outcome := later(func() string { return said(g.Tool(tool, args)) })
	clitest.Eventually(t, "the call arrives", func() bool {
		if len(outcome) > 0 {
			t.Fatal(<-outcome)
		}
		return strings.Contains(said(g.Tool("slow__hung", `{}`)), "hung 1")
	})
	return outcome
}
