package tools

import (
	"context"
	"errors"
	"log"
	"sync"

	"ockit/lib/cli"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/era"
)

// ListChanged is MCP's notice that a server's tools are no longer the same.
const ListChanged = "notifications/tools/list_changed"

// Self is how MCP clients and servers know us.
func Self() mcp.Implementation { return mcp.Implementation{Name: "oc-gateway", Version: cli.Version} }

// Clients is the MCP clients that are connected. The zero value is ready, and safe for concurrent use.
type Clients struct {
	connected sync.Map // of *client
}

// Dialer serves the tools that current returns at the time of each request, to clients of any era.
func (c *Clients) Dialer(current func() Caller) mcp.Dialer {
	server := mcp.Server{
		Info: Self(),
		Tools: func(ctx context.Context) ([]mcp.Tool, error) {
			listed, err := current().List(ctx)
			if err != nil && len(listed) > 0 {
				log.Printf("left out of the tools: %v", err)
				return listed, nil
			}
			return listed, err
		},
		Call: func(ctx context.Context, call mcp.ToolCall) (any, error) {
			result, err := current().Call(ctx, call.Name, call.Arguments)
			if failure, ok := errors.AsType[*Error](err); ok && failure.Type == NotFound {
				return nil, mcp.UnknownTool(call.Name)
			} else if ok { // as a result, so that the model sees it
				text := mcp.TextResult(failure.Message)
				text.IsError = true
				return text, nil
			}
			return jsonrpc.Raw(result), nil
		},
	}
	return era.Bridge(func(r mcp.Receiver) (_ mcp.Conn, err error) {
		one := &client{Receiver: r, clients: c}
		one.Conn, err = server.Dial(one)
		return one, err
	})
}

// Changed tells every client to list the tools again. It waits for none of them.
func (c *Clients) Changed() {
	for key := range c.connected.Range {
		key.(*client).notify()
	}
}

// client is one connection, which it stands in the middle of.
type client struct {
	mcp.Receiver
	mcp.Conn
	clients *Clients

	mu      sync.Mutex
	pending int // notices asked for and not yet sent, of which two are as good as more
}

func (c *client) Receive(m *jsonrpc.Message) {
	if jsonrpc.Get(m.Result, "protocolVersion") != nil {
		m = m.With(jsonrpc.Raw("true"), "result", "capabilities", "tools", "listChanged")
		defer c.clients.connected.Store(c, nil)
	}
	c.Receiver.Receive(m)
}

func (c *client) Close() error {
	defer c.clients.connected.Delete(c)
	return c.Conn.Close()
}

// notify keeps one goroutine at most for a client that does not read.
func (c *client) notify() {
	if c.count(1) == 1 {
		go func() {
			for more := true; more; more = c.count(-1) > 0 {
				c.Receiver.Receive(jsonrpc.Notification(ListChanged, nil))
			}
		}()
	}
}

func (c *client) count(delta int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = min(c.pending+delta, 2)
	return c.pending
}
