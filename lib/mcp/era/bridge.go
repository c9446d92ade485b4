// Package era lets a client of one era of MCP reach a server of the other.
package era

import (
	"cmp"
	"context"
	"sync"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// Bridge wraps dial. The client's first request shows its era. If the server speaks that era,
// every message passes untouched; otherwise they are translated.
func Bridge(dial mcp.Dialer) mcp.Dialer { return BridgeWithin(dial, 0) }

// BridgeWithin is Bridge for a server that may ignore a request it does not know:
// one that leaves server/discover unanswered for this long counts as legacy.
func BridgeWithin(dial mcp.Dialer, patience time.Duration) mcp.Dialer {
	return func(client mcp.Receiver) (mcp.Conn, error) {
		var once sync.Once
		b := &bridge{dial: dial, patience: patience, client: mcp.Hooks{
			OnMessage: client.Receive,
			OnClose:   func(reason error) { once.Do(func() { client.Closed(reason) }) },
		}}
		b.ctx, b.cancel = context.WithCancel(context.Background())
		b.first = &line{receiver: b.client, ended: make(chan struct{})}
		var err error
		if b.first.Conn, err = dial(b.first); err != nil {
			return nil, err
		}
		return b, nil
	}
}

type bridge struct {
	dial     mcp.Dialer
	patience time.Duration
	client   mcp.Receiver
	first    *line // the connection on which the server's era is found out
	ctx      context.Context
	cancel   func()
	work     sync.WaitGroup

	mu       sync.Mutex
	inner    mcp.Conn // takes the client's messages, once the era is known
	deciding bool
	held     []*jsonrpc.Message
}

func (b *bridge) Send(m *jsonrpc.Message) {
	if conn := b.route(m); conn != nil {
		conn.Send(m)
	}
}

// route returns where m goes now, or nil if it has to wait for the decision.
func (b *bridge) route(m *jsonrpc.Message) mcp.Conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.inner != nil:
		return b.inner
	case b.ctx.Err() != nil:
	case b.deciding && !m.IsResponse():
		b.held = append(b.held, m)
	case m.IsRequest() && mcp.IsModern(m):
		b.deciding, b.held = true, append(b.held, m)
		b.work.Go(func() { b.settle(b.forModern(m)) })
	case m.IsRequest() && m.Method == mcp.MethodInitialize:
		b.deciding = true
		b.work.Go(func() { b.settle(b.forLegacy(m)) })
	default:
		return b.first
	}
	return nil
}

// settle sends the held messages, in order, to conn, and then opens the way to it.
// With an error instead it fails them, and the next request decides afresh.
func (b *bridge) settle(conn mcp.Conn, err error) {
	for {
		b.mu.Lock()
		held := b.held
		if b.held = nil; held == nil {
			b.inner, b.deciding = conn, false
		}
		b.mu.Unlock()
		if held == nil {
			return
		}
		for _, m := range held {
			if err == nil {
				conn.Send(m)
			} else if m.IsRequest() {
				b.client.Receive(jsonrpc.Failure(m.ID, err))
			}
		}
	}
}

// forLegacy offers the client's initialize to the server, and translates if only the modern era is spoken.
func (b *bridge) forLegacy(initialize *jsonrpc.Message) (mcp.Conn, error) {
	refusal := b.first.exchange(b.ctx, initialize, refusesLegacy)
	if refusal == nil || !refusesLegacy(refusal) {
		return b.first.attach(b.client), nil
	}
	if !unreachable(refusal) {
		u := newUpgrade(initialize)
		if found := b.discover(u.meta); found != nil && found.Result != nil && speaksModern(found) {
			conn := u.connect(b.first, b.client, found.Result)
			conn.Send(initialize)
			return conn, nil
		}
	}
	b.client.Receive(refusal)
	if conn := b.first.attach(b.client); refusal.Error == nil {
		return conn, nil
	}
	return nil, refusal.Err()
}

// refusesLegacy reads the answer to initialize: an error, or a revision that no legacy client knows.
func refusesLegacy(response *jsonrpc.Message) bool {
	return response.Error != nil || jsonrpc.Text(jsonrpc.Get(response.Result, "protocolVersion")) >= mcp.ModernVersion
}

// forModern asks the server for its revisions, and translates if it knows only legacy ones.
func (b *bridge) forModern(request *jsonrpc.Message) (mcp.Conn, error) {
	var meta jsonrpc.Raw
	for _, key := range []string{mcp.MetaCapabilities, mcp.MetaClientInfo} {
		meta = jsonrpc.Set(meta, mcp.Meta(request, key), key)
	}
	switch found := b.discover(meta); {
	case b.ctx.Err() != nil, found != nil && speaksModern(found):
		return b.first.attach(b.client), nil //nolint:nilerr // a connection that is closing needs no translation
	case found == nil: // some legacy servers die of an early request, or stop answering
		_ = b.first.Close() // Close reports the same outcome
		return newDowngrade(nil, b.dial, b.client), nil
	case unreachable(found):
		b.first.attach(b.client)
		return nil, found.Cause
	}
	return newDowngrade(b.first.redial, b.dial, b.client), nil
}

// discover returns the answer to server/discover, or nil.
func (b *bridge) discover(meta jsonrpc.Raw) *jsonrpc.Message {
	ctx := b.ctx
	if b.patience > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, b.patience)
		defer cancel()
	}
	params := jsonrpc.Set(nil, jsonrpc.Set(meta, jsonrpc.Quote(mcp.ModernVersion), mcp.MetaVersion), "_meta")
	probe := jsonrpc.Request(jsonrpc.Quote("ockit-discover"), mcp.MethodDiscover, params)
	return b.first.exchange(ctx, probe, func(*jsonrpc.Message) bool { return true })
}

// speaksModern reads the answer to server/discover. A modern server may also refuse us in its own terms.
func speaksModern(found *jsonrpc.Message) bool {
	versions := jsonrpc.Get(found.Result, "supportedVersions")
	if found.Code() == mcp.CodeBadVersion {
		versions = jsonrpc.Get(found.Error, "data", "supported")
	}
	for version := range jsonrpc.Elements(versions) {
		if jsonrpc.Text(version) >= mcp.ModernVersion {
			return true
		}
	}
	return false
}

// unreachable reports a failure that says nothing of the server's era.
func unreachable(response *jsonrpc.Message) bool {
	return response.Cause != nil && response.Code() == mcp.CodeUnavailable
}

func (b *bridge) Close() error {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.work.Wait()
	var err error
	if b.inner != nil && b.inner != mcp.Conn(b.first) {
		err = b.inner.Close()
	}
	return cmp.Or(err, b.first.Close())
}
