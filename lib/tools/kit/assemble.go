package kit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools"
	"ockit/lib/tools/builtin"
	"ockit/lib/tools/plugged"
	"ockit/lib/tools/siblings"
	"ockit/lib/workspace"
	"ockit/lib/workspace/remote"
)

const ownServer = siblings.Own

// assembly is what one configuration makes. It does not change.
type assembly struct {
	cfg      *config.Config
	timeouts hooks.Timeouts
	plugins  int // how many were loaded
	agents   map[string]*agent
	main     *agent
	remote   *remote.Config
	parts    map[string]part // by all that they were made from
}

// part is something that runs, and may outlast a reload.
type part interface{ Close() }

type agent struct {
	*space
	id    string
	tools *tools.Set
	views map[string]tools.Caller // the same tools as a cell sees them, by server
}

func (a *assembly) agent(id string) (*agent, error) {
	if id = strings.ToLower(strings.TrimSpace(id)); id == "" {
		return a.main, nil
	} else if found := a.agents[id]; found != nil {
		return found, nil
	}
	return nil, workspace.Refuse("agent %q not found", id)
}

// assembler makes an assembly. It starts nothing, so after an error there is nothing to undo.
type assembler struct {
	*Kit
	cfg     *config.Config
	next    *assembly
	servers []*siblings.Server
}

// keep returns the running part that was made from the same inputs, or else makes one.
func keep[T part](b *assembler, inputs []any, build func() (T, error)) (p T, err error) {
	key := string(jsonrpc.Encode(inputs))
	p, running := cmp.Or(b.next.parts[key], b.now.Load().parts[key]).(T)
	if !running {
		p, err = build()
	}
	b.next.parts[key] = p
	return p, err
}

func (k *Kit) assemble(cfg *config.Config) (_ *assembly, err error) {
	b := &assembler{Kit: k, cfg: cfg, next: &assembly{cfg: cfg, agents: map[string]*agent{}, parts: map[string]part{}}}
	if b.next.remote, err = remote.Configure(cfg, k.opts.Nodes); err != nil {
		return nil, err
	}
	if b.next.timeouts, err = hooks.TimeoutsOf(cfg); err != nil {
		return nil, err
	}
	entries, err := siblings.Entries(cfg, b.pluginServers())
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		server, _ := keep(b, []any{"server", e}, func() (*siblings.Server, error) {
			return siblings.NewServer(e, k.opts.StateDir, k.clients.Changed), nil
		})
		b.servers = append(b.servers, server)
	}
	ids := slices.Collect(maps.Keys(cfg.Agents.Entries))
	for _, a := range append(cfg.Agents.List, config.Agent{}) {
		ids = append(ids, a.ID)
	}
	for _, id := range ids {
		if id = cfg.Agent(id).ID; b.next.agents[id] == nil {
			if b.next.agents[id], err = b.agent(id); err != nil {
				return nil, err
			}
		}
	}
	b.next.main = b.next.agents[cfg.Agent("").ID]
	return b.next, nil
}

func (b *assembler) agent(id string) (a *agent, err error) {
	a = &agent{id: id, tools: b.newSet(id), views: map[string]tools.Caller{}}
	if a.tools.Policy, err = tools.PolicyOf(b.cfg, id); err != nil {
		return nil, err
	}
	inputs := []any{"workspace", id}
	for _, key := range []string{"agents", "env", "hooks", "memory", "models", "plugins", "security", "skills", "browser", "channels"} {
		value, _ := b.cfg.Lookup(key)
		inputs = append(inputs, value)
	}
	if a.space, err = keep(b, inputs, func() (*space, error) { return b.openSpace(id) }); err != nil {
		return nil, err
	}
	own := b.ownSources(a)
	a.views[ownServer] = a.tools.Of(own...)
	var served []tools.Source
	for _, s := range b.servers {
		name := s.Name
		for a.views[name] != nil {
			name += "-mcp"
		}
		source := b.sourceOf(s)
		a.views[name], served = a.tools.Only(source), append(served, source)
	}
	cells, err := b.codeMode(id, slices.Sorted(maps.Keys(a.views)))
	if err != nil {
		return nil, err
	}
	a.tools.Sources = slices.Concat(own[:1], []tools.Source{tools.Fixed(cells.Tools()...)}, served, own[1:])
	return a, nil
}

// ownSources returns the workspace's tools, then those of plugins, and then any of the nodes.
func (b *assembler) ownSources(a *agent) []tools.Source {
	sources := append([]tools.Source{tools.Fixed(plugged.WithMemory(b.Plugins(), a.builtins)...)}, b.pluginSources(a)...)
	if enabled, _ := b.cfg.Lookup("gateway.nodes.pluginTools.enabled"); b.opts.Nodes == nil || enabled == false {
		return sources
	}
	return append(sources, builtin.Published(b.opts.Nodes, func(name string) bool {
		return name == "exec" || name == "wait" || strings.HasPrefix(name, "memory_") || strings.HasPrefix(name, "skills_") ||
			slices.ContainsFunc(b.servers, func(s *siblings.Server) bool { return strings.HasPrefix(name, strings.ToLower(s.Prefix)) })
	}))
}

// codeMode returns an executor whose cells always meet the policy in force, even those that waited through a reload.
func (b *assembler) codeMode(id string, servers []string) (*siblings.CodeMode, error) {
	settings, err := siblings.CodeModeOf(b.cfg, id)
	if err != nil {
		return nil, err
	}
	k := b.Kit
	return keep(b, []any{"cells", id, settings, servers}, func() (*siblings.CodeMode, error) {
		return siblings.NewCodeMode(settings, k.opts.StateDir, servers, func(server string) mcp.Dialer {
			return k.clients.Dialer(func() tools.Caller {
				if a := k.now.Load().agents[id]; a != nil && a.views[server] != nil {
					return siblings.InCell(a.views[server])
				}
				return k.newSet(id)
			})
		}), nil
	})
}
