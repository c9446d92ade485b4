// Package gateway is the front doors of "oc-gateway serve": the gateway protocol over WebSocket, tools over
// HTTP, and MCP, all on one port. It admits callers and wires them to the packages that do the work.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/agent"
	"ockit/lib/auth"
	"ockit/lib/channel"
	"ockit/lib/config"
	"ockit/lib/cron"
	"ockit/lib/gateway/page"
	"ockit/lib/nodes"
	"ockit/lib/plugin/host/web"
	"ockit/lib/resident"
	"ockit/lib/session"
	"ockit/lib/tools/kit"
	"ockit/lib/workflow"
)

const (
	// drainTime is how long calls under way may take to finish once the gateway is asked to stop.
	drainTime = 10 * time.Second
	// headerTimeout and idleTimeout end the connections that say nothing.
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	maxHeader     = 64 << 10
)

// Options are what the command line says. An empty one leaves the choice to the configuration.
type Options struct {
	Workspace string
	Config    string
	State     auth.State
	Bind      string
	Port      *int // zero is any free port
	TLSCert   string
	TLSKey    string
}

// Gateway is a server that has its port.
type Gateway struct {
	// Address is how a program on this machine reaches it.
	Address auth.Address
	// Bound is where it listens.
	Bound netip.AddrPort

	options   Options
	started   time.Time
	home      *auth.Home
	nodes     *nodes.Registry
	kit       *kit.Kit
	sessions  *session.Store
	agent     *agent.Runner
	cron      *cron.Scheduler
	routes    *web.Routes // of plugins
	flow      *workflow.Flow
	visits    page.Visits
	grants    page.Grants
	channels  *channel.Hub
	features  []feature
	methods   map[string]method
	events    map[string]string
	audience  audience
	listeners []net.Listener
	limiter   auth.Limiter
	current   atomic.Pointer[setup]
	calls     calls
	sockets   sync.WaitGroup
}

// Open checks the configuration and takes the port. It reads no note, and starts no child but the plugins that
// have a service or are not cached.
func Open(options Options) (_ *Gateway, err error) {
	cfg, err := config.Load(options.Config)
	if err != nil {
		return nil, err
	}
	settings, err := SettingsOf(cfg)
	if err != nil {
		return nil, err
	}
	g := &Gateway{options: options, started: time.Now()}
	if g.home, err = options.State.OpenHome(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			g.close()
		}
	}()
	if g.nodes, err = nodes.Open(g.home, func() { g.kit.NodesChanged() }, g.broadcast); err != nil {
		return nil, err
	}
	if g.kit, err = kit.New(cfg, kit.Options{Workspace: options.Workspace, StateDir: string(options.State), Nodes: policedNodes{g.nodes, g}}); err != nil {
		return nil, err
	}
	if err := g.openFeatures(cfg); err != nil {
		return nil, err
	}
	if err := g.listen(settings); err != nil {
		return nil, err
	}
	first, err := g.newSetup(cfg, settings)
	if err != nil {
		return nil, err
	}
	if err := g.adopt(first); err != nil {
		return nil, err
	}
	return g, g.loadPlugins()
}

// SecretFrom says where the token is, for people.
func (g *Gateway) SecretFrom() string { return g.current.Load().SecretFrom }

// Serve answers until ctx ends, lets the calls under way finish, and releases everything.
func (g *Gateway) Serve(ctx context.Context) error {
	defer g.close()
	life, end := context.WithCancelCause(context.Background())
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.current.Load().doors.ServeHTTP(w, r) }),
		BaseContext:       func(net.Listener) context.Context { return life },
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader,
	}
	ctx, stop := context.WithCancelCause(ctx)
	var tasks sync.WaitGroup
	var failure atomic.Pointer[error]
	for _, l := range g.listeners {
		tasks.Go(func() {
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				failure.Store(&err)
				stop(err)
			}
		})
	}
	tasks.Go(func() { g.followConfig(ctx) })
	for _, f := range g.features {
		if f.run != nil {
			tasks.Go(func() { f.run(ctx) })
		}
	}
	resident.Worked()
	<-ctx.Done()
	stop(nil)

	// The port stays open meanwhile: /readyz says that we are leaving, and nodes still deliver their results.
	if left := g.calls.drain(drainTime); left > 0 {
		log.Printf("cancelling %d calls that did not finish within %v", left, drainTime)
	}
	end(errDraining)
	flush, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if server.Shutdown(flush) != nil {
		server.Close()
	}
	g.sockets.Wait()
	tasks.Wait()
	return *cmp.Or(failure.Load(), new(error))
}

func (g *Gateway) close() {
	for _, l := range g.listeners {
		l.Close()
	}
	g.closeFeatures()
	if g.kit != nil {
		if err := g.kit.Close(); err != nil {
			log.Print(err)
		}
	}
	g.home.Close()
}
