// Package plugged puts what plugins register on the path of a tool call: their tools, their hooks and trusted
// policies, and their result middleware.
package plugged

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/plugin/host"
	"ockit/lib/tools"
)

const (
	// callLimit is the time of a plugin's tool. OpenClaw has none, so it only ends a call that nobody else would.
	callLimit = 10 * time.Minute
	// factoryLimit leaves time for the plugin's start.
	factoryLimit = time.Minute
	// everyPlugin is the group by which a policy names the tools of all plugins.
	everyPlugin = "group:plugins"
)

// Agent is whom tools are for.
type Agent struct {
	Dir       string
	Workspace string
	Policy    tools.Policy
}

// Sources returns a source for each call of api.registerTool. Only that of a factory starts its plugin to be listed.
func Sources(h *host.Host, agent Agent) (sources []tools.Source) {
	for _, r := range h.Registrations("registerTool") {
		s := source{Registration: r, agent: agent, groups: []string{r.Plugin.ID, everyPlugin}, metadata: h.Registrations("registerToolMetadata")}
		names := r.Names
		if len(names) == 0 {
			names = r.Plugin.Manifest.Contracts["tools"]
		}
		if names = slices.DeleteFunc(slices.Clone(names), s.withheld); len(names) > 0 {
			sources = append(sources, tools.Source{Names: names, Groups: s.groups, List: s.lister()})
		}
	}
	return sources
}

type source struct {
	host.Registration
	agent    Agent
	groups   []string
	metadata []host.Registration
}

// withheld reports whether a tool is optional, and no allow list has asked for it.
func (s source) withheld(name string) bool {
	return (s.Optional || s.Plugin.Manifest.IsOptionalTool(name)) && !s.agent.Policy.AsksFor(name, s.groups...)
}

func (s source) lister() func(context.Context) ([]*tools.Tool, error) {
	given := s.Args.At(0)
	factory := given.Func()
	if given.Get("contextVersion").JSON != nil {
		factory = given.Get("create").Func()
	}
	if factory.Defined() {
		return func(ctx context.Context) ([]*tools.Tool, error) { return s.create(ctx, factory) }
	}
	list, err := s.convert(given)
	return func(context.Context) ([]*tools.Tool, error) { return list, err }
}

// factoryScope is the data in a factory's context.
type factoryScope struct {
	WorkspaceDir string `json:"workspaceDir"`
	AgentDir     string `json:"agentDir"`
	AgentID      string `json:"agentId"`
	SessionKey   string `json:"sessionKey,omitzero"`
	SessionID    string `json:"sessionId,omitzero"`
	Channel      string `json:"messageChannel,omitzero"`
	AccountID    string `json:"agentAccountId,omitzero"`
	SenderID     string `json:"requesterSenderId,omitzero"`
	IsOwner      bool   `json:"senderIsOwner"`
	Sandboxed    bool   `json:"sandboxed"`
}

// create runs a factory for this caller. Its tools serve no other, since they may have captured the identity.
func (s source) create(ctx context.Context, factory host.Func) ([]*tools.Tool, error) {
	id := tools.IdentityOf(ctx)
	plain := jsonrpc.Encode(factoryScope{
		WorkspaceDir: s.agent.Workspace, AgentDir: s.agent.Dir, AgentID: id.AgentID, SessionKey: id.SessionKey, SessionID: id.SessionID,
		Channel: id.Requester.Channel, AccountID: id.Requester.AccountID, SenderID: id.Requester.SenderID, IsOwner: id.Requester.IsOwner,
	})
	own := host.Members{"config": host.OwnConfig(), "runtimeConfig": host.OwnConfig(), "getRuntimeConfig": host.Constant(host.OwnConfig())}
	if s.Args.At(0).Get("contextVersion").JSON != nil {
		// Once the caller's context has ended, the callback is withdrawn, and calling it throws.
		own["assertInvocationCurrent"] = host.Callback{Style: host.Blocking, Until: ctx, Run: func(context.Context, host.Args) (any, error) {
			return nil, s.Plugin.Life().Err()
		}}
	}
	scope := s.Plugin.Scope(ctx, "tool", plain, own)
	ctx, cancel := context.WithTimeout(ctx, factoryLimit)
	defer cancel()
	made, err := factory.Call(ctx, scope)
	if err != nil {
		return nil, failure(fmt.Errorf("the tool factory of plugin %s failed: %w", s.Plugin.ID, err))
	}
	return s.convert(made)
}

