package kit

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/memory/settings"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/embedding"
	"ockit/lib/recall"
	"ockit/lib/safefs"
	"ockit/lib/tools"
	"ockit/lib/tools/builtin"
	"ockit/lib/workspace"
	"ockit/lib/workspace/bootstrap"
	"ockit/lib/workspace/notes"
	"ockit/lib/workspace/skillset"
)

var errStopped = fmt.Errorf("%w: the workspace has been stopped or reconfigured", workspace.ErrUnavailable)

// space is an agent's workspace, and all that is kept about it. Every use goes through within.
type space struct {
	plugins   *host.Host
	access    workspace.Access
	documents *bootstrap.Documents
	skills    *skillset.Set
	index     *recall.Index
	notes     *notes.Client
	provider  *embedding.Provider
	builtins  []*tools.Tool

	life  context.Context
	stop  context.CancelFunc
	using sync.RWMutex
}

// within runs work unless the workspace is unavailable, and cancels it if the workspace is stopped.
func within[T any](ctx context.Context, s *space, work func(context.Context) (T, error)) (result T, err error) {
	s.using.RLock()
	defer s.using.RUnlock()
	if s.life.Err() != nil {
		return result, errStopped
	} else if err := cmp.Or(s.access.Ready(), s.checkUndeclared()); err != nil {
		return result, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(errStopped) })()
	return work(ctx)
}

// checkUndeclared refuses a local folder that a plugin has declared to stand for a workspace elsewhere.
// We cannot use the plugin's access, and a note that went into the folder would never get there.
func (s *space) checkUndeclared() error {
	if _, local := s.access.(workspace.LocalAccess); !local {
		return nil
	}
	for _, r := range s.plugins.Registrations(host.DeclaresWorkspace) {
		if dir, err := safefs.Resolve(jsonrpc.Text(r.Args.At(0).JSON)); err == nil && dir == s.access.Root() {
			return fmt.Errorf("%w: plugin %s provides this workspace, and oc-gateway reaches a remote one only through a node", workspace.ErrUnavailable, r.Plugin.ID)
		}
	}
	return nil
}

// Close revokes the calls under way and the watches, and waits for them.
func (s *space) Close() {
	s.stop()
	s.using.Lock()
	defer s.using.Unlock()
	_ = s.index.Close() // it holds nothing that cannot be rebuilt
	s.provider.Close()
	s.skills.Close()
	if local, ok := s.access.(workspace.LocalAccess); ok {
		local.Close()
	}
}

func (b *assembler) openSpace(id string) (_ *space, err error) {
	memory, search := builtin.Memory{}, recall.Options{StateDir: b.opts.StateDir, Watch: true}
	if memory.Settings, err = settings.Of(b.cfg, id); err != nil {
		return nil, err
	}
	if search.Settings, err = recall.SettingsOf(b.cfg, id); err != nil {
		return nil, err
	}
	s, extra := &space{plugins: b.Plugins()}, memory.Settings.Sources.ExtraPaths
	if node := b.next.remote.Workspaces[id]; node != nil {
		s.access, search.Host, search.Notes = node, node.NodeID, &notes.Client{Transport: node, Dir: node.Root(), ExtraPaths: extra}
	} else if s.access, search.Notes, err = b.openLocal(id, memory.Settings.Sources); err != nil {
		return nil, err
	}
	s.documents = &bootstrap.Documents{Access: s.access, Budget: memory.Settings.Budget}
	if s.documents.Policy, err = bootstrap.PolicyOf(b.cfg, s.access.Root()); err != nil {
		return nil, err
	}
	if s.skills, err = skillset.Open(b.cfg, id, s.access, b.opts.StateDir); err != nil {
		return nil, err
	}
	s.skills.Hooks = b.Hooks()
	s.life, s.stop = context.WithCancel(context.Background())
	s.provider = &embedding.Provider{Host: b.Plugins(), Choice: search.Settings.Choice, AgentID: id, AgentDir: b.cfg.Agent(id).Dir}
	if search.Settings.Choice.Provider != "" {
		search.Provided = s.provider.Source
	}
	s.index, s.notes = recall.Open(search), search.Notes
	memory.Notes, memory.Index, memory.Searchable = search.Notes, s.index, !search.Settings.Disabled
	if hasMemory(b.cfg) {
		s.builtins = memory.Tools()
	}
	s.builtins = append(s.builtins, builtin.Skills{Set: s.skills}.Tools()...)
	for _, t := range s.builtins {
		run := t.Run
		t.Run = func(ctx context.Context, args jsonrpc.Raw) (tools.Result, error) {
			return within(ctx, s, func(ctx context.Context) (tools.Result, error) { return run(ctx, args) })
		}
	}
	return s, nil
}

func (b *assembler) openLocal(id string, sources settings.Sources) (workspace.Access, *notes.Client, error) {
	dir, err := b.opts.Folder(b.cfg, id)
	if err != nil {
		return nil, nil, err
	}
	readable := notes.Roots(dir, sources.ExtraPaths)
	for _, target := range b.cfg.Skills.Load.AllowSymlinkTargets {
		if strings.TrimSpace(target) != "" {
			readable = append(readable, config.UserPath(target))
		}
	}
	local, err := workspace.Open(dir, readable)
	if err != nil {
		return nil, nil, err
	}
	client, err := notes.Local(local, sources.ExtraPaths)
	return workspace.LocalAccess{Local: local, StateDir: b.opts.StateDir}, client, err
}

// Folder returns the real path of an agent's local workspace. That of the default agent must exist,
// since a mistyped one would pass for an empty one.
func (o Options) Folder(cfg *config.Config, id string) (string, error) {
	layers, err := settings.LayersOf[struct {
		Workspace string `json:"workspace"`
	}](cfg, id)
	if err != nil {
		return "", err
	}
	own, shared := strings.TrimSpace(layers.Agent.Workspace), strings.TrimSpace(layers.Defaults.Workspace)
	switch {
	case id == cfg.Agent(o.WorkspaceOf).ID && o.Workspace != "":
		return workspace.Find(o.Workspace)
	case id == cfg.Agent("").ID:
		return workspace.Find(config.UserPath(cmp.Or(own, shared, ".")))
	case own == "" && shared != "":
		own = filepath.Join(shared, id)
	case own == "":
		own = filepath.Join(config.StateDir(), "workspace-"+id)
	}
	return safefs.Resolve(config.UserPath(own))
}
