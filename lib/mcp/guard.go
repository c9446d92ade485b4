package mcp

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/jsonrpc"
)

// The limits of a Policy whose fields are zero.
const (
	DefaultMaxPending = 1024
	DefaultStartup    = time.Minute
	DefaultTimeout    = 30 * time.Minute
)

// Policy is what a guard enforces. The zero Policy has the default limits and allows every tool.
type Policy struct {
	// MaxFrame limits a message from the client of a Relay or an HTTP server.
	MaxFrame   int
	MaxPending int
	// Startup is the time to answer initialize or server/discover.
	Startup time.Duration
	// Timeout is the time to answer any other request. Progress restarts it; a subscription has none.
	Timeout time.Duration
	// Strict makes every timeout retire the connection, as one of initialize always does.
	Strict bool
	Tools  Filter
	Trace  *Trace
}

// Guard wraps dial in a policy. Every request then gets exactly one response: the server's, byte for byte,
// or an error if it is refused, takes too long, or outlives the server.
func Guard(dial Dialer, policy Policy) Dialer {
	return func(r Receiver) (Conn, error) {
		g, err := newGuard(dial, policy, r)
		if err != nil {
			return nil, err
		}
		return g, nil
	}
}

type guard struct {
	Policy
	client Receiver
	server Conn
	trace  *tracer
	// delivering counts the messages that may have left pending but not yet reached the client.
	delivering atomic.Int32

	mu      sync.Mutex
	pending map[string]*admission // by the bytes of the id
	expired map[string]bool       // ids whose late response must not follow our error
	timer   *time.Timer           // one for all, since setting a timer can cost a wake-up
	due     time.Time             // when timer fires; zero if it is not set
	idle    func()                // called when no request is left but subscriptions
	err     error
}

// admission is a pending request. It keeps no view of the message, which may be large.
type admission struct {
	id, method, token string
	began, deadline   time.Time // a zero deadline is none
}

func newGuard(dial Dialer, policy Policy, client Receiver) (*guard, error) {
	policy.MaxPending = cmp.Or(policy.MaxPending, DefaultMaxPending)
	policy.Startup, policy.Timeout = cmp.Or(policy.Startup, DefaultStartup), cmp.Or(policy.Timeout, DefaultTimeout)
	g := &guard{Policy: policy, client: client, trace: policy.Trace.open(), pending: map[string]*admission{}, expired: map[string]bool{}}
	g.timer = time.AfterFunc(time.Hour, g.expire)
	g.timer.Stop()
	var err error
	if g.server, err = dial(g); err != nil {
		g.trace.closed(err)
	}
	return g, err
}

func (g *guard) Send(batch *jsonrpc.Message) {
	_, direct := g.server.(*childConn)
	screen(batch, direct, g.admit, g.server.Send)
}

func (g *guard) Receive(batch *jsonrpc.Message) {
	g.delivering.Add(1)
	defer g.delivered()
	screen(batch, true, g.release, g.client.Receive)
}

// screen passes on what check makes of each message, which is nil to drop it.
// If whole is set, a batch that needs no change stays one.
func screen(m *jsonrpc.Message, whole bool, check func(*jsonrpc.Message) *jsonrpc.Message, pass func(*jsonrpc.Message)) {
	if m.Batch == nil {
		if m = check(m); m != nil {
			pass(m)
		}
		return
	}
	var checked []*jsonrpc.Message
	for _, part := range m.Batch {
		out := check(part)
		if whole = whole && out == part; out != nil {
			checked = append(checked, out)
		}
	}
	if whole {
		pass(m)
		return
	}
	for _, part := range checked {
		pass(part)
	}
}

// admit checks a message on its way to the server.
func (g *guard) admit(m *jsonrpc.Message) *jsonrpc.Message {
	g.trace.message(fromClient, m, nil)
	err := g.Tools.check(m)
	if err == nil && m.IsRequest() {
		err = g.enter(m)
	} else if m.Method == NotifyCancelled {
		g.leave(jsonrpc.Get(m.Params, "requestId"))
	}
	if err == nil {
		return m
	}
	if m.IsRequest() {
		g.refuse(&admission{id: string(m.ID), method: m.Method, began: time.Now()}, err)
	}
	return nil
}

func (g *guard) refuse(a *admission, err error) {
	failure := jsonrpc.Failure(jsonrpc.Raw(a.id), err)
	g.trace.message(fromProxy, failure, a)
	g.client.Receive(failure)
}

