package codemode

import (
	"context"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-multierror"

	"ockit/lib/sandbox"
)

const (
	// maxCells bounds the children that hold a cell. A further cell waits for its turn, on its own clock.
	maxCells = MaxParked + 16
	// maxIdle is how many children are kept for later cells.
	maxIdle = 4
	// startTimeout is how long Prepare waits for a child.
	startTimeout = 30 * time.Second
)

// An Executor runs cells, each in a fresh VM. It reuses its children, so give each client an Executor
// of its own. It is safe for concurrent use.
type Executor struct {
	unconfined bool
	turns      chan struct{}
	starting   chan struct{} // has a token for each child that is starting
	freed      chan struct{} // wakes a cell that waits to start a child, when one falls idle

	mu      sync.Mutex
	workers map[*worker]bool // nil once closed
	idle    []*worker
	parked  int
	level   sandbox.Level
	// spareTurn is nil unless a spare child is kept. Whoever makes one holds its token.
	spareTurn chan struct{}
}

// NewExecutor returns an Executor, whose children have no sandbox if unconfined is set.
// The program's main must call sandbox.Main(guest.Serve).
func NewExecutor(unconfined bool) *Executor {
	return &Executor{
		unconfined: unconfined, workers: map[*worker]bool{},
		turns: make(chan struct{}, maxCells), starting: make(chan struct{}, runtime.NumCPU()), freed: make(chan struct{}, maxIdle),
	}
}

// Prepare starts a child ahead of the first cell, and fails if it cannot be confined. From then on the
// Executor keeps a child ready. Call it first, or not at all.
func (e *Executor) Prepare(ctx context.Context, limits Limits) error {
	e.spareTurn = make(chan struct{}, 1)
	w, err := e.acquire(ctx, time.Now().Add(startTimeout), limits.Resolved())
	if err != nil {
		return failureOf(ctx, err)
	}
	return e.release(w, true)
}

// replace starts a child in place of w, which is parked or gone, unless another is ready.
func (e *Executor) replace(w *worker, limits Limits) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.workers == nil || len(e.idle) > 0 {
		return
	}
	select {
	case e.spareTurn <- struct{}{}:
		limits.TimeoutMs = float64(startTimeout.Milliseconds())
		empty := Start{Config: limits, Controller: w.controller, Globals: w.globals} // it leaves the VM's image behind
		go func() {
			e.Execute(context.Background(), empty) // a failure will show in the next cell
			<-e.spareTurn
		}()
	default:
	}
}

// Isolation returns the level of the last child that started, or "" if none has.
func (e *Executor) Isolation() sandbox.Level {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.level
}

// Execute runs a cell until it ends or needs its host. The end of ctx aborts it.
func (e *Executor) Execute(ctx context.Context, start Start) Result {
	start.Config = start.Config.Resolved()
	first := start.Config
	if start.ExecutionTimeoutMs > 0 {
		first.TimeoutMs = min(first.TimeoutMs, start.ExecutionTimeoutMs)
	}
	deadline := time.Now().Add(first.Timeout())
	if len(start.Source) > MaxSource {
		return Fail(errSourceTooLong)
	}
	w, err := e.acquire(ctx, deadline, start.Config)
	if err != nil {
		return Fail(failureOf(ctx, err))
	}
	c := &cell{executor: e, worker: w, limits: start.Config, inline: start.Inline, lookup: start.Lookup}
	return c.step(ctx, deadline, w.begin(&start))
}

// Close kills every child, which ends all cells.
func (e *Executor) Close() error {
	e.mu.Lock()
	workers := e.workers
	e.workers, e.idle = nil, nil
	e.mu.Unlock()
	var all multierror.Group
	for w := range workers {
		all.Go(w.Close)
	}
	err := all.Wait().ErrorOrNil()
	if e.spareTurn != nil {
		e.spareTurn <- struct{}{}
		<-e.spareTurn
	}
	return err
}

// acquire returns a confined child, which the caller must release.
func (e *Executor) acquire(ctx context.Context, deadline time.Time, limits Limits) (*worker, error) {
	if err := e.takeTurn(ctx, deadline); err != nil {
		return nil, err
	}
	w, err := e.find(ctx, deadline, limits)
	if err != nil {
		<-e.turns
	}
	return w, err
}

// find returns an idle child or a new one, whichever can be had first. A start costs as much as
// dozens of short cells, so only a few run at once, and a burst of such cells shares a few children.
func (e *Executor) find(ctx context.Context, deadline time.Time, limits Limits) (*worker, error) {
	for {
		if w := e.takeIdle(limits.MemoryLimitBytes); w != nil {
			return w, nil
		}
		select {
		case <-e.freed:
		case e.starting <- struct{}{}:
			w, err := e.start(ctx, deadline, limits)
			<-e.starting
			return w, err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Until(deadline)):
			return nil, os.ErrDeadlineExceeded
		}
	}
}

func (e *Executor) start(ctx context.Context, deadline time.Time, limits Limits) (*worker, error) {
	child, err := sandbox.Start(sandbox.Options{
		Memory: limits.processBytes(), MaxMessage: limits.messageBytes(), Unconfined: e.unconfined,
	})
	if err != nil {
		return nil, err
	}
	w := &worker{Child: child, memory: limits.MemoryLimitBytes}
	if err = child.Ready(ctx, deadline); err == nil {
		err = e.adopt(w)
	}
	if err != nil {
		_ = w.Close() // err says more
		return nil, err
	}
	return w, nil
}

func (e *Executor) takeTurn(ctx context.Context, deadline time.Time) error {
	select {
	case e.turns <- struct{}{}:
		return nil // without the cost of a timer
	default:
	}
	select {
	case e.turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(deadline)):
		return os.ErrDeadlineExceeded
	}
}

// takeIdle returns the last used child with that memory limit, or nil.
func (e *Executor) takeIdle(memory int) *worker {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, w := range slices.Backward(e.idle) {
		if w.memory == memory && !w.Exited() {
			e.idle = slices.Delete(e.idle, i, i+1)
			return w
		}
	}
	return nil
}

func (e *Executor) adopt(w *worker) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.workers == nil {
		return os.ErrClosed
	}
	e.workers[w], e.level = true, w.Level()
	return nil
}

// release ends a child's turn, and keeps it for another cell or kills it.
func (e *Executor) release(w *worker, reuse bool) error {
	<-e.turns
	e.mu.Lock()
	if reuse && e.workers != nil {
		if e.idle = append(e.idle, w); len(e.idle) <= maxIdle {
			e.mu.Unlock()
			select {
			case e.freed <- struct{}{}:
			default:
			}
			return nil
		}
		w, e.idle = e.idle[0], e.idle[1:]
	}
	delete(e.workers, w)
	e.mu.Unlock()
	return w.Close()
}

// countParked changes the number of cells that have waited for their host, unless that would exceed the cap.
func (e *Executor) countParked(delta int) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.parked+delta > MaxParked {
		return false
	}
	e.parked += delta
	return true
}
