package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"flow": flow, "remote": remote})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker")
}

type object = map[string]any

func action(api *goplugin.API, id string, more object, run func(ctx context.Context, scope jsonrpc.Raw) (any, error)) {
	more["id"], more["handler"] = id, goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) { return run(ctx, args[0]) })
	api.Register("registerSessionAction", more)
}

// remote has the action "call", which calls any member of api.
func remote(api *goplugin.API) {
	action(api, "call", object{}, func(ctx context.Context, scope jsonrpc.Raw) (any, error) {
		result, err := api.Call(ctx, jsonrpc.Text(jsonrpc.Get(scope, "payload", "name")), jsonrpc.Get(scope, "payload", "arg"))
		if err != nil {
			return object{"ok": false, "error": err.Error()}, nil //nolint:nilerr // the test reads it
		} else if result == nil {
			return object{}, nil
		}
		return object{"result": result}, nil
	})
}

// say returns a function that logs its first argument.
func say(label string) goplugin.Func {
	return func(_ context.Context, args goplugin.Args) (any, error) {
		return fmt.Fprintf(os.Stderr, "%s %s\n", label, args[0])
	}
}

// flow uses every host hook.
func flow(api *goplugin.API) {
	remote(api)
	api.Register("registerSessionExtension", object{
		"namespace": "mode", "description": "d", "cleanup": say("extension"),
		"project": goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
			return object{"locked": jsonrpc.Get(args[0], "state", "locked")}, nil
		}),
	})
	api.Register("registerSessionExtension", object{"namespace": "count", "description": "d"})
	api.Register("registerRuntimeLifecycle", object{"id": "life", "cleanup": say("lifecycle")})
	api.Register("registerSessionSchedulerJob", object{"id": "tick", "sessionKey": "main", "kind": "timer", "cleanup": say("job")})
	api.Register("on", "before_tool_call", goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
		var scope struct {
			Get goplugin.Callback `json:"getSessionExtension"`
		}
		if err := args.Decode(nil, &scope); err != nil {
			return nil, err
		}
		mode, err := api.CallBack(ctx, scope.Get, "mode")
		return object{"block": jsonrpc.Get(mode, "locked").Kind() == 't', "blockReason": "it is locked"}, err
	}))
	action(api, "echo", object{"requiredScopes": []string{"operator.read"}, "schema": object{"type": "integer"}},
		func(_ context.Context, scope jsonrpc.Raw) (any, error) { return object{"result": scope}, nil })
	action(api, "throw", object{}, func(context.Context, jsonrpc.Raw) (any, error) { return nil, errors.New("hunter2") })
	action(api, "junk", object{}, func(context.Context, jsonrpc.Raw) (any, error) { return "text", nil })
	action(api, "add", object{}, func(ctx context.Context, _ jsonrpc.Raw) (any, error) {
		_, err := api.Call(ctx, "runtime.agent.session.patchSessionEntry", object{"sessionKey": "main", "update": goplugin.Func(increment)})
		return nil, err
	})
	api.Register("registerAgentEventSubscription", object{"id": "all", "streams": []string{"lifecycle", "flow.note"}, "handle": follow(api)})
}

func increment(_ context.Context, args goplugin.Args) (any, error) {
	var entry struct {
		Extensions map[string]map[string]int `json:"pluginExtensions"`
	}
	err := args.Decode(&entry)
	entry.Extensions["flow"]["count"]++
	return entry, err
}

// follow logs each event, beside the value that the event before it has left in the run's context.
func follow(api *goplugin.API) goplugin.Func {
	return func(ctx context.Context, args goplugin.Args) (any, error) {
		var scope struct {
			Get goplugin.Callback `json:"getRunContext"`
			Set goplugin.Callback `json:"setRunContext"`
		}
		if err := args.Decode(nil, &scope); err != nil {
			return nil, err
		}
		last, err := api.CallBack(ctx, scope.Get, "last")
		if err == nil {
			_, err = api.CallBack(ctx, scope.Set, "last", jsonrpc.Get(args[0], "stream"))
		}
		fmt.Fprintf(os.Stderr, "event %s after [%s]\n", jsonrpc.Get(args[0], "data"), []byte(last))
		return nil, err
	}
}

// rig is a gateway with the plugins "flow" and "remote".
type rig struct {
	*gatewaytest.Gateway
	t       *testing.T
	model   *modeltest.Server
	op      *gatewaytest.Client
	folders []string
}

func start(t *testing.T, answer func(*modeltest.Request) modeltest.Reply) *rig {
	t.Parallel()
	r := &rig{t: t, model: modeltest.Start(answer), folders: []string{hosttest.Folder(t, "flow", ""), hosttest.Folder(t, "remote", "")}}
	t.Cleanup(r.model.Close)
	r.Gateway = gatewaytest.New(t, clitest.Files{"ws/MEMORY.md": "likes tea", "openclaw.json": r.config(`{}`)})
	r.launch()
	return r
}

func (r *rig) launch() {
	r.Launch()
	r.op = r.Operator()
}

// config returns an openclaw.json with this as plugins.entries.flow.
func (r *rig) config(entry string) string {
	return fmt.Sprintf(`{%s, plugins: {load: {paths: %s}, entries: {flow: %s}}}`, r.model.Config(100_000, ""), jsonrpc.Encode(r.folders), entry)
}

func callParams(plugin, name, arg string) string {
	return fmt.Sprintf(`{"pluginId": %q, "actionId": "call", "payload": {"name": %q, "arg": %s}}`, plugin, name, arg)
}

// call has the plugin "flow" call a member of api.
func (r *rig) call(name, arg string) string {
	return r.op.Must("plugins.sessionAction", callParams("flow", name, arg))
}

// turn returns the outcome of a message.
func (r *rig) turn(message string) string {
	id := gatewaytest.Field(r.op.Must("agent", fmt.Sprintf(`{"message": %q}`, message)), "runId")
	return r.op.Must("agent.wait", fmt.Sprintf(`{"runId": %q}`, id))
}

// has is clitest.Has for all the results of a call.
func has(got ...any) func(t *testing.T, parts ...string) {
	return func(t *testing.T, parts ...string) {
		t.Helper()
		clitest.Has(t, fmt.Sprintln(got...), parts...)
	}
}
