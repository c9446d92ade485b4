package host

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"ockit/lib/codemode"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// ErrOutOfTime makes a cell time out, and not abort, if it is the cause of its context's end.
var ErrOutOfTime = errors.New("out of time")

var errNotReplaySafe = codemode.Invalid("restart-safe code mode cannot call tools or use saved results.")

// A run is a cell as its host sees it. One goroutine at a time drives it.
type run struct {
	host        *Host
	id          string
	source      string
	restartSafe bool
	unattended  bool            // no client awaits an answer in time, so each step may take the whole timeout
	ctx         context.Context // of its calls, which may outlive one exec or wait
	cancel      context.CancelFunc

	step       codemode.Result // the last
	out        []codemode.Request
	timers     []timer // the next first
	inbox      inbox
	output     transcript
	dispatched bool
}

type timer struct {
	id  string
	due time.Time
}

func (h *Host) newRun(ctx context.Context, restartSafe bool) *run {
	r := &run{host: h, id: "cm_" + uuid.NewString(), restartSafe: restartSafe}
	r.ctx, r.cancel = context.WithCancel(mcp.For(h.ctx, mcp.AskingFor(ctx)))
	r.inbox.room, r.inbox.filled = h.limits.DataBytes(), make(chan struct{}, 1)
	r.output = transcript{limit: h.limits.MaxOutputBytes, all: codemode.NoOutput}
	return r
}

func (r *run) start(ctx context.Context, program codemode.Program) {
	h := r.host
	deadline := time.Now().Add(h.limits.Timeout())
	r.source = program.Source
	h.startMentioned(ctx, r.source)
	program.RetainFinalValue = !r.restartSafe
	r.take(h.executor.Execute(ctx, codemode.Start{
		Program: program, Globals: h.globals, Config: h.limits, Inline: true, Lookup: h.lookup,
	}))
	r.drive(ctx, deadline)
}

func (r *run) resume(ctx context.Context) {
	deadline := time.Now().Add(r.host.limits.Timeout())
	if r.proceed(ctx, deadline) {
		r.drive(ctx, deadline)
	}
}

// drive serves the cell's requests until it ends or is parked.
func (r *run) drive(ctx context.Context, deadline time.Time) {
	for r.step.Status == codemode.Boundary {
		if slices.ContainsFunc(r.step.PendingRequests, isYield) {
			r.take(r.step.Continuation.Park(ctx)) // first, so that a cell that is too large has no effects
		}
		if r.step.Park != nil {
			r.dispatch()
		}
		if r.step.Status == codemode.Boundary && !r.proceed(ctx, deadline) {
			r.take(r.step.Continuation.Park(ctx))
		}
	}
	if r.step.Failure == codemode.ErrAborted && errors.Is(context.Cause(ctx), ErrOutOfTime) {
		r.step.Failure = codemode.ErrTimeout
	}
}

func isYield(request codemode.Request) bool { return request.Method == "yield" }

// proceed waits for the replies that the cell needs, and runs its next step. It reports false if they
// do not come while there is still time for that step.
func (r *run) proceed(ctx context.Context, deadline time.Time) bool {
	reserve := min(r.host.limits.Timeout()/10, 250*time.Millisecond)
	switch ready := r.await(ctx, deadline.Add(-reserve)); {
	case ctx.Err() != nil:
		r.fail(codemode.ErrAborted)
	case !ready:
		return false
	default:
		replies := r.inbox.take()
		r.forget(func(id string) bool {
			return slices.ContainsFunc(replies, func(s codemode.Settled) bool { return s.ID == id })
		})
		if r.unattended {
			deadline = time.Now().Add(r.host.limits.Timeout())
		}
		r.take(r.step.Continuation.Resume(ctx, time.Until(deadline), replies))
	}
	return true
}

// await reports whether the cell can go on before the limit.
func (r *run) await(ctx context.Context, limit time.Time) bool {
	need := 1
	if r.step.SettlementMode.Kind == codemode.Draining {
		need = len(r.out)
	}
	for now := time.Now(); now.Before(limit) && ctx.Err() == nil; now = time.Now() {
		for ; len(r.timers) > 0 && !r.timers[0].due.After(now); r.timers = r.timers[1:] {
			r.inbox.put(r.timers[0].id, jsonrpc.Raw("null"), nil)
		}
		if r.inbox.size() >= need {
			return true
		}
		wake := limit
		if len(r.timers) > 0 && r.timers[0].due.Before(limit) {
			wake = r.timers[0].due
		}
		select {
		case <-r.inbox.filled:
		case <-time.After(wake.Sub(now)):
		case <-ctx.Done():
		}
	}
	return false
}

// take records the outcome of a step.
func (r *run) take(step codemode.Result) {
	r.step = step
	if step.Park != nil {
		r.forget(func(id string) bool { return slices.Contains(step.CanceledRequestIDs, id) })
	} else {
		r.cancel()
	}
	if r.host.emit == nil {
		r.output.add(step.Output)
	} else if !step.Output.Source.Complete() || step.Value != nil && !step.Value.Complete() {
		r.fail(errTooMuchOutput)
	} else if entries, ok := parse(step.Output.Source); ok && step.Output.Count > 0 {
		r.host.emit(entries)
	}
}

// forget drops the requests that are settled or canceled.
func (r *run) forget(gone func(id string) bool) {
	r.out = slices.DeleteFunc(r.out, func(request codemode.Request) bool { return gone(request.ID) })
	r.timers = slices.DeleteFunc(r.timers, func(t timer) bool { return gone(t.id) })
	r.inbox.drop(gone)
}

func (r *run) fail(why *codemode.Failure) {
	_ = r.Dispose() // why matters more
	r.step = codemode.Fail(why)
}

// Dispose ends the cell and cancels its calls.
func (r *run) Dispose() error {
	r.cancel()
	if r.step.Continuation == nil {
		return nil
	}
	return r.step.Continuation.Dispose()
}

// result returns where the run stands, with the output that no earlier result had.
func (r *run) result() Result {
	h := r.host
	if f := r.step.Failure; f != nil && (strings.HasPrefix(f.Message, "TypeError") || strings.HasPrefix(f.Message, "ReferenceError: MCP ")) {
		h.warnOfMisnamed(r.ctx, r.source, r.inbox.warn)
	}
	result := Result{Status: r.step.Status, Warnings: r.inbox.takeWarnings(), ReplaySafe: r.restartSafe, Telemetry: h.telemetry(r.ctx)}
	switch r.step.Status {
	case codemode.Failed:
		result.Failure = new(*r.step.Failure)
		if result.Failure.BridgeDispatchStarted = r.dispatched; r.dispatched {
			result.Failure.Phase = codemode.PhaseBridge
		}
	case codemode.Waiting:
		result.RunID, result.Reason = r.id, "yield"
		for _, request := range r.out {
			result.PendingToolCalls = append(result.PendingToolCalls, PendingCall{request.ID, request.Method})
			if !isYield(request) {
				result.Reason = "pending_tools"
			}
		}
	}
	saved := &h.results
	if r.restartSafe {
		saved = nil
	}
	r.output.fit(&result, r.step.Value, saved)
	return result
}
