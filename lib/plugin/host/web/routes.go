// Package web serves the HTTP routes of plugins. It leaves authentication to its caller:
//
//	routes := web.Offer(h, calls.extend)
//	if found := routes.Find(r.URL.Path); found.NeedsToken() { ... } else { found.ServeHTTP(w, r) }
package web

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"sync"

	"ockit/lib/plugin"
	"ockit/lib/plugin/host"
)

// Route is one handler of a plugin.
type Route struct {
	plugin.Route
	Plugin  *host.Plugin
	handler host.Func
	source  string // the part of the plugin that added it while running
	holders int    // of one that was added while running; zero for a registered one
}

// declaration is the argument of api.registerHttpRoute and of registerPluginHttpRoute.
type declaration struct {
	Path    string    `json:"path"`
	Match   string    `json:"match"`
	Auth    string    `json:"auth"`
	Handler host.Func `json:"handler"`

	FallbackPath string `json:"fallbackPath"`
	Source       string `json:"source"`
	Replace      bool   `json:"replaceExisting"`
	Reuse        bool   `json:"reuseExistingSameOwner"`
	Strict       bool   `json:"throwOnFailure"`
}

func (d declaration) route(owner *host.Plugin) *Route {
	if d.Path == "" {
		d.Path = d.FallbackPath
	}
	return &Route{Route: plugin.NewRoute(d.Path, d.Match, d.Auth), Plugin: owner, handler: d.Handler, source: d.Source}
}

// Work reserves work that a drain waits for. It fails once the drain is over.
type Work func() (end func(), ok bool)

// Routes is safe for concurrent use.
type Routes struct {
	host    *host.Host
	reserve Work
	serving chan struct{} // has an element for each request under way

	mu         sync.Mutex
	registered []*Route
	added      []*Route // by running plugins
}

// Offer follows the routes that plugins register, and serves them the SDK's webhook functions.
func Offer(h *host.Host, reserve Work) *Routes {
	t := &Routes{host: h, reserve: reserve, serving: make(chan struct{}, maxRequests)}
	h.Watch(t.reload)
	h.Serve("sdk.webhook-request-guards.runDetachedWebhookWork", host.Method{Style: host.Notice, Run: func(ctx context.Context, caller *host.Plugin, args host.Args) (any, error) {
		return nil, t.detach(ctx, caller, args.At(0).Func())
	}})
	for _, subpath := range []string{"webhook-ingress", "webhook-targets"} {
		h.Serve("sdk."+subpath+".registerPluginHttpRoute", host.Method{Style: host.Blocking, Run: t.add})
	}
	return t
}

func (t *Routes) reload() {
	var registered []*Route
	for _, r := range t.host.Registrations("registerHttpRoute") {
		var d declaration
		if err := r.Args.Decode(&d); err != nil {
			log.Printf("plugin %s: %v: %v", r.Plugin.ID, r, err)
			continue
		}
		registered = append(registered, d.route(r.Plugin))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.registered = registered
}

// detach runs a function that outlasts its request. As a Notice it has its reservation before the handler has returned.
func (t *Routes) detach(ctx context.Context, caller *host.Plugin, work host.Func) error {
	end, ok := t.reserve()
	if !ok {
		return errors.New("the gateway is stopping")
	}
	go func() {
		defer end()
		if _, err := work.Call(ctx); err != nil {
			log.Printf("plugin %s: detached webhook work: %v", caller.ID, err)
		}
	}()
	return nil
}

// add makes a route that lasts until the plugin calls the result, or its process ends.
func (t *Routes) add(process context.Context, caller *host.Plugin, args host.Args) (any, error) {
	var d declaration
	if err := args.Decode(&d); err != nil {
		return nil, err
	}
	held, release := context.WithCancel(process)
	drop := func() {}
	if route, err := t.hold(d, caller); err == nil {
		drop = sync.OnceFunc(func() { t.release(route) })
		context.AfterFunc(held, drop)
	} else if log.Printf("plugin %s: %v", caller.ID, err); d.Strict {
		release()
		return nil, err
	}
	return host.Callback{Style: host.Notice, Run: host.Void(func(host.Args) error {
		drop()
		release()
		return nil
	})}, nil
}

func (t *Routes) hold(d declaration, caller *host.Plugin) (*Route, error) {
	route := d.route(caller)
	if d.Path+d.FallbackPath == "" || !d.Handler.Defined() || d.Auth != "gateway" && d.Auth != "plugin" {
		return nil, errors.New(`a route needs a path, a handler, and the auth "gateway" or "plugin"`)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, old := range slices.Concat(t.added, t.registered) {
		own := old.Plugin == caller && old.source == route.source
		switch {
		case old.Plugin != caller && old.Plugin.ID == caller.ID: // its form before a reload, which is about to go
		case old.Clashes(route.Route):
			return nil, fmt.Errorf("route overlap denied: %v overlaps %v owned by %s", route.Route, old.Route, old.Plugin.ID)
		case !old.Same(route.Route) || own && d.Replace:
		case own && d.Reuse:
			old.holders++
			return old, nil
		default:
			return nil, fmt.Errorf("route conflict at %v; owned by %s", route.Route, old.Plugin.ID)
		}
	}
	route.holders = 1
	t.added = append(slices.DeleteFunc(t.added, func(old *Route) bool { return old.Plugin == caller && old.Same(route.Route) }), route)
	return route, nil
}

func (t *Routes) release(route *Route) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if route.holders--; route.holders == 0 {
		t.added = slices.DeleteFunc(t.added, func(other *Route) bool { return other == route })
	}
}

// Found is the routes that cover a path, in the order in which they are tried. As a handler it checks no token.
type Found struct {
	Routes []*Route
	table  *Routes
}

// Find returns the routes for the decoded path of a request.
func (t *Routes) Find(path string) Found {
	t.mu.Lock()
	all := slices.Concat(t.added, t.registered)
	t.mu.Unlock()
	if len(all) == 0 {
		return Found{}
	}
	wanted, loaded := plugin.NewRoute(path, "", ""), t.host.Plugins()
	all = slices.DeleteFunc(all, func(r *Route) bool { return !r.Covers(wanted) || !slices.Contains(loaded, r.Plugin) })
	slices.SortStableFunc(all, func(a, b *Route) int { return a.Compare(b.Route) })
	return Found{slices.CompactFunc(all, func(a, b *Route) bool { return a.Same(b.Route) }), t}
}

// NeedsToken reports whether the gateway must authenticate the request.
func (f Found) NeedsToken() bool {
	return slices.ContainsFunc(f.Routes, func(r *Route) bool { return r.Auth != "plugin" })
}

func refuse(w http.ResponseWriter, status int) { http.Error(w, http.StatusText(status), status) }
