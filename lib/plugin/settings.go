package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"
)

// Settings holds the keys of openclaw.json that decide what loads. Nil Settings stand for an operator who
// enables every plugin, and gives it its slot and every grant.
type Settings struct {
	Plugins struct {
		Enabled *bool    `json:"enabled"`
		Allow   []string `json:"allow"`
		Deny    []string `json:"deny"`
		Load    struct {
			Paths []string `json:"paths"`
		} `json:"load"`
		Slots struct {
			Memory        string `json:"memory"`
			ContextEngine string `json:"contextEngine"`
		} `json:"slots"`
		Entries map[string]Entry `json:"entries"`
	} `json:"plugins"`
	Channels map[string]struct {
		Enabled *bool `json:"enabled"`
	} `json:"channels"`
	Agents struct {
		Defaults struct {
			Workspace string `json:"workspace"`
		} `json:"defaults"`
	} `json:"agents"`
}

// Entry is plugins.entries.<id>.
type Entry struct {
	Enabled *bool          `json:"enabled"`
	Config  jsontext.Value `json:"config"`
	Hooks   Grants         `json:"hooks"`
}

// Grants says which gated hooks a plugin may have. Nil is the default.
type Grants struct {
	AllowConversationAccess *bool `json:"allowConversationAccess,omitzero"`
	AllowPromptInjection    *bool `json:"allowPromptInjection,omitzero"`
}

func isTrue(b *bool) bool  { return b != nil && *b }
func isFalse(b *bool) bool { return b != nil && !*b }

func listed(ids []string, id string) bool {
	return slices.ContainsFunc(ids, func(s string) bool { return strings.EqualFold(strings.TrimSpace(s), id) })
}

// Entry returns the settings of a plugin. Ids are compared without case.
func (s *Settings) Entry(id string) Entry {
	if s != nil {
		for key, entry := range s.Plugins.Entries {
			if strings.EqualFold(key, id) {
				return entry
			}
		}
	}
	return Entry{}
}

func (s *Settings) memorySlot() string { return cmp.Or(s.Plugins.Slots.Memory, "memory-core") }

func (s *Settings) holdsSlot(id string) bool {
	return id == s.memorySlot() || id == s.Plugins.Slots.ContextEngine
}

// chose reports whether the operator has asked for p by name.
func (s *Settings) chose(p *Plugin) bool {
	if isTrue(s.Entry(p.ID).Enabled) || s.holdsSlot(p.ID) {
		return true
	}
	if p.Origin != Bundled {
		return listed(s.Plugins.Allow, p.ID)
	}
	return slices.ContainsFunc(p.Manifest.Channels, func(id string) bool {
		_, configured := s.Channels[id]
		return configured
	})
}

// refusal says why p does not load, or is "".
func (s *Settings) refusal(p *Plugin) string {
	channelOn := func(id string) bool { return !isFalse(s.Channels[id].Enabled) }
	switch {
	case s == nil:
		return ""
	case isFalse(s.Plugins.Enabled):
		return "plugins disabled"
	case listed(s.Plugins.Deny, p.ID):
		return "blocked by denylist"
	case isFalse(s.Entry(p.ID).Enabled):
		return "disabled in config"
	case len(p.Manifest.Channels) > 0 && !slices.ContainsFunc(p.Manifest.Channels, channelOn):
		return "channel disabled in config"
	case p.Origin == Workspace && !s.chose(p):
		return "workspace plugin (disabled by default)"
	case len(s.Plugins.Allow) > 0 && !listed(s.Plugins.Allow, p.ID) && !s.holdsSlot(p.ID):
		return "not in allowlist"
	case p.Origin == Bundled && !s.chose(p) && !p.Manifest.EnabledByDefault:
		return "bundled (disabled by default)"
	case p.Origin == Bundled:
		return s.slotRefusal(p)
	}
	return "" // the entry may yet name another kind
}

// slotRefusal says why a memory plugin does not load, or is "". With a second kind it loads anyway.
func (s *Settings) slotRefusal(p *Plugin) string {
	switch {
	case s == nil || !slices.Equal(p.Manifest.Kinds, []string{"memory"}) || s.memorySlot() == p.ID:
		return ""
	case s.memorySlot() == "none":
		return "memory slot disabled"
	}
	return fmt.Sprintf("memory slot set to %q", s.memorySlot())
}
