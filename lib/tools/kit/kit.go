// Package kit assembles a configuration's workspaces and tools, for the gateway's front doors.
//
//	k, err := kit.New(cfg, kit.Options{Workspace: dir, StateDir: state, Nodes: nodes})
//	defer k.Close()
//	result, err := k.Call(ctx, "", "memory_search", args)
//
// Nothing starts before it is needed.
package kit

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/streamable"
	"ockit/lib/tools"
	"ockit/lib/tools/requester"
	"ockit/lib/workspace/bootstrap"
	"ockit/lib/workspace/remote"
)

// maxSessions is how many MCP sessions are kept.
const maxSessions = 256

// Options is what does not change with the configuration.
type Options struct {
	// Workspace is the folder of the agent WorkspaceOf, unless the configuration puts it on a node.
	// "" is the configured one, or else the current folder.
	Workspace   string
	WorkspaceOf string // "" is the default agent
	StateDir    string
	// Nodes is nil without a daemon.
	Nodes remote.Nodes
}

// Kit is safe for concurrent use.
type Kit struct {
	opts      Options
	now       atomic.Pointer[assembly]
	gate      tools.Gate
	resolvers requester.Resolvers
	clients   tools.Clients
	handler   *streamable.Handler
	plugins   plugins

	reloading sync.Mutex // held by Reload and LoadPlugins, before mu
	mu        sync.Mutex // held by Reload, NodesChanged and Close
	closed    bool
	published string // the nodes' tools, as clients last heard of them
	retiring  sync.WaitGroup
}

// New returns the Kit of a configuration.
func New(cfg *config.Config, opts Options) (*Kit, error) {
	k := &Kit{opts: opts}
	k.now.Store(&assembly{})
	k.openPlugins()
	// Most clients leave without ending their session, and ours cost no process.
	k.handler = streamable.New(streamable.Options{MaxSessions: maxSessions, Recycle: true, Dial: mcp.Guard(k.Dialer(), mcp.Policy{})})
	if err := k.Reload(cfg); err != nil {
		return nil, errors.Join(err, k.Close())
	}
	return k, nil
}

// Reload switches to another configuration, or on an error keeps the old one. What it leaves unchanged
// runs on; the rest is stopped, which fails its calls.
func (k *Kit) Reload(cfg *config.Config) error {
	k.reloading.Lock()
	defer k.reloading.Unlock()
	if err := k.reloadPlugins(cfg); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.switchTo(cfg)
}

// switchTo puts a new assembly in force. The caller holds mu.
func (k *Kit) switchTo(cfg *config.Config) error {
	if k.closed {
		return errors.New("the gateway is stopping")
	}
	next, err := k.assemble(cfg)
	if err != nil {
		return err
	}
	k.Hooks().SetTimeouts(next.timeouts)
	k.retire(k.now.Swap(next), next.parts)
	k.clients.Changed()
	return nil
}

// retire closes the parts of an assembly that are not kept.
func (k *Kit) retire(old *assembly, kept map[string]part) {
	for key, p := range old.parts {
		if kept[key] == nil {
			k.retiring.Go(p.Close)
		}
	}
}

// NodesChanged says that a node has come or gone, or that its commands or tools are no longer the same.
func (k *Kit) NodesChanged() {
	go func() { // the caller may hold the lock that Connected needs
		k.mu.Lock()
		defer k.mu.Unlock()
		publishers := map[string]remote.Node{}
		for _, node := range k.opts.Nodes.Connected() {
			if len(node.Tools) > len("[]") {
				publishers[node.ID] = node
			}
		}
		if now := string(jsonrpc.Encode(publishers)); now != k.published && len(publishers)+len(k.published) > 0 {
			k.published = now
			k.clients.Changed()
		}
	}()
}

// Close ends every session, watch and child, and waits until they are gone.
func (k *Kit) Close() error {
	k.Hooks().Close() // while the plugins can still finish
	k.closePlugins()
	k.mu.Lock()
	if !k.closed {
		k.closed = true
		k.retire(k.now.Load(), nil)
	}
	k.mu.Unlock()
	defer k.retiring.Wait()
	return k.handler.Close()
}

// Call calls a tool of an agent. "" is the default agent. The error is a [*tools.Error].
func (k *Kit) Call(ctx context.Context, agentID, name string, args jsonrpc.Raw) (tools.Result, error) {
	a, err := k.now.Load().agent(agentID)
	if err != nil {
		return nil, tools.Classify(err)
	}
	return a.tools.Call(ctx, name, args)
}

// Dialer returns the default agent's tools as an MCP server, for clients of any era.
func (k *Kit) Dialer() mcp.Dialer {
	return k.clients.Dialer(func() tools.Caller { return tools.As(k.now.Load().main.tools, asOwner) })
}

// MCP returns the same server over Streamable HTTP. It checks no token, Host or Origin.
func (k *Kit) MCP() http.Handler { return k.handler }

// Context prepares the context of an agent's workspace. Of the request's memory tools,
// only those count that the agent has.
func (k *Kit) Context(ctx context.Context, agentID string, r bootstrap.Request) (*bootstrap.Context, error) {
	a, err := k.now.Load().agent(agentID)
	if err != nil {
		return nil, err
	}
	offered, err := a.views[ownServer].List(ctx)
	if err != nil {
		return nil, err
	}
	r.MemoryTools = slices.DeleteFunc(slices.Clone(r.MemoryTools), func(name string) bool {
		return !slices.ContainsFunc(offered, func(t mcp.Tool) bool { return t.Name == name })
	})
	return within(ctx, a.space, func(ctx context.Context) (*bootstrap.Context, error) { return a.documents.Prepare(ctx, r) })
}

// Agents returns the ids of the agents, in order.
func (k *Kit) Agents() []string { return slices.Sorted(maps.Keys(k.now.Load().agents)) }
