package catalog

import (
	"fmt"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/jscompat"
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

// Needs lists requirements of a skill.
type Needs struct {
	Bins    []string `json:"bins,omitempty"`
	AnyBins []string `json:"anyBins,omitempty"` // one of them would do
	Env     []string `json:"env,omitempty"`
	Config  []string `json:"config,omitempty"`
	OS      []string `json:"os,omitempty"` // the skill runs only there
}

// String names the requirements, and is "" if there are none.
func (n Needs) String() string {
	var parts []string
	add := func(kind string, names []string, conjunction string) {
		if len(names) > 0 {
			parts = append(parts, kind+" "+strings.Join(names, conjunction))
		}
	}
	add("OS", n.OS, " or ")
	add("binary", n.Bins, ", ")
	add("binary", n.AnyBins, " or ")
	add("variable", n.Env, ", ")
	add("setting", n.Config, ", ")
	return strings.Join(parts, "; ")
}

// Needs returns all that the skill asks of a host. One marked "always" asks only for its OS.
func (e *Entry) Needs() Needs {
	switch meta, r := e.Metadata, e.Requires(); {
	case meta == nil:
		return Needs{}
	case meta.Always != nil && *meta.Always:
		return Needs{OS: meta.OS}
	default:
		return Needs{Bins: r.Bins, AnyBins: r.AnyBins, Env: r.Env, Config: r.Config, OS: meta.OS}
	}
}

// Missing returns what the skill needs and the host lacks.
func (h Host) Missing(e *Entry) Needs {
	hasBin := func(name string) bool {
		_, found := slices.BinarySearchFunc(h.Runtime.Bins, name, jscompat.Compare)
		return found
	}
	n := e.Needs()
	if slices.Contains(n.OS, h.Runtime.Platform) {
		n.OS = nil
	}
	if slices.ContainsFunc(n.AnyBins, hasBin) {
		n.AnyBins = nil
	}
	n.Bins = without(n.Bins, hasBin)
	n.Env = without(n.Env, func(name string) bool { return h.hasVariable(e, name) })
	n.Config = without(n.Config, h.isOn)
	return n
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
