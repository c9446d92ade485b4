package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin"
	"ockit/lib/plugin/protocol"
	"ockit/lib/plugin/sdk"
)

// The pause before a plugin starts again doubles with each crash after the first. A run of steadyAfter forgives them.
const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
	steadyAfter  = time.Minute
)

// ErrUnavailable is wrapped by the error of a call that failed because the plugin's process did.
var ErrUnavailable = errors.New("is unavailable")

// Plugin is one plugin under one configuration, whether or not its process runs. A reload that changes
// its files or settings makes another.
type Plugin struct {
	ID       string
	Root     string
	Bundled  bool
	Manifest *plugin.Manifest

	host     *Host
	found    *plugin.Plugin
	settings *plugin.Settings
	setup    protocol.Setup
	env      []string
	key      string // a digest of all that the plugin is told
	report   atomic.Pointer[report]
	life     context.Context
	end      context.CancelCauseFunc
	broken   error // set if it stands only for the guards of a plugin that has failed

	mu           sync.Mutex
	latest       *process
	crashes      int // in a row
	restarts     int
	lastCrash    error
	notBefore    time.Time
	supervisor   chan struct{} // not nil once there is one; closed when it has ended
	unloaded     bool
	failedStarts []string // of the duties in the latest process
}

func (h *Host) newPlugin(cfg *config.Config, settings *plugin.Settings, found *plugin.Plugin) (*Plugin, error) {
	if found.Status != plugin.Loaded {
		return nil, errors.New(found.Error)
	}
	m := &found.Manifest
	own, err := configure(m, settings.Entry(found.ID).Config)
	if err != nil {
		return nil, err
	}
	p := &Plugin{ID: found.ID, Root: found.Root, Bundled: found.Origin == plugin.Bundled, Manifest: m}
	p.host, p.found, p.settings, p.env = h, found, settings, environ(cfg)
	p.setup = protocol.Setup{
		Protocol: protocol.Version, ID: p.ID, Name: cmp.Or(m.Name, p.ID), Version: m.Version, Description: m.Description,
		Source: found.Entry, RootDir: p.Root, Mode: string(h.opts.Mode), Config: visible(cfg, found), PluginConfig: own,
		StateDir: h.dir("data"), HostVersion: sdk.Embedded().Version(),
	}
	p.key = jscompat.Hash(fmt.Append(jsonrpc.Encode(p.setup), bridgeDigest(), cfg.Vars(), h.opts.Workspace))
	p.life, p.end = context.WithCancelCause(context.Background())
	return p, nil
}

// Life ends when the plugin is unloaded, by a reload or by Close.
func (p *Plugin) Life() context.Context { return p.life }

// PluginConfig returns plugins.entries.<id>.config, with its defaults.
func (p *Plugin) PluginConfig() jsonrpc.Raw { return p.setup.PluginConfig }

// StateDir returns the folder in which plugins keep their files.
func (p *Plugin) StateDir() string { return p.setup.StateDir }

// register learns what the plugin registers: from the cache, or else from a run.
func (p *Plugin) register() error {
	if cached := p.readCache(); cached != nil {
		p.report.Store(cached)
		return nil
	}
	return p.runUnlessHung()
}

// run has a new process register, and ends it again if it can.
func (p *Plugin) run() error {
	pr := p.launch()
	r, judged, err := p.examine(pr)
	if err != nil {
		pr.stop()
		return p.lastCrash // which is err, without the words for a caller
	}
	p.report.Store(r)
	p.writeCache(r, judged)
	if judged.Status != plugin.Loaded || !r.Resident && !p.host.hasDuties(r) {
		pr.stop()
		return nil
	}
	close(pr.registered)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = pr
	return nil
}

// examine has a new process register, and applies the rules to it alone. It ends one that fails, so that what
// the plugin registered before stays in force.
func (p *Plugin) examine(pr *process) (r *report, trial *plugin.Plugin, err error) {
	trial = p.found.Clone()
	if r, err = pr.register(); err == nil {
		plugin.NewRegistry(sdk.Embedded(), p.host.opts.Mode, p.settings).Register(trial, r.outcome())
	}
	if trial.Status == plugin.Failed {
		err = errors.New(trial.Error)
	}
	if err != nil {
		pr.kill(err)
	}
	return r, trial, err
}

// process returns the plugin's process once it has registered, and starts one if need be.
func (p *Plugin) process(ctx context.Context) (*process, error) {
	pr, err := p.latestOrNew()
	if err != nil {
		return nil, err
	}
	return pr, pr.await(ctx, pr.registered)
}

func (p *Plugin) latestOrNew() (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.latest != nil && p.latest.conn.Life().Err() == nil:
		return p.latest, nil
	case p.broken != nil:
		return nil, p.unavailable(p.broken)
	case p.unloaded:
		return nil, p.unavailable(errUnloaded)
	case time.Now().Before(p.notBefore):
		return nil, p.unavailable(p.lastCrash)
	case p.latest != nil:
		p.restarts++
	}
	p.latest = p.launch()
	go p.greet(p.latest)
	return p.latest, nil
}

var errUnloaded = errors.New("it was unloaded")

func (p *Plugin) unavailable(cause error) error {
	return fmt.Errorf("plugin %s %w: %w", p.ID, ErrUnavailable, cause)
}

// greet has a new process register, and corrects the cache if that was wrong.
func (p *Plugin) greet(pr *process) {
	r, judged, err := p.examine(pr)
	if err != nil {
		return
	}
	if known := p.report.Load(); known.Digest == r.Digest {
		pr.report = known
	} else {
		p.report.Store(r)
		p.writeCache(r, judged)
		p.host.rejudge()
	}
	close(pr.registered)
}

// crashed sets the pause before the next start. A process calls it before its callers learn of its end.
func (p *Plugin) crashed(pr *process, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(pr.began) > steadyAfter {
		p.crashes = 0
	}
	if p.crashes > 0 {
		p.notBefore = time.Now().Add(min(firstBackoff<<min(p.crashes-1, 10), maxBackoff))
	}
	p.crashes++
	p.lastCrash = cause
	if p.report.Load() != nil { // else Load reports it
		log.Printf("plugin %s: %v", p.ID, cause)
	}
}

// unload ends the plugin's services, then its process.
func (p *Plugin) unload() {
	p.mu.Lock()
	p.unloaded = true
	pr, supervisor := p.latest, p.supervisor
	p.mu.Unlock()
	p.end(errUnloaded)
	if supervisor != nil {
		<-supervisor
	}
	if pr != nil {
		pr.stop()
	}
}
