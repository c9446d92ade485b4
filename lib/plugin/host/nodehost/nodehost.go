// Package nodehost runs the node-host commands of plugins, for "oc-gateway node".
package nodehost

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/keyed"
	"ockit/lib/wire"
)

const (
	method = "registerNodeHostCommand"
	// askTimeout is how long a command may take to prepare, and to say whether it is available.
	askTimeout = 30 * time.Second
)

// Plugins is safe for concurrent use. A nil Plugins has no commands.
type Plugins struct {
	host     *host.Host
	stores   *keyed.Stores
	commands []*command
	changed  chan struct{}
}

// command is the argument of api.registerNodeHostCommand.
type command struct {
	Cap          string      `json:"cap"`
	Duplex       jsonrpc.Raw `json:"duplex"`
	Handle       host.Func   `json:"handle"`
	Prepare      host.Func   `json:"prepare"`
	IsAvailable  host.Func   `json:"isAvailable"`
	Watch        host.Func   `json:"watchAvailability"`
	OnDisconnect host.Func   `json:"onDisconnect"`
	AgentTool    Tool        `json:"agentTool"`

	name   string
	plugin *host.Plugin

	mu       sync.Mutex
	prepared context.Context // the life of the process in which it was prepared
}

// Tool is a descriptor of node.pluginTools.update.
type Tool struct {
	PluginID    string      `json:"pluginId"`
	Command     string      `json:"command"`
	Name        string      `json:"name"`
	Description string      `json:"description"`
	Parameters  jsonrpc.Raw `json:"parameters"`
	MCP         struct {
		Server string `json:"server"`
		Tool   string `json:"tool"`
	} `json:"mcp,omitzero"`
}

// Open loads the plugins in folders, whatever cfg says of paths. None may have a command in reserved.
// It starts no service, and a plugin that does not load is an error.
func Open(cfg *config.Config, stateDir string, folders, reserved []string) (*Plugins, error) {
	h := host.New(host.Options{StateDir: stateDir})
	h.Retry() // a node does not start without its plugins, so it waits for each
	p := &Plugins{host: h, stores: keyed.Offer(h, stateDir), changed: make(chan struct{}, 1)}
	h.Reserve(method, reserved...)
	if err := p.load(cfg, folders); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Plugins) load(cfg *config.Config, folders []string) error {
	cfg, err := cfg.With("plugins.load.paths", folders)
	if err != nil {
		return err
	}
	if err := p.host.Load(cfg); err != nil {
		return err
	}
	for _, s := range p.host.Status() {
		if s.Root != "" && (s.State == host.Failed || s.State == host.Disabled) {
			return fmt.Errorf("plugin %s did not load: %s", s.ID, s.Error)
		}
	}
	for _, r := range p.host.Registrations(method) {
		c := &command{name: r.Name, plugin: r.Plugin}
		if err := r.Args.Decode(c); err != nil {
			return fmt.Errorf("plugin %s: %s: %w", r.Plugin.ID, r.Name, err)
		} else if c.Duplex.Kind() == 't' {
			log.Printf("plugin %s: %s is not offered, because it needs a duplex stream", r.Plugin.ID, r.Name)
			continue
		}
		p.commands = append(p.commands, c)
	}
	if len(p.commands) == 0 {
		return errors.New("no plugin has a node-host command that this node can serve")
	}
	return nil
}

// Close ends the plugins' processes.
func (p *Plugins) Close() {
	if p != nil {
		p.host.Close()
		p.stores.Close()
	}
}

// Changed gets an element when a plugin says that its availability may have changed.
func (p *Plugins) Changed() <-chan struct{} { return p.changed }

// Offer is what the plugins add to a node's declaration. Its JSON is the params of node.pluginTools.update.
type Offer struct {
	Commands []string `json:"-"`
	Caps     []string `json:"-"`
	Tools    []Tool   `json:"tools"`
}

// Offer returns the commands that are available now. It starts only the plugins that must be asked.
func (p *Plugins) Offer(ctx context.Context) (offer Offer) {
	if p == nil {
		return offer
	}
	for _, c := range p.commands {
		if ok, err := p.available(ctx, c); !ok {
			if err != nil && ctx.Err() == nil {
				log.Printf("plugin %s: %s is not offered: %v", c.plugin.ID, c.name, err)
			}
			continue
		}
		offer.Commands = append(offer.Commands, c.name)
		if c.Cap != "" && !slices.Contains(offer.Caps, c.Cap) {
			offer.Caps = append(offer.Caps, c.Cap)
		}
		if tool, ok := c.tool(); ok {
			offer.Tools = append(offer.Tools, tool)
		}
	}
	return offer
}

