package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/nodes"
	"ockit/lib/plugin"
	"ockit/lib/plugin/host"
	"ockit/lib/tools/kit"
	"ockit/lib/wire"
)

// pluginMethodLimit ends a request that a plugin never answers.
const pluginMethodLimit = 10 * time.Minute

// pluginFeature has the operator's methods on plugins, and what only a daemon can offer them.
func (g *Gateway) pluginFeature(*config.Config) (feature, error) {
	h := g.kit.Plugins()
	h.Serve("runtime.nodes.list", host.Method{Run: g.listNodesForPlugin})
	h.Serve("runtime.nodes.invoke", host.Method{Run: g.invokeNodeForPlugin})
	return feature{methods: map[string]method{
		"plugins.status": {auth.ScopeRead, typed(g.pluginStatus)},
		"plugins.reload": {auth.ScopeAdmin, typed(g.reloadPlugins)},
	}}, nil
}

// loadPlugins comes last, so that plugins find all that the features serve.
func (g *Gateway) loadPlugins() error {
	g.kit.Plugins().Reserve("registerGatewayMethod", slices.Collect(maps.Keys(g.methods))...)
	if err := g.kit.LoadPlugins(); err != nil {
		return err
	}
	g.kit.Plugins().Start()
	return nil
}

// PluginList is the answer to plugins.status and plugins.reload.
type PluginList struct {
	Plugins []host.Status `json:"plugins"`
}

func (g *Gateway) pluginStatus(context.Context, *client, none) (PluginList, error) {
	return PluginList{g.kit.Plugins().Status()}, nil
}

func (g *Gateway) reloadPlugins(ctx context.Context, c *client, params none) (PluginList, error) {
	g.kit.Plugins().Retry()
	if err := g.kit.LoadPlugins(); err != nil {
		return PluginList{}, err
	}
	return g.pluginStatus(ctx, c, params)
}

// methodNames returns our own methods and those of plugins.
func (g *Gateway) methodNames() []string {
	names := slices.Collect(maps.Keys(g.methods))
	for _, r := range g.kit.Plugins().Registrations("registerGatewayMethod") {
		names = append(names, r.Name)
	}
	slices.Sort(names)
	return names
}

// findMethod returns a method of ours or of a plugin.
func (g *Gateway) findMethod(name string) (method, bool) {
	if m, ok := g.methods[name]; ok {
		return m, true
	}
	for _, r := range g.kit.Plugins().Registrations("registerGatewayMethod") {
		if r.Name == name {
			return method{plugin.MethodScope(name, jsonrpc.Text(r.Args.At(2).Get("scope").JSON)), pluginMethod(r)}, true
		}
	}
	return method{}, false
}

// pluginClient is who calls a plugin's method, in OpenClaw's shape.
type pluginClient struct {
	ConnID  string `json:"connId"`
	Connect struct {
		Role   string      `json:"role"`
		Scopes auth.Scopes `json:"scopes"`
		Client wire.Client `json:"client"`
	} `json:"connect"`
}

// pluginMethod answers with the handler's first call of respond, or else with what it returns.
func pluginMethod(r host.Registration) handler {
	return func(ctx context.Context, c *client, params []byte) (any, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, pluginMethodLimit, errors.New("the plugin did not respond"))
		defer cancel()
		answers := make(chan pluginAnswer, 1)
		answer := func(a pluginAnswer) {
			select {
			case answers <- a:
			default:
			}
		}
		respond := host.Callback{Style: host.Notice, Until: ctx, Run: func(_ context.Context, args host.Args) (any, error) {
			answer(answerOf(args))
			return nil, ctx.Err()
		}}
		who := pluginClient{ConnID: c.connID}
		who.Connect.Role, who.Connect.Scopes, who.Connect.Client = c.role, c.scopes, c.program
		if len(params) == 0 {
			params = []byte("{}")
		}
		request := host.Members{
			"params": jsonrpc.Raw(params), "req": host.Members{"type": "req", "method": r.Name}, "client": who, "respond": respond,
			"signal": host.Signal{}, "context": host.Members{"getRuntimeConfig": host.Constant(host.OwnConfig()), "logGateway": host.OwnLogger()},
		}
		// A handler may go on working after it has responded, so only a caller that gives up cancels it.
		work, abandon := context.WithCancel(context.WithoutCancel(ctx))
		go func() {
			defer abandon()
			result, err := r.Args.At(1).Func().Call(work, request)
			if err != nil || result.JSON != nil {
				answer(pluginAnswer{result.JSON, err})
				return
			}
			select { // it may yet respond
			case <-result.Life().Done():
				answer(pluginAnswer{err: context.Cause(result.Life())})
			case <-ctx.Done():
			}
		}()
		select {
		case a := <-answers:
			return a.payload, a.err
		case <-ctx.Done():
			abandon()
			return nil, context.Cause(ctx)
		}
	}
}

type pluginAnswer struct {
	payload jsonrpc.Raw
	err     error
}

// answerOf reads the arguments of respond(ok, payload, error).
func answerOf(args host.Args) pluginAnswer {
	payload, given := args.At(1).JSON, args.At(2).JSON
	if args.At(0).JSON.Kind() == 't' {
		if payload == nil {
			payload = jsonrpc.Raw("null")
		}
		return pluginAnswer{payload: payload}
	}
	text := func(from jsonrpc.Raw, key string) string { return jsonrpc.Text(jsonrpc.Get(from, key)) }
	return pluginAnswer{err: &kit.Error{
		Code:    cmp.Or(text(given, "code"), wire.CodeUnavailable),
		Message: cmp.Or(text(given, "message"), text(payload, "error"), "the plugin refused the request"),
		Details: jsonrpc.Get(given, "details"),
	}}
}

func (g *Gateway) listNodesForPlugin(ctx context.Context, _ *host.Plugin, args host.Args) (any, error) {
	list, err := g.listNodes(ctx, nil, none{})
	if args.At(0).Get("connected").JSON.Kind() == 't' {
		list.Nodes = slices.DeleteFunc(list.Nodes, func(n nodes.Info) bool { return !n.Connected })
	}
	return list, err
}

// invokeNodeForPlugin gives a plugin what an operator with operator.write may do.
func (g *Gateway) invokeNodeForPlugin(ctx context.Context, _ *host.Plugin, args host.Args) (any, error) {
	var call nodeCall
	if err := args.Decode(&call); err != nil {
		return nil, err
	}
	return g.invokeNode(ctx, &client{role: auth.RoleOperator, scopes: auth.Scopes{auth.ScopeWrite}}, call)
}
