package kit

import (
	"context"
	"log"
	"maps"
	"path/filepath"
	"slices"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/keyed"
	"ockit/lib/plugin/host/memory"
	"ockit/lib/plugin/host/sysevent"
	"ockit/lib/tools"
	"ockit/lib/tools/plugged"
)

// plugins is the Kit's side of the plugin host.
type plugins struct {
	host   *host.Host
	stores *keyed.Stores
	events sysevent.Queue
	loaded bool // LoadPlugins was called. It is guarded by Kit.reloading.
}

// Plugins returns the host. It has none until LoadPlugins, before which a caller may add what plugins can call.
func (k *Kit) Plugins() *host.Host { return k.plugins.host }

// SystemEvents returns the notices that plugins have left for sessions.
func (k *Kit) SystemEvents() *sysevent.Queue { return &k.plugins.events }

// LoadPlugins loads the configured plugins, and has Reload do so too. Their services wait for Plugins().Start.
func (k *Kit) LoadPlugins() error {
	k.reloading.Lock()
	defer k.reloading.Unlock()
	k.plugins.loaded = true
	return k.Plugins().Load(k.now.Load().cfg)
}

func (k *Kit) openPlugins() {
	chosen, _ := filepath.Abs(k.opts.Workspace) // it fails only without a current folder
	h := host.New(host.Options{StateDir: k.opts.StateDir, Workspace: chosen})
	k.plugins.host, k.plugins.stores = h, keyed.Offer(h, k.opts.StateDir)
	k.plugins.events.Offer(h)
	memory.Offer(h, coreMemory{k})
	h.RunServices(k.Workspace)
	h.Serve("runtime.agent.resolveAgentWorkspaceDir", k.agentFact(func(a *agent) string { return a.access.Root() }))
	h.Watch(k.pluginsChanged)
	k.gate.Rewrite = plugged.Middleware(h)
}

// agentFact serves a method that takes (config, agentId).
func (k *Kit) agentFact(fact func(*agent) string) host.Method {
	return host.Method{Style: host.Blocking, Run: func(_ context.Context, _ *host.Plugin, args host.Args) (any, error) {
		a, err := k.now.Load().agent(jsonrpc.Text(args.At(1).JSON))
		if err != nil {
			return nil, err
		}
		return fact(a), nil
	}}
}

// reloadPlugins comes before the rest of a reload, so that a new guard is there before the tool that it guards.
func (k *Kit) reloadPlugins(cfg *config.Config) error {
	if !k.plugins.loaded {
		return nil
	}
	if _, err := k.assemble(cfg); err != nil {
		return err
	}
	return k.Plugins().Load(cfg)
}

func (k *Kit) pluginsChanged() {
	k.Hooks().Set(plugged.Hooks(k.Plugins()))
	k.SetResolvers(plugged.Resolvers(k.Plugins()))
	k.mu.Lock()
	defer k.mu.Unlock()
	if now := k.now.Load(); !k.closed && now.plugins+len(k.Plugins().Plugins()) > 0 {
		if err := k.switchTo(now.cfg); err != nil {
			log.Printf("offer the tools of plugins: %v", err)
		}
	}
}

func (k *Kit) closePlugins() {
	k.Plugins().Close()
	k.plugins.stores.Close()
}

// pluginServers returns the mcpServers of the manifests. Of two with one name the first counts.
func (b *assembler) pluginServers() map[string]jsonrpc.Raw {
	loaded, servers := b.Plugins().Plugins(), map[string]jsonrpc.Raw{}
	for _, p := range slices.Backward(loaded) {
		maps.Copy(servers, p.Manifest.MCPEntries())
	}
	b.next.plugins = len(loaded)
	return servers
}

func (b *assembler) pluginSources(a *agent) []tools.Source {
	return plugged.Sources(b.Plugins(), plugged.Agent{Dir: b.cfg.Agent(a.id).Dir, Workspace: a.access.Root(), Policy: a.tools.Policy})
}
