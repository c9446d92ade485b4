package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/protocol"
)

// maxRequests is how many requests of one process the host works on at once.
const maxRequests = 256

// serve takes a request of the process. It runs on the goroutine that reads, so that a callback is found
// before a result that follows it can withdraw it.
func (pr *process) serve(m *jsonrpc.Message) {
	var request protocol.Request
	err := jscompat.Parse(m.Params, &request)
	var target Callback
	if err == nil {
		target, err = pr.target(m.Method, request)
	}
	run := func() {
		var result protocol.Return
		if err == nil {
			result.Value, err = pr.run(target, newArgs(request.Args, pr.origin(request.Group)))
		}
		pr.conn.Reply(m, result, err)
	}
	if err != nil || target.Style == Notice {
		run()
		return
	}
	select {
	case pr.requests <- struct{}{}:
		go func() {
			defer func() { <-pr.requests }()
			run()
		}()
	default:
		pr.conn.Reply(m, nil, fmt.Errorf("more than %d requests at once", maxRequests))
	}
}

func (pr *process) target(method string, request protocol.Request) (Callback, error) {
	switch method {
	case protocol.MethodCallback:
		if callback, ok := pr.callbacks.Load(request.ID); ok && callback.(Callback).Until.Err() == nil {
			return callback.(Callback), nil
		}
		return Callback{}, errors.New("the host no longer takes calls of this function")
	case protocol.MethodAPI:
		m, ok := pr.plugin.host.served[request.Name]
		if !ok {
			return Callback{}, jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "api.%s is not available in oc-gateway", request.Name)
		}
		if slices.ContainsFunc(request.Args, hasHandle) {
			pr.subscribed.Store(true)
		}
		return Callback{Style: m.Style, Run: func(ctx context.Context, args Args) (any, error) { return m.Run(ctx, pr.plugin, args) }}, nil
	}
	return Callback{}, jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "unknown method %.80q", method)
}

func (pr *process) run(target Callback, args Args) (jsonrpc.Raw, error) {
	life := pr.conn.Life()
	value, err := target.Run(life, args)
	if err != nil || value == nil {
		return nil, err
	}
	return pr.encode(life, value)
}
