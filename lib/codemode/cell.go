package codemode

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// methods are the requests that a cell may make.
var methods = []string{
	"callValue", "namespace", "search", "describe", "sleep", "yield", "nodes", "skillsList", "skillsRead",
	"resultSave", "resultLoad", "resultDelete", "agentSpawn", "agentWait", "swarmNote",
}

// A cell is a VM in a child, from its first step to its last.
type cell struct {
	executor *Executor
	worker   *worker
	limits   Limits
	inline   bool
	lookup   Lookup

	pending []Request
	counted bool // among the executor's parked cells
	ended   sync.Once
}

// step runs the cell until it ends or waits.
func (c *cell) step(ctx context.Context, deadline time.Time, cmd Command) Result {
	report := c.worker.exchange(ctx, deadline, cmd, c.lookup)
	result := report.Result
	if failure := c.admit(&result); failure != nil {
		result, report.Spent = Result{Status: Failed, Output: result.Output, Failure: failure}, true
	}
	if result.Status == Waiting {
		c.executor.replace(c.worker, c.limits)
	}
	if result.Park == nil {
		_ = c.end(!report.Spent) // a child that will not die is no fault of this cell
		return result
	}
	if !c.inline && !cmd.Park {
		parked := c.park(ctx)
		parked.Output, parked.NetworkContentObserved = result.Output, result.NetworkContentObserved
		if parked.Park != nil {
			parked.CanceledRequestIDs = result.CanceledRequestIDs
		}
		return parked
	}
	result.Continuation = &Continuation{cell: c}
	return result
}

// park shrinks the VM, and fails the cell if it still holds too much.
func (c *cell) park(ctx context.Context) Result {
	return c.step(ctx, time.Now().Add(startTimeout), Command{Park: true})
}

// admit checks what a child reports, and completes the account of a cell that waits.
func (c *cell) admit(r *Result) *Failure {
	switch {
	case r.Status == Completed && r.Value != nil && r.Park == nil && r.Failure == nil:
		return nil
	case r.Status == Failed && r.Failure != nil && r.Park == nil:
		return nil
	case r.Status != Boundary && r.Status != Waiting || r.Park == nil || r.Failure != nil:
		return Internal("invalid code mode worker response")
	}
	c.pending = slices.DeleteFunc(c.pending, func(p Request) bool { return slices.Contains(r.CanceledRequestIDs, p.ID) })
	for _, request := range r.PendingRequests {
		if failure := c.checkRequest(request); failure != nil {
			return failure
		}
		c.pending = append(c.pending, request)
	}
	if c.counted = c.counted || c.executor.countParked(1); !c.counted {
		return ErrTooManyCells
	}
	r.PendingRequests = slices.Clone(c.pending)
	if r.SettlementMode.Kind == Draining {
		for _, request := range c.pending {
			r.SettlementMode.RequiredRequestIDs = append(r.SettlementMode.RequiredRequestIDs, request.ID)
		}
	}
	return nil
}

func (c *cell) checkRequest(r Request) *Failure {
	switch {
	case len(c.pending) >= c.limits.MaxPendingToolCalls:
		return Invalid("too many pending code mode tool calls")
	case !slices.Contains(methods, r.Method) || r.Args.Kind() != '[' || !strings.HasPrefix(r.ID, "bridge:"+r.Method+":"),
		slices.ContainsFunc(c.pending, func(p Request) bool { return p.ID == r.ID }):
		return Internal("invalid code mode bridge request")
	}
	return nil
}

// end gives the child back. A later call only makes sure that a child that was to die has.
func (c *cell) end(reuse bool) (err error) {
	c.ended.Do(func() {
		if c.counted {
			c.executor.countParked(-1)
		}
		if !reuse {
			c.executor.replace(c.worker, c.limits)
		}
		err = c.executor.release(c.worker, reuse)
	})
	if err == nil && !reuse {
		err = c.worker.Close()
	}
	return err
}

// A Continuation is custody of a cell that waits. The first Resume, Park or Dispose takes it.
type Continuation struct {
	cell  *cell
	state atomic.Int32
}

const (
	held = iota
	consumed
	disposed
)

// Resume hands the cell replies, in the order in which they came, and runs its next step.
func (k *Continuation) Resume(ctx context.Context, timeout time.Duration, replies []Settled) Result {
	if !k.state.CompareAndSwap(held, consumed) {
		return Fail(ErrConsumed)
	}
	c := k.cell
	c.pending = slices.DeleteFunc(c.pending, func(p Request) bool {
		return slices.ContainsFunc(replies, func(s Settled) bool { return s.ID == p.ID })
	})
	return c.step(ctx, time.Now().Add(timeout), Command{Settled: replies})
}

// Park turns a Boundary into Waiting, or into a failure if the cell holds more than MaxSnapshotBytes.
func (k *Continuation) Park(ctx context.Context) Result {
	if !k.state.CompareAndSwap(held, consumed) {
		return Fail(ErrConsumed)
	}
	return k.cell.park(ctx)
}

// Dispose ends the cell. It does nothing after Resume or Park, and may be tried again after an error.
func (k *Continuation) Dispose() error {
	if k.state.CompareAndSwap(held, disposed); k.state.Load() == consumed {
		return nil
	}
	return k.cell.end(false)
}
