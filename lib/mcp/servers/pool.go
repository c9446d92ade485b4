package servers

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"ockit/lib/mcp"
)

// Pool connects to each of some servers when it is first needed, and again after it has ended.
// It is safe for concurrent use.
type Pool struct {
	// Connect opens a client. NewPool sets it; replace it before the first use to answer servers' requests.
	Connect func(ctx context.Context, name string, dial mcp.Dialer) (*mcp.Client, error)

	dialers map[string]mcp.Dialer
	ctx     context.Context
	cancel  func()
	work    sync.WaitGroup

	mu       sync.Mutex
	attempts map[string]*attempt
	err      error // cleanups that could not be confirmed
}

// attempt is one connection, from its dial to its end.
type attempt struct {
	ready  chan struct{}
	client *mcp.Client
	err    error
}

// NewPool returns a pool whose clients call themselves self. It starts nothing.
func NewPool(list []Server, o Options, self mcp.Implementation) *Pool {
	p := &Pool{dialers: map[string]mcp.Dialer{}, attempts: map[string]*attempt{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.Connect = func(ctx context.Context, _ string, dial mcp.Dialer) (*mcp.Client, error) {
		return mcp.Connect(ctx, dial, self)
	}
	for _, s := range list {
		p.dialers[s.Name] = s.Dialer(o)
	}
	return p
}

// Client returns the client of the named server, which stays the pool's to close. If ctx ends first,
// the server goes on starting, for the next caller. The error does not repeat the name.
func (p *Pool) Client(ctx context.Context, name string) (*mcp.Client, error) {
	a, err := p.attempt(name)
	if err != nil {
		return nil, err
	}
	select {
	case <-a.ready:
		return a.client, a.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *Pool) attempt(name string) (*attempt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	dial, a := p.dialers[name], p.attempts[name]
	switch {
	case dial == nil:
		return nil, fmt.Errorf("no server is named %q", name)
	case p.ctx.Err() != nil:
		return nil, mcp.ErrClosed
	case a == nil || a.ended():
		a = &attempt{ready: make(chan struct{})}
		p.attempts[name] = a
		p.work.Go(func() { p.keep(a, name, dial) })
	}
	return a, nil
}

func (a *attempt) opened() bool {
	select {
	case <-a.ready:
		return true
	default:
		return false
	}
}

func (a *attempt) ended() bool { return a.opened() && (a.err != nil || a.client.Err() != nil) }

// keep opens a connection and closes it when it ends, or the pool does.
func (p *Pool) keep(a *attempt, name string, dial mcp.Dialer) {
	a.client, a.err = p.Connect(p.ctx, name, dial)
	if close(a.ready); a.err != nil {
		return
	}
	select {
	case <-a.client.Done():
	case <-p.ctx.Done():
	}
	if err := a.client.Close(); err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.err = errors.Join(p.err, fmt.Errorf("server %q: %w", name, err))
	}
}

// Connected returns the clients that are open now.
func (p *Pool) Connected() (clients []*mcp.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.attempts {
		if a.opened() && !a.ended() {
			clients = append(clients, a.client)
		}
	}
	return clients
}

// Close ends every connection, all at once, and waits until their processes are gone.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.work.Wait()
	return p.err
}
