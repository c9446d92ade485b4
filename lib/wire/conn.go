package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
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
	// closeTimeout is how long a Gateway may take to return our goodbye.
	closeTimeout = time.Second
	// pieceSize splits a large frame, so that on a slow link a pong can pass between the pieces.
	pieceSize = 64 << 10
	// maxEarly bounds the events kept during the handshake. A Gateway lists a node before it sends the hello.
	maxEarly = 16
)

// ErrTooLarge is wrapped by the error for a request over the Gateway's limit. Nothing was sent.
var ErrTooLarge = errors.New("too large for the Gateway")

// Conn is a client's connection to a Gateway. It is safe for concurrent use.
type Conn struct {
	Hello Hello

	ws *websocket.Conn
	// life bounds every read and write. The library closes the socket when the context of one ends,
	// so a caller's context must not reach it.
	life context.Context
	end  context.CancelCauseFunc
	// watchdog ends life when the Gateway has sent no byte for the span of patience.
	watchdog *time.Timer
	patience time.Duration
	early    []Frame // events that overtook the hello

	mu      sync.Mutex
	lastID  int
	waiting map[string]chan<- error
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
	c := &Conn{ws: ws, patience: handshakeTimeout, waiting: map[string]chan<- error{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.watchdog = time.AfterFunc(c.patience, func() { c.end(errors.New("the Gateway has gone silent")) })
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
				answer <- f.err()
			}
		}
	}
}

// Close says goodbye and releases the connection.
func (c *Conn) Close() {
	impatient := time.AfterFunc(closeTimeout, func() { c.end(io.ErrClosedPipe) })
	_ = c.ws.Close(websocket.StatusNormalClosure, "") // the Gateway may be gone already
	impatient.Stop()
	c.watchdog.Stop()
	c.end(io.ErrClosedPipe)
}

// Call sends a request and waits for the response. A refusal is an *Error.
func (c *Conn) Call(ctx context.Context, method string, params any) error {
	answer, err := c.start(method, params)
	if err != nil {
		return err
	}
	return c.await(ctx, answer)
}

// start sends a request. It blocks while the Gateway is not reading.
func (c *Conn) start(method string, params any) (<-chan error, error) {
	answer := make(chan error, 1)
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

func (c *Conn) await(ctx context.Context, answer <-chan error) error {
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.life.Done():
		return context.Cause(c.life)
	}
}

func (c *Conn) takeWaiter(id string) chan<- error {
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
	if len(data) <= pieceSize {
		return c.ws.Write(c.life, websocket.MessageText, data)
	}
	w, err := c.ws.Writer(c.life, websocket.MessageText)
	if err != nil {
		return err
	}
	for piece := range slices.Chunk(data, pieceSize) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return w.Close()
}

func (c *Conn) read() (f Frame, err error) {
	c.watchdog.Reset(c.patience)
	var text bytes.Buffer
	_, r, err := c.ws.Reader(c.life)
	for err == nil {
		if _, err = io.CopyN(&text, r, pieceSize); err == io.EOF { //nolint:errorlint // a wrapped EOF is the socket's
			if err = jscompat.Parse(text.Bytes(), &f); err != nil {
				err = fmt.Errorf("the Gateway sent a malformed frame: %w", err)
			}
			return f, err
		}
		c.watchdog.Reset(c.patience)
	}
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		err = fmt.Errorf("closed by the Gateway with code %d %q", closed.Code, closed.Reason)
	} else if errors.Is(err, io.EOF) {
		err = errors.New("the connection was cut")
	}
	return f, cmp.Or(context.Cause(c.life), err)
}
