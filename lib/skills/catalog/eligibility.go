package catalog

import (
	"fmt"
	"slices"
	"strings"

	"ockit/lib/config"
)

// Host is what decides whether a skill can be used: the configuration, the agent, and the machine.
type Host struct {
	Config  *config.Config
	Agent   config.Agent
	Runtime Runtime
}

// Disabled returns the setting that turns a skill off, or "" if none does.
func (h Host) Disabled(e *Entry) string {
	skills := h.Config.Skills
	enabled := skills.Entries[e.Key()].Enabled
	allowed := len(skills.AllowBundled) == 0 || lists(skills.AllowBundled, e.Key()) || lists(skills.AllowBundled, e.Skill.Name)
	switch {
	case enabled != nil && !*enabled:
		return fmt.Sprintf("skills.entries.%s.enabled is false", e.Key())
	case e.Skill.Source.Bundled() && !allowed:
		return "not in skills.allowBundled"
	case h.Agent.Skills != nil && !lists(h.Agent.Skills, e.Skill.Name):
		return fmt.Sprintf("not in the skills of agent %s", h.Agent.ID)
	}
	return ""
}

func lists(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.TrimSpace(n) == name })
}

// Missing lists the requirements of a skill that a host does not meet.
type Missing struct {
	Bins    []string `json:"bins,omitempty"`
	AnyBins []string `json:"anyBins,omitempty"` // one of them would do
	Env     []string `json:"env,omitempty"`
	Config  []string `json:"config,omitempty"`
	OS      []string `json:"os,omitempty"` // the skill runs only there
}

// String names what is missing, and is "" if nothing is.
func (m Missing) String() string {
	var parts []string
	add := func(kind string, names []string, conjunction string) {
		if len(names) > 0 {
			parts = append(parts, kind+" "+strings.Join(names, conjunction))
		}
	}
	add("OS", m.OS, " or ")
	add("binary", m.Bins, ", ")
	add("binary", m.AnyBins, " or ")
	add("variable", m.Env, ", ")
	add("setting", m.Config, ", ")
	return strings.Join(parts, "; ")
}

// Missing returns what the skill needs and the host lacks. A skill marked "always" needs only its OS.
func (h Host) Missing(e *Entry) Missing {
	var m Missing
	meta := e.Metadata
	if meta == nil {
		return m
	}
	if len(meta.OS) > 0 && !slices.Contains(meta.OS, h.Runtime.Platform) {
		m.OS = meta.OS
	}
	if meta.Always != nil && *meta.Always {
		return m
	}
	need := e.Requires()
	hasBin := func(name string) bool { return slices.Contains(h.Runtime.Bins, name) }
	m.Bins = without(need.Bins, hasBin)
	if !slices.ContainsFunc(need.AnyBins, hasBin) {
		m.AnyBins = need.AnyBins
	}
	m.Env = without(need.Env, func(name string) bool { return h.hasVariable(e, name) })
	m.Config = without(need.Config, h.isOn)
	return m
}

func without(names []string, met func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), met)
}

func (h Host) hasVariable(e *Entry, name string) bool {
	settings := h.Config.Skills.Entries[e.Key()]
	primary := e.Metadata.PrimaryEnv != nil && *e.Metadata.PrimaryEnv == name
	return truthy(h.Config.Getenv(name)) || truthy(settings.Env[name]) || primary && truthy(settings.APIKey)
}

// isOn reports whether the setting at a dotted path is on. The browser's two are on by default.
func (h Host) isOn(path string) bool {
	value, set := h.Config.Lookup(path)
	return truthy(value) || !set && (path == "browser.enabled" || path == "browser.evaluateEnabled")
}

func truthy(value any) bool {
	if text, ok := value.(string); ok {
		return strings.TrimSpace(text) != ""
	}
	return value != nil && value != false && value != 0.0
}
