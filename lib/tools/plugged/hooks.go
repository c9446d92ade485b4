package plugged

import (
	"context"
	"crypto/rand"
	"log"
	"slices"
	"sync"
	"time"

	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/tools/requester"
)

// Hooks returns the typed hooks and trusted tool policies of each plugin.
func Hooks(h *host.Host) (plugins []hooks.Plugin) {
	for _, p := range h.Plugins() {
		plugins = append(plugins, hooks.Plugin{ID: p.ID, Bundled: p.Bundled})
	}
	add := func(p *host.Plugin, hook hooks.Name, fn, options host.Value) {
		i := slices.IndexFunc(plugins, func(known hooks.Plugin) bool { return known.ID == p.ID })
		if i < 0 { // it has failed to load, and only its guards are left
			i, plugins = len(plugins), append(plugins, hooks.Plugin{ID: p.ID})
		}
		plugins[i].Handlers = append(plugins[i].Handlers, newHandler(p, hook, fn.Func(), options))
	}
	for _, r := range h.Registrations("registerTrustedToolPolicy") {
		add(r.Plugin, hooks.TrustedToolPolicy, r.Args.At(0).Get("evaluate"), r.Args.At(0))
	}
	for _, r := range h.Registrations("on") {
		add(r.Plugin, hooks.Name(r.Name), r.Args.At(1), r.Args.At(2))
	}
	return plugins
}

// Resolvers returns what api.registerMcpServerConnectionResolver has registered.
func Resolvers(h *host.Host) (resolvers []requester.Resolver) {
	for _, r := range h.Registrations("registerMcpServerConnectionResolver") {
		resolve := func(ctx context.Context, scope jsonrpc.Raw) (jsonrpc.Raw, error) {
			connection, err := r.Args.At(0).Get("resolve").Func().Call(ctx, scope)
			return connection.JSON, err
		}
		resolvers = append(resolvers, requester.Resolver{Plugin: r.Plugin.ID, Server: r.Name, Resolve: resolve})
	}
	return resolvers
}

type handler struct {
	plugin *host.Plugin
	hook   hooks.Name
	fn     host.Func
	// waiting has the onResolution of each approval that may yet be resolved, by the ticket that took its place.
	waiting sync.Map
}

func newHandler(p *host.Plugin, hook hooks.Name, fn host.Func, options host.Value) hooks.Handler {
	h := &handler{plugin: p, hook: hook, fn: fn}
	made := hooks.Handler{Hook: hook, Run: h.run, Resolved: h.resolved}
	if err := options.Decode(&made.Options); err != nil {
		// Without its options a guard covers more, never less.
		log.Printf("plugin %s: ignoring the options of its %s hook: %v", p.ID, hook, err)
		made.Options = hooks.Options{}
	}
	return made
}

func (h *handler) run(ctx context.Context, event, scope jsonrpc.Raw) (jsonrpc.Raw, error) {
	var own host.Members
	switch h.hook {
	case hooks.BeforeToolCall, hooks.TrustedToolPolicy:
		own = host.Members{"abortSignal": host.Signal{}}
	case hooks.GatewayStart, hooks.GatewayStop, hooks.CronChanged, hooks.CronReconciled:
		own = host.Members{"config": host.OwnConfig()}
	}
	result, err := h.fn.Call(ctx, event, h.plugin.Scope(ctx, string(h.hook), scope, own))
	listener := result.Get("requireApproval", "onResolution").Func()
	if !listener.Defined() {
		return result.JSON, err
	}
	ticket := rand.Text() // a plugin may use one handle for many approvals
	h.waiting.Store(ticket, listener)
	time.AfterFunc(resolutionLimit, func() { h.waiting.Delete(ticket) })
	return jsonrpc.Set(result.JSON, jsonrpc.Quote(ticket), "requireApproval", "onResolution"), nil
}

// resolutionLimit outlasts any approval. It frees the listener of one that lost to another handler's.
const resolutionLimit = time.Hour

func (h *handler) resolved(ctx context.Context, approval jsonrpc.Raw, decision string) error {
	listener, ok := h.waiting.LoadAndDelete(jsonrpc.Text(jsonrpc.Get(approval, "onResolution")))
	if !ok {
		return nil
	}
	_, err := listener.(host.Func).Call(ctx, decision)
	return err
}
