package program

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/agent/backend"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/era"
	"ockit/lib/mcp/streamable"
	"ockit/lib/tools"
)

const (
	// ServerName is how a program knows the bridge. Plugins write their tool flags for this name.
	ServerName = "openclaw"
	// TokenVariable carries the bridge's token, which so stays out of arguments and files.
	TokenVariable = "OPENCLAW_MCP_TOKEN"
)

// Bridge serves a turn's tools to one program, on a loopback port of its own. It is the only server that a
// program is told of: calls go on through the tool path as the turn's requester, whose connections stay with us.
type Bridge struct {
	URL, Token string

	tools   []mcp.Tool
	server  *http.Server
	handler *streamable.Handler
	used    atomic.Bool

	mu    sync.Mutex
	grant *grant // nil between turns
}

// grant is the right to call tools for one attempt.
type grant struct {
	host  backend.Host
	life  context.Context
	calls sync.WaitGroup
}

// Listen returns a bridge that lists some tools, and calls none before Grant. It must be closed.
func Listen(offered []mcp.Tool) (*Bridge, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &Bridge{URL: "http://" + listener.Addr().String() + "/mcp", Token: rand.Text(), tools: offered}
	server := mcp.Server{Info: tools.Self(), Tools: b.list, Call: b.call}
	b.handler = streamable.New(streamable.Options{Dial: era.Bridge(server.Dial)})
	b.server = &http.Server{Handler: streamable.Access{Token: b.Token}.Wrap(b.handler), ReadHeaderTimeout: time.Minute}
	go b.server.Serve(listener) //nolint:errcheck // it only ever says that it was closed
	return b, nil
}

// Grant lets calls through to a host. revoke cancels those under way, and waits for them.
func (b *Bridge) Grant(ctx context.Context, host backend.Host) (revoke func()) {
	life, end := context.WithCancel(ctx)
	g := &grant{host: host, life: life}
	b.setGrant(g)
	return func() {
		b.setGrant(nil)
		end()
		g.calls.Wait()
	}
}

func (b *Bridge) setGrant(g *grant) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.grant = g
}

// enter returns the grant in force, with one more call to wait for, or nil.
func (b *Bridge) enter() *grant {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.grant != nil {
		b.grant.calls.Add(1)
	}
	return b.grant
}

// Used reports whether the program has asked for the list of tools.
func (b *Bridge) Used() bool { return b.used.Load() }

func (b *Bridge) list(context.Context) ([]mcp.Tool, error) {
	b.used.Store(true)
	return b.tools, nil
}

func (b *Bridge) call(asked context.Context, call mcp.ToolCall) (any, error) {
	if !slices.Contains(backend.Names(b.tools), call.Name) {
		return nil, mcp.UnknownTool(call.Name)
	}
	g := b.enter()
	if g == nil {
		return nil, errors.New("tools can be called only during a turn")
	}
	defer g.calls.Done()
	ctx, cancel := context.WithCancel(g.life)
	defer cancel()
	defer context.AfterFunc(asked, cancel)()
	return jsonrpc.Raw(g.host.CallTool(ctx, "call_"+rand.Text(), call.Name, call.Arguments)), nil
}

// Close frees the port, and ends the sessions.
func (b *Bridge) Close() {
	if err := errors.Join(b.server.Close(), b.handler.Close()); err != nil {
		log.Printf("close the tools of a backend: %v", err)
	}
}
