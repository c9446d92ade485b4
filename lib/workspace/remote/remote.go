// Package remote is the [workspace.Access] to a workspace on a paired node, ours or OpenClaw's. The
// configuration declares it, and says which of the node's paths may be touched. It opens no local file.
package remote

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/workspace"
	"ockit/lib/workspace/grants"
)

// Nodes is how a gateway reaches its nodes. It is safe for concurrent use.
type Nodes interface {
	// Connected returns the nodes that are paired and connected, and Node one of them.
	Connected() []Node
	Node(id string) (Node, bool)
	// Invoke runs a command until ctx ends. Its params and payload are JSON text. If talk is not nil, it runs
	// once the node is ready for a duplex stream, and an error from it cancels the invoke.
	// Invoke returns after talk has.
	Invoke(ctx context.Context, nodeID, command string, params []byte, talk func(Stream) error) (payload []byte, err error)
}

// Stream is the gateway's end of a duplex invoke.
type Stream interface {
	Send(ctx context.Context, message []byte) error
	// Receive returns io.EOF once the invoke has its result and every message has been taken.
	Receive(ctx context.Context) ([]byte, error)
}

// Node is a connected node.
type Node struct {
	ID, Name string
	// Commands are those that the operator has approved and the configuration allows.
	Commands []string
	// Tools is the JSON array of its last node.pluginTools.update, or nil.
	Tools []byte
}

// Workspace is a workspace on a node. It is unavailable whenever the node is.
type Workspace struct {
	NodeID string
	root   string
	nodes  Nodes // nil without a daemon
	off    bool
	rules  map[string]rules
}

type rules struct {
	grants.Rules
	grants.Grants
}

const (
	pluginID  = "file-transfer"
	pluginKey = "plugins.entries." + pluginID
)

// plugin is the configuration of OpenClaw's plugin file-transfer.
type plugin struct {
	grants.Policy
	Workspaces map[string]struct {
		NodeID string `json:"nodeId"`
		Root   string `json:"remoteRoot"`
	} `json:"workspaces"`
}

// Config is what a configuration says about the files of nodes.
type Config struct {
	// Workspaces are the remote ones, by agent id.
	Workspaces map[string]*Workspace
	shared     Workspace
}

// Configure reads the keys of the plugin file-transfer. nodes may be nil.
func Configure(cfg *config.Config, nodes Nodes) (*Config, error) {
	var keys struct {
		Plugins struct {
			Enabled *bool    `json:"enabled"`
			Allow   []string `json:"allow"`
			Entries struct {
				FileTransfer struct {
					Config plugin `json:"config"`
				} `json:"file-transfer"`
			} `json:"entries"`
		} `json:"plugins"`
	}
	if err := cfg.Decode(&keys); err != nil {
		return nil, err
	}
	all, own := keys.Plugins, keys.Plugins.Entries.FileTransfer.Config
	byNode, err := compile(own.Policy)
	if err != nil {
		return nil, fmt.Errorf("%s: %s.config: %w", cfg.Path, pluginKey, err)
	}
	off := all.Enabled != nil && !*all.Enabled || len(all.Allow) > 0 && !slices.Contains(all.Allow, pluginID) || cfg.PluginOff(pluginID)
	c := &Config{map[string]*Workspace{}, Workspace{nodes: nodes, off: off, rules: byNode}}
	for agent, w := range own.Workspaces {
		if w.NodeID == "" || !filepath.IsAbs(w.Root) {
			return nil, fmt.Errorf("%s: %s.config.workspaces.%s needs a nodeId and an absolute remoteRoot", cfg.Path, pluginKey, agent)
		} else if !cfg.HasAgent(agent) { // the agent that was meant would get local files
			return nil, fmt.Errorf("%s: %s.config.workspaces names the agent %q, which is not configured", cfg.Path, pluginKey, agent)
		}
		c.Workspaces[strings.ToLower(agent)] = c.on(w.NodeID, filepath.Clean(w.Root))
	}
	return c, nil
}

