package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"ockit/lib/jscompat"
)

const (
	// MaxPayload is the size limit of one frame, unless the Gateway names another for what it receives.
	MaxPayload = 25 << 20

	handshakeTimeout = 15 * time.Second
	defaultTick      = 30 * time.Second
	// maxEarly bounds the events kept during the handshake. A Gateway lists a node before it sends the hello.
	maxEarly = 16
)

// ErrTooLarge is wrapped by the error for a request over the Gateway's limit. Nothing was sent.
var ErrTooLarge = errors.New("too large for the Gateway")

// Conn is a client's connection to a Gateway. It is safe for concurrent use.
type Conn struct {
	Hello Hello

	*socket
	early []Frame // events that overtook the hello

	mu      sync.Mutex
	lastID  int
	waiting map[string]chan<- Frame
}

// Dial connects and shakes hands: introduce returns the params that answer the Gateway's challenge.
// A refusal is an *Error. The caller then runs Listen, and at last Close.
func Dial(ctx context.Context, to Endpoint, introduce func(Challenge) ConnectParams) (*Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, handshakeTimeout, fmt.Errorf("no answer within %v", handshakeTimeout))
	defer cancel()
	//nolint:bodyclose // the library owns the response's body
	ws, _, err := websocket.Dial(ctx, to.URL, &websocket.DialOptions{HTTPClient: to.HTTPClient()})
	if err != nil {
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err // without three layers that each say "failed"
		}
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	ws.SetReadLimit(MaxPayload)
	c := &Conn{socket: newSocket(ws, "the Gateway"), waiting: map[string]chan<- Frame{}}
	defer context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })()
	if err := c.handshake(introduce); err != nil {
		c.Close()
		return nil, err
	}
	c.patience = 2 * cmp.Or(time.Duration(c.Hello.Policy.TickIntervalMs)*time.Millisecond, defaultTick)
	return c, nil
}

func (c *Conn) handshake(introduce func(Challenge) ConnectParams) error {
	for {
		f, err := c.read()
		switch {
		case err != nil:
		case f.Event == EventChallenge:
			var challenge Challenge
			if err = jscompat.Parse(f.Payload, &challenge); err == nil {
				err = c.write(Frame{Type: TypeRequest, ID: MethodConnect, Method: MethodConnect, Params: introduce(challenge)})
			}
		case f.Type == TypeResponse:
			return cmp.Or(f.err(), jscompat.Parse(f.Payload, &c.Hello))
		case len(c.early) < maxEarly:
			c.early = append(c.early, f)
		}
		if err != nil {
			return err
		}
	}
}

// Listen reads until the connection ends, and returns why it did. It passes each event to handle,
// in order. No response arrives while handle runs, so handle must not wait for one.
func (c *Conn) Listen(handle func(event string, payload []byte)) error {
	for _, f := range c.early {
		handle(f.Event, f.Payload)
	}
	c.early = nil
	for {
		f, err := c.read()
		switch {
		case err != nil:
			c.end(err)
			return err
		case f.Type == TypeEvent:
			handle(f.Event, f.Payload)
		case f.Type == TypeResponse:
			if answer := c.takeWaiter(f.ID); answer != nil {
				answer <- f
			}
		}
	}
}

// Close says goodbye and releases the connection.
func (c *Conn) Close() { c.close(websocket.StatusNormalClosure, "") }

// Call is Ask for a caller that needs no payload.
func (c *Conn) Call(ctx context.Context, method string, params any) error {
	_, err := c.Ask(ctx, method, params)
	return err
}

// Ask sends a request and returns the payload of the response. A refusal is an *Error.
func (c *Conn) Ask(ctx context.Context, method string, params any) ([]byte, error) {
	answer, err := c.start(method, params)
	if err != nil {
		return nil, err
	}
	return c.await(ctx, answer)
}

// start sends a request. It blocks while the Gateway is not reading.
func (c *Conn) start(method string, params any) (<-chan Frame, error) {
	answer := make(chan Frame, 1)
	c.mu.Lock()
	c.lastID++
	id := strconv.Itoa(c.lastID)
	c.waiting[id] = answer
	c.mu.Unlock()
	if err := c.write(Frame{Type: TypeRequest, ID: id, Method: method, Params: params}); err != nil {
		c.takeWaiter(id)
		return nil, err
	}
	return answer, nil
}

func (c *Conn) await(ctx context.Context, answer <-chan Frame) (payload []byte, err error) {
	select {
	case f := <-answer:
		return f.Payload, f.err()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.life.Done():
		if len(answer) > 0 { // it came just before the end
			f := <-answer
			return f.Payload, f.err()
		}
		return nil, context.Cause(c.life)
	}
}

func (c *Conn) takeWaiter(id string) chan<- Frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[id]
	delete(c.waiting, id)
	return answer
}

func (c *Conn) write(f Frame) error {
	data, err := jscompat.Stringify(f)
	if err != nil {
		return err
	}
	if limit := cmp.Or(c.Hello.Policy.MaxPayload, MaxPayload); len(data) > limit {
		return fmt.Errorf("a message of %d bytes is %w, whose limit is %d", len(data), ErrTooLarge, limit)
	}
	return c.send(data, func() {})
}

func (c *Conn) read() (f Frame, err error) {
	err = c.receive(&f)
	return f, err
}
