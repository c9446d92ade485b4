package command_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/command"
	"ockit/lib/plugin/host/hosttest"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"commands": commands})
	m.Run()
}

func commands(api *goplugin.API) {
	add := func(name, keys string) {
		definition := map[string]any{"name": name, "description": "d", "handler": goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
			if name == "fail" {
				return nil, errors.New("no luck")
			}
			return map[string]string{"text": name + "(" + jsonrpc.Text(jsonrpc.Get(args[0], "args")) + ")"}, nil
		})}
		for key, value := range jsonrpc.Members(jsonrpc.Raw(keys)) {
			definition[key] = value
		}
		api.Register("registerCommand", definition)
	}
	add("say_it", `{"acceptsArgs": true, "nativeNames": {"default": "speak"}, "agentPromptGuidance": ["all", {"text": "unscoped"}, {"text": "old", "surfaces": ["pi_main"]}]}`)
	add("open", `{"requireAuth": false, "agentPromptGuidance": ["all", {"text": "codex", "surfaces": ["codex_app_server", "cli_backend"]}]}`)
	add("pair", `{"requiredScopes": ["operator.pairing"]}`)
	add("slack", `{"channels": ["slack"]}`)
	add("fail", `{}`)
	add("empty", `{"agentPromptGuidance": [{"text": "lost its scope", "surfaces": []}]}`)
}

func load(t *testing.T) *host.Host {
	h := host.New(host.Options{StateDir: t.TempDir()})
	t.Cleanup(h.Close)
	clitest.Must(t, h.Load(hosttest.Config(t, "", hosttest.Folder(t, "commands", ""))))
	return h
}

func TestRun(t *testing.T) {
	h := load(t)
	const unhandled, needsScope = "(not a command)", "This command requires gateway scope: operator.pairing."
	for _, c := range []struct {
		request command.Request
		want    string
	}{
		{command.Request{Text: " /SAY-IT\n one\x1b\ntwo ", Authorized: true}, "say_it(one\ntwo)"},
		{command.Request{Text: "/speak", Authorized: true}, "say_it()"},
		{command.Request{Text: "/speak"}, "This command requires authorization."},
		{command.Request{Text: "/open"}, "open()"},
		{command.Request{Text: "/open the door"}, unhandled},
		{command.Request{Text: "open"}, unhandled},
		{command.Request{Text: "/"}, unhandled},
		{command.Request{Text: "/empty", Authorized: true}, unhandled},
		{command.Request{Text: "/slack", Authorized: true}, unhandled},
		{command.Request{Text: "/slack", Authorized: true, Channel: "slack"}, "slack()"},
		{command.Request{Text: "/pair", Authorized: true}, needsScope},
		{command.Request{Text: "/pair", Authorized: true, IsOwner: true}, "pair()"},
		{command.Request{Text: "/pair", Authorized: true, IsOwner: true, Scopes: auth.Scopes{auth.ScopeWrite}}, needsScope},
		{command.Request{Text: "/pair", Authorized: true, Scopes: auth.Scopes{auth.ScopeAdmin}}, "pair()"},
		{command.Request{Text: "/fail", Authorized: true}, "the command /fail failed: no luck"},
	} {
		reply, handled, err := command.Run(t.Context(), h, c.request)
		if err != nil {
			reply.Text = err.Error()
		} else if !handled {
			reply.Text = unhandled
		}
		if reply.Text != c.want {
			t.Errorf("%+v: got %q, want %q", c.request, reply.Text, c.want)
		}
	}
}

func TestGuidance(t *testing.T) {
	h := load(t)
	for surface, want := range map[command.Surface]string{
		command.Main: "all unscoped old", command.CLIBackend: "all unscoped codex", command.Subagent: "all unscoped", command.CodexAppServer: "codex",
	} {
		if got := strings.Join(command.Guidance(h, surface), " "); got != want {
			t.Errorf("%s: got %q, want %q", surface, got, want)
		}
	}
}
