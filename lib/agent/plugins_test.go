package agent_test

import (
	"context"
	"fmt"
	"testing"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

// helperPlugin has a command, an enrichment of prompts, a guard that asks for approval, and a backend that is cat.
func helperPlugin(api *goplugin.API) {
	type object = map[string]any
	api.Register("registerCommand", object{
		"name": "note", "description": "Leave a note", "acceptsArgs": true,
		"agentPromptGuidance": []any{"For all.", object{"text": "For a CLI.", "surfaces": []string{"cli_backend"}}},
		"handler": goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
			_, err := api.Call(ctx, "runtime.system.enqueueSystemEvent", jsonrpc.Get(args[0], "args"), args[0])
			return object{"text": "noted"}, err
		}),
	})
	api.Register("on", "before_prompt_build", goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
		var scope struct {
			Authority struct {
				Allows goplugin.Callback `json:"allows"`
			} `json:"toolAuthority"`
		}
		if err := args.Decode(nil, &scope); err != nil {
			return nil, err
		}
		allowed, err := api.CallBack(ctx, scope.Authority.Allows, "memory_get")
		return object{"prependContext": "may read: " + string(allowed)}, err
	}), object{"requiresToolAuthority": true})
	api.Register("on", "before_tool_call", goplugin.Func(func(context.Context, goplugin.Args) (any, error) {
		return object{"requireApproval": object{"title": "Read a note", "description": "It is private."}}, nil
	}))
	api.Register("registerCliBackend", object{"id": "cat", "config": object{"command": "cat", "input": "stdin", "output": "text"}})
}

func helperConfig(t *testing.T, model *modeltest.Server) clitest.Files {
	plugins := fmt.Sprintf(`plugins: {load: {paths: [%q]}, entries: {helper: {enabled: true, hooks: {allowConversationAccess: true}}}}`,
		hosttest.Folder(t, "helper", ""))
	return clitest.Files{"openclaw.json": "{" + plugins + "," + model.Config(100_000, `workspace: "$ROOT/ws"`) + "}"}
}

func TestPluginInATurn(t *testing.T) {
	g, model := machine(t, modeltest.Echo)
	g.Write(helperConfig(t, model))
	g.Launch()
	prints(t, g, 0, "noted\n", "/note the kettle is on")
	prints(t, g, 0, "] the kettle is on\n\nmay read: true\n\nhello", "hello")
	has(t, model.Requests()[0].Body, "For all.", "!For a CLI.")

	_, output := g.Run("agent", "--model", "cat/any", "and you?")
	has(t, output, "For a CLI.", "User: System: [", "may read: false\n\nand you?")
}

func TestApprovalAtTheTerminal(t *testing.T) {
	for _, daemon := range []bool{false, true} {
		t.Run(fmt.Sprint("daemon=", daemon), func(t *testing.T) {
			read := modeltest.Call("memory_get", `{"path":"MEMORY.md"}`)
			g, model := machine(t, modeltest.Script(read))
			if g.Write(helperConfig(t, model)); daemon {
				g.Launch()
			}
			keyboard, terminal := clitest.Terminal(t)
			command := g.Command("agent", "what do I like?")
			command.Stdin = terminal
			clitest.Must(t, command.Start())
			clitest.Eventually(t, "the call is allowed", func() bool {
				_, err := keyboard.WriteString("y\n") // what is typed before the question does not count
				return err == nil && len(model.Requests()) == 2
			})
			clitest.Must(t, command.Wait())
			has(t, model.Requests()[1].Last(), "likes tea")
		})
	}
}
