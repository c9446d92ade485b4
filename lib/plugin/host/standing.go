package host

import (
	"slices"
	"sync"

	"ockit/lib/plugin"
)

// MayInject reports whether the configuration lets the plugin add to prompts.
func (p *Plugin) MayInject() bool {
	allowed := p.host.now.Load().settings.Entry(p.ID).Hooks.AllowPromptInjection
	return allowed == nil || *allowed
}

// MayConverse reports whether the plugin may act in a conversation unasked: it is bundled, or has allowConversationAccess.
func (p *Plugin) MayConverse() bool {
	if allowed := p.host.now.Load().settings.Entry(p.ID).Hooks.AllowConversationAccess; allowed != nil {
		return *allowed
	}
	return p.Bundled
}

// Running reports whether the plugin has a process now.
func (p *Plugin) Running() bool {
	var s Status
	p.describe(&s)
	return s.State == Running
}

// Disabled reports whether the configuration turns a plugin off. One that is missing or has failed is not disabled.
func (h *Host) Disabled(id string) bool {
	return slices.ContainsFunc(h.now.Load().members, func(m member) bool { return m.judged.ID == id && m.judged.Status == plugin.Disabled })
}

// A Farewell is the last use of a plugin that a reload replaces or drops. registered gives the Registrations
// of all plugins as they were before.
type Farewell func(p *Plugin, registered func(method string) []Registration)

// BeforeUnload has Load wait for farewell before it stops a plugin. It comes before the first Load.
func (h *Host) BeforeUnload(farewell Farewell) { h.farewells = append(h.farewells, farewell) }

// retire unloads some plugins of a set that is no longer in force.
func (h *Host) retire(old *set, plugins []*Plugin) {
	var parting sync.WaitGroup
	for _, p := range plugins {
		parting.Go(func() {
			for _, farewell := range h.farewells {
				farewell(p, func(method string) []Registration { return old.byMethod[method] })
			}
			p.unload()
		})
	}
	parting.Wait()
}
