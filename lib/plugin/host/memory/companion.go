package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

// Artifact is a file of the active memory that other plugins may read.
type Artifact struct {
	Kind         string   `json:"kind"`
	WorkspaceDir string   `json:"workspaceDir"`
	RelativePath string   `json:"relativePath"`
	AbsolutePath string   `json:"absolutePath"`
	AgentIDs     []string `json:"agentIds"`
	ContentType  string   `json:"contentType"`
}

// Core is the gateway's own memory, which is the active one while no plugin holds the slot.
type Core interface {
	// On reports whether the configuration leaves it the memory slot.
	On() bool
	Artifacts(ctx context.Context) ([]Artifact, error)
	// Search returns a list of hits, and Read an excerpt. Their options are those of OpenClaw's search manager.
	Search(ctx context.Context, agentID, query string, options jsonrpc.Raw) (any, error)
	Read(ctx context.Context, agentID string, selection jsonrpc.Raw) (any, error)
}

// companion serves the active memory to other plugins.
type companion struct {
	host *host.Host
	core Core
}

// Offer serves the SDK's functions by which a plugin reaches the active memory, whoever has it.
func Offer(h *host.Host, core Core) {
	c := companion{h, core}
	h.Serve("sdk.memory-host-core.listActiveMemoryPublicArtifacts", host.Method{Run: c.artifacts})
	h.Serve("sdk.memory-host-core.getMemoryCapabilityRegistration", host.Method{Run: c.registration, Style: host.Blocking})
	h.Serve("sdk.memory-host-search.getActiveMemorySearchManager", host.Method{Run: c.manager})
}

func (c companion) usesCore() bool { return !Replaced(c.host) && c.core.On() }

// registration says who has the capability. Its functions stay in that plugin's process.
func (c companion) registration(context.Context, *host.Plugin, host.Args) (any, error) {
	if Owner(c.host) == "" && !c.usesCore() {
		return nil, nil //nolint:nilnil // undefined
	}
	return struct {
		PluginID   string   `json:"pluginId"`
		Capability struct{} `json:"capability"`
	}{PluginID: cmp.Or(Owner(c.host), "memory-core")}, nil
}

// artifacts fails rather than list too few, since a companion deletes its copies of those that are gone.
func (c companion) artifacts(ctx context.Context, _ *host.Plugin, _ host.Args) (_ any, err error) {
	var all []Artifact
	if list := capability(c.host, "publicArtifacts", "listArtifacts"); list.Defined() {
		all, err = declaredArtifacts(ctx, list)
	} else if c.usesCore() {
		all, err = c.core.Artifacts(ctx)
	}
	slices.SortStableFunc(all, func(a, b Artifact) int {
		return cmp.Or(jscompat.Compare(a.WorkspaceDir, b.WorkspaceDir), jscompat.Compare(a.RelativePath, b.RelativePath), jscompat.Compare(a.Kind, b.Kind))
	})
	return all, err
}

// about is the argument of a capability's functions.
type about struct {
	Config  host.Adapted `json:"cfg"`
	AgentID string       `json:"agentId,omitzero"`
}

func declaredArtifacts(ctx context.Context, list function) (all []Artifact, err error) {
	result, err := list.call(ctx, about{Config: host.OwnConfig()})
	if err != nil {
		return nil, err
	} else if result.JSON.Kind() != '[' {
		return nil, fmt.Errorf("plugin %s: listArtifacts did not return a list", list.plugin)
	}
	for item := range jsonrpc.Elements(result.JSON) {
		var a Artifact
		if jscompat.Parse(item, &a) != nil || slices.Contains([]string{a.Kind, a.WorkspaceDir, a.RelativePath, a.AbsolutePath, a.ContentType}, "") {
			log.Printf("plugin %s: ignored a public artifact that lacks kind, workspaceDir, relativePath, absolutePath or contentType", list.plugin)
			continue
		}
		all = append(all, a)
	}
	return all, nil
}

// manager returns functions that reach whichever memory is active when they are called.
func (c companion) manager(_ context.Context, _ *host.Plugin, args host.Args) (any, error) {
	agentID := jsonrpc.Text(args.At(0).Get("agentId").JSON)
	if agentID == "" {
		return nil, ErrNoAgent
	}
	type manager struct {
		Search   host.Callback `json:"search"`
		ReadFile host.Callback `json:"readFile"`
	}
	return struct {
		Manager manager `json:"manager"`
	}{manager{
		host.Callback{Run: func(ctx context.Context, args host.Args) (any, error) { return c.search(ctx, agentID, args) }},
		host.Callback{Run: func(ctx context.Context, args host.Args) (any, error) { return c.read(ctx, agentID, args) }},
	}}, nil
}

// search withholds the hits in transcripts, since nobody has said whose sessions the caller may see.
func (c companion) search(ctx context.Context, agentID string, args host.Args) (any, error) {
	query, options := jsonrpc.Text(args.At(0).JSON), args.At(1).JSON
	if c.usesCore() {
		return c.core.Search(ctx, agentID, query, options)
	}
	search, err := c.managerMethod(ctx, agentID, "search")
	if err != nil || !search.Defined() {
		return []jsonrpc.Raw{}, err
	}
	result, err := search.call(ctx, query, jsonrpc.Set(options, nil, "signal"))
	inSession := func(hit jsonrpc.Raw) bool { return jsonrpc.Text(jsonrpc.Get(hit, "source")) == "sessions" }
	return slices.DeleteFunc(slices.Collect(jsonrpc.Elements(result.JSON)), inSession), err
}

func (c companion) read(ctx context.Context, agentID string, args host.Args) (any, error) {
	if c.usesCore() {
		return c.core.Read(ctx, agentID, args.At(0).JSON)
	}
	read, err := c.managerMethod(ctx, agentID, "readFile")
	if err != nil || !read.Defined() {
		return jsonrpc.Raw(`{"status":"not_found","text":""}`), err
	}
	return read.call(ctx, args.At(0))
}

// managerMethod returns a method of the capability's search manager, which is undefined if it has none.
func (c companion) managerMethod(ctx context.Context, agentID, name string) (function, error) {
	get := capability(c.host, "runtime", "getMemorySearchManager")
	if !get.Defined() {
		return get, nil
	}
	result, err := get.call(ctx, about{host.OwnConfig(), agentID})
	method := function{result.Get("manager", name).Func(), get.plugin}
	if reason := jsonrpc.Text(result.Get("error").JSON); reason != "" && !method.Defined() {
		err = errors.New(reason)
	}
	return method, err
}