func (c *Config) on(nodeID, root string) *Workspace {
	w := c.shared
	w.NodeID, w.root = nodeID, root
	return &w
}

func compile(policy grants.Policy) (map[string]rules, error) {
	if policy.PolicyVersion != grants.Version && len(policy.Nodes) > 0 {
		return nil, fmt.Errorf("policyVersion must be %d", grants.Version)
	}
	byNode := map[string]rules{}
	for key, r := range policy.Nodes {
		for _, patterns := range [][]string{r.AllowReadPaths, r.AllowWritePaths, r.DenyPaths} {
			for i := range patterns {
				if patterns[i] = jscompat.Trim(patterns[i]); strings.HasPrefix(patterns[i], "~/") {
					patterns[i] = safefs.Abs("/", "~") + patterns[i][1:] // our home, as in OpenClaw
				}
			}
		}
		granted, err := r.Compile()
		if err != nil {
			return nil, fmt.Errorf("nodes.%s: %w", key, err)
		}
		byNode[key] = rules{r, granted}
	}
	return byNode, nil
}

// Root returns the workspace's path on the node.
func (w *Workspace) Root() string { return w.root }

// Ready reports a node that cannot be used now.
func (w *Workspace) Ready() error {
	_, err := w.node()
	return err
}

func (w *Workspace) node() (node Node, err error) {
	var why string
	var connected bool
	if w.off {
		why = "the plugin file-transfer is turned off"
	} else if w.nodes == nil {
		why = "only oc-gateway serve can reach it"
	} else if node, connected = w.nodes.Node(w.NodeID); !connected {
		why = "it is not connected"
	} else if len(node.Commands) == 0 {
		why = "its commands are not approved"
	} else {
		return node, nil
	}
	return node, w.unavailable(why)
}

func (w *Workspace) unavailable(why string) error {
	return fmt.Errorf("%w: the workspace is on node %.12s, and %s", workspace.ErrUnavailable, w.NodeID, why)
}

// touched is the paths of a request, each absolute or relative to the workspace.
type touched struct {
	paths  []string
	writes bool
}

// admit returns the node's rules, if it offers the command and they grant every path.
func (w *Workspace) admit(command string, t touched) (rules, error) {
	node, err := w.node()
	if err != nil {
		return rules{}, err
	} else if !slices.Contains(node.Commands, command) {
		return rules{}, w.unavailable(command + " is not among its approved commands: see gateway.nodes.commands.allow")
	}
	r, err := w.rulesOf(node)
	if err != nil {
		return r, err
	}
	granted, key := r.Read, "allowReadPaths"
	if t.writes {
		granted, key = r.Write, "allowWritePaths"
	}
	for _, path := range t.paths {
		if strings.ContainsRune(path, 0) || slices.Contains(strings.Split(path, "/"), "..") || !granted(safefs.Join(w.root, path)) {
			return r, workspace.Refuse("POLICY_DENIED: %q is not granted by the node's %s and denyPaths", path, key)
		}
	}
	return r, nil
}

func (w *Workspace) rulesOf(node Node) (rules, error) {
	for _, key := range []string{node.ID, node.Name, "*"} {
		if r, ok := w.rules[key]; ok {
			return r, nil
		}
	}
	return rules{}, workspace.Refuse("NO_POLICY: %s.config.nodes has no entry for node %.12s", pluginKey, node.ID)
}

// invoke tells a node that has left from one that has failed the command.
func (w *Workspace) invoke(ctx context.Context, command string, params []byte, talk func(Stream) error) ([]byte, error) {
	payload, err := w.nodes.Invoke(ctx, w.NodeID, command, params, talk)
	switch {
	case err == nil:
		return payload, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case w.Ready() != nil:
		return nil, w.unavailable("it has disconnected")
	}
	return nil, fmt.Errorf("%s on node %.12s: %w", command, w.NodeID, err)
}
