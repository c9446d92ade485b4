// Package remote reaches an MCP server over HTTP: Streamable HTTP of both eras, and the older HTTP+SSE.
//
// It repeats a request only after a refusal, which proves that it did not run. A call whose answer is lost,
// and cannot be resumed, fails.
package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"sync"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mirror"
)

const (
	// noticeLimit bounds the delivery of a notification, which holds up the messages behind it.
	noticeLimit = 30 * time.Second
	// farewellLimit bounds what is still sent after Close.
	farewellLimit = 2 * time.Second
)

// Endpoint is a remote server.
type Endpoint struct {
	URL string
	// Transport adds whatever headers and credentials the server needs. Nil means http.DefaultTransport.
	Transport http.RoundTripper
	MaxFrame  int // zero means mcp.DefaultMaxFrame
	// SSE tries HTTP+SSE first. Without it, that is tried when the server refuses Streamable HTTP.
	SSE bool
	// Quiet logs nothing, since what a server says may quote its credentials.
	Quiet bool
}

// ParseURL checks the address of a server. Its error leaves the address out, which may hold a secret.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the server's URL must be a valid one that starts with http:// or https://")
	}
	return u, nil
}

// Dial is the Dialer of the endpoint. Nothing is sent before the first message.
func (e Endpoint) Dial(r mcp.Receiver) (mcp.Conn, error) {
	u, err := ParseURL(e.URL)
	if err != nil {
		return nil, err
	}
	c := &conn{url: u, sseFirst: e.SSE, maxFrame: cmp.Or(e.MaxFrame, mcp.DefaultMaxFrame), receiver: r, calls: map[string]*call{}, turn: make(chan struct{})}
	if c.logf = log.Printf; e.Quiet {
		c.logf = func(string, ...any) {}
	}
	c.http = &http.Client{Transport: e.Transport, CheckRedirect: c.checkRedirect}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	close(c.turn)
	return c, nil
}

type conn struct {
	url      *url.URL
	http     *http.Client
	maxFrame int
	sseFirst bool
	logf     func(format string, args ...any)
	receiver mcp.Receiver
	tools    mirror.Tools
	ctx      context.Context
	cancel   func()
	closing  sync.Once
	renewing sync.Mutex // held while a lost session is replaced

	mu      sync.Mutex
	turn    chan struct{} // closed when the messages so far have left, in order
	calls   map[string]*call
	session *session           // nil in the modern era
	setUp   []*jsonrpc.Message // the requests that made the session what it is
}

// call is a request that awaits its response.
type call struct {
	request *jsonrpc.Message
	modern  bool
	deliver func(*jsonrpc.Message)
	ctx     context.Context // ends when nothing more is awaited
	end     func()
}

