package tools

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/memory/settings"
)

// Policy is layers of names, groups and patterns, in lower case. A tool must pass every layer.
// The zero Policy allows all.
type Policy []layer

type layer struct {
	allow []string // nil allows all
	deny  []string
	asked []string // allow and alsoAllow, even where all is allowed
}

type policyKeys struct {
	Tools struct {
		Profile   string   `json:"profile"`
		Allow     []string `json:"allow"`
		AlsoAllow []string `json:"alsoAllow"`
		Deny      []string `json:"deny"`
	} `json:"tools"`
	Sandbox struct {
		Mode string `json:"mode"`
	} `json:"sandbox"`
	Gateway struct {
		Tools struct {
			Deny []string `json:"deny"`
		} `json:"tools"`
	} `json:"gateway"`
}

// PolicyOf returns the policy of an agent: its profile, the global lists, its own, and gateway.tools.deny.
func PolicyOf(cfg *config.Config, agentID string) (Policy, error) {
	layers, err := settings.LayersOf[policyKeys](cfg, agentID)
	if err != nil {
		return nil, err
	}
	if cmp.Or(layers.Agent.Sandbox.Mode, layers.Defaults.Sandbox.Mode) == "all" {
		return nil, fmt.Errorf(`%s: sandbox.mode is "all" for agent %s, and ockit has no such sandbox: limit it with tools.allow`, cfg.Path, cfg.Agent(agentID).ID)
	}
	if err := checkLists(cfg, agentID); err != nil {
		return nil, err
	}
	global, own := layers.Top.Tools, layers.Agent.Tools
	also := own.AlsoAllow
	if also == nil {
		also = global.AlsoAllow
	}
	var base []string
	switch profile := cmp.Or(own.Profile, global.Profile, "full"); profile {
	case "full":
	case "minimal":
		base = []string{"session_status"}
	case "messaging":
		base = []string{"bundle-mcp"}
	case "coding":
		base = []string{"bundle-mcp", "group:fs", "group:memory", "group:runtime"}
	default:
		return nil, fmt.Errorf("%s: the tool profile %q is not one of minimal, messaging, coding and full", cfg.Path, profile)
	}
	return Policy{
		newLayer(base, also, layers.Top.Gateway.Tools.Deny),
		newLayer(global.Allow, global.AlsoAllow, global.Deny),
		newLayer(own.Allow, own.AlsoAllow, own.Deny),
	}, nil
}

// checkLists refuses a list under "tools" that is no part of a policy. OpenClaw has no others there, and a
// misspelt one would allow what it was meant to deny.
func checkLists(cfg *config.Config, agentID string) error {
	layers, err := settings.LayersOf[struct {
		Tools map[string]jsonrpc.Raw `json:"tools"`
	}](cfg, agentID)
	for _, keys := range []map[string]jsonrpc.Raw{layers.Top.Tools, layers.Agent.Tools} {
		for key, value := range keys {
			if bytes.HasPrefix(value, []byte("[")) && !slices.Contains([]string{"allow", "alsoAllow", "deny"}, key) {
				return fmt.Errorf("%s: tools has the unknown key %q: its lists are allow, alsoAllow and deny", cfg.Path, key)
			}
		}
	}
	return err
}

func newLayer(allow, also, deny []string) layer {
	if len(allow) == 0 {
		return layer{deny: lower(deny), asked: lower(also)}
	}
	allowed := lower(slices.Concat(allow, also))
	return layer{allowed, lower(deny), allowed}
}

func lower(names []string) (lowered []string) {
	for _, name := range names {
		lowered = append(lowered, strings.ToLower(strings.TrimSpace(name)))
	}
	return lowered
}

func (p Policy) allows(source Source, t *Tool) bool {
	name, groups := strings.ToLower(source.Prefix+t.Name), lower(slices.Concat(source.Groups, t.Groups))
	return !slices.ContainsFunc(p, func(l layer) bool {
		return l.allow != nil && !names(l.allow, name, groups) || names(l.deny, name, slices.Concat(groups, lower(t.Bars)))
	})
}

// AsksFor reports whether any allow list names a tool or one of its groups, as an optional tool needs.
func (p Policy) AsksFor(name string, groups ...string) bool {
	return slices.ContainsFunc(p, func(l layer) bool { return names(l.asked, strings.ToLower(name), lower(groups)) })
}

// reaches reports whether any tool of a source may be allowed.
func (p Policy) reaches(source Source) bool {
	if source.Names != nil {
		return slices.ContainsFunc(source.Names, func(name string) bool { return p.allows(source, &Tool{Tool: mcp.Tool{Name: name}}) })
	}
	prefix := strings.ToLower(source.Prefix)
	return prefix == "" || !slices.ContainsFunc(p, func(l layer) bool {
		mayName := func(entry string) bool {
			start, _, wild := strings.Cut(entry, "*")
			return strings.HasPrefix(start, prefix) || wild && strings.HasPrefix(prefix, start) || slices.Contains(source.Groups, entry)
		}
		// A pattern that matches a "*" there matches any name.
		return l.allow != nil && !slices.ContainsFunc(l.allow, mayName) || names(l.deny, prefix+"*", source.Groups)
	})
}

// names reports whether a list names a tool, by a pattern or by one of its groups.
func names(list []string, name string, groups []string) bool {
	return !mcp.Filter{Deny: list}.Allows(name) || slices.ContainsFunc(groups, func(g string) bool { return slices.Contains(list, g) })
}
