package tools

import (
	"context"
	"testing"
	"testing/synctest"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

func TestTimeLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &Tool{Tool: mcp.Tool{Name: "slow"}, Run: func(ctx context.Context, _ jsonrpc.Raw) (Result, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}}
		starting := Source{Prefix: "late__", List: func(ctx context.Context) ([]*Tool, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}}
		set := Set{Sources: []Source{starting, Fixed(slow)}}
		if listed, err := set.List(t.Context()); len(listed) != 1 || err == nil {
			t.Errorf("listed %v, %v", listed, err)
		}
		if _, err := set.Call(t.Context(), "slow", nil); *Classify(err) != (Error{Type: Timeout, Message: "slow did not finish within 30s"}) {
			t.Errorf("got %v", err)
		}
	})
}
