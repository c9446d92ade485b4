// Package host runs plugins, each in a process of its own, and hands what they register to the packages that use it.
//
//	h := host.New(host.Options{StateDir: dir})
//	defer h.Close()
//	h.Serve("runtime.nodes.list", host.Method{Run: listNodes}) // what plugins may call
//	h.Watch(rebuild)                                           // rebuild reads h.Registrations
//	err := h.Load(cfg)                                         // again for each new configuration
//	h.Start()                                                  // services
//
// What a plugin registers is cached, so its process starts only when one of its functions is first called.
package host

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/config"
	"ockit/lib/plugin"
)

// Options is what does not change with the configuration.
type Options struct {
	StateDir string
	// Workspace is the folder that the command line chose. Registrations may follow it, so the cache does too.
	Workspace string
	// Mode is api.registrationMode. "" is plugin.Full.
	Mode plugin.Mode
	// Patience is how long a plugin may take to register, or to show that it is not stuck. Zero is DefaultPatience.
	Patience time.Duration
}

// DefaultPatience leaves room for a plugin that loads all of OpenClaw's SDK on a small machine.
const DefaultPatience = 30 * time.Second

// Host is safe for concurrent use, except that Serve, Supervise, Extend, Reserve and Watch come before the first Load.
type Host struct {
	opts      Options
	served    map[string]Method
	duties    []duty
	reserved  map[string][]string
	extenders map[string][]Extender
	watchers  []func()
	farewells []Farewell

	loading sync.Mutex // held by Load, Start and Close
	closed  bool
	cfg     *config.Config // of the last Load

	hung    sync.Map // the forms of plugins that took too long to register
	retries sync.WaitGroup
	life    context.Context // ends with Close
	end     context.CancelFunc

	mu      sync.Mutex // held while a new set is made and announced
	started bool
	now     atomic.Pointer[set]
}

// New returns a Host without plugins. It touches no file.
func New(opts Options) *Host {
	if opts.Mode == "" {
		opts.Mode = plugin.Full
	}
	if opts.Patience == 0 {
		opts.Patience = DefaultPatience
	}
	h := &Host{opts: opts, served: map[string]Method{}, reserved: map[string][]string{}, extenders: map[string][]Extender{}}
	h.life, h.end = context.WithCancel(context.Background())
	h.now.Store(&set{settings: &plugin.Settings{}})
	return h
}

// Registration is a call of an api method that the rules have accepted. A call that registers several CLI
// commands or node policies gives one for each name.
type Registration struct {
	plugin.Registration
	Plugin *Plugin
	Args   Args
}

// Registrations returns those of a flat api method such as "registerTool", in the order in which plugins load.
// The caller must not change them.
func (h *Host) Registrations(method string) []Registration { return h.now.Load().byMethod[method] }

// Plugins returns those that have loaded, in order.
func (h *Host) Plugins() (loaded []*Plugin) {
	for _, m := range h.now.Load().members {
		if m.judged.Status == plugin.Loaded {
			loaded = append(loaded, m.running)
		}
	}
	return loaded
}

// Watch has changed called after each Load, and whenever else the registrations change. Calls never overlap.
// It must be quick, and must not wait for a plugin.
func (h *Host) Watch(changed func()) { h.watchers = append(h.watchers, changed) }

// Reserve keeps names that the host has itself from the plugins that call a method.
func (h *Host) Reserve(method string, names ...string) {
	h.reserved[method] = append(h.reserved[method], names...)
}

// Method is a member of api that Go implements.
type Method struct {
	// Run's ctx ends with the caller's process. Its result may hold a [Callback] or a [Signal]; nil is undefined.
	Run   func(ctx context.Context, caller *Plugin, args Args) (any, error)
	Style Style
}

// Serve implements a member of api. The name is a path such as "runtime.nodes.list", or the flat name of a
// method such as "enqueueNextTurnInjection", which covers its grouped name too. "sdk.SUBPATH.NAME" implements
// an export of openclaw/plugin-sdk/SUBPATH. A plugin that hands over a function while it registers is kept running.
func (h *Host) Serve(name string, m Method) { h.served[name] = m }

// Start begins what was given to Supervise, now and after each Load. It does not wait.
func (h *Host) Start() {
	h.loading.Lock()
	defer h.loading.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.started = !h.closed
	h.superviseAll()
}

// Close stops every plugin, and waits until its processes are gone.
func (h *Host) Close() {
	h.end()
	defer h.retries.Wait() // after the unlock, since a retry may be waiting for the lock
	h.loading.Lock()
	defer h.loading.Unlock()
	h.closed = true
	unload(h.now.Load().running())
}

// unload stops plugins, all at once.
func unload(plugins []*Plugin) {
	var stopping sync.WaitGroup
	for _, p := range plugins {
		stopping.Go(p.unload)
	}
	stopping.Wait()
}
