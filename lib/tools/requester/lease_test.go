package requester

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/tools"
)

func clocked(t *testing.T, resolve func(context.Context, jsonrpc.Raw) (jsonrpc.Raw, error)) *Server {
	t.Helper()
	var resolvers Resolvers
	resolvers.Set([]Resolver{{"mail", "mail", resolve}})
	s := NewServer("mail", jsonrpc.Raw("{}"), &resolvers, func() {})
	t.Cleanup(s.Close)
	return s
}

func TestASlowResolverCostsARunTenSecondsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := clocked(t, func(ctx context.Context, _ jsonrpc.Raw) (jsonrpc.Raw, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		start := time.Now()
		for _, run := range []string{"1", "1", "2"} {
			_, err := s.borrow(tools.WithIdentity(t.Context(), tools.Identity{RunID: run, Requester: tools.Requester{SenderID: "alice"}}))
			if !errors.Is(err, errNotConnected) {
				t.Error(err)
			}
		}
		if time.Since(start) != 20*time.Second {
			t.Errorf("took %v", time.Since(start))
		}
	})
}

func TestALeaseIsRecheckedWithinFiveMinutesUntilItIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int32
		s := clocked(t, func(context.Context, jsonrpc.Raw) (jsonrpc.Raw, error) {
			asked.Add(1)
			time.Sleep(time.Second)
			return jsonrpc.Raw(`{"url":"not one to dial"}`), nil
		})
		conn, err := s.borrow(as("alice", ""))
		if err != nil {
			t.Fatal(err)
		}
		conn.giveBack()
		if time.Sleep(5*time.Minute - time.Second); asked.Load() != 2 {
			t.Errorf("asked %d times in five minutes", asked.Load())
		}
		time.Sleep(time.Hour)
		s.mu.Lock()
		defer s.mu.Unlock()
		if asked.Load() != 2 || len(s.leases) != 0 {
			t.Errorf("asked %d times, and has %d leases", asked.Load(), len(s.leases))
		}
	})
}