// checkRedirect keeps our headers from another origin, and a POST from turning into a GET.
func (c *conn) checkRedirect(next *http.Request, via []*http.Request) error {
	if !sameOrigin(next.URL, c.url) || next.Method != via[0].Method || len(via) > 5 {
		return fmt.Errorf("the server redirects to %s://%s%s; use that URL if you trust it", next.URL.Scheme, next.URL.Host, next.URL.Path)
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

func (c *conn) Send(m *jsonrpc.Message) {
	switch {
	case m.IsResponse(): // the request at the head of the queue may be waiting for it
		go c.tell(c.current(), m)
	case m.IsRequest() && m.Method == mcp.MethodInitialize:
		pending := c.expect(m, nil)
		c.inTurn(func() { c.begin(pending) })
	case m.IsRequest():
		pending := c.expect(m, nil)
		c.inTurn(func() { go c.run(pending) })
	case m.Method == mcp.NotifyCancelled:
		c.withdraw(m)
	default:
		c.inTurn(func() { c.tell(c.current(), m) })
	}
}

// inTurn runs f after those before it.
func (c *conn) inTurn(f func()) {
	done := make(chan struct{})
	c.mu.Lock()
	before := c.turn
	c.turn = done
	c.mu.Unlock()
	go func() {
		defer close(done)
		<-before
		f()
	}()
}

// expect registers a request. Its response goes to deliver, or else to the receiver.
func (c *conn) expect(request *jsonrpc.Message, deliver func(*jsonrpc.Message)) *call {
	pending := &call{request: request, modern: mcp.IsModern(request), deliver: deliver}
	if deliver == nil {
		pending.deliver = c.receiver.Receive
	}
	pending.ctx, pending.end = context.WithCancel(c.ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[string(request.ID)] = pending
	return pending
}

// take removes the call with an id, and returns it or nil.
func (c *conn) take(id jsonrpc.Raw) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	pending := c.calls[string(id)]
	if pending == nil {
		for _, other := range c.calls {
			if jsonrpc.SameID(id, other.request.ID) {
				pending = other
			}
		}
	}
	if pending != nil {
		delete(c.calls, string(pending.request.ID))
	}
	return pending
}

// withdraw cancels a call. In the modern era, closing its stream says so.
func (c *conn) withdraw(cancellation *jsonrpc.Message) {
	pending := c.take(jsonrpc.Get(cancellation.Params, "requestId"))
	if pending == nil {
		return
	}
	if pending.modern || pending.request.Method == mcp.MethodInitialize {
		pending.end()
		return
	}
	c.inTurn(func() {
		c.tell(c.current(), cancellation)
		pending.end()
	})
}

// dispatch passes on what the server has sent.
func (c *conn) dispatch(batch *jsonrpc.Message) {
	for m := range batch.Each() {
		if !m.IsResponse() {
			c.receiver.Receive(m)
		} else if pending := c.take(m.ID); pending != nil {
			c.settle(pending, m)
		}
	}
}

// fail answers a call with err, unless it has been answered or withdrawn.
func (c *conn) fail(pending *call, err error) {
	if err == nil || pending.ctx.Err() != nil {
		return
	}
	failure := jsonrpc.Failure(pending.request.ID, err)
	if _, theirs := errors.AsType[relayed](err); theirs {
		failure.Cause = nil
	}
	c.mu.Lock()
	mine := c.calls[string(failure.ID)] == pending
	if mine {
		delete(c.calls, string(failure.ID))
	}
	c.mu.Unlock()
	if mine {
		c.settle(pending, failure)
	}
}

func (c *conn) settle(pending *call, response *jsonrpc.Message) {
	pending.deliver(c.observe(pending, response))
	pending.end()
}

// ask makes a request of our own, through send, and returns its response.
func (c *conn) ask(request *jsonrpc.Message, send func(*call) error) (*jsonrpc.Message, error) {
	answer := make(chan *jsonrpc.Message, 1)
	pending := c.expect(request.With(jsonrpc.Quote("ockit-"+rand.Text()), "id"), func(m *jsonrpc.Message) { answer <- m })
	defer time.AfterFunc(mcp.DefaultStartup, func() { c.fail(pending, unavailable("%s timed out", request.Method)) }).Stop()
	c.fail(pending, send(pending))
	select {
	case response := <-answer:
		return response, response.Err()
	case <-c.ctx.Done():
		return nil, mcp.ErrClosed
	}
}

func (c *conn) Close() error {
	c.closing.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), farewellLimit)
		defer cancel()
		flushed := make(chan struct{})
		c.inTurn(func() { close(flushed) })
		select {
		case <-flushed:
		case <-time.After(farewellLimit / 2):
		}
		c.cancel()
		if s := c.current(); s != nil && s.id != "" {
			if response, err := c.do(ctx, http.MethodDelete, s, nil, nil); err == nil {
				response.Body.Close()
			}
		}
		c.receiver.Closed(mcp.ErrClosed)
	})
	return nil
}

// unavailable is the error for a server that could not be asked, or whose answer was lost.
func unavailable(format string, args ...any) error {
	return jsonrpc.Errorf(mcp.CodeUnavailable, format, args...)
}
