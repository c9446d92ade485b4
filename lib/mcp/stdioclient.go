package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/proc"
)

// codeTimeout is the code that OpenClaw's SDK gives its own timeouts, and believes from a server too.
const codeTimeout = -32001

// The two classes of a StdioClient's errors. Test for them with errors.Is.
var (
	// ErrUnavailable covers the process, its lifecycle, admission, deadlines and cancellation.
	ErrUnavailable = errors.New("unavailable")
	// ErrProtocol covers malformed frames, a broken handshake and error responses.
	ErrProtocol = errors.New("protocol error")
)

// classed is an error with OpenClaw's wording, which calls the child "proxy".
type classed struct {
	class, cause error
	text         string
}

func (e *classed) Error() string        { return e.text }
func (e *classed) Is(target error) bool { return target == e.class }
func (e *classed) Unwrap() error        { return e.cause }

func unavailable(text string, cause error) error { return &classed{ErrUnavailable, cause, text} }
func protocol(text string, cause error) error    { return &classed{ErrProtocol, cause, text} }

// StdioParams configures a StdioClient. As in OpenClaw, none of the limits has a default.
type StdioParams struct {
	Command            proc.Command // its Env is all that the child gets
	ClientInfo         Implementation
	ProtocolVersion    string // the server must answer with exactly this
	StartupTimeout     time.Duration
	MaxPendingRequests int
	MaxFrameBytes      int // for each message, its LF included
}

// StdioClient is a strict client of one child process, for a stateful driver: a malformed frame, a timeout
// or a cancelled call retires the whole connection, and every call then gets that first error.
// Nothing reconnects. It is safe for concurrent use.
type StdioClient struct {
	params  StdioParams
	peer    Peer
	conn    *childConn    // nil if the child did not start
	started chan struct{} // closed when the handshake has ended, either way
	pending atomic.Int64

	stopping sync.Once
	cleanup  atomic.Pointer[CleanupResult]
	stopErr  error
}

// CleanupResult records a stop that needed force.
type CleanupResult struct {
	Reason          string // always "forced-relay-exit"
	SignalRequested string
	Exit            proc.Exit
	Duration        time.Duration
	EscalationAfter time.Duration
	SignalError     error
}

// NewStdioClient starts the child and the handshake. A failure shows in Request.
func NewStdioClient(params StdioParams) *StdioClient {
	c := &StdioClient{params: params, started: make(chan struct{})}
	child := Child{Command: params.Command, MaxFrame: params.MaxFrameBytes, Strict: true, integerIDs: true}
	_, err := c.peer.Dial(func(Receiver) (conn Conn, err error) {
		if c.conn, err = child.start(Hooks{c.peer.Receive, func(reason error) { c.peer.Closed(classify(reason)) }}); err != nil {
			return nil, err
		}
		return c.conn, nil
	})
	if err != nil {
		c.peer.Closed(unavailable("proxy failed to start", err))
	}
	go c.handshake()
	return c
}

func classify(reason error) error {
	if exit, ok := errors.AsType[*ExitError](reason); ok {
		return unavailable("proxy "+exit.describe(), reason)
	}
	switch fault, ok := errors.AsType[frameError](reason); {
	case fault == errFrameSize:
		return protocol(string(fault), nil)
	case ok:
		return protocol("proxy "+string(fault), nil)
	case errors.Is(reason, errWrite):
		return unavailable("proxy write failed", reason)
	}
	return unavailable("proxy exited (unknown)", reason)
}

func (c *StdioClient) handshake() {
	defer close(c.started)
	p := c.params
	hello := Hello{p.ProtocolVersion, jsonrpc.Raw("{}"), jsonrpc.Encode(p.ClientInfo)}
	switch result, err := c.request(context.Background(), MethodInitialize, hello, p.StartupTimeout); {
	case err != nil:
		c.retire(err)
	case jsonrpc.Text(jsonrpc.Get(result, "protocolVersion")) != p.ProtocolVersion:
		c.retire(protocol("proxy returned an incompatible protocol version", nil))
	default:
		c.peer.Send(jsonrpc.Notification(NotifyInitialized, struct{}{}))
	}
}

// retire ends the connection, unless an earlier reason has.
func (c *StdioClient) retire(reason error) {
	if c.peer.Err() == nil {
		c.peer.Closed(reason)
		c.conn.retire(reason)
	}
}

// IsAvailable reports whether the handshake is complete and the connection still usable.
func (c *StdioClient) IsAvailable() bool {
	select {
	case <-c.started:
		return c.peer.Err() == nil
	default:
		return false
	}
}

// Request waits for the handshake, sends a request and returns its result; the timeout starts when it is sent.
// A context that has already ended, a full table and an error response fail only this call.
func (c *StdioClient) Request(ctx context.Context, method string, params any, timeout time.Duration) (jsonrpc.Raw, error) {
	<-c.started
	return c.request(ctx, method, params, timeout)
}

func (c *StdioClient) request(ctx context.Context, method string, params any, timeout time.Duration) (jsonrpc.Raw, error) {
	if err := c.peer.Err(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, unavailable("request was cancelled", context.Cause(ctx))
	}
	defer c.pending.Add(-1)
	if c.pending.Add(1) > int64(c.params.MaxPendingRequests) {
		return nil, unavailable("proxy has too many pending requests", nil)
	}
	timedOut := func() {
		c.retire(unavailable(fmt.Sprintf("%s timed out after %dms", method, timeout.Milliseconds()), nil))
	}
	defer time.AfterFunc(timeout, timedOut).Stop()
	// The process is ended in place of sending notifications/cancelled.
	defer context.AfterFunc(ctx, func() { c.retire(unavailable("request was cancelled", context.Cause(ctx))) })()

	result, err := c.peer.Call(context.WithoutCancel(ctx), method, params)
	refusal, refused := err.(*jsonrpc.Error) //nolint:errorlint // a fatal error may wrap an earlier refusal
	if !refused {
		return result, err
	}
	if refusal.Code == codeTimeout {
		timedOut()
		return nil, c.peer.Err()
	}
	return nil, protocol(fmt.Sprintf("request failed: MCP error %d: %s", refusal.Code, refusal.Message), refusal)
}

// Stop fails the pending requests and waits until the child and its descendants are gone.
func (c *StdioClient) Stop() error {
	c.stopping.Do(func() {
		c.peer.Closed(unavailable("proxy is stopping", nil))
		<-c.started
		if c.conn == nil {
			return
		}
		done, err := c.conn.process.Stop()
		if err != nil {
			c.stopErr = unavailable("proxy cleanup could not be confirmed", errors.Join(err, done.SignalErr))
		} else if done.Forced {
			c.cleanup.Store(&CleanupResult{"forced-relay-exit", "SIGKILL", done.Exit, done.Duration, done.ForcedAfter, done.SignalErr})
		}
	})
	return c.stopErr
}

// CleanupResult is nil unless Stop has succeeded by force.
func (c *StdioClient) CleanupResult() *CleanupResult { return c.cleanup.Load() }
