// Package siblings is the tools that other binaries of the kit serve: MCP servers through oc-mcp-proxy,
// and exec and wait through oc-codemode. Each runs as a child, from its first use and again after it has died.
package siblings

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"sync"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/proc"
	"ockit/lib/tools"
	"ockit/lib/workspace"
)

// child supervises a sibling that is an MCP server on its stdio.
type child struct {
	argv     []string // without --config
	stateDir string
	// configure returns the configuration of one run, and frees what it set up when ctx ends.
	configure func(ctx context.Context) (jsonrpc.Raw, error)
	notify    func(*jsonrpc.Message)
	started   func()

	mu   sync.Mutex
	life context.Context
	end  context.CancelFunc
	last *run
	runs sync.WaitGroup
}

// run is one process, from its start to its end.
type run struct {
	ready  chan struct{} // closed once the rest is set
	client *mcp.Client
	err    error
}

func newChild(stateDir string, argv ...string) *child {
	c := &child{argv: argv, stateDir: stateDir, started: func() {}}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// connect returns the client of the running child. If ctx ends first, it goes on starting for the next caller.
func (c *child) connect(ctx context.Context) (*mcp.Client, error) {
	r := c.current()
	if r == nil {
		return nil, mcp.ErrClosed
	}
	select {
	case <-r.ready:
		return r.client, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *child) current() *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return nil
	}
	if c.last == nil || c.last.over() {
		r := &run{ready: make(chan struct{})}
		c.last = r
		c.runs.Go(func() { c.supervise(r) })
	}
	return c.last
}

func (r *run) over() bool {
	select {
	case <-r.ready:
		return r.err != nil || r.client.Err() != nil
	default:
		return false
	}
}

func (c *child) supervise(r *run) {
	ctx, cancel := context.WithCancel(c.life)
	defer cancel()
	r.client, r.err = c.start(ctx)
	if close(r.ready); r.err != nil {
		return
	}
	c.started()
	select {
	case <-r.client.Done():
	case <-ctx.Done():
	}
	if err := r.client.Close(); err != nil {
		log.Printf("%s: %v", c.argv[0], err)
	}
}

// start gives the child a configuration of its own, since the user's file may by now be broken.
// It may hold secrets, and lasts only until the child has answered.
func (c *child) start(ctx context.Context) (*mcp.Client, error) {
	program, err := workspace.Sibling(c.argv[0])
	if err != nil {
		return nil, err
	}
	document, err := c.configure(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := workspace.Stage(c.stateDir)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "openclaw.json")
	if err := os.WriteFile(file, document, 0o600); err != nil {
		return nil, err
	}
	command := proc.Command{Argv: append(append([]string{program}, c.argv[1:]...), "--config", file), Env: workspace.Environ(), Stderr: os.Stderr}
	hello := mcp.Hello{ProtocolVersion: mcp.LegacyVersion, Capabilities: jsonrpc.Raw("{}"), ClientInfo: jsonrpc.Encode(tools.Self())}
	return (&mcp.Peer{Notify: c.notify}).Connect(ctx, mcp.Child{Command: command}.Dial, hello)
}

// Close ends the child, and waits until it is gone.
func (c *child) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.runs.Wait()
}
