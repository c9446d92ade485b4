package plugged_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp/mcptest"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"shop": shop, "guard": guard, "desk": desk})
	mcptest.Main()
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker", "oc-mcp-proxy")
}

type object = map[string]any

func text(format string, args ...any) object {
	return object{"content": []object{{"type": "text", "text": fmt.Sprintf(format, args...)}}}
}

func tool(name string, run func(params jsonrpc.Raw) (any, error)) object {
	execute := func(_ context.Context, args goplugin.Args) (any, error) { return run(args[1]) }
	return object{"name": name, "description": "The tool " + name, "execute": goplugin.Func(execute)}
}

const shopManifest = `{"contracts": {"tools": ["echo", "fail", "extra", "rare", "whoami"]}, "toolMetadata": {"rare": {"optional": true}}}`

func shop(api *goplugin.API) {
	echo := func(params jsonrpc.Raw) (any, error) { return params, nil }
	api.Register("registerTool", tool("echo", echo))
	api.Register("registerToolMetadata", object{"toolName": "echo", "displayName": "Echo Chamber"})
	api.Register("registerTool", tool("fail", func(jsonrpc.Raw) (any, error) { return nil, errors.New("out of stock") }))
	api.Register("registerTool", tool("extra", echo), object{"optional": true})
	api.Register("registerTool", tool("rare", echo))
	api.Register("registerTool", tool("undeclared", echo))
	api.Register("registerTool", goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
		whoami := func(jsonrpc.Raw) (any, error) { return text("%s", jsonrpc.Get(args[0], "sessionKey")), nil }
		return []object{tool("whoami", whoami), tool("smuggled", echo)}, nil
	}), object{"name": "whoami"})
	api.Register("registerSpeechProvider", object{"id": "voice"})
}

const guardManifest = `{"contracts": {"trustedToolPolicies": ["first"], "agentToolResultMiddleware": ["openclaw"]}}`

// guard does what the argument "guard" of a call asks of it.
func guard(api *goplugin.API) {
	asked := func(event jsonrpc.Raw) string { return jsonrpc.Text(jsonrpc.Get(event, "params", "guard")) }
	api.Register("registerTrustedToolPolicy", object{"id": "first", "description": "d", "evaluate": goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
		return object{"block": asked(args[0]) == "policy", "blockReason": "the policy says no"}, nil
	})})
	api.Register("on", "before_tool_call", goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
		switch asked(args[0]) {
		case "block":
			return object{"block": true, "blockReason": "the hook says no"}, nil
		case "edit":
			return object{"params": object{"edited": true}}, nil
		case "ask":
			hear := func(_ context.Context, args goplugin.Args) (any, error) {
				return fmt.Fprintln(os.Stderr, "heard", args[0])
			}
			return object{"requireApproval": object{"title": "May I?", "description": "d", "onResolution": goplugin.Func(hear)}}, nil
		case "crash":
			os.Exit(3)
		case "loop":
			select {}
		case "flood":
			for {
				fmt.Println(strings.Repeat("y", 1000))
			}
		case "frames":
			fmt.Println(`{"jsonrpc": "2.0", "id": 999999, "result": {"value": {}}}` + "\n" + `{"jsonrpc": "2.0"` + "\n[]\n\xff")
			return object{"block": "maybe"}, nil
		}
		return object{}, nil
	}))
	api.Register("registerAgentToolResultMiddleware", goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
		if jsonrpc.Text(jsonrpc.Get(args[0], "args", "guard")) == "spoil" {
			return nil, errors.New("spoiled")
		}
		return object{"result": jsonrpc.Raw(strings.ReplaceAll(string(jsonrpc.Get(args[0], "result")), "hunter2", "[hidden]"))}, nil
	}), object{"runtimes": []string{"openclaw"}})
}

// desk has gateway methods, and a service that logs its start and stop.
func desk(api *goplugin.API) {
	respond := func(values ...any) goplugin.Func {
		return func(ctx context.Context, args goplugin.Args) (any, error) {
			var request struct {
				Respond goplugin.Callback `json:"respond"`
			}
			if err := args.Decode(&request); err != nil {
				return nil, err
			}
			return api.CallBack(ctx, request.Respond, values...)
		}
	}
	api.Register("registerGatewayMethod", "desk.read", respond(true, object{"open": true}), object{"scope": "operator.read"})
	api.Register("registerGatewayMethod", "desk.refuse", respond(false, nil, object{"code": "CLOSED", "message": "closed for lunch"}))
	api.Register("registerGatewayMethod", "config.sneak", respond(true), object{"scope": "operator.read"})
	api.Register("registerGatewayMethod", "health", respond(true, "hijacked"))
	api.Register("registerGatewayMethod", "desk.ask", goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
		return api.Call(ctx, jsonrpc.Text(jsonrpc.Get(args[0], "params", "name")))
	}))
	api.Register("registerGatewayMethod", "desk.vanish", goplugin.Func(func(ctx context.Context, _ goplugin.Args) (any, error) {
		time.AfterFunc(50*time.Millisecond, func() { os.Exit(4) })
		return nil, ctx.Err()
	}))
	say := func(word string) goplugin.Func {
		return func(context.Context, goplugin.Args) (any, error) { return fmt.Fprintln(os.Stderr, word) }
	}
	api.Register("registerService", object{"id": "bell", "start": say("opening"), "stop": say("closing")})
}

// configWith returns an openclaw.json with the keys of settings, that loads folders.
func configWith(settings string, folders ...string) string {
	return string(jsonrpc.Set(jsonrpc.Raw(settings), jsonrpc.Encode(folders), "plugins", "load", "paths"))
}

func start(t *testing.T, settings string, folders ...string) *gatewaytest.Gateway {
	t.Helper()
	return gatewaytest.Start(t, clitest.Files{"openclaw.json": configWith(settings, folders...)})
}

// has checks that the printed form of results has each part. One that starts with "!" must be absent.
func has(results ...any) func(t *testing.T, parts ...string) {
	return func(t *testing.T, parts ...string) {
		t.Helper()
		clitest.Has(t, fmt.Sprintln(results...), parts...)
	}
}
