package mcp

import (
	"sync"

	"ockit/lib/jsonrpc"
)

// Dial makes p the client of a new connection, which the caller closes.
func (p *Peer) Dial(dial Dialer) (Conn, error) {
	var conn Conn
	dialed := make(chan struct{}) // a server may speak before dial has returned
	p.Send = func(m *jsonrpc.Message) {
		<-dialed
		if conn != nil {
			conn.Send(m)
		}
	}
	defer close(dialed)
	conn, err := dial(p)
	return conn, err
}

// Accept makes p the server of a connection within this process, as a Dialer would return it.
// Closing the connection calls free, which may be nil.
func (p *Peer) Accept(client Receiver, free func() error) Conn {
	p.Send = client.Receive
	return accepted{p, sync.OnceValue(func() (err error) {
		p.Closed(ErrClosed)
		if free != nil {
			err = free()
		}
		client.Closed(ErrClosed)
		return err
	})}
}

type accepted struct {
	server *Peer
	close  func() error
}

func (a accepted) Send(m *jsonrpc.Message) { a.server.Receive(m) }
func (a accepted) Close() error            { return a.close() }

// Hooks is a Receiver made of two functions.
type Hooks struct {
	OnMessage func(*jsonrpc.Message)
	OnClose   func(error)
}

// Receive calls OnMessage.
func (h Hooks) Receive(m *jsonrpc.Message) { h.OnMessage(m) }

// Closed calls OnClose.
func (h Hooks) Closed(reason error) { h.OnClose(reason) }
