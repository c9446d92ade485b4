package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/auth"
	"ockit/lib/gateway/page"
	"ockit/lib/nodes"
	"ockit/lib/tools/kit"
	"ockit/lib/wire"
)

// maxRunning is how many requests of one connection run at once. The next is read when one has ended.
const maxRunning = 64

var errDraining = &wire.Error{Code: wire.CodeUnavailable, Message: "the gateway is shutting down"}

// client is an admitted connection.
type client struct {
	peer          *wire.Peer
	connID        string
	program       wire.Client // as it describes itself
	caps          []string    // likewise
	role          string
	scopes        auth.Scopes
	deviceID      string         // "" for a local operator without a key
	session       *nodes.Session // nil likewise
	visit         *page.Visit    // nil unless it is the control page
	byDeviceToken bool
	valid         context.Context // ends when its secret is replaced
}

func (g *Gateway) serveSocket(w http.ResponseWriter, r *http.Request) {
	g.sockets.Add(1)
	defer g.sockets.Done()
	peer, err := wire.Accept(w, r)
	if err != nil {
		return
	}
	defer peer.Wait()
	defer context.AfterFunc(r.Context(), func() {
		_ = peer.Emit(eventShutdown, jsontext.Value(`{"reason":"gateway stopping"}`))
		peer.Close(wire.CloseGoingAway, "gateway stopping")
	})()
	c := g.handshake(peer, sourceOf(r))
	if c == nil {
		return
	}
	defer g.audience.leave(c)
	defer context.AfterFunc(c.valid, func() { peer.Close(wire.ClosePolicy, errNewSecret.Error()) })()
	var running sync.WaitGroup
	err = g.converse(c, &running)
	peer.Close(wire.ClosePolicy, "invalid request frame") // the only cause of which a client can still hear
	if c.session != nil {
		g.nodes.Leave(c.session, err)
	}
	running.Wait()
}

// converse serves requests until one cannot be read. The end of the connection cancels those that run.
func (g *Gateway) converse(c *client, running *sync.WaitGroup) error {
	ctx, slots := c.peer.Context(), make(chan struct{}, maxRunning)
	for {
		request, err := c.peer.Read()
		if err != nil {
			return err
		}
		m, err := g.permitted(c, request.Method)
		answer := func() {
			payload, err := m.serve(ctx, c, request.Params)
			if both, ok := payload.(twice); ok && err == nil {
				c.peer.Respond(request.ID, both.accepted, nil)
				payload, err = both.final()
			}
			c.peer.Respond(request.ID, payload, refusal(err))
		}
		switch {
		case err != nil:
			c.peer.Respond(request.ID, nil, err)
		case c.role == auth.RoleNode:
			answer() // in order, and during a drain too: its reports complete the calls of others
		case !g.calls.begin():
			c.peer.Respond(request.ID, nil, errDraining)
		default:
			slots <- struct{}{}
			running.Go(func() {
				defer func() { <-slots; g.calls.end() }()
				answer()
			})
		}
	}
}

// permitted returns a method if the client may call it.
func (g *Gateway) permitted(c *client, name string) (method, error) {
	m, known := g.findMethod(name)
	switch {
	case !known && c.role == auth.RoleOperator:
		return m, wire.Invalid("unknown method: %.100s", name)
	case !known, m.needs != anyone && (m.needs == asNode) != (c.role == auth.RoleNode):
		return m, wire.Invalid("unauthorized role: %s", c.role)
	case m.needs == anyone, m.needs == asNode:
		return m, nil
	}
	return m, c.scopes.Require(m.needs)
}

// refusal returns err in a form that encodes as a frame's error.
func refusal(err error) error {
	if err == nil {
		return nil
	} else if e, ok := errors.AsType[*kit.Error](err); ok {
		return e
	} else if e, ok := errors.AsType[*wire.Error](err); ok {
		return e
	}
	return wire.Unavailable("%v", err)
}
