package host

import (
	"context"
	"maps"

	"ockit/lib/jsonrpc"
)

// Members are those of a JavaScript object.
type Members = map[string]any

// An Extender returns what a package adds to a handler's ctx argument, such as getCron. Plain is the JSON of the rest.
type Extender func(ctx context.Context, p *Plugin, plain jsonrpc.Raw) Members

// Extend adds to the ctx argument of one kind of handler: "service", "tool" for a factory, "command", or the name of a hook.
func (h *Host) Extend(kind string, extend Extender) {
	h.extenders[kind] = append(h.extenders[kind], extend)
}

// Scope returns the ctx argument for a kind of handler: the members of plain, of own, and of each Extender.
func (p *Plugin) Scope(ctx context.Context, kind string, plain jsonrpc.Raw, own Members) Members {
	scope := Members{}
	for key, value := range jsonrpc.Members(plain) {
		scope[key] = value
	}
	maps.Copy(scope, own)
	for _, extend := range p.host.extenders[kind] {
		maps.Copy(scope, extend(ctx, p, plain))
	}
	return scope
}