// definition is a tool as a plugin gives it.
type definition struct {
	Name        string      `json:"name"`
	Label       string      `json:"label"`
	Description string      `json:"description"`
	Parameters  jsonrpc.Raw `json:"parameters"`
	Execute     host.Func   `json:"execute"`
}

// convert takes a tool, a list of them, or nothing.
func (s source) convert(given host.Value) (list []*tools.Tool, err error) {
	definitions := make([]*definition, 1)
	if given.JSON.Kind() == '[' {
		err = given.Decode(&definitions)
	} else {
		err = given.Decode(&definitions[0])
	}
	if err != nil {
		return nil, fmt.Errorf("a tool of plugin %s is malformed: %w", s.Plugin.ID, err)
	}
	for _, d := range definitions {
		switch {
		case d == nil || s.withheld(d.Name):
		case !slices.Contains(s.Plugin.Manifest.Contracts["tools"], d.Name):
			log.Printf("plugin %s: plugin must declare contracts.tools for: %.100q", s.Plugin.ID, d.Name)
		case !d.Execute.Defined():
			log.Printf("plugin %s: its tool %s has no execute function", s.Plugin.ID, d.Name)
		default:
			list = append(list, &tools.Tool{Tool: s.describe(d), Timeout: callLimit, Run: d.run})
		}
	}
	return list, nil
}

func (s source) describe(d *definition) mcp.Tool {
	t := mcp.Tool{Name: d.Name, Title: d.Label, Description: d.Description, InputSchema: d.Parameters}
	if jsonrpc.Get(t.InputSchema, "type") == nil { // MCP clients insist on it
		t.InputSchema = jsonrpc.Set(t.InputSchema, jsonrpc.Quote("object"), "type")
	}
	for _, m := range s.metadata {
		if m.Plugin == s.Plugin && m.Name == d.Name {
			t.Title = cmp.Or(jsonrpc.Text(m.Args.At(0).Get("displayName").JSON), t.Title)
			t.Description = cmp.Or(t.Description, jsonrpc.Text(m.Args.At(0).Get("description").JSON))
		}
	}
	return t
}

func (d *definition) run(ctx context.Context, args jsonrpc.Raw) (tools.Result, error) {
	result, err := d.Execute.Call(ctx, tools.IdentityOf(ctx).ToolCallID, args, host.Signal{})
	if err != nil {
		return nil, failure(err)
	}
	return resultOf(result.JSON), nil
}

// resultOf takes OpenClaw's {content, details}, and makes anything else its text. The details do not become
// structuredContent, which some MCP clients would show their model in place of the content.
func resultOf(plain jsonrpc.Raw) tools.Result {
	if jsonrpc.Get(plain, "content").Kind() == '[' {
		return tools.Result(plain)
	}
	text := string(plain)
	if plain.Kind() == '"' {
		text = jsonrpc.Text(plain)
	}
	return tools.Result(jsonrpc.Set(jsonrpc.Encode(mcp.TextResult(text)), plain, "details"))
}

func failure(err error) error {
	thrown, _ := errors.AsType[*jsonrpc.Error](err)
	switch {
	case errors.Is(err, host.ErrUnavailable):
		return &tools.Error{Type: tools.Unavailable, Message: err.Error()}
	case thrown != nil && jsonrpc.Text(jsonrpc.Get(thrown.Data, "name")) == "ToolInputError":
		return &tools.Error{Type: tools.Invalid, Message: err.Error()}
	}
	return err
}
