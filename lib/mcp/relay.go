package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
)

// drainLimit is how long a child gets to answer what is pending after its client's input has ended.
const drainLimit = 10 * time.Second

// Relay offers a server, under a policy, to the client that writes to in and reads from out. It returns
// when in has ended and the pending requests are answered, when nobody reads out, or when ctx ends; or with
// the reason if the server ends first. The connection is closed by then. A Read of in may still be blocked.
func Relay(ctx context.Context, in io.Reader, out io.Writer, dial Dialer, policy Policy) error {
	r := &relay{out: jsonrpc.NewWriter(out), closed: make(chan struct{})}
	r.ctx, r.end = context.WithCancelCause(ctx)
	defer r.end(nil)
	g, err := newGuard(dial, policy, r)
	if err != nil {
		return err
	}
	go r.pump(in, g)
	<-r.ctx.Done()
	cleanup := g.Close()
	select {
	case <-r.closed: // the last message has been written, however slow the reader
	case <-ctx.Done():
	}
	if err = context.Cause(r.ctx); ctx.Err() != nil || errors.Is(err, errFinished) {
		err = nil
		if child, ok := g.server.(*childConn); ok && r.drained.Load() != nil {
			err = child.failure()
		}
	}
	return cmp.Or(err, cleanup)
}

// errFinished ends a relay in which nothing went wrong.
var errFinished = errors.New("finished")

type relay struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	out     *jsonrpc.Writer
	closed  chan struct{}
	drained atomic.Pointer[guard] // set when the client's input has ended
}

func (r *relay) Receive(m *jsonrpc.Message) {
	if err := r.out.Write(m); errors.Is(err, syscall.EPIPE) {
		r.end(errFinished)
	} else if err != nil {
		r.end(err)
	}
	if server := r.drained.Load(); server != nil && m.IsRequest() {
		server.Send(jsonrpc.Failure(m.ID, jsonrpc.Errorf(CodeUnavailable, "the client's input has ended")))
	}
}

func (r *relay) Closed(reason error) {
	if exit, ok := errors.AsType[*ExitError](reason); ok && exit.Exit.Success() && r.drained.Load() != nil {
		reason = errFinished
	}
	r.end(reason)
	close(r.closed)
}

// pump carries the client's messages to the server.
func (r *relay) pump(in io.Reader, g *guard) {
	limit := cmp.Or(g.MaxFrame, DefaultMaxFrame)
	messages := jsonrpc.NewReader(in, limit)
	for r.ctx.Err() == nil {
		m, err := messages.Next()
		if err == nil {
			g.Send(m)
		} else if bad, ok := errors.AsType[*jsonrpc.LineError](err); ok {
			r.badLine(g, bad)
		} else if errors.Is(err, jsonl.ErrTooLong) {
			id, response := messages.Refused()
			if failure := jsonrpc.Failure(id, TooLarge("the client's message", limit)); response {
				g.Send(failure)
			} else {
				r.Receive(failure)
			}
		} else {
			r.drain(g, err)
		}
	}
}

func (r *relay) badLine(g *guard, bad *jsonrpc.LineError) {
	if m, err := jsonrpc.ParseBody(bad.Line); err == nil {
		g.Send(m)
	} else if len(bytes.TrimSpace(bad.Line)) > 0 {
		r.Receive(jsonrpc.Failure(jsonrpc.IDOf(bad.Line), bad))
	}
}

// drain waits for the answers that the client is still owed, and ends the relay.
func (r *relay) drain(g *guard, err error) {
	if !errors.Is(err, io.EOF) {
		r.end(err)
		return
	}
	r.drained.Store(g)
	if child, ok := g.server.(*childConn); ok {
		child.closeWrite()
		defer time.AfterFunc(drainLimit, func() { r.end(errors.New("the server neither answered nor exited after its input ended")) }).Stop()
	}
	g.whenIdle(func() { r.end(errFinished) })
	<-r.ctx.Done()
}
