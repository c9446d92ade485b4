package mcp

import (
	"context"
	"sync"

	"ockit/lib/jsonrpc"
)

// Peer is one end of a conversation in which we take part, as a client or as a server. It numbers its own
// requests, so any number of callers can share it, and it runs the other side's requests. It is a Receiver.
// Set the fields before the first message.
type Peer struct {
	// Send carries a message to the other side.
	Send func(*jsonrpc.Message)
	// Handle answers a request, on a goroutine of its own; ctx ends if the request is cancelled. The result
	// is anything that jsonrpc.Encode takes, or a *jsonrpc.Message: a response to pass on. If Handle is nil,
	// only ping is answered.
	Handle func(ctx context.Context, request *jsonrpc.Message) (result any, err error)
	// Notify, if set, gets the notifications that concern no request of ours.
	Notify func(*jsonrpc.Message)

	mu      sync.Mutex
	next    int64
	calls   map[int64]call
	running map[string]*context.CancelFunc
	err     error
	done    chan struct{}
}

// call is a request of ours that awaits its response.
type call struct {
	id, token jsonrpc.Raw // the caller's own, which ours replaced
	wantsLog  bool
	listens   bool
	sink      func(*jsonrpc.Message)
}

// Begin sends a request under an id of the peer's. The sink gets its progress, log and subscription
// notifications and then one response, all in the caller's terms. withdraw cancels it at the other side.
func (p *Peer) Begin(request *jsonrpc.Message, sink func(*jsonrpc.Message)) (withdraw func()) {
	meta := jsonrpc.Get(request.Params, "_meta")
	c := call{request.ID, jsonrpc.Get(meta, "progressToken"), jsonrpc.Get(meta, MetaLogLevel) != nil, request.Method == MethodListen, sink}
	n, err := p.register(c)
	if err != nil {
		sink(jsonrpc.Failure(c.id, err))
		return func() {}
	}
	id := jsonrpc.Number(n)
	if c.token != nil {
		request = request.With(id, "params", "_meta", "progressToken")
	}
	p.Send(request.With(id, "id"))
	return func() {
		if _, pending := p.take(n); pending {
			p.Send(Cancellation(id, "the caller stopped waiting"))
		}
	}
}

// Forward is Begin with a wait for the response. It fails only if ctx ends. related may be nil.
func (p *Peer) Forward(ctx context.Context, request *jsonrpc.Message, related func(*jsonrpc.Message)) (*jsonrpc.Message, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	answer := make(chan *jsonrpc.Message, 1)
	withdraw := p.Begin(request, func(m *jsonrpc.Message) {
		if m.IsResponse() {
			answer <- m
		} else if related != nil {
			related(m)
		}
	})
	select {
	case response := <-answer:
		return response, nil
	case <-ctx.Done():
		withdraw()
		return nil, context.Cause(ctx)
	}
}

// Call makes a request and returns its result. An error from the other side is a *jsonrpc.Error.
func (p *Peer) Call(ctx context.Context, method string, params any) (jsonrpc.Raw, error) {
	response, err := p.Forward(ctx, AskingFor(ctx).Sign(jsonrpc.Request(jsonrpc.Number(0), method, params)), nil)
	if err != nil {
		return nil, err
	}
	return response.Result, response.Err()
}

func (p *Peer) register(c call) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return 0, p.err
	}
	if p.calls == nil {
		p.calls = map[int64]call{}
	}
	p.calls[p.next] = c
	p.next++
	return p.next - 1, nil
}

func (p *Peer) take(n int64) (call, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, ok := p.calls[n]
	delete(p.calls, n)
	return c, ok
}

// Receive takes a message from the other side.
func (p *Peer) Receive(batch *jsonrpc.Message) {
	for m := range batch.Each() {
		switch {
		case m.IsResponse():
			p.settle(m)
		case m.IsRequest():
			p.run(m)
		case m.Method == NotifyCancelled && p.cancel(jsonrpc.Get(m.Params, "requestId")):
		case !p.relate(m) && p.Notify != nil:
			p.Notify(m)
		}
	}
}

func (p *Peer) settle(response *jsonrpc.Message) {
	n, ok := safeInteger(response.ID)
	if !ok {
		return
	}
	if c, pending := p.take(n); pending {
		if c.listens && response.Result != nil {
			response = response.With(c.id, "result", "_meta", MetaSubscription)
		}
		c.sink(response.With(c.id, "id"))
	}
}

// relate gives a notification to the call that it belongs to, and reports whether it belongs to any.
func (p *Peer) relate(m *jsonrpc.Message) bool {
	switch subscription := Meta(m, MetaSubscription); {
	case m.Method == NotifyProgress:
		if c := p.find(jsonrpc.Get(m.Params, "progressToken")); c.token != nil {
			c.sink(m.With(c.token, "params", "progressToken"))
		}
		return true
	case subscription != nil:
		if c := p.find(subscription); c.listens {
			c.sink(m.With(c.id, "params", "_meta", MetaSubscription))
		}
		return true
	case m.Method == NotifyLog:
		// A log line names no request. It must not reach a stranger, so it needs a sole claimant.
		if claimants := p.loggers(); len(claimants) == 1 {
			claimants[0].sink(m)
			return true
		}
	}
	return false
}

func (p *Peer) find(id jsonrpc.Raw) call {
	n, ok := safeInteger(id)
	if !ok {
		return call{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls[n]
}

func (p *Peer) loggers() (found []call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.calls {
		if c.wantsLog && !c.listens {
			found = append(found, c)
		}
	}
	return found
}

func (p *Peer) run(request *jsonrpc.Message) {
	ctx, cancel := context.WithCancel(context.Background())
	key := string(request.ID)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		cancel()
		return
	}
	if p.running == nil {
		p.running = map[string]*context.CancelFunc{}
	}
	p.running[key] = &cancel
	go func() {
		defer cancel()
		response := p.answer(ctx, request)
		p.mu.Lock()
		if p.running[key] == &cancel {
			delete(p.running, key)
		}
		p.mu.Unlock()
		if ctx.Err() == nil { // a cancelled request gets no response
			p.Send(response)
		}
	}()
}

func (p *Peer) answer(ctx context.Context, request *jsonrpc.Message) *jsonrpc.Message {
	var result any
	var err error
	if p.Handle != nil {
		result, err = p.Handle(ctx, request)
	} else if request.Method != MethodPing {
		err = NotFound()
	}
	if err != nil {
		return jsonrpc.Failure(request.ID, err)
	}
	if response, ok := result.(*jsonrpc.Message); ok {
		return response
	}
	return jsonrpc.Response(request.ID, result)
}

func (p *Peer) cancel(id jsonrpc.Raw) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	cancel := p.running[string(id)]
	if cancel != nil {
		(*cancel)()
	}
	return cancel != nil
}

// Closed fails every request of ours, now and later, and cancels those of the other side.
// The first reason stays.
func (p *Peer) Closed(reason error) {
	done := p.doneChan()
	p.mu.Lock()
	if p.err != nil {
		p.mu.Unlock()
		return
	}
	calls := p.calls
	p.err, p.calls = reason, nil
	for _, cancel := range p.running {
		(*cancel)()
	}
	close(done)
	p.mu.Unlock()
	for _, c := range calls {
		c.sink(jsonrpc.Failure(c.id, reason))
	}
}

// Done is closed when the conversation has ended.
func (p *Peer) Done() <-chan struct{} { return p.doneChan() }

func (p *Peer) doneChan() chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done == nil {
		p.done = make(chan struct{})
	}
	return p.done
}

// Err returns why the conversation has ended, or nil.
func (p *Peer) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}
