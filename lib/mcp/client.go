package mcp

import (
	"context"
	"errors"
	"fmt"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// MaxPages stops a listing whose cursors never end.
const MaxPages = 10_000

// Client is an initialised connection to a server. It is safe for concurrent use. A call whose context
// ends is cancelled at the server, and the connection lives on; Err tells when it has ended.
type Client struct {
	*Peer
	// Server is what the server said of itself.
	Server Welcome
	conn   Conn
}

// Connect opens a connection for a client that offers the server nothing. It speaks the legacy era;
// wrap dial in era.Bridge to reach any server.
func Connect(ctx context.Context, dial Dialer, self Implementation) (*Client, error) {
	return new(Peer).Connect(ctx, dial, Hello{LegacyVersion, jsonrpc.Raw("{}"), jsonrpc.Encode(self)})
}

// Connect opens a connection on which p answers the server's requests.
func (p *Peer) Connect(ctx context.Context, dial Dialer, hello Hello) (*Client, error) {
	conn, err := p.Dial(dial)
	if err != nil {
		return nil, err
	}
	c := &Client{Peer: p, conn: conn}
	result, err := p.Call(ctx, MethodInitialize, hello)
	if err == nil {
		err = decode(MethodInitialize, result, &c.Server)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	p.Send(jsonrpc.Notification(NotifyInitialized, nil))
	return c, nil
}

// Close ends the connection, and the server if it is our child.
func (c *Client) Close() error {
	c.Closed(ErrClosed)
	return c.conn.Close()
}

func decode(method string, result jsonrpc.Raw, v any) error {
	if err := jscompat.Parse(result, v); err != nil {
		return fmt.Errorf("the server's answer to %s is malformed: %w", method, err)
	}
	return nil
}

// Listing is one of the things that a server lists.
type Listing struct{ Method, Field, Capability string }

// The listings of the protocol.
var (
	Tools     = Listing{MethodListTools, "tools", "tools"}
	Prompts   = Listing{"prompts/list", "prompts", "prompts"}
	Resources = Listing{"resources/list", "resources", "resources"}
	Templates = Listing{"resources/templates/list", "resourceTemplates", "resources"}
)

// Offers reports whether the server declared a capability, given as a path such as "resources", "subscribe".
func (c *Client) Offers(path ...string) bool {
	kind := jsonrpc.Get(c.Server.Capabilities, path...).Kind()
	return kind == '{' || kind == 't'
}

// List returns the entries of every page, as the server wrote them. A server without the listing has none.
func (c *Client) List(ctx context.Context, l Listing) (entries []jsonrpc.Raw, err error) {
	params, seen := jsonrpc.Raw("{}"), map[string]bool{}
	for range MaxPages {
		page, err := c.Call(ctx, l.Method, params)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && len(seen) == 0 && c.lacks(l, refusal) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", l.Method, err)
		}
		for entry := range jsonrpc.Elements(jsonrpc.Get(page, l.Field)) {
			entries = append(entries, entry)
		}
		cursor := jsonrpc.Text(jsonrpc.Get(page, "nextCursor"))
		if cursor == "" {
			return entries, nil
		}
		if seen[cursor] {
			break
		}
		seen[cursor], params = true, jsonrpc.Set(nil, jsonrpc.Quote(cursor), "cursor")
	}
	return nil, fmt.Errorf("%s: the server's pages do not end", l.Method)
}

// lacks tells a missing listing from a failure. Declarations alone are not trusted: many servers omit them.
func (c *Client) lacks(l Listing, refusal *jsonrpc.Error) bool {
	return refusal.Code == jsonrpc.CodeMethodNotFound || refusal.Code != CodeUnavailable && !c.Offers(l.Capability)
}

// Tool describes a tool.
type Tool struct {
	Name         string      `json:"name"`
	Title        string      `json:"title,omitzero"`
	Description  string      `json:"description,omitzero"`
	InputSchema  jsonrpc.Raw `json:"inputSchema"`
	OutputSchema jsonrpc.Raw `json:"outputSchema,omitzero"`
	Annotations  jsonrpc.Raw `json:"annotations,omitzero"`
}

// ListTools returns the server's tools.
func (c *Client) ListTools(ctx context.Context) (tools []Tool, err error) {
	entries, err := c.List(ctx, Tools)
	if err != nil {
		return nil, err
	}
	err = decode(MethodListTools, jsonrpc.Array(entries), &tools)
	return tools, err
}

// ToolCall is the params of tools/call.
type ToolCall struct {
	Name      string      `json:"name"`
	Arguments jsonrpc.Raw `json:"arguments,omitzero"`
}

// CallTool calls a tool with a JSON object of arguments, or nil for none. It returns the result as the server
// wrote it: {content, structuredContent?, isError?}. A result with isError is not an error.
func (c *Client) CallTool(ctx context.Context, name string, arguments jsonrpc.Raw) (jsonrpc.Raw, error) {
	if arguments == nil {
		arguments = jsonrpc.Raw("{}")
	}
	if arguments.Kind() != '{' || !jsonrpc.Valid(arguments) {
		return nil, fmt.Errorf("the arguments of %s are not a JSON object", name)
	}
	return c.Call(ctx, MethodCallTool, jsonrpc.Set(jsonrpc.Encode(ToolCall{Name: name}), arguments, "arguments"))
}

// IsError reports whether the result of a tool says that it failed.
func IsError(result jsonrpc.Raw) bool { return jsonrpc.Get(result, "isError").Kind() == 't' }
