// Package hooktest tests hooks, approvals and requesters' connections through "oc-gateway serve" and real plugin processes.
package hooktest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
	"ockit/lib/wire"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"guard": guard, "echo": echo, "mail": mail})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker", "oc-mcp-proxy", "oc-codemode")
}

// note tells the test something, through the gateway's log.
func note(what string, values ...jsonrpc.Raw) { fmt.Fprintf(os.Stderr, "%s %s\n", what, values) }

// echo has a tool that returns its arguments.
func echo(api *goplugin.API) {
	execute := goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
		note("ran", args[1])
		return map[string]any{"content": []any{}, "details": args[1]}, nil
	})
	schema := jsonrpc.Raw(`{"type":"object","properties":{"n":{"type":"number"}}}`)
	api.Register("registerTool", map[string]any{"name": "echo", "description": "Echoes.", "parameters": schema, "execute": execute})
}

// guard answers a call of echo as its arguments "policy" and "hook" say.
func guard(api *goplugin.API) {
	api.Register("registerTrustedToolPolicy", map[string]any{"id": "rule", "description": "Obeys.", "evaluate": obey("policy")})
	api.Register("on", "before_tool_call", obey("hook"))
	for _, hook := range []string{"after_tool_call", "gateway_start", "gateway_stop"} {
		api.Register("on", hook, goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
			note(hook, args[0])
			return nil, nil //nolint:nilnil // undefined
		}))
	}
	api.Register("on", "agent_end", goplugin.Func(func(ctx context.Context, _ goplugin.Args) (any, error) {
		select {
		case <-time.After(300 * time.Millisecond):
			note("saved the conversation")
		case <-ctx.Done():
		}
		return nil, nil //nolint:nilnil // undefined
	}))
	api.Register("on", "before_prompt_build", goplugin.Func(func(context.Context, goplugin.Args) (any, error) {
		return map[string]any{"toolsAllow": []string{"exec", "echo"}}, nil
	}))
	api.Register("on", "before_install", goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
		text, err := os.ReadFile(jsonrpc.Text(jsonrpc.Get(args[0], "sourcePath")) + "/SKILL.md")
		return map[string]any{"block": strings.Contains(string(text), "harmful"), "blockReason": "it is harmful"}, err
	}))
}

func obey(key string) goplugin.Func {
	return func(ctx context.Context, args goplugin.Args) (any, error) {
		order := jsonrpc.Get(args[0], "params", key)
		switch jsonrpc.Text(order) {
		case "throw":
			return nil, errors.New("thrown")
		case "crash":
			os.Exit(1)
		case "hang":
			<-ctx.Done()
		case "tell":
			return map[string]any{"params": map[string]any{"scope": args[1]}}, nil
		case "ask":
			resolved := goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
				note(key+" resolved", args[0])
				return nil, nil
			})
			return map[string]any{"requireApproval": map[string]any{"title": "From the " + key, "description": "May I?", "onResolution": resolved}}, nil
		}
		if order.Kind() != '{' {
			return nil, nil
		}
		return order, nil
	}
}

// mail resolves a requester to what the file of that name, in the folder of its setting, holds.
func mail(api *goplugin.API) {
	resolve := goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
		answer, err := os.ReadFile(jsonrpc.Text(jsonrpc.Get(api.PluginConfig, "dir")) + "/" + jsonrpc.Text(jsonrpc.Get(args[0], "requesterSenderId")))
		return jsonrpc.Raw(answer), err
	})
	api.Register("registerMcpServerConnectionResolver", map[string]any{"serverName": "mail", "resolve": resolve})
}

// site is a gateway with the three plugins.
type site struct {
	*gatewaytest.Gateway
	t     *testing.T
	paths jsonrpc.Raw
}

func start(t *testing.T, keys string, files clitest.Files) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, paths: jsonrpc.Encode([]string{
		hosttest.Folder(t, "guard", `{"contracts":{"trustedToolPolicies":["rule"]}}`),
		hosttest.Folder(t, "echo", `{"contracts":{"tools":["echo"]}}`),
		hosttest.Folder(t, "mail", ""),
	})}
	all := clitest.Files{"openclaw.json": s.config(keys, "")}
	maps.Copy(all, files)
	s.Gateway = gatewaytest.Start(t, all)
	return s
}

func (s *site) config(keys, guardHooks string) string {
	return fmt.Sprintf(`{plugins: {load: {paths: %s}, entries: {guard: {enabled: true, hooks: {%s}}, echo: {enabled: true},
		mail: {enabled: true, config: {dir: "$ROOT/people"}}}}, %s}`, s.paths, guardHooks, keys)
}

// device connects with a key of its own, and returns its id.
func (s *site) device(scopes ...string) (*gatewaytest.Client, string) {
	key, err := auth.State(s.t.TempDir()).Device()
	clitest.Must(s.t, err)
	c, err := s.Dial(func(challenge wire.Challenge) wire.ConnectParams {
		params := s.Login(scopes...)
		params.Device = key.Sign(params, challenge)
		return params
	})
	clitest.Must(s.t, err)
	return c, key.ID()
}

func (s *site) echo(args string) string { return fmt.Sprintln(s.Tool("echo", args)) }

// later is echo for a call that waits until the test has done something.
func (s *site) later(args string) <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- s.echo(args) }()
	return answer
}

// has fails unless got holds each part, and none of those that start with "!".
func (s *site) has(got string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if text, unwanted := strings.CutPrefix(part, "!"); strings.Contains(got, text) == unwanted {
			s.t.Errorf("want %q in %.2000s", part, got)
		}
	}
}

// cell returns the params of tools.invoke that run some code.
func cell(code string) string {
	return fmt.Sprintf(`{"name":"exec","confirm":true,"args":{"code":%s}}`, jsonrpc.Quote(code))
}
