package channel

import (
	"context"
	"errors"
	"maps"
	"sync"

	"ockit/lib/agent"
	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/tools/kit"
)

// maxQueued is how many payloads of a reply_dispatch handler may wait for the channel.
const maxQueued = 1024

// OfferTakeover adds the hook reply_dispatch to a user's turns, whether or not they come from a channel.
func OfferTakeover(k *kit.Kit, runner *agent.Runner) {
	k.Plugins().Extend(string(hooks.ReplyDispatch), func(ctx context.Context, _ *host.Plugin, _ jsonrpc.Raw) host.Members {
		return ctx.Value(dispatcherKey{}).(*dispatcher).scope()
	})
	runner.TakeOver = func(ctx context.Context, t *agent.Turn) (string, bool, error) {
		if !k.Hooks().Has(hooks.ReplyDispatch) {
			return "", false, nil
		}
		handled, err := takeOver(ctx, k.Hooks(), t)
		return "", handled, err
	}
}

type takeoverEvent struct {
	Message    message  `json:"ctx"`
	RunID      string   `json:"runId"`
	SessionKey string   `json:"sessionKey"`
	ToolsAllow []string `json:"toolsAllow,omitzero"`
	Channel    string   `json:"originatingChannel,omitzero"`
	To         string   `json:"originatingTo,omitzero"`
	AccountID  string   `json:"originatingAccountId,omitzero"`
	ThreadID   string   `json:"originatingThreadId,omitzero"`
	SendPolicy string   `json:"sendPolicy"`
}

func takeOver(ctx context.Context, runner *hooks.Runner, t *agent.Turn) (handled bool, err error) {
	d := &dispatcher{queue: make(chan func(), maxQueued), queued: newCounts(), failed: newCounts()}
	d.send = func(kind agent.ReplyKind, payload jsonrpc.Raw) error {
		_, err := t.Send(ctx, kind, payload)
		return err
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		for step := range d.queue {
			step()
		}
	})
	r := t.Route
	event := takeoverEvent{messageOf(t), t.RunID, t.SessionKey, t.ToolsAllow, r.Channel, r.ConversationID, r.AccountID, r.ThreadID, "allow"}
	var claim hooks.Claim
	_, err = runner.Run(context.WithValue(ctx, dispatcherKey{}, d), hooks.ReplyDispatch, event, jsonrpc.Raw(`{"dispatchKind":"agent"}`), &claim)
	d.mu.Lock()
	d.closed = true
	close(d.queue)
	d.mu.Unlock()
	sending.Wait()
	return claim.Handled, errors.Join(err, d.failure)
}

type dispatcherKey struct{}

// A dispatcher takes a handler's replies at once, and delivers them in order. It cannot deliver as it takes them,
// since the channel may be in the process that waits for the answer.
type dispatcher struct {
	send  func(agent.ReplyKind, jsonrpc.Raw) error
	queue chan func()

	mu             sync.Mutex
	closed         bool
	queued, failed counts
	failure        error // the last
}

// enqueue needs mu.
func (d *dispatcher) enqueue(step func()) bool {
	room := !d.closed && len(d.queue) < cap(d.queue)
	if room {
		d.queue <- step
	}
	return room
}

func (d *dispatcher) sender(kind agent.ReplyKind) host.Callback {
	return host.Callback{Style: host.Blocking, Run: func(_ context.Context, args host.Args) (any, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		taken := d.enqueue(func() {
			if err := d.send(kind, args.At(0).JSON); err != nil {
				d.mu.Lock()
				defer d.mu.Unlock()
				d.failed[kind], d.failure = d.failed[kind]+1, err
			}
		})
		if taken {
			d.queued[kind]++
		}
		return taken, nil
	}}
}

func (d *dispatcher) counter(of counts) host.Callback {
	return host.Callback{Style: host.Blocking, Run: func(context.Context, host.Args) (any, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		return maps.Clone(of), nil
	}}
}

func (d *dispatcher) waitForIdle(host.Args) error {
	idle := make(chan struct{})
	d.mu.Lock()
	taken := d.enqueue(func() { close(idle) })
	d.mu.Unlock()
	if !taken {
		return errors.New("the dispatcher is closed or full")
	}
	<-idle
	return nil
}

// scope returns the members of a handler's context. A turn ends by itself, so the notices of that have no effect.
func (d *dispatcher) scope() host.Members {
	ignored := host.Constant(nil)
	return host.Members{
		"cfg": host.OwnConfig(), "abortSignal": host.Signal{}, "recordProcessed": ignored, "markIdle": ignored,
		"dispatcher": host.Members{
			"sendFinalReply": d.sender(agent.Final), "sendBlockReply": d.sender(agent.Block), "sendToolResult": d.sender(agent.ToolResult),
			"getQueuedCounts": d.counter(d.queued), "getFailedCounts": d.counter(d.failed),
			"waitForIdle": host.Callback{Run: host.Void(d.waitForIdle)}, "markComplete": ignored,
		},
	}
}
