// Package host is Code Mode without OpenClaw: the tools exec and wait, and all that a cell asks for
// behind them. Its tools are MCP servers and local commands.
package host

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"ockit/lib/codemode"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/servers"
	"ockit/lib/sandbox"
)

// ErrNoRun is the error of Wait for a run that has ended, has expired, or is being resumed.
var ErrNoRun = errors.New("code mode run is unavailable or expired")

// Options describes a Host.
type Options struct {
	Limits        codemode.Limits
	Self          mcp.Implementation // how servers and clients know us
	Servers       []servers.Server
	ServerOptions servers.Options
	Commands      []Command
	Skills        []Skill
	// Emit, if set, gets a cell's output as it comes, an array at a time, and results hold none. Nothing is
	// then cut to suit a model: what exceeds the output limit in one step fails the cell.
	Emit func(entries jsonrpc.Raw)
}

// A Host runs the cells of one client, which share its saved results. It is safe for concurrent use.
type Host struct {
	executor *codemode.Executor
	self     mcp.Implementation
	limits   codemode.Limits
	emit     func(jsonrpc.Raw)
	globals  codemode.Globals
	commands []*tool
	servers  []*server
	pool     *servers.Pool
	skills   []Skill
	results  store
	parked   codemode.Lot[*run]

	ctx     context.Context // ends with the host
	close   context.CancelFunc
	closing sync.Mutex
	work    sync.WaitGroup

	searches, describes, calls atomic.Int64
}

// New returns a Host that runs its cells on executor. It starts no server.
func New(executor *codemode.Executor, opts Options) *Host {
	h := &Host{executor: executor, self: opts.Self, limits: opts.Limits.Resolved(), emit: opts.Emit, skills: opts.Skills}
	h.ctx, h.close = context.WithCancel(context.Background())
	h.results.room = h.limits.DataBytes()
	h.commands = commandTools(opts.Commands)
	h.addServers(opts)
	h.globals = h.describeGlobals()
	return h
}

// Close cancels the calls that cells have made, and ends the servers.
func (h *Host) Close() error {
	h.closing.Lock()
	h.close()
	h.closing.Unlock()
	defer h.work.Wait()
	return h.pool.Close()
}

// spawn runs work on a goroutine that Close waits for. Work that comes later finds its context ended.
func (h *Host) spawn(work func()) {
	h.closing.Lock()
	defer h.closing.Unlock()
	if h.ctx.Err() == nil {
		h.work.Go(work)
	} else {
		go work()
	}
}

// A Result is what exec and wait answer.
type Result struct {
	Status           codemode.Status   `json:"status"`
	Value            jsonrpc.Raw       `json:"value,omitzero"`
	Failure          *codemode.Failure `json:",embed"` //nolint:staticcheck // the v2 API knows the option
	RunID            string            `json:"runId,omitzero"`
	Reason           string            `json:"reason,omitzero"` // for waiting: "yield" or "pending_tools"
	PendingToolCalls []PendingCall     `json:"pendingToolCalls,omitzero"`
	Output           []jsonrpc.Raw     `json:"output"` // what is new since the last result
	// Warnings name the servers that a search had to leave out, and the tools that a failed cell has misnamed.
	Warnings   []string  `json:"warnings,omitzero"`
	ReplaySafe bool      `json:"replaySafe"`
	Telemetry  Telemetry `json:"telemetry"`
}

// PendingCall is a request that a waiting cell has out.
type PendingCall struct {
	ID     string `json:"id"`
	Method string `json:"method"`
}

// Telemetry counts what the host's cells have done so far.
type Telemetry struct {
	CatalogSize int `json:"catalogSize"` // without the tools of servers that have not started
	Sources     struct {
		OpenClaw int `json:"openclaw"`
		MCP      int `json:"mcp"`
		Client   int `json:"client"`
	} `json:"sources"`
	SearchCount   int64         `json:"searchCount"`
	DescribeCount int64         `json:"describeCount"`
	CallCount     int64         `json:"callCount"`
	VisibleTools  []string      `json:"visibleTools"`
	Isolation     sandbox.Level `json:"isolation,omitzero"`
}

func (h *Host) telemetry(ctx context.Context) Telemetry {
	t := Telemetry{
		SearchCount: h.searches.Load(), DescribeCount: h.describes.Load(), CallCount: h.calls.Load(),
		VisibleTools: []string{"exec", "wait"}, Isolation: h.executor.Isolation(),
	}
	t.Sources.OpenClaw = len(h.commands)
	for _, s := range h.servers {
		t.Sources.MCP += len(s.knownTools(ctx))
	}
	t.CatalogSize = t.Sources.OpenClaw + t.Sources.MCP
	return t
}

// Exec runs a cell until it ends, yields, or outlasts its time in a wait for tools.
// A restart-safe cell may call nothing that has effects.
func (h *Host) Exec(ctx context.Context, program codemode.Program, restartSafe bool) Result {
	r := h.newRun(ctx, restartSafe)
	r.start(ctx, program)
	return h.hand(r)
}

// Wait goes on with a cell that is waiting.
func (h *Host) Wait(ctx context.Context, runID string) (Result, error) {
	r, ok := h.parked.Take(place(ctx, runID))
	if !ok {
		return Result{}, ErrNoRun
	}
	r.resume(ctx)
	return h.hand(r), nil
}

// place is where a run is parked, which is out of the reach of a caller with another scope.
func place(ctx context.Context, runID string) string { return mcp.AskingFor(ctx).Scope + " " + runID }

// Run runs a cell to its end, however often it waits.
func (h *Host) Run(ctx context.Context, program codemode.Program) Result {
	r := h.newRun(ctx, false)
	r.unattended = true
	for r.start(ctx, program); r.step.Status == codemode.Waiting; {
		r.resume(ctx)
	}
	return r.result()
}

// hand returns a run's result, and keeps the run if it waits.
func (h *Host) hand(r *run) Result {
	result := r.result()
	if result.Status == codemode.Waiting {
		h.parked.Put(place(r.ctx, r.id), r, h.limits.TTL())
	}
	return result
}
