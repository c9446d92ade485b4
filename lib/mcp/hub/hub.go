// Package hub presents several MCP servers as one. Tools and prompts are named SERVER__NAME, and resources
// keep their URIs. Servers start when first needed, and one that fails spares the others.
package hub

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/servers"
)

const separator = "__"

// capabilities is declared before any server has started, so it is all that one might offer.
const capabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}}`

// Hub is some servers, as one of the legacy era.
type Hub struct {
	Servers []servers.Server
	Options servers.Options
	Info    mcp.Implementation
	// Skipped is told of a server that a listing has to leave out. Nil logs it.
	Skipped func(error)
}

// Prefix returns what stands before the names of a server's tools. It depends on that server's name alone,
// and holds only what every model accepts in a tool's name.
func Prefix(server string) string {
	words := strings.FieldsFunc(server, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_'
	})
	prefix := strings.TrimRight(strings.Join(words, "-"), "_")
	for strings.Contains(prefix, separator) {
		prefix = strings.ReplaceAll(prefix, separator, "_")
	}
	if prefix == "" || strings.ContainsFunc(server, func(r rune) bool { return r > unicode.MaxASCII }) {
		prefix += "s" + jscompat.Hash([]byte(server))[:6]
	}
	return prefix + separator
}

// Denials completes patterns that deny tools, so that each holds whether or not names have prefixes.
// Otherwise a second server, or the choice of only one, would let a denied tool through.
func (h Hub) Denials(patterns []string) []string {
	all := slices.Clone(patterns)
	for _, pattern := range patterns {
		server, tool, prefixed := strings.Cut(pattern, separator)
		if len(h.Servers) > 1 {
			all = append(all, "*"+separator+strings.TrimSpace(pattern))
		} else if name := h.Servers[0].Name; prefixed && name != "" && (mcp.Filter{Allow: []string{server + separator}}).Allows(Prefix(name)) {
			all = append(all, tool)
		}
	}
	return all
}

// Dial is the Dialer of the hub. Each connection has servers of its own.
func (h Hub) Dial(client mcp.Receiver) (mcp.Conn, error) {
	c := &conn{Hub: h, byPrefix: map[string]string{}, pool: servers.NewPool(h.Servers, h.Options, h.Info)}
	for _, s := range h.Servers {
		if other, taken := c.byPrefix[Prefix(s.Name)]; taken {
			return nil, fmt.Errorf("the servers %q and %q would both have the prefix %s; rename one", other, s.Name, Prefix(s.Name))
		}
		c.byPrefix[Prefix(s.Name)] = s.Name
	}
	if c.Skipped == nil {
		c.Skipped = func(err error) { log.Print(err) }
	}
	c.pool.Connect, c.client.Handle, c.client.Notify = c.connect, c.handle, c.notified
	c.Conn = c.client.Accept(client, c.pool.Close)
	return c, nil
}

// Send notes initialize before it returns, since the requests behind it run concurrently.
func (c *conn) Send(m *jsonrpc.Message) {
	if m.Method == mcp.MethodInitialize {
		c.hello.Store(&mcp.Hello{
			ProtocolVersion: mcp.Negotiate(m),
			Capabilities:    jsonrpc.Get(m.Params, "capabilities"),
			ClientInfo:      jsonrpc.Get(m.Params, "clientInfo"),
		})
	}
	c.Conn.Send(m)
}

type conn struct {
	Hub
	mcp.Conn
	client   mcp.Peer
	pool     *servers.Pool
	byPrefix map[string]string
	hello    atomic.Pointer[mcp.Hello]
	level    atomic.Pointer[jsonrpc.Raw] // the params of the client's logging/setLevel
	owners   sync.Map                    // the server of each URI or template that has been listed
}

// connect introduces the hub's client to a server, and lets the two talk.
func (c *conn) connect(ctx context.Context, _ string, dial mcp.Dialer) (*mcp.Client, error) {
	peer := &mcp.Peer{Notify: c.client.Send, Handle: func(ctx context.Context, request *jsonrpc.Message) (any, error) {
		return c.client.Forward(ctx, request, nil)
	}}
	server, err := peer.Connect(ctx, dial, *c.hello.Load())
	if level := c.level.Load(); err == nil && level != nil && server.Offers("logging") {
		_, _ = server.Call(ctx, mcp.MethodSetLevel, *level) // a server that refuses only logs differently
	}
	return server, err
}

func (c *conn) notified(m *jsonrpc.Message) {
	if m.Method != mcp.NotifyInitialized && m.Method != mcp.NotifyCancelled {
		for _, server := range c.pool.Connected() {
			server.Send(m)
		}
	}
}

func (c *conn) handle(ctx context.Context, request *jsonrpc.Message) (any, error) {
	switch {
	case request.Method == mcp.MethodInitialize:
		return mcp.Welcome{ProtocolVersion: mcp.Negotiate(request), Capabilities: jsonrpc.Raw(capabilities), ServerInfo: jsonrpc.Encode(c.Info)}, nil
	case request.Method == mcp.MethodPing:
		return struct{}{}, nil
	case c.hello.Load() == nil:
		return nil, jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "send initialize first")
	}
	for _, l := range []mcp.Listing{mcp.Tools, mcp.Prompts, mcp.Resources, mcp.Templates} {
		if request.Method == l.Method {
			return c.list(ctx, l), nil
		}
	}
	switch request.Method {
	case mcp.MethodCallTool, mcp.MethodGetPrompt:
		return c.byName(ctx, request, "params", "name")
	case mcp.MethodReadResource, mcp.MethodSubscribe, mcp.MethodUnsubscribe:
		return c.byURI(ctx, request, jsonrpc.Get(request.Params, "uri"))
	case "completion/complete":
		if uri := jsonrpc.Get(request.Params, "ref", "uri"); uri != nil {
			return c.byURI(ctx, request, uri)
		}
		return c.byName(ctx, request, "params", "ref", "name")
	case mcp.MethodSetLevel:
		c.level.Store(&request.Params)
		for _, server := range c.pool.Connected() {
			_, _ = server.Call(ctx, request.Method, request.Params) // not every server logs
		}
		return struct{}{}, nil
	}
	return nil, mcp.NotFound()
}

// list asks every server at once, and joins the answers in the servers' order.
func (c *conn) list(ctx context.Context, l mcp.Listing) jsonrpc.Raw {
	found := make([][]jsonrpc.Raw, len(c.Servers))
	var asking sync.WaitGroup
	for i, s := range c.Servers {
		asking.Go(func() {
			server, err := c.pool.Client(ctx, s.Name)
			if err == nil {
				found[i], err = server.List(ctx, l)
			}
			if err != nil && ctx.Err() == nil {
				c.Skipped(fmt.Errorf("server %q: %w", s.Name, err))
			}
		})
	}
	asking.Wait()
	var all []jsonrpc.Raw
	for i, s := range c.Servers {
		for _, entry := range found[i] {
			if l == mcp.Resources || l == mcp.Templates {
				c.owners.LoadOrStore(jsonrpc.Text(jsonrpc.Get(entry, "uri"))+jsonrpc.Text(jsonrpc.Get(entry, "uriTemplate")), s.Name)
			}
			all = append(all, jsonrpc.Set(entry, jsonrpc.Quote(Prefix(s.Name)+jsonrpc.Text(jsonrpc.Get(entry, "name"))), "name"))
		}
	}
	return jsonrpc.Set(nil, jsonrpc.Array(all), l.Field)
}

// byName forwards a request to the server whose prefix the name at path has.
func (c *conn) byName(ctx context.Context, request *jsonrpc.Message, path ...string) (*jsonrpc.Message, error) {
	full := jsonrpc.Text(jsonrpc.Get(request.Raw, path...))
	prefix, name, _ := strings.Cut(full, separator)
	server, known := c.byPrefix[prefix+separator]
	if !known || name == "" {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "unknown name %q: with several servers, names have the form SERVER__NAME", full)
	}
	return c.forward(ctx, server, request.With(jsonrpc.Quote(name), path...))
}

// byURI forwards a request to the server that has the URI, or else to each in turn until one accepts it.
func (c *conn) byURI(ctx context.Context, request *jsonrpc.Message, quoted jsonrpc.Raw) (*jsonrpc.Message, error) {
	uri := jsonrpc.Text(quoted)
	if owner, known := c.owners.Load(uri); known {
		return c.forward(ctx, owner.(string), request)
	}
	for _, s := range c.Servers {
		if response, err := c.forward(ctx, s.Name, request); err == nil && response.Error == nil {
			return response, nil
		}
	}
	return nil, jsonrpc.Errorf(mcp.CodeNoResource, "no server has the resource %q", uri)
}

func (c *conn) forward(ctx context.Context, name string, request *jsonrpc.Message) (*jsonrpc.Message, error) {
	server, err := c.pool.Client(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("server %q: %w", name, err)
	}
	return server.Forward(ctx, request, c.client.Send)
}
