package kit

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host/memory"
	"ockit/lib/recall"
	"ockit/lib/recall/embed"
	"ockit/lib/safefs"
	"ockit/lib/workspace/notes"
)

// EmbeddingSource returns the embedding provider that a plugin has for an agent, or nil.
func (k *Kit) EmbeddingSource(ctx context.Context, agentID string) (embed.Source, error) {
	a, err := k.now.Load().agent(agentID)
	if err != nil {
		return nil, err
	}
	return a.provider.Source(ctx)
}

// hasMemory reports whether the configuration leaves the built-in memory on.
func hasMemory(cfg *config.Config) bool {
	slot, _ := cfg.Lookup("plugins.slots.memory")
	plugins, _ := cfg.Lookup("plugins.enabled")
	return plugins != false && slot != "none" && !cfg.PluginOff("memory-core")
}

// coreMemory is the agents' notes as plugins reach them.
type coreMemory struct{ *Kit }

func (m coreMemory) On() bool { return hasMemory(m.now.Load().cfg) }

// Artifacts lists the notes of the workspaces that exist on this machine. Extra paths are not public.
func (m coreMemory) Artifacts(ctx context.Context) (all []memory.Artifact, _ error) {
	now, sharing := m.now.Load(), map[string][]string{}
	for _, id := range slices.Sorted(maps.Keys(now.agents)) {
		root := now.agents[id].access.Root()
		if _, err := safefs.Stat(root); now.remote.Workspaces[id] == nil && !safefs.Missing(err) {
			sharing[root] = append(sharing[root], id)
		}
	}
	for root, ids := range sharing {
		s := now.agents[ids[0]].space
		paths, err := within(ctx, s, s.notes.List)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if kind := artifactKind(path); kind != "" {
				all = append(all, memory.Artifact{
					Kind: kind, WorkspaceDir: root, RelativePath: path, AbsolutePath: filepath.Join(root, path), AgentIDs: ids, ContentType: "markdown",
				})
			}
		}
	}
	return all, nil
}

func artifactKind(path string) string {
	switch {
	case path == "MEMORY.md":
		return "memory-root"
	case strings.HasPrefix(path, "memory/dreaming/"):
		return "dream-report"
	case strings.HasPrefix(path, "memory/"):
		return "daily-note"
	}
	return ""
}

func (m coreMemory) Search(ctx context.Context, agentID, query string, options jsonrpc.Raw) (any, error) {
	a, err := m.now.Load().agent(agentID)
	if err != nil {
		return nil, err
	}
	var wanted struct {
		MaxResults int      `json:"maxResults"`
		MinScore   *float64 `json:"minScore"`
		Sources    []string `json:"sources"`
	}
	if options != nil {
		if err := jscompat.Parse(options, &wanted); err != nil {
			return nil, err
		}
	}
	return within(ctx, a.space, func(ctx context.Context) ([]recall.Result, error) {
		if wanted.Sources != nil && !slices.Contains(wanted.Sources, "memory") {
			return nil, nil
		}
		response, err := a.index.Search(ctx, recall.Query{Text: query, MaxResults: wanted.MaxResults, MinScore: wanted.MinScore})
		return response.Results, err
	})
}

func (m coreMemory) Read(ctx context.Context, agentID string, selection jsonrpc.Raw) (any, error) {
	a, err := m.now.Load().agent(agentID)
	if err != nil {
		return nil, err
	}
	var lines notes.Selection
	if err := jscompat.Parse(selection, &lines); err != nil {
		return nil, err
	}
	return within(ctx, a.space, func(ctx context.Context) (notes.Excerpt, error) { return a.notes.Read(ctx, lines) })
}
