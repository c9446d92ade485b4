package host

import (
	"errors"
	"log"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"ockit/lib/config"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/sdk"
)

// A set is the plugins of one configuration, judged together. It does not change.
type set struct {
	settings *plugin.Settings
	members  []member
	byMethod map[string][]Registration
}

// A member is a plugin that was found.
type member struct {
	found   *plugin.Plugin // before it ran
	running *Plugin        // nil unless it has registered
	failure error          // why it did not; beside running, why its newer form did not
	judged  *plugin.Plugin // after the rules
	guards  []Registration // those that it had before it failed
}

func (s *set) running() (plugins []*Plugin) {
	for _, m := range s.members {
		if m.running != nil {
			plugins = append(plugins, m.running)
		}
	}
	return plugins
}

func (s *set) runningNotIn(other *set) []*Plugin {
	shared := other.running()
	return slices.DeleteFunc(s.running(), func(p *Plugin) bool { return slices.Contains(shared, p) })
}

// member returns the earlier form of p. One whose manifest is broken has lost its id, and is known by its folder.
func (s *set) member(p *plugin.Plugin) member {
	same := func(m member) bool { return m.found.ID == p.ID || p.Status == plugin.Failed && m.found.Root == p.Root }
	if i := slices.IndexFunc(s.members, same); i >= 0 {
		return s.members[i]
	}
	return member{}
}

// Load switches to the plugins of a configuration, and runs those whose registrations are not cached. A plugin
// whose files and settings are unchanged runs on. A plugin's failure is logged, and is not an error of Load.
func (h *Host) Load(cfg *config.Config) error {
	h.loading.Lock()
	defer h.loading.Unlock()
	return h.load(cfg)
}

// load is Load for a caller that holds loading.
func (h *Host) load(cfg *config.Config) error {
	if h.closed {
		return errors.New("the gateway is stopping")
	}
	old, next := h.now.Load(), &set{settings: &plugin.Settings{}}
	if err := cfg.Decode(next.settings); err != nil {
		return err
	}
	if len(next.settings.Plugins.Load.Paths) > 0 {
		if err := h.gather(cfg, old, next); err != nil {
			unload(next.runningNotIn(old))
			return err
		}
	}
	h.cfg = cfg
	h.mu.Lock()
	started := h.started
	h.started = false // a plugin's new services wait until its old ones have stopped
	h.publish(next)
	h.mu.Unlock()

	h.retire(old, old.runningNotIn(next))

	h.mu.Lock()
	defer h.mu.Unlock()
	h.started = started
	h.superviseAll()
	return nil
}

// gather fills in the members of next.
func (h *Host) gather(cfg *config.Config, old, next *set) error {
	found, err := plugin.Finder{Host: sdk.Embedded()}.Configured(next.settings, cfg.Path)
	if err != nil {
		return err
	}
	found = plugin.AsOneSet(found)
	next.members = make([]member, len(found))
	var opening errgroup.Group
	opening.SetLimit(max(runtime.GOMAXPROCS(0), minStarting))
	for i, p := range found {
		opening.Go(func() error {
			next.members[i] = h.open(cfg, next.settings, p, old.member(p))
			if errors.Is(next.members[i].failure, ErrInterrupted) {
				return ErrInterrupted
			}
			return nil
		})
	}
	return opening.Wait()
}

// minStarting is how many plugins may start at once on the smallest machine, so that one that hangs delays no other.
const minStarting = 4

// open returns a plugin with its registrations. If one that ran before now fails, its last good form stays,
// since a slip in an edit would otherwise lift its guards.
func (h *Host) open(cfg *config.Config, settings *plugin.Settings, found *plugin.Plugin, old member) member {
	registry := plugin.NewRegistry(sdk.Embedded(), h.opts.Mode, settings)
	if registry.Admit(found); found.Status == plugin.Disabled {
		return member{found: found}
	}
	p, err := h.newPlugin(cfg, settings, found)
	if err == nil && old.running != nil && old.running.key == p.key && old.running.report.Load().current() {
		return member{found: found, running: old.running}
	}
	if err == nil {
		err = p.register()
	}
	if err == nil {
		return member{found: found, running: p}
	}
	if old.running != nil {
		kept := old.found.Clone()
		if registry.Admit(kept); kept.Status != plugin.Disabled {
			return member{found: kept, running: old.running, failure: err}
		}
	}
	return member{found: found, failure: err}
}

// publish applies the rules to next, puts it in force and tells the watchers. The caller holds mu.
func (h *Host) publish(next *set) {
	next.byMethod = map[string][]Registration{}
	if len(next.members) > 0 {
		registry := plugin.NewRegistry(sdk.Embedded(), h.opts.Mode, next.settings)
		for method, names := range h.reserved {
			registry.Reserve(method, names...)
		}
		for i := range next.members {
			m := &next.members[i]
			if next.judge(registry, m); m.judged.Status == plugin.Failed {
				m.guards = h.lostGuards(next.settings, m.judged)
			}
			for _, guard := range m.guards {
				next.byMethod[guard.Method] = append(next.byMethod[guard.Method], guard)
			}
		}
	}
	old := h.now.Swap(next)
	for _, m := range next.members {
		known := old.member(m.found).problems()
		for _, problem := range m.problems() {
			if !slices.Contains(known, problem) {
				log.Printf("plugin %s: %s", m.found.ID, problem)
			}
		}
	}
	for _, changed := range h.watchers {
		changed()
	}
}

func (s *set) judge(registry *plugin.Registry, m *member) {
	m.judged, m.guards = m.found.Clone(), nil
	if m.running == nil {
		if m.failure != nil && m.judged.Status == plugin.Loaded {
			m.judged.Fail(finding.LoadError.At(finding.Site{File: m.found.Entry}, "%v", m.failure))
		}
		return
	}
	r := m.running.report.Load()
	registry.Register(m.judged, r.outcome())
	for _, accepted := range m.judged.Registrations {
		args := newArgs(r.Registrations[accepted.Record].Args, &origin{plugin: m.running, report: r})
		s.byMethod[accepted.Method] = append(s.byMethod[accepted.Method], Registration{accepted, m.running, args})
	}
}

// problems returns what an operator should know of a plugin.
func (m member) problems() (list []string) {
	if m.judged == nil {
		return nil
	}
	if m.running != nil && m.failure != nil {
		list = append(list, "keeping its last good form: "+m.failure.Error())
	}
	for _, d := range m.judged.Diagnostics {
		list = append(list, d.Message)
	}
	for _, guard := range m.guards {
		list = append(list, "until it loads or is turned off, this stays blocked: all that passes "+guard.String())
	}
	return slices.Compact(list)
}

// rejudge applies the rules again, after a plugin has registered something other than what was cached.
func (h *Host) rejudge() {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := h.now.Load()
	h.publish(&set{settings: now.settings, members: slices.Clone(now.members)})
	h.superviseAll()
}
