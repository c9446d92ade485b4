// Package nodetest is a small Gateway on loopback, with which tests and benchmarks drive a node host:
// ours, or OpenClaw's own.
package nodetest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"
	"github.com/goccy/go-json/jsontext"

	"ockit/lib/jscompat"
	"ockit/lib/wire"
)

// patience bounds every wait. It only turns a hang into an error.
const patience = 90 * time.Second

// Gateway admits nodes. Set its fields before starting its Server.
type Gateway struct {
	*httptest.Server
	// Admit, if set, judges each connect. It may fill in the hello.
	Admit func(params wire.ConnectParams, hello *wire.Hello) *wire.Error

	admitted chan *Node
}

// New returns a Gateway whose Server is not started yet.
func New() *Gateway {
	g := &Gateway{admitted: make(chan *Node, 64)}
	g.Server = httptest.NewUnstartedServer(g)
	return g
}

// SocketURL returns the ws:// or wss:// address.
func (g *Gateway) SocketURL() string { return strings.Replace(g.URL, "http", "ws", 1) }

// Accept waits for the next node to be admitted.
func (g *Gateway) Accept() (*Node, error) { return await(g.admitted, "a node to connect") }

func await[T any](c <-chan T, what string) (v T, err error) {
	select {
	case v = <-c:
		return v, nil
	case <-time.After(patience):
		return v, errors.New("gave up waiting for " + what)
	}
}

// request is a frame from a node.
type request struct {
	ID     string         `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
}

// Node is the Gateway's end of one connection.
type Node struct {
	Params wire.ConnectParams
	// Closed receives the close status, or -1 if the socket just ended.
	Closed chan websocket.StatusCode

	ws      *websocket.Conn
	invokes sync.Map // by id
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	ws.SetReadLimit(wire.MaxPayload)
	n := &Node{ws: ws, Closed: make(chan websocket.StatusCode, 1)}
	defer n.Drop()
	n.Emit(wire.EventChallenge, wire.Challenge{Nonce: rand.Text(), TS: time.Now().UnixMilli()})
	connect, err := n.read()
	if err != nil || jscompat.Parse(connect.Params, &n.Params) != nil {
		return
	}
	hello := newHello()
	if g.Admit != nil {
		if refusal := g.Admit(n.Params, &hello.Hello); refusal != nil {
			n.write(wire.Frame{Type: wire.TypeResponse, ID: connect.ID, Error: refusal})
			return
		}
	}
	n.respond(connect, hello)
	g.admitted <- n
	n.Closed <- websocket.CloseStatus(n.listen())
}

// fullHello adds what OpenClaw's own client insists on.
type fullHello struct {
	wire.Hello
	Type     string         `json:"type"`
	Protocol int            `json:"protocol"`
	Features jsontext.Value `json:"features"`
}

func newHello() *fullHello {
	h := &fullHello{Type: "hello-ok", Protocol: wire.Protocol, Features: jsontext.Value(`{"methods":[],"events":[]}`)}
	h.Server.Version, h.Policy.MaxPayload = "2026.9.6", wire.MaxPayload
	h.Policy.TickIntervalMs = time.Hour.Milliseconds() // we send none
	return h
}

func (n *Node) listen() error {
	for {
		r, err := n.read()
		if err != nil {
			return err
		}
		n.respond(r, jsontext.Value(`{"ok":true}`))
		var params struct {
			wire.InvokeResult
			InvokeID string `json:"invokeId"`
			Seq      int    `json:"seq"`
			Chunk    string `json:"chunk"`
		}
		_ = jscompat.Parse(r.Params, &params) // other methods have other shapes, and name no invoke
		invoke, _ := n.invokes.Load(params.ID + params.InvokeID)
		if i, ok := invoke.(*Invoke); ok && r.Method == wire.MethodInvokeResult {
			i.events <- Event{Result: &params.InvokeResult}
		} else if ok {
			i.progress(params.Seq, params.Chunk)
		}
	}
}

// Emit sends an event. A failure shows as the node's silence.
func (n *Node) Emit(event string, payload any) {
	n.write(wire.Frame{Type: wire.TypeEvent, Event: event, Payload: encode(payload)})
}

// Drop ends the connection without a goodbye.
func (n *Node) Drop() { _ = n.ws.CloseNow() }

func (n *Node) respond(r request, payload any) {
	n.write(wire.Frame{Type: wire.TypeResponse, ID: r.ID, OK: true, Payload: encode(payload)})
}

func (n *Node) write(f wire.Frame) {
	_ = n.ws.Write(context.Background(), websocket.MessageText, encode(f))
}

func (n *Node) read() (r request, err error) {
	_, data, err := n.ws.Read(context.Background())
	switch {
	case err != nil:
		return r, err
	case !utf8.Valid(data):
		return r, errors.New("a text frame is not UTF-8")
	}
	err = jscompat.Parse(data, &r)
	return r, err
}

func encode(v any) []byte {
	data, err := jscompat.Stringify(v)
	if err != nil {
		panic(err) // a mistake in the test
	}
	return data
}
