package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/protocol"
	"ockit/lib/plugin/sdk"
	"ockit/lib/proc"
)

// A process is one run of a plugin.
type process struct {
	plugin *Plugin
	began  time.Time
	child  *proc.Process // nil if it could not start
	conn   *protocol.Conn
	output *output
	mark   string
	report *report // set before registered is closed

	registered chan struct{}
	serving    chan struct{} // closed once its services have started
	gone       chan struct{}
	ending     atomic.Pointer[error] // why we ended it
	doubted    atomic.Bool           // a ping is under way
	subscribed atomic.Bool           // it has passed a function to a served method
	requests   chan struct{}         // has an element for each of its requests under way
	lastRef    atomic.Int64
	callbacks  sync.Map // of Callback, by id
}

// launch starts a process. If that fails, so does each call to it.
func (p *Plugin) launch() *process {
	pr := &process{
		plugin: p, began: time.Now(), output: &output{id: p.ID}, mark: rand.Text(),
		registered: make(chan struct{}), serving: make(chan struct{}), gone: make(chan struct{}), requests: make(chan struct{}, maxRequests),
	}
	argv, err := p.command()
	if err == nil {
		err = os.MkdirAll(p.StateDir(), 0o700)
	}
	if err == nil {
		pr.child, err = proc.Start(proc.Command{Argv: argv, Env: p.env, Dir: p.Root, Stderr: pr.output, Keeper: true})
	}
	if err != nil {
		pr.conn = protocol.NewConn(io.Discard)
		go pr.finish(err)
		return pr
	}
	pr.conn = protocol.NewConn(pr.child.Stdin)
	go func() { pr.finish(pr.read()) }()
	return pr
}

// read serves the process until it is gone, and returns why it went.
func (pr *process) read() error {
	defer pr.child.Stdout.Close()
	err := pr.conn.Read(pr.child.Stdout, pr.serve, pr.output.junk)
	if errors.Is(err, jsonl.ErrTooLong) {
		err = fmt.Errorf("it wrote a line of more than %d MiB", protocol.MaxMessageBytes>>20)
	}
	if !errors.Is(err, io.EOF) {
		pr.kill(err)
	}
	cleanup, err := pr.child.Stop()
	return errors.Join(fmt.Errorf("it ended with status %v%s", cleanup.Exit, lastWords(pr.child.StderrTail())), err)
}

// lastWords picks from the end of stderr the line that most likely says why a process ended.
func lastWords(tail string) string {
	var chosen string
	for line := range strings.Lines(tail) {
		if line = strings.TrimSpace(line); strings.Contains(line, "Error") || strings.HasPrefix(line, "panic: ") {
			chosen = line
		}
	}
	if chosen = cmp.Or(chosen, tail[strings.LastIndexByte(tail, '\n')+1:]); chosen == "" {
		return ""
	}
	return ": " + jscompat.Truncate(chosen, 300)
}

func (pr *process) finish(cause error) {
	if ending := pr.ending.Load(); ending != nil {
		cause = *ending
	}
	if !errors.Is(cause, errUnloaded) {
		pr.plugin.crashed(pr, cause)
	}
	pr.conn.Close(pr.plugin.unavailable(cause))
	close(pr.gone)
}

// kill ends a process that has misbehaved.
func (pr *process) kill(cause error) {
	if pr.child != nil && pr.ending.CompareAndSwap(nil, &cause) {
		_, _ = pr.child.Kill() // read reports a failure
	}
}

// stop ends the process gently, and waits until it is gone.
func (pr *process) stop() {
	if pr.child != nil && pr.ending.CompareAndSwap(nil, &errUnloaded) {
		_, _ = pr.child.Stop() // likewise
	}
	<-pr.gone
}

// await waits for a stage of the start.
func (pr *process) await(ctx context.Context, stage <-chan struct{}) error {
	select {
	case <-stage:
		return nil
	case <-pr.conn.Life().Done():
		return context.Cause(pr.conn.Life())
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

var errNoReport = errors.New("it did not register")

func (pr *process) register() (*report, error) {
	p := pr.plugin
	setup := p.setup
	setup.Mark, setup.Methods, setup.OpenClaw, setup.Served = pr.mark, sdk.Embedded().Methods(), p.openClaw(), map[string]Style{}
	for name, m := range p.host.served {
		setup.Served[name] = m.Style
	}
	patience := p.host.opts.Patience
	ctx, cancel := context.WithTimeoutCause(p.life, patience, fmt.Errorf("%w within %v", errNoReport, patience))
	defer cancel()
	result, err := pr.conn.Call(ctx, protocol.MethodRegister, setup)
	if err != nil {
		return nil, err
	}
	pr.report, err = newReport(p, result, pr.subscribed.Load())
	return pr.report, err
}

// call runs one of the plugin's functions.
func (pr *process) call(ctx context.Context, handle string, args []any) (Value, error) {
	during, end := context.WithCancel(ctx)
	defer end()
	encoded, err := pr.encode(during, args)
	if err != nil {
		return Value{}, err
	}
	result, err := pr.conn.Call(ctx, protocol.MethodCall, protocol.Call{Fn: handle, Args: encoded})
	if err != nil {
		if ctx.Err() != nil && pr.doubted.CompareAndSwap(false, true) {
			go pr.checkAlive()
		}
		return Value{}, err
	}
	return Value{JSON: jsonrpc.Get(result, "value"), from: pr.origin(jsonrpc.Text(jsonrpc.Get(result, "group")))}, nil
}

// checkAlive follows a call that was given up. A slow handler is the plugin's affair, but a process that
// answers nothing at all would fail every later call too.
func (pr *process) checkAlive() {
	defer pr.doubted.Store(false)
	patience := pr.plugin.host.opts.Patience
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := pr.conn.Call(ctx, protocol.MethodPing, nil); errors.Is(err, context.DeadlineExceeded) {
		pr.kill(fmt.Errorf("it answered nothing for %v", patience))
	}
}
