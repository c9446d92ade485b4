package protocol

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"ockit/lib/jsonrpc"
)

// backlog is how many messages may wait for a peer that is not reading, before senders wait too.
const backlog = 256

// Conn is one end of the protocol. It is safe for concurrent use.
type Conn struct {
	out   chan *jsonrpc.Message
	life  context.Context
	close context.CancelCauseFunc

	mu      sync.Mutex
	lastID  int64
	waiting map[int64]chan *jsonrpc.Message
}

// NewConn returns a Conn that writes to w until it is closed.
func NewConn(w io.Writer) *Conn {
	c := &Conn{out: make(chan *jsonrpc.Message, backlog), waiting: map[int64]chan *jsonrpc.Message{}}
	c.life, c.close = context.WithCancelCause(context.Background())
	go c.write(jsonrpc.NewWriter(w))
	return c
}

func (c *Conn) write(w *jsonrpc.Writer) {
	for {
		select {
		case m := <-c.out:
			_ = w.Write(m) // a peer that has gone shows on the reading side
		case <-c.life.Done():
			return
		}
	}
}

// Life ends when the Conn is closed, with the cause that Close was given.
func (c *Conn) Life() context.Context { return c.life }

// Close fails every call, now and later, with cause. The first cause counts.
func (c *Conn) Close(cause error) { c.close(cause) }

// Read takes messages from r until it ends or fails. It gives requests and notifications to serve, one at a
// time, and anything that is neither those nor an answer to junk, whose error ends the reading.
func (c *Conn) Read(r io.Reader, serve func(*jsonrpc.Message), junk func(line []byte) error) error {
	in := jsonrpc.NewReader(r, MaxMessageBytes)
	for {
		m, err := in.Next()
		if bad, ok := errors.AsType[*jsonrpc.LineError](err); ok {
			var text []byte
			text, m = bad.Salvage()
			err = junk(text)
		}
		switch {
		case err != nil || m == nil:
		case m.Method != "":
			serve(m)
		case !c.deliver(m):
			err = junk(m.Raw)
		}
		if err != nil {
			return err
		}
	}
}

// deliver reports whether m answers a request of ours, even one that was given up.
func (c *Conn) deliver(m *jsonrpc.Message) bool {
	id, err := strconv.ParseInt(string(m.ID), 10, 64)
	c.mu.Lock()
	defer c.mu.Unlock()
	if reply := c.waiting[id]; reply != nil {
		delete(c.waiting, id)
		reply <- m
	}
	return err == nil && 0 < id && id <= c.lastID
}

// Send queues a message, and waits while the peer is too far behind.
func (c *Conn) Send(ctx context.Context, m *jsonrpc.Message) error {
	if len(m.Raw) >= MaxMessageBytes {
		return fmt.Errorf("a message of %d bytes is over the limit of %d MiB", len(m.Raw), MaxMessageBytes>>20)
	}
	select {
	case c.out <- m:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.life.Done():
		return context.Cause(c.life)
	}
}

// Notify sends a notification, unless the peer is too far behind.
func (c *Conn) Notify(method string, params any) {
	select {
	case c.out <- jsonrpc.Notification(method, params):
	default:
	}
}

// Reply answers a request, and does nothing for a notification.
func (c *Conn) Reply(request *jsonrpc.Message, result any, err error) {
	if !request.IsRequest() {
		return
	}
	if err == nil {
		err = c.Send(c.life, jsonrpc.Response(request.ID, result))
	}
	if err != nil {
		_ = c.Send(c.life, jsonrpc.Failure(request.ID, err)) // it fails only once nobody listens
	}
}

// Call sends a request and returns its result. If ctx ends first, the peer is told.
func (c *Conn) Call(ctx context.Context, method string, params any) (jsonrpc.Raw, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	reply := make(chan *jsonrpc.Message, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.waiting[id] = reply
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, id)
	}()
	if err := c.Send(ctx, jsonrpc.Request(jsonrpc.Number(id), method, params)); err != nil {
		return nil, err
	}
	select {
	case m := <-reply:
		return m.Result, m.Err()
	case <-ctx.Done():
		c.Notify(MethodCancel, Cancel{ID: id})
		return nil, context.Cause(ctx)
	case <-c.life.Done():
	}
	select {
	case m := <-reply: // the peer's last words
		return m.Result, m.Err()
	default:
		return nil, context.Cause(c.life)
	}
}
