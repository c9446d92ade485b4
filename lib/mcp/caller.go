package mcp

import (
	"context"

	"ockit/lib/jsonrpc"
)

// callerKey is the key of _meta under which oc-gateway tells oc-codemode for whom a cell runs, and under which
// that repeats it in the cell's requests. Only a server that trusts its client may believe it.
const callerKey = "ockit/caller"

// Caller is for whom a request is made.
type Caller struct {
	// Scope is equal for callers that have the same tools, and may take over each other's cells.
	Scope string `json:"scope"`
	// Identity means something to the gateway only.
	Identity jsonrpc.Raw `json:"identity,omitzero"`
}

// The keys are two, so that no caller is passed on by accident.
type (
	askedBy   struct{}
	askingFor struct{}
)

// CallerOf returns the caller that a Server's request names, or the zero one.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(askedBy{}).(Caller)
	return c
}

func withCallerIn(ctx context.Context, params jsonrpc.Raw) context.Context {
	named := jsonrpc.Get(params, "_meta", callerKey)
	if named == nil {
		return ctx
	}
	return context.WithValue(ctx, askedBy{}, Caller{jsonrpc.Text(jsonrpc.Get(named, "scope")), jsonrpc.Get(named, "identity")})
}

// For returns a context whose calls name c as their caller.
func For(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, askingFor{}, c)
}

// AskingFor returns the caller given to For, or the zero one.
func AskingFor(ctx context.Context) Caller {
	c, _ := ctx.Value(askingFor{}).(Caller)
	return c
}

// Sign returns a request that names c, unless that is the zero Caller.
func (c Caller) Sign(request *jsonrpc.Message) *jsonrpc.Message {
	if c.Scope == "" {
		return request
	}
	return request.With(jsonrpc.Encode(c), "params", "_meta", callerKey)
}
