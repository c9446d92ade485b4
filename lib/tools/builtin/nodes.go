package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools"
	"ockit/lib/workspace/remote"
)

const (
	// mcpCommand is how a node offers the tools of its own MCP servers. They get longer than other commands.
	mcpCommand = "mcp.tools.call.v1"
	mcpTimeout = 2 * time.Minute
	maxName    = 64
)

var safeName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][\w-]{0,63}$`) })

// descriptor is one tool of node.pluginTools.update.
type descriptor struct {
	PluginID    string      `json:"pluginId"`
	Name        string      `json:"name"`
	Description string      `json:"description"`
	Parameters  jsonrpc.Raw `json:"parameters"`
	Command     string      `json:"command"`
	MCP         struct {
		Server string `json:"server"`
		Tool   string `json:"tool"`
	} `json:"mcp"`

	node remote.Node
}

// Published returns the tools of the nodes that are connected at the time, for the commands that are approved.
// A name that is reserved, or that two of them share, gets the start of the node's id before it.
func Published(nodes remote.Nodes, reserved func(name string) bool) tools.Source {
	return tools.Source{Groups: []string{"group:plugins"}, List: func(context.Context) (published []*tools.Tool, _ error) {
		all, count := descriptors(nodes.Connected()), map[string]int{}
		for _, d := range all {
			count[strings.ToLower(d.Name)]++
		}
		for _, d := range all {
			t := d.tool(nodes)
			if lower := strings.ToLower(d.Name); count[lower] > 1 || reserved(lower) {
				t.Name = jscompat.Truncate(fmt.Sprintf("node_%.8s_%s", d.node.ID, d.Name), maxName)
			}
			published = append(published, t)
		}
		return published, nil
	}}
}

func descriptors(connected []remote.Node) (all []descriptor) {
	for _, node := range slices.SortedFunc(slices.Values(connected), func(a, b remote.Node) int { return cmp.Compare(a.ID, b.ID) }) {
		for raw := range jsonrpc.Elements(node.Tools) {
			d := descriptor{node: node}
			if jscompat.Parse(raw, &d) == nil && safeName().MatchString(d.Name) && slices.Contains(node.Commands, d.Command) && !internal(d.Command) {
				all = append(all, d)
			}
		}
	}
	return all
}

// internal reports a command that must pass the path rules or an approval, which a tool would get around.
func internal(command string) bool {
	family, _, _ := strings.Cut(command, ".")
	return slices.Contains([]string{"file", "dir", "workspace", "ockit", "system"}, family)
}

func (d descriptor) tool(nodes remote.Nodes) *tools.Tool {
	t := &tools.Tool{
		Tool: mcp.Tool{
			Name: d.Name, InputSchema: jsonrpc.Set(jsonrpc.OneLine(d.Parameters), jsonrpc.Quote("object"), "type"),
			Description: fmt.Sprintf("%s (node: %s)", d.Description, cmp.Or(d.node.Name, d.node.ID)),
		},
		// The node chose these names, so they open nothing.
		Bars: []string{"group:nodes", d.Name, d.PluginID},
	}
	if d.Command == mcpCommand {
		t.Timeout = mcpTimeout
	}
	t.Run = func(ctx context.Context, args jsonrpc.Raw) (tools.Result, error) {
		if d.Command == mcpCommand {
			args = jsonrpc.Set(jsonrpc.Encode(d.MCP), args, "arguments")
		}
		payload, err := nodes.Invoke(ctx, d.node.ID, d.Command, args, nil)
		if err == nil {
			return resultOf(payload)
		} else if _, connected := nodes.Node(d.node.ID); !connected {
			return nil, &tools.Error{Type: tools.Unavailable, Message: fmt.Sprintf("node %.12s has disconnected", d.node.ID)}
		}
		return nil, fmt.Errorf("%s on node %.12s: %w", d.Command, d.node.ID, err)
	}
	return t
}

// resultOf takes a payload that is a tool's result as that, and any other as its structure.
func resultOf(payload jsonrpc.Raw) (tools.Result, error) {
	if len(payload) == 0 {
		payload = jsonrpc.Raw("{}")
	} else if !jsonrpc.Valid(payload) {
		return nil, errors.New("the node's payload is not JSON")
	}
	switch payload = jsonrpc.OneLine(payload); {
	case payload.Kind() != '{':
		return tools.JSON(jsonrpc.Set(nil, payload, "value")), nil
	case jsonrpc.Get(payload, "content").Kind() != '[':
		return tools.JSON(payload), nil
	case jsonrpc.Get(payload, "details").Kind() == '{':
		payload = jsonrpc.Set(jsonrpc.Set(payload, jsonrpc.Get(payload, "details"), "structuredContent"), nil, "details")
	}
	return tools.Result(payload), nil
}
