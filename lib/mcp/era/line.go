package era

import (
	"context"
	"sync"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// line is a connection whose receiver can change, because who should listen depends on the first answers.
type line struct {
	mcp.Conn
	ended chan struct{}

	mu       sync.Mutex
	receiver mcp.Receiver
	detached bool  // the end of the connection is kept for the next receiver
	reason   error // set before ended is closed
	awaited  *expectation
}

// expectation is a response that someone waits for.
type expectation struct {
	id     jsonrpc.Raw
	keep   func(*jsonrpc.Message) bool // whether to keep it from the receiver
	answer chan *jsonrpc.Message
}

// exchange sends a request as it is and returns its response, or nil if ctx or the line ends first.
// It leaves the line detached.
func (l *line) exchange(ctx context.Context, request *jsonrpc.Message, keep func(*jsonrpc.Message) bool) *jsonrpc.Message {
	answer := make(chan *jsonrpc.Message, 1)
	l.mu.Lock()
	l.awaited, l.detached = &expectation{request.ID, keep, answer}, true
	l.mu.Unlock()
	l.Send(request)
	select {
	case response := <-answer:
		return response
	case <-ctx.Done():
	case <-l.ended:
		if len(answer) > 0 {
			return <-answer
		}
	}
	return nil
}

// attach gives the line a receiver, which hears at once if it has ended.
func (l *line) attach(r mcp.Receiver) mcp.Conn {
	l.mu.Lock()
	l.receiver, l.detached = r, false
	reason := l.reason
	l.mu.Unlock()
	if reason != nil {
		r.Closed(reason)
	}
	return l
}

// redial is attach as a Dialer.
func (l *line) redial(r mcp.Receiver) (mcp.Conn, error) { return l.attach(r), nil }

func (l *line) Receive(m *jsonrpc.Message) {
	l.mu.Lock()
	receiver, awaited := l.receiver, l.awaited
	mine := awaited != nil && m.IsResponse() && jsonrpc.SameID(m.ID, awaited.id)
	if mine {
		l.awaited = nil
	}
	l.mu.Unlock()
	if !mine || !awaited.keep(m) {
		receiver.Receive(m)
	}
	if mine {
		awaited.answer <- m
	}
}

func (l *line) Closed(reason error) {
	l.mu.Lock()
	receiver, detached := l.receiver, l.detached
	l.reason = reason
	close(l.ended)
	l.mu.Unlock()
	if !detached {
		receiver.Closed(reason)
	}
}