func (g *guard) enter(m *jsonrpc.Message) error {
	a := &admission{id: string(m.ID), method: m.Method, token: string(Meta(m, "progressToken")), began: time.Now()}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.err != nil:
		return g.err
	case g.pending[a.id] != nil:
		return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "request id %s is already in use", a.id)
	case len(g.pending) >= g.MaxPending:
		return jsonrpc.Errorf(CodeUnavailable, "too many pending requests: the limit is %d", g.MaxPending)
	}
	g.pending[a.id] = a
	delete(g.expired, a.id)
	if a.method != MethodListen {
		a.deadline = a.began.Add(g.allowance(a))
		g.wakeAt(a.deadline)
	}
	return nil
}

func (g *guard) allowance(a *admission) time.Duration {
	if a.method == MethodInitialize || a.method == MethodDiscover {
		return g.Startup
	}
	return g.Timeout
}

func (g *guard) wakeAt(deadline time.Time) {
	if g.due.IsZero() || deadline.Before(g.due) {
		g.due = deadline
		g.timer.Reset(time.Until(deadline))
	}
}

// leave removes a pending request and returns it. late says that it has been answered by us.
func (g *guard) leave(id jsonrpc.Raw) (a *admission, late bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if a = g.pending[string(id)]; a == nil && !g.expired[string(id)] {
		for _, candidate := range g.pending {
			if jsonrpc.SameID(id, jsonrpc.Raw(candidate.id)) && (a == nil || candidate.began.Before(a.began)) {
				a = candidate
			}
		}
	}
	if a == nil {
		return nil, g.err != nil || g.expired[string(id)]
	}
	delete(g.pending, a.id)
	return a, false
}

// release checks a message on its way to the client.
func (g *guard) release(m *jsonrpc.Message) *jsonrpc.Message {
	if !m.IsResponse() {
		g.trace.message(fromServer, m, nil)
		if m.Method == NotifyProgress {
			g.extend(jsonrpc.Get(m.Params, "progressToken"))
		}
		return m
	}
	a, late := g.leave(m.ID)
	g.trace.message(fromServer, m, a)
	if late {
		return nil
	}
	if a != nil && a.id != string(m.ID) {
		m = m.With(jsonrpc.Raw(a.id), "id")
	}
	if a == nil || a.method == MethodListTools {
		m = g.Tools.narrow(m)
	}
	return m
}

func (g *guard) extend(token jsonrpc.Raw) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, a := range g.pending {
		if a.token != "" && a.token == string(token) && !a.deadline.IsZero() {
			a.deadline = time.Now().Add(g.allowance(a))
		}
	}
}

func (g *guard) expire() {
	g.delivering.Add(1)
	defer g.delivered()
	for _, a := range g.overdue() {
		err := jsonrpc.Errorf(CodeUnavailable, "%s timed out after %v", a.method, g.allowance(a))
		g.refuse(a, err)
		if g.Strict || a.method == MethodInitialize {
			g.retire(err)
		} else {
			g.server.Send(Cancellation(jsonrpc.Raw(a.id), "timed out"))
		}
	}
}

func (g *guard) retire(reason error) {
	if child, ok := g.server.(*childConn); ok {
		child.retire(reason)
	}
	g.Closed(reason)
}

func (g *guard) overdue() (late []*admission) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.due = time.Time{}
	if len(g.expired) > g.MaxPending {
		clear(g.expired) // a server that honours cancellation never sends the responses that these await
	}
	for id, a := range g.pending {
		if a.deadline.IsZero() {
			continue
		}
		if time.Until(a.deadline) > 0 {
			g.wakeAt(a.deadline)
			continue
		}
		delete(g.pending, id)
		g.expired[id], late = true, append(late, a)
	}
	return late
}

// whenIdle calls f once every request that can end by itself has been answered.
func (g *guard) whenIdle(f func()) {
	g.mu.Lock()
	g.idle = f
	g.mu.Unlock()
	g.checkIdle()
}

func (g *guard) delivered() {
	g.delivering.Add(-1)
	g.checkIdle()
}

func (g *guard) checkIdle() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.idle == nil || g.err != nil || g.delivering.Load() > 0 {
		return
	}
	for _, a := range g.pending {
		if a.method != MethodListen {
			return
		}
	}
	g.idle()
	g.idle = nil
}

func (g *guard) Closed(reason error) {
	g.mu.Lock()
	if g.err != nil {
		g.mu.Unlock()
		return
	}
	pending := g.pending
	g.err, g.pending = reason, nil
	g.timer.Stop()
	g.mu.Unlock()
	// A Peer fails its own calls after it has noted the end, so that a caller who retries gets a new connection.
	if _, isPeer := g.client.(*Peer); !isPeer {
		for _, a := range pending {
			g.refuse(a, reason)
		}
	}
	g.trace.closed(reason)
	g.client.Closed(reason)
}

func (g *guard) Close() error { return g.server.Close() }
