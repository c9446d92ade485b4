package wire

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/goccy/go-json/jsontext"

	"ockit/lib/jscompat"
)

const (
	// MaxBuffered is how many bytes may wait for one client. Past it the client is dropped.
	MaxBuffered = 2 * MaxPayload
	// Tick is how often a client gets a tick and a ping. One that neither answers nor reads for two is dropped.
	Tick = defaultTick

	// maxUnadmitted is the size limit of a frame from a client that has proved nothing yet.
	maxUnadmitted = 64 << 10
	// crowded is the backlog at which a client's next request waits until it has read some.
	crowded = 256 << 10
)

// The statuses with which a gateway ends a connection.
const (
	CloseGoingAway = websocket.StatusGoingAway
	CloseProtocol  = websocket.StatusProtocolError
	ClosePolicy    = websocket.StatusPolicyViolation
)

var errSlow = errors.New("the client does not read")

// Request is a frame from a client.
type Request struct {
	Type   string         `json:"type"`
	ID     string         `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
}

// outgoing is a frame to a client. Unlike Frame it spells out a false "ok", and encodes its payload in one pass.
type outgoing struct {
	Type    string `json:"type"`
	ID      string `json:"id,omitzero"`
	OK      *bool  `json:"ok,omitzero"`
	Error   any    `json:"error,omitzero"`
	Event   string `json:"event,omitzero"`
	Payload any    `json:"payload,omitzero"`
}

// Peer is a gateway's connection to one client. One goroutine calls Read and at last Wait. The other methods
// are safe for concurrent use, and only Room blocks, so a client that does not read delays nobody else.
type Peer struct {
	*socket
	wake    chan struct{}
	writing sync.WaitGroup

	mu      sync.Mutex
	queue   [][]byte
	queued  int           // bytes, with the frames being written
	room    chan struct{} // not nil while crowded; closed afterwards
	goodbye *websocket.CloseError
}

// Accept upgrades a request whose Origin the caller has checked. On failure it has answered the request.
func Accept(w http.ResponseWriter, r *http.Request) (*Peer, error) {
	p := &Peer{wake: make(chan struct{}, 1)}
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		InsecureSkipVerify: true,
		OnPongReceived: func(context.Context, []byte) {
			if p.patience > handshakeTimeout { // pongs do not prolong a handshake
				p.watchdog.Reset(p.patience)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	ws.SetReadLimit(maxUnadmitted)
	p.socket = newSocket(ws, "the client")
	p.writing.Go(func() {
		p.end(p.write())
		_ = ws.CloseNow() // it may be closed already
	})
	return p, nil
}

// Admit lifts the limits of the handshake. It is for the goroutine that reads.
func (p *Peer) Admit() {
	p.ws.SetReadLimit(MaxPayload)
	p.patience = 2 * Tick
}

// Context ends with the connection.
func (p *Peer) Context() context.Context { return p.life }

// Read returns the next request. After Close it returns none.
func (p *Peer) Read() (r Request, err error) {
	if err := p.Room(p.life); err != nil {
		return r, err
	}
	if err := p.receive(&r); err != nil {
		return r, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.goodbye != nil {
		return r, errors.New(p.goodbye.Reason)
	}
	if r.Type != TypeRequest || r.ID == "" || r.Method == "" {
		return r, errors.New(`a frame needs the type "req", an id and a method`)
	}
	return r, nil
}

// Respond answers a request with a payload, or with an error that encodes as a frame's does.
func (p *Peer) Respond(id string, payload any, failure error) {
	if failure == nil {
		if failure = p.enqueue(outgoing{Type: TypeResponse, ID: id, OK: new(true), Payload: payload}); failure == nil {
			return
		}
	}
	_ = p.enqueue(outgoing{Type: TypeResponse, ID: id, OK: new(false), Error: failure}) // an error is small
}

// Emit sends an event. It fails only for a payload that no frame can hold.
func (p *Peer) Emit(event string, payload any) error {
	return p.enqueue(outgoing{Type: TypeEvent, Event: event, Payload: payload})
}

// Notice is an event for many clients, whose queues share its bytes.
type Notice struct{ frame []byte }

// NewNotice encodes an event. It fails only for a payload that no frame can hold.
func NewNotice(event string, payload any) (Notice, error) {
	frame, err := outgoing{Type: TypeEvent, Event: event, Payload: payload}.encode()
	return Notice{frame}, err
}

// Notify sends a notice.
func (p *Peer) Notify(n Notice) { p.push(n.frame) }

// Room waits until the client has read most of what was sent to it.
func (p *Peer) Room(ctx context.Context) error {
	p.mu.Lock()
	room := p.room
	p.mu.Unlock()
	if room == nil {
		return nil
	}
	select {
	case <-room:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-p.life.Done():
		return context.Cause(p.life)
	}
}

// Close ends the connection once what is queued has been sent, or soon in any case. The first call counts.
func (p *Peer) Close(status websocket.StatusCode, reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.goodbye == nil {
		p.goodbye = &websocket.CloseError{Code: status, Reason: reason}
		time.AfterFunc(2*closeTimeout, func() { p.end(errors.New(reason)) })
		p.signal()
	}
}

// Wait returns when the connection has ended.
func (p *Peer) Wait() { p.writing.Wait() }

func (f outgoing) encode() ([]byte, error) {
	data, err := jscompat.Stringify(f)
	if err != nil {
		return nil, Invalid("cannot encode the message: %v", err)
	} else if len(data) > MaxPayload {
		return nil, Invalid("a message of %d bytes is over the limit of %d", len(data), MaxPayload)
	}
	return data, nil
}

func (p *Peer) enqueue(f outgoing) error {
	data, err := f.encode()
	if err == nil {
		p.push(data)
	}
	return err
}

func (p *Peer) push(data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.goodbye != nil || p.life.Err() != nil:
	case p.queued+len(data) > MaxBuffered:
		p.end(errSlow)
	default:
		p.queue, p.queued = append(p.queue, data), p.queued+len(data)
		if p.queued > crowded && p.room == nil {
			p.room = make(chan struct{})
		}
		p.signal()
	}
}

func (p *Peer) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// write owns the socket's output, and returns why that ended.
func (p *Peer) write() error {
	stalled := time.AfterFunc(2*Tick, func() { p.end(errSlow) })
	defer stalled.Stop()
	progress := func() { stalled.Reset(2 * Tick) } // at rest, the ticks are progress
	for ticks := time.Tick(Tick); ; {
		select {
		case <-p.life.Done():
			return nil
		case now := <-ticks:
			_ = p.Emit(EventTick, jsontext.Value(fmt.Appendf(nil, `{"ts":%d}`, now.UnixMilli())))
			p.writing.Go(p.ping)
		case <-p.wake:
		}
		frames, goodbye := p.take()
		for _, frame := range frames {
			if err := p.send(frame, progress); err != nil {
				return err
			}
			progress()
			p.sent(len(frame))
		}
		if goodbye != nil {
			p.close(goodbye.Code, goodbye.Reason)
		}
	}
}

func (p *Peer) ping() {
	ctx, cancel := context.WithTimeout(p.life, Tick)
	defer cancel()
	_ = p.ws.Ping(ctx) // the watchdog judges the silence
}

func (p *Peer) take() (frames [][]byte, goodbye *websocket.CloseError) {
	p.mu.Lock()
	defer p.mu.Unlock()
	frames, p.queue = p.queue, nil
	return frames, p.goodbye
}

func (p *Peer) sent(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queued -= size; p.queued <= crowded && p.room != nil {
		close(p.room)
		p.room = nil
	}
}
