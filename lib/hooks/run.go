package hooks

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// Failure is a handler that threw, took too long or returned nonsense.
type Failure struct {
	Hook   Name
	Plugin string
	Err    error
}

func (f *Failure) Error() string {
	return fmt.Sprintf("%s handler of plugin %s failed: %v", f.Hook, f.Plugin, f.Err)
}

func (f *Failure) Unwrap() error { return f.Err }

// log quotes the cause, which is a plugin's text.
func (f *Failure) log() {
	log.Printf("%s handler of plugin %s failed: %.500q", f.Hook, f.Plugin, f.Err.Error())
}

// Run runs the handlers of a hook in turn, and decodes their merged result into one of the types of results.go,
// which it leaves alone if there is none. decidedBy is the plugin that blocked, cancelled or claimed.
//
// After an error the action must not go ahead: ctx has ended, or it is a [*Failure] of a hook that fails closed.
func (r *Runner) Run(ctx context.Context, hook Name, event, scope, result any) (decidedBy string, err error) {
	return r.RunOf(ctx, "", hook, event, scope, result)
}

// RunOf is Run for the handlers of one plugin, as [InboundClaim] wants. "" is every plugin.
func (r *Runner) RunOf(ctx context.Context, plugin string, hook Name, event, scope, result any) (decidedBy string, err error) {
	handlers := r.of(hook)
	if len(handlers) == 0 {
		return "", nil
	}
	if plugin != "" {
		handlers = slices.DeleteFunc(slices.Clone(handlers), func(h *handler) bool { return h.plugin != plugin })
	}
	out, err := r.fold(ctx, hook, handlers, encode(event), encode(scope))
	if err != nil {
		return "", err
	}
	if out.decider != nil {
		decidedBy = out.decider.plugin
	}
	return decidedBy, decode(out.sum, result)
}

// outcome is what the handlers of a hook came to.
type outcome struct {
	sum     raw
	decider *handler // the one that was terminal, or failed closed
	asker   *handler // the one whose requireApproval counts
}

func (r *Runner) fold(ctx context.Context, hook Name, handlers []*handler, event, scope raw) (outcome, error) {
	rule, out := rules()[hook], outcome{sum: raw("{}")}
	for _, h := range handlers {
		if !h.wants(event, scope) {
			continue
		}
		sum, err := r.call(ctx, h, event, scope)
		if err == nil {
			sum, err = rule.add(out.sum, sum)
		}
		if ctx.Err() != nil {
			return out, context.Cause(ctx)
		}
		if err != nil {
			failure := &Failure{hook, h.plugin, err}
			if failure.log(); rule.failClosed {
				return outcome{decider: h}, failure
			}
			continue
		}
		out.sum = sum
		if out.asker == nil && jsonrpc.Get(sum, "requireApproval") != nil {
			out.asker = h
		}
		if rule.terminal != "" && isTrue(jsonrpc.Get(sum, rule.terminal)) {
			out.decider = h
			break
		}
		if fed := jsonrpc.Get(sum, rule.feeds); rule.feeds != "" && fed != nil {
			event = jsonrpc.Set(event, fed, rule.feeds)
		}
	}
	return out, nil
}

// add merges one result. A block or a cancel stands even if the rest of its result is malformed.
func (r rule) add(sum, result raw) (raw, error) {
	if result == nil {
		return sum, nil
	}
	merged, err := r.merge(sum, result)
	if stop := jsonrpc.Get(result, r.terminal); err != nil && r.terminal != "" && isTrue(stop) {
		return jsonrpc.Set(sum, stop, r.terminal), nil
	}
	return merged, err
}

// call runs one handler within its time limit.
func (r *Runner) call(ctx context.Context, h *handler, event, scope raw) (raw, error) {
	limit := r.timeout(h)
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, errLate)
		defer cancel()
	}
	result, err := h.Run(ctx, event, scope)
	if err != nil && errors.Is(context.Cause(ctx), errLate) {
		return nil, fmt.Errorf("timed out after %v", limit)
	}
	return result, err
}

var errLate = errors.New("the handler's time is up")

// Notify runs the handlers of a hook that only observes, all at once, and waits for them. Failures are logged.
func (r *Runner) Notify(ctx context.Context, hook Name, event, scope any) {
	var running sync.WaitGroup
	r.each(hook, event, scope, func(h *handler, event, scope raw) {
		running.Go(func() { r.observe(ctx, h, event, scope) })
	})
	running.Wait()
}

// Post is Notify without the wait. The handlers get the values of ctx, and outlive it until Close.
func (r *Runner) Post(ctx context.Context, hook Name, event, scope any) {
	r.each(hook, event, scope, func(h *handler, event, scope raw) {
		r.background(ctx, h, func(ctx context.Context) { r.observe(ctx, h, event, scope) })
	})
}

func (r *Runner) each(hook Name, event, scope any, start func(h *handler, event, scope raw)) {
	if handlers := r.of(hook); len(handlers) > 0 {
		event, scope := encode(event), encode(scope)
		for _, h := range handlers {
			if h.wants(event, scope) {
				start(h, event, scope)
			}
		}
	}
}

func (r *Runner) observe(ctx context.Context, h *handler, event, scope raw) {
	if _, err := r.call(ctx, h, event, scope); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		(&Failure{h.Hook, h.plugin, err}).log()
	}
}

func encode(v any) raw {
	if v == nil {
		return raw("{}")
	}
	return jsonrpc.Encode(v)
}

func decode(data raw, v any) error { return jscompat.Parse(data, v) }