func (c *command) tool() (_ Tool, ok bool) {
	t := c.AgentTool
	t.PluginID, t.Command, t.Name, t.Description = c.plugin.ID, c.name, strings.TrimSpace(t.Name), strings.TrimSpace(t.Description)
	if t.Parameters.Kind() != '{' {
		t.Parameters = jsonrpc.Raw(`{"type":"object","properties":{},"additionalProperties":true}`)
	}
	if t.MCP.Server == "" || t.MCP.Tool == "" {
		t.MCP = Tool{}.MCP
	}
	return t, plugin.IsToolName(t.Name) && t.Description != ""
}

// surroundings is the first argument of prepare, isAvailable and watchAvailability.
func surroundings() any {
	return struct {
		Config host.Adapted `json:"config"`
		Env    host.Adapted `json:"env"`
	}{host.OwnConfig(), host.Adapted{Name: "env"}}
}

func (p *Plugins) available(ctx context.Context, c *command) (bool, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, askTimeout, fmt.Errorf("no answer within %v", askTimeout))
	defer cancel()
	if err := p.prepare(ctx, c); err != nil || !c.IsAvailable.Defined() {
		return err == nil, err
	}
	answer, err := c.IsAvailable.Call(ctx, surroundings())
	return err == nil && answer.JSON.Kind() != 'f', err
}

// prepare runs a command's prepare and watchAvailability, once in each process of its plugin.
func (p *Plugins) prepare(ctx context.Context, c *command) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.prepared != nil && c.prepared.Err() == nil {
		return nil
	}
	onChange := host.Callback{Style: host.Notice, Until: c.plugin.Life(), Run: host.Void(func(host.Args) error {
		select {
		case p.changed <- struct{}{}:
		default:
		}
		return nil
	})}
	var life context.Context
	for _, step := range []host.Func{c.Prepare, c.Watch} {
		if !step.Defined() {
			continue
		}
		result, err := step.Call(ctx, surroundings(), onChange)
		if err != nil {
			return err
		}
		life = result.Life()
	}
	c.prepared = life
	return nil
}

// Invoke is a Gateway's request for a command of an Offer.
type Invoke struct {
	Command, SessionKey string
	Params              string // JSON, or ""
	SendEvent           func(ctx context.Context, event string, payload jsonrpc.Raw) (jsonrpc.Raw, error)
}

// Invoke returns the payload of a command.
func (p *Plugins) Invoke(ctx context.Context, in Invoke) (jsonrpc.Raw, error) {
	c := p.commands[slices.IndexFunc(p.commands, func(c *command) bool { return c.name == in.Command })]
	var params *string
	if in.Params != "" {
		params = &in.Params
	}
	send := host.Callback{Run: func(_ context.Context, args host.Args) (any, error) {
		return in.SendEvent(ctx, jsonrpc.Text(args.At(0).JSON), args.At(1).JSON)
	}}
	var result host.Value
	err := p.prepare(ctx, c)
	if err == nil {
		result, err = c.Handle.Call(ctx, params, host.Adapted{Name: "undefined"}, struct {
			SessionKey string        `json:"sessionKey,omitzero"`
			Signal     host.Signal   `json:"signal"`
			Send       host.Callback `json:"sendNodeEvent"`
		}{SessionKey: in.SessionKey, Send: send})
	}
	switch payload := jsonrpc.Raw(jsonrpc.Text(result.JSON)); {
	case errors.Is(err, host.ErrUnavailable):
		return nil, wire.Unavailable("%v", err)
	case err != nil:
		return nil, err
	case !jsonrpc.Valid(payload):
		return nil, wire.Unavailable("plugin %s did not return a string of JSON", c.plugin.ID)
	default:
		return payload, nil
	}
}

// Disconnected calls onDisconnect in the plugins that run. One that does not has nothing to release.
func (p *Plugins) Disconnected(ctx context.Context) {
	if p == nil {
		return
	}
	states := p.host.Status()
	for _, c := range p.commands {
		running := slices.ContainsFunc(states, func(s host.Status) bool { return s.ID == c.plugin.ID && s.State == host.Running })
		if running && c.OnDisconnect.Defined() {
			if _, err := c.OnDisconnect.Call(ctx); err != nil {
				log.Printf("plugin %s: onDisconnect of %s: %v", c.plugin.ID, c.name, err)
			}
		}
	}
}
