package gatewaytest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/wire"
)

// Client is a connection to the WebSocket door. It keeps every event, and is closed when the test ends.
type Client struct {
	*wire.Conn

	t      *testing.T
	mu     sync.Mutex
	events map[string][]string // payloads, by event
	ended  error
}

// Login returns the connect of a local operator with the token.
func (g *Gateway) Login(scopes ...string) wire.ConnectParams {
	return wire.ConnectParams{
		MinProtocol: wire.Protocol, MaxProtocol: wire.Protocol, Role: auth.RoleOperator, Scopes: scopes,
		Client: wire.Client{ID: "cli", Mode: "cli", Version: "1", Platform: "linux"}, Auth: wire.Auth{Token: g.Token},
	}
}

// Operator connects with these scopes, or with none given, as an admin.
func (g *Gateway) Operator(scopes ...string) *Client {
	g.t.Helper()
	if len(scopes) == 0 {
		scopes = []string{auth.ScopeAdmin}
	}
	c, err := g.Dial(func(wire.Challenge) wire.ConnectParams { return g.Login(scopes...) })
	clitest.Must(g.t, err)
	return c
}

// Dial connects with any answer to the challenge. A refusal is a *wire.Error.
func (g *Gateway) Dial(introduce func(wire.Challenge) wire.ConnectParams) (*Client, error) {
	endpoint, err := wire.ParseEndpoint(g.URL, "")
	if err != nil {
		return nil, err
	}
	c := &Client{t: g.t, events: map[string][]string{}}
	if c.Conn, err = wire.Dial(g.t.Context(), endpoint, introduce); err != nil {
		return nil, err
	}
	var listening sync.WaitGroup
	listening.Go(c.listen)
	g.t.Cleanup(func() { c.Close(); listening.Wait() })
	return c, nil
}

func (c *Client) listen() {
	err := c.Listen(func(event string, payload []byte) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.events[event] = append(c.events[event], string(payload))
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = err
}

// Try calls a method. params and the payload are JSON; a refusal is a *wire.Error.
func (c *Client) Try(method, params string) (payload string, err error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	answer, err := c.Ask(ctx, method, jsonrpc.Raw(params))
	return string(answer), err
}

// Must is Try for a call that has to succeed.
func (c *Client) Must(method, params string) (payload string) {
	c.t.Helper()
	payload, err := c.Try(method, params)
	if err != nil {
		c.t.Fatalf("%s: %v", method, err)
	}
	return payload
}

// Event waits for the next event of a name, and takes its payload.
func (c *Client) Event(name string) (payload string) {
	c.t.Helper()
	clitest.Eventually(c.t, "the event "+name+" arrives", func() bool { return len(c.Events(name)) > 0 })
	c.mu.Lock()
	defer c.mu.Unlock()
	payload, c.events[name] = c.events[name][0], c.events[name][1:]
	return payload
}

// Events returns the payloads of a name that have arrived, and that Event has not taken.
func (c *Client) Events(name string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events[name])
}

// Ended waits for the end of the connection, and returns its cause.
func (c *Client) Ended() (cause error) {
	c.t.Helper()
	clitest.Eventually(c.t, "the connection ends", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		cause = c.ended
		return cause != nil
	})
	return cause
}

// Field returns the member of a JSON text at a path: the text of a string, else its JSON, or "" if it is absent.
func Field(text string, path ...string) string {
	value := jsonrpc.Get(jsonrpc.Raw(text), path...)
	if value.Kind() == '"' {
		return jsonrpc.Text(value)
	}
	return string(value)
}

// With returns a JSON object that has value at a path.
func With(object, value string, path ...string) string {
	return string(jsonrpc.Set(jsonrpc.Raw(object), jsonrpc.Raw(value), path...))
}
