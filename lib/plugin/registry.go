package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/sdk"
)

// A Registry is the plugins of one host. Of two that register one name, the first keeps it.
type Registry struct {
	host     *sdk.Table
	mode     Mode
	settings *Settings
	owners   map[claim]*Plugin
	routes   []route
}

// claim is a name that only one registration may have.
type claim struct{ method, name string }

// NewRegistry returns an empty Registry.
func NewRegistry(host *sdk.Table, mode Mode, settings *Settings) *Registry {
	return &Registry{host: host, mode: mode, settings: settings, owners: map[claim]*Plugin{}}
}

// Registration is a call that was accepted.
type Registration struct {
	Method   string
	Name     string   // the id, hook, command or path
	Names    []string // of a tool, or the events of a custom hook
	Optional bool
	Priority *float64
	Record   int // the index of its call among the records
}

// String returns the method and what it registered, such as "on agent_end priority=5".
func (r Registration) String() string {
	words := strings.Fields(r.Method + " " + r.Name + " " + strings.Join(r.Names, " "))
	if r.Optional {
		words = append(words, "(optional)")
	}
	if r.Priority != nil {
		words = append(words, fmt.Sprint("priority=", *r.Priority))
	}
	return strings.Join(words, " ")
}

// Reserve keeps names that the host has itself, such as those of its gateway methods, from plugins.
func (r *Registry) Reserve(method string, names ...string) {
	core := &Plugin{ID: "core"}
	for _, name := range names {
		r.owners[claim{method, name}] = core
	}
}

// Admit marks p disabled if the settings do not let it run.
func (r *Registry) Admit(p *Plugin) { p.disable(r.settings.refusal(p)) }

func (p *Plugin) disable(reason string) {
	if reason != "" && p.Status == Loaded {
		p.Status, p.Error, p.Findings = Disabled, reason, nil
		p.Add(finding.Disabled.At(p.Manifest.Site("id"), "%s", reason))
	}
}

// Register applies what running p gave. Records after a failure give findings, and nothing else.
func (r *Registry) Register(p *Plugin, out *Outcome) {
	failure := out.Failure
	if failure != nil && failure.Phase == "load" {
		p.stop(failure)
	}
	p.adopt(out.Definition)
	if p.disable(r.settings.slotRefusal(p)); p.Status == Disabled {
		return
	}
	c := &call{Registry: r, p: p}
	for i, record := range out.Records {
		if failure != nil && i == failure.After {
			p.stop(failure)
		}
		c.Record, c.index = record, i
		before := len(p.Registrations)
		c.apply()
		for j := before; j < len(p.Registrations); j++ {
			p.Registrations[j].Record = i
		}
	}
	if failure != nil {
		p.stop(failure)
	}
	c.reportTools()
	if p.Status == Failed {
		r.rollBack(p)
	}
}

func (p *Plugin) stop(f *Failure) {
	if !f.Unproven {
		p.fail(&f.Finding, f.Phase, cmp.Or(f.Error, f.Finding.Message))
	} else if p.Add(&f.Finding); p.Status == Loaded {
		p.Status, p.Error = Undetermined, f.Finding.Message
	}
}

// adopt lets the entry's definition override the manifest.
func (p *Plugin) adopt(definition Value) {
	m := &p.Manifest
	if id := definition.get("id").Text; id != "" && id != p.ID {
		p.Fail(finding.IDMismatch.At(m.Site("id"), "plugin id mismatch (config uses %q, export uses %q)", p.ID, id))
	}
	if p.Status == Loaded {
		m.Name = cmp.Or(definition.get("name").Text, m.Name)
		m.Description = cmp.Or(definition.get("description").Text, m.Description)
		m.Version = cmp.Or(definition.get("version").Text, m.Version)
	}
	kinds := distinct(definition.get("kind").list())
	if len(kinds) == 0 {
		return
	}
	if len(m.Kinds) > 0 && !slices.Equal(slices.Sorted(slices.Values(kinds)), slices.Sorted(slices.Values(m.Kinds))) {
		p.warn(finding.KindMismatch.At(m.Site("kind"), "plugin kind mismatch (manifest uses %q, export uses %q)", strings.Join(m.Kinds, ","), strings.Join(kinds, ",")))
	}
	m.Kinds = kinds
}

func (r *Registry) rollBack(p *Plugin) {
	p.Registrations = nil
	maps.DeleteFunc(r.owners, func(_ claim, owner *Plugin) bool { return owner == p })
	r.routes = slices.DeleteFunc(r.routes, func(rt route) bool { return rt.owner == p })
}
