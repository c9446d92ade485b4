package requester

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools"
)

const (
	resolveLimit = 10 * time.Second
	// recheckEvery leaves the resolver its time, so that a revoked credential is out of use within five minutes.
	recheckEvery = 5*time.Minute - resolveLimit
)

var errNotConnected = errors.New("the requester has no connection")

// person is a trusted requester, and the context of a resolver. An id means something only on its channel and account.
type person struct {
	Sender  string `json:"requesterSenderId"`
	Account string `json:"agentAccountId,omitzero"`
	Channel string `json:"messageChannel,omitzero"`
}

// A lease is one person's standing with the server.
type lease struct {
	person
	// turn is a lock on the rest, for which a caller can stop waiting.
	turn chan struct{}

	conn       *connection // nil if the resolver gave none
	resolvedBy *Resolver
	refusedRun string // the run that got none, and is not kept waiting a second time
	used       bool   // since the last recheck
	retired    bool
}

// use runs work on the connection of the requester of ctx. Its error holds no credential.
func (s *Server) use(ctx context.Context, work func(*mcp.Client) error) error {
	conn, err := s.borrow(ctx)
	if err != nil {
		return err
	}
	defer conn.giveBack()
	client, err := conn.ready(ctx)
	if err == nil {
		err = work(client)
	}
	if err == nil || ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return err
	}
	conn.doubted.Store(true) // perhaps its credentials have expired
	return fmt.Errorf("MCP server %q: %s", s.name, conn.redact(err.Error()))
}

// borrow returns a connection that must be given back.
func (s *Server) borrow(ctx context.Context) (*connection, error) {
	id := tools.IdentityOf(ctx)
	l, err := s.lock(ctx, person{strings.TrimSpace(id.Requester.SenderID), id.Requester.AccountID, id.Requester.Channel})
	if err != nil {
		return nil, err
	}
	defer func() { <-l.turn }()
	unchanged := l.resolvedBy == s.resolvers.of(s.name)
	if settled := l.conn != nil && l.conn.sound() || l.conn == nil && id.RunID != "" && id.RunID == l.refusedRun; !settled || !unchanged {
		if err := s.renew(ctx, l); err != nil {
			return nil, err
		}
	}
	if l.used = true; l.conn == nil {
		l.refusedRun = id.RunID
		return nil, errNotConnected
	}
	l.conn.lend()
	return l.conn, nil
}

// lock returns a person's lease, whose turn the caller then has.
func (s *Server) lock(ctx context.Context, who person) (*lease, error) {
	for l := s.leaseOf(who); l != nil; l = s.leaseOf(who) {
		select {
		case l.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if !l.retired {
			return l, nil
		}
		<-l.turn
	}
	return nil, errNotConnected
}

// leaseOf returns nil for nobody, and after Close.
func (s *Server) leaseOf(who person) *lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	if who.Sender == "" || s.life.Err() != nil {
		return nil
	}
	if s.leases[who] == nil {
		l := &lease{person: who, turn: make(chan struct{}, 1)}
		s.leases[who] = l
		s.work.Go(func() { s.keep(l) })
	}
	return s.leases[who]
}

// keep rechecks a lease for as long as it is in use, even in the middle of a call, and then retires it.
func (s *Server) keep(l *lease) {
	ticker := time.NewTicker(recheckEvery)
	defer ticker.Stop()
	for retired := false; !retired; {
		select {
		case <-ticker.C:
		case <-s.life.Done():
		}
		l.turn <- struct{}{}
		idle := !l.used && (l.conn == nil || l.conn.lent.Load() == 0)
		if retired = idle || s.renew(s.life, l) != nil; retired {
			s.retire(l)
		}
		l.used = false
		<-l.turn
	}
}

func (s *Server) retire(l *lease) {
	l.conn.end()
	l.retired = true
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leases, l.person)
}

// renew asks the resolver. The same answer keeps the connection, another replaces it, and none revokes it.
// If ctx ends first, nothing changes.
func (s *Server) renew(ctx context.Context, l *lease) error {
	resolver := s.resolvers.of(s.name)
	to, found := s.resolve(ctx, resolver, l.person)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	switch l.resolvedBy = resolver; {
	case !found:
		l.conn.end()
		l.conn = nil
	case l.conn != nil && l.conn.reaches(to):
		l.conn.doubted.Store(false)
	default:
		l.conn.endWhenFree()
		l.conn = s.connect(to)
	}
	return nil
}

// resolve takes a failure for a refusal. It logs no word of the resolver's, which may be a credential.
func (s *Server) resolve(caller context.Context, resolver *Resolver, who person) (to address, found bool) {
	if resolver == nil || s.life.Err() != nil {
		return to, false
	}
	ctx, cancel := context.WithTimeout(caller, resolveLimit)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	answer, err := resolver.Resolve(ctx, jsonrpc.Encode(who))
	if err == nil {
		return addressIn(answer)
	}
	if why := "an error"; !errors.Is(ctx.Err(), context.Canceled) {
		if ctx.Err() != nil {
			why = "a timeout"
		}
		log.Printf("MCP server %q: the connection resolver of plugin %s failed with %s", s.name, resolver.Plugin, why)
	}
	return to, false
}
