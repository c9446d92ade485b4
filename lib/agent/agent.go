// Package agent runs an agent's turns: from an inbound message through commands, context, hooks, a backend
// and its tools, to the reply. A session has one turn at a time.
//
//	run, err := runner.Start(agent.Request{SessionKey: "main", Message: "hello"}, nil)
//	outcome := run.Wait()
package agent

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"ockit/lib/agent/acp"
	"ockit/lib/agent/cli"
	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
	"ockit/lib/tools/kit"
)

// maxOpen is how many runs may be waiting or at work.
const maxOpen = 1024

var (
	// ErrInvalid is wrapped by the error for a request that is wrong in itself.
	ErrInvalid  = errors.New("invalid request")
	errStopping = errors.New("the gateway is stopping")
)

// Options is what a Runner works with. Kit and Sessions are needed.
type Options struct {
	Kit      *kit.Kit
	Sessions *session.Store
	// Observe gets the events of every run. It must not block.
	Observe func(Event)
}

// Runner is safe for concurrent use, once its Extensions are set.
type Runner struct {
	// Extensions are for the packages that add to a turn. They are set before the first Start.
	Extensions

	opts     Options
	config   atomic.Pointer[config.Config]
	clis     cli.Registry
	programs acp.Pool
	recovery sync.Once

	mu       sync.Mutex
	runs     map[string]*Run // those that have not ended, by id
	last     map[string]*Run // the end of each session's queue, by key
	draining chan struct{}   // closed by Close
	working  sync.WaitGroup
}

// Extensions are the steps of a turn that other packages supply. Any may be nil.
type Extensions struct {
	// Prepare runs before the prompt hooks of each turn that reaches a model. An error fails the turn.
	Prepare []func(context.Context, *Turn) error
	// Claim may take a user's message before the hook before_dispatch, and TakeOver after it. Commands come first.
	Claim, TakeOver Step
	// Deliver sends a reply payload, as the outbound hooks have left it, to the conversation of a turn that has a Route.
	Deliver func(ctx context.Context, t *Turn, kind ReplyKind, payload jsonrpc.Raw) error
	// Reset runs when a command has replaced the turn's session by a new one.
	Reset []func(context.Context, *Turn)
	// Listeners are as Options.Observe.
	Listeners []func(Event)
}

// New returns a Runner. It opens and starts nothing, and comes before the Kit's LoadPlugins.
func New(cfg *config.Config, opts Options) *Runner {
	r := &Runner{opts: opts, runs: map[string]*Run{}, last: map[string]*Run{}, draining: make(chan struct{})}
	r.Configure(cfg)
	offerAuthority(opts.Kit.Plugins())
	return r
}

// Configure sets the configuration of the turns that begin from now on.
func (r *Runner) Configure(cfg *config.Config) { r.config.Store(cfg) }

// Start queues a turn. A Durable one is stored by the time that it returns. listen, if not nil, gets the
// run's events in order, and must not block. For a RunID that is known, Start returns that run and does nothing.
func (r *Runner) Start(req Request, listen func(Event)) (*Run, error) {
	if err := req.complete(r.config.Load()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if req.Durable {
		r.Recover() // what is older goes first
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if req.RunID == "" {
		req.RunID = uuid.NewString()
	} else if run, found, err := r.find(req.RunID); found || err != nil {
		return run, err
	}
	switch {
	case isClosed(r.draining):
		return nil, errStopping
	case len(r.runs) >= maxOpen && req.command().name != "stop":
		return nil, fmt.Errorf("%d turns are waiting already", maxOpen)
	case req.Durable:
		if err := r.opts.Sessions.Admit(context.Background(), req.RunID, jsonrpc.Encode(req)); err != nil {
			return nil, err
		}
	}
	return r.enqueue(req, listen), nil
}

// Find returns a run that has not ended, or a Durable one that ended within a day.
func (r *Runner) Find(id string) (_ *Run, found bool, err error) {
	r.Recover()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.find(id)
}

func (r *Runner) find(id string) (_ *Run, found bool, err error) {
	if run := r.runs[id]; run != nil {
		return run, true, nil
	}
	stored, found, err := r.opts.Sessions.FindRun(context.Background(), id)
	if !found {
		return nil, false, err
	}
	run := &Run{ID: id, done: make(chan struct{}), cancel: func(error) {}, outcome: interrupted(id)}
	close(run.done)
	if stored.State == session.Ended {
		run.outcome = Outcome{}
		err = jscompat.Parse([]byte(stored.Outcome), &run.outcome)
	}
	run.SessionKey = run.outcome.SessionKey
	return run, true, err
}

// Abort cancels the runs that picked chooses, waiting or at work, and returns their ids.
func (r *Runner) Abort(picked func(*Run) bool) (ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(r.runs)) {
		if run := r.runs[id]; picked(run) {
			run.Cancel()
			ids = append(ids, id)
		}
	}
	return ids
}

// Close begins no more turns, gives those at work some time, cancels them, and waits until they have ended.
// A Durable run that has not begun is left for Recover.
func (r *Runner) Close(patience time.Duration) {
	r.mu.Lock()
	if !isClosed(r.draining) {
		close(r.draining)
	}
	open := slices.Collect(maps.Values(r.runs))
	r.mu.Unlock()
	deadline := time.AfterFunc(patience, func() {
		for _, run := range open {
			run.cancel(errStopping)
		}
	})
	defer deadline.Stop()
	r.working.Wait()
	r.programs.Close()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// enqueue starts the goroutine of a run, behind the last of its session. The caller holds mu.
func (r *Runner) enqueue(req Request, listen func(Event)) *Run {
	ctx, cancel := context.WithCancelCause(context.Background())
	run := &Run{ID: req.RunID, SessionKey: req.SessionKey, cancel: cancel, done: make(chan struct{}), passed: make(chan struct{})}
	run.listeners = append([]func(Event){listen, r.opts.Observe}, r.Listeners...)
	r.runs[run.ID] = run
	var ahead *Run
	if !req.command().jumpsQueue() {
		ahead, r.last[run.SessionKey] = r.last[run.SessionKey], run
	}
	r.working.Go(func() {
		defer cancel(nil)
		t := &Turn{Request: req, runner: r, run: run}
		r.settle(t, t.perform(ctx, ahead))
		if ahead != nil {
			<-ahead.passed // a run that was cancelled as it waited keeps its place
		}
		close(run.passed)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.last[run.SessionKey] == run {
			delete(r.last, run.SessionKey)
		}
	})
	return run
}

// settle stores how a turn ended, and tells those who wait for it.
func (r *Runner) settle(t *Turn, err error) {
	outcome := t.conclude(err)
	switch {
	case !t.Durable:
	case errors.Is(err, errStopping) && !t.started:
		outcome.Error += "; the message will be answered when it starts again"
	default:
		if err := r.opts.Sessions.EndRun(context.Background(), t.RunID, jsonrpc.Encode(outcome)); err != nil {
			log.Printf("record the end of run %q: %v", t.RunID, err)
		}
	}
	r.mu.Lock()
	delete(r.runs, t.RunID)
	r.mu.Unlock()
	t.run.end(outcome)
}
