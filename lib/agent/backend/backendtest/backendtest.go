// Package backendtest stands in for a turn, in the tests of a backend.
package backendtest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"ockit/lib/agent/backend"
	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/remote"
	"ockit/lib/session"
	"ockit/lib/tools"
)

// Host notes all that a backend does. Its tool "echo" returns its arguments.
type Host struct {
	// Approves is the answer to each request for approval.
	Approves bool

	mu      sync.Mutex
	log     []string
	acted   bool
	binding string
}

// Attempt returns an attempt of the host, with the tool "echo", that goes on in the session that was last bound.
func (h *Host) Attempt(dir, prompt string, history ...session.Message) *backend.Attempt {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.log, h.acted = nil, false
	return &backend.Attempt{
		Host: h, ID: "a1", AgentID: "main", SessionID: "s", Workspace: dir, Budget: 8000, System: "Be brief.", History: history, Prompt: prompt,
		Tools: []mcp.Tool{{Name: "echo", InputSchema: jsonrpc.Raw(`{"type":"object"}`)}}, Binding: h.binding,
	}
}

// Log returns what has happened since the last Attempt, with "|" between the entries.
func (h *Host) Log() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.log, "|")
}

func (h *Host) note(kind, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.acted = h.acted || kind == "call" || kind == "tool"; text != "" {
		h.log = append(h.log, kind+" "+text)
	}
}

// Say implements [backend.Host].
func (h *Host) Say(delta string) { h.note("say", delta) }

// Think implements [backend.Host].
func (h *Host) Think(delta string) { h.note("think", delta) }

// CallTool implements [backend.Host].
func (h *Host) CallTool(_ context.Context, _, name string, args jsonrpc.Raw) tools.Result {
	h.note("call", name+" "+string(args))
	return tools.Result(jsonrpc.Encode(mcp.TextResult(string(args))))
}

// Report implements [backend.Host].
func (h *Host) Report(e backend.ToolEvent) {
	h.note("tool", fmt.Sprint(e.Phase, " ", e.Name, " ", e.IsError))
}

// Acted implements [backend.Host].
func (h *Host) Acted() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.acted
}

// Record implements [backend.Host].
func (*Host) Record(_ context.Context, step session.Message) (session.Message, error) {
	return step, nil
}

// ModelCall implements [backend.Host].
func (*Host) ModelCall(context.Context) func(error) { return func(error) {} }

// Bind implements [backend.Host].
func (h *Host) Bind(_ context.Context, binding string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.binding = binding
	return nil
}

// Approve implements [backend.Host].
func (h *Host) Approve(_ context.Context, title, _ string) bool {
	h.note("approve", title)
	return h.Approves
}

// Has checks that a value, as text, has each part, and lacks each that begins with "!".
func Has(t testing.TB, value any, parts ...string) {
	t.Helper()
	clitest.Has(t, fmt.Sprintf("%s", value), parts...)
}

// CallEcho calls the tool "echo" of a bridge, as a program would, and returns the text of the result or of the error.
func CallEcho(url string, header http.Header) string {
	transport := &remote.HeaderTransport{Base: http.DefaultTransport, Load: func(context.Context) (http.Header, error) { return header, nil }}
	client, err := mcp.Connect(context.Background(), remote.Endpoint{URL: url, Transport: transport}.Dial, tools.Self())
	if err != nil {
		return err.Error()
	}
	defer client.Close()
	result, err := client.CallTool(context.Background(), "echo", jsonrpc.Raw(`{"from":"outside"}`))
	for part := range jsonrpc.Elements(jsonrpc.Get(result, "content")) {
		return jsonrpc.Text(jsonrpc.Get(part, "text"))
	}
	return fmt.Sprint(err)
}
