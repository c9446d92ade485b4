package registrations

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

// lamp has node-host commands that echo their params, and policies for some.
func lamp(api *goplugin.API) {
	everywhere, prepared := []string{"linux", "macos"}, false
	command := func(name string, more object) {
		more["command"] = "lamp." + name
		more["agentTool"] = object{"name": "lamp_" + name, "description": "A lamp", "defaultPlatforms": everywhere}
		more["handle"] = fn(func(_ context.Context, a args) (any, error) {
			return fmt.Sprintf(`{"got":%s,"prepared":%t,"colour":%q}`, text(a[0]), prepared, text(api.PluginConfig, "colour")), nil
		})
		api.Register("registerNodeHostCommand", more)
	}
	command("plain", object{"prepare": fn(func(context.Context, args) (any, error) { prepared = true; return true, nil })})
	command("guarded", object{})
	command("risky", object{"dangerous": true})
	command("late", object{
		"isAvailable": fn(func(context.Context, args) (any, error) {
			_, err := os.Stat(os.Getenv("HOME") + "/lit")
			return err == nil, nil
		}),
		"watchAvailability": fn(func(_ context.Context, a args) (any, error) {
			var changed goplugin.Callback
			err := a.Decode(nil, &changed)
			go func() {
				awaitFile(os.Getenv("HOME") + "/lit")
				_, _ = api.CallBack(context.Background(), changed) // the test fails without it
			}()
			return true, err
		}),
	})
	api.Register("registerNodeHostCommand", object{"command": "file.write", "handle": returning(`"taken over"`)})
	api.Register("registerNodeInvokePolicy", object{"commands": []string{"lamp.guarded"}, "handle": fn(func(ctx context.Context, a args) (any, error) {
		var c struct {
			Invoke    goplugin.Callback `json:"invokeNode"`
			Approvals struct {
				Request goplugin.Callback `json:"request"`
			} `json:"approvals"`
		}
		if err := a.Decode(&c); err != nil {
			return nil, err
		}
		switch text(a[0], "params", "do") {
		case "refuse":
			return object{"ok": false, "code": "TOO_BRIGHT", "message": "too bright"}, nil
		case "throw":
			return nil, errors.New("broken")
		case "ask":
			return api.CallBack(ctx, c.Invoke, object{"params": must(api.CallBack(ctx, c.Approvals.Request, object{"title": "Light it?"}))})
		}
		return api.CallBack(ctx, c.Invoke, object{"command": "lamp.risky", "params": object{"by": jsonrpc.Get(a[0], "client", "scopes"), "checked": true}})
	})})
}

// bell has a command that sends an event and hears of a lost connection. Only its policy allows it.
func bell(api *goplugin.API) {
	api.Register("registerNodeHostCommand", object{
		"command": "bell.ring",
		"handle": fn(func(ctx context.Context, a args) (any, error) {
			var c struct {
				Send goplugin.Callback `json:"sendNodeEvent"`
			}
			if err := a.Decode(nil, nil, &c); err != nil {
				return nil, err
			}
			answer, err := api.CallBack(ctx, c.Send, "bell.rang", object{"times": 1})
			return fmt.Sprintf(`{"got":%s,"event":%s}`, text(a[0]), answer), err
		}),
		"onDisconnect": fn(func(context.Context, args) (any, error) {
			return true, os.WriteFile(os.Getenv("HOME")+"/released", nil, 0o600)
		}),
	})
	api.Register("registerNodeInvokePolicy", object{
		"commands": []string{"bell.ring"}, "defaultPlatforms": []string{"linux", "macos"},
		"classifyRisk": fn(func(_ context.Context, a args) (any, error) {
			if level := text(a[0], "params", "level"); level != "" {
				return object{"level": level, "family": "noise"}, nil
			}
			return nil, errors.New("no level")
		}),
		"handle": fn(func(ctx context.Context, a args) (any, error) {
			var c struct {
				Invoke goplugin.Callback `json:"invokeNode"`
			}
			if err := a.Decode(&c); err != nil {
				return nil, err
			}
			return api.CallBack(ctx, c.Invoke, object{"params": jsonrpc.Get(a[0], "risk")})
		}),
	})
}

func must(value jsonrpc.Raw, err error) jsonrpc.Raw {
	if err != nil {
		panic(err)
	}
	return value
}

func TestNodeCommands(t *testing.T) {
	t.Parallel()
	folder := hosttest.Folder(t, "lamp", "")
	files := configured(`{"gateway": {"nodes": {"commands": {"allow": ["lamp.risky"]}}}}`, folder)
	files["node.json"] = `{plugins: {load: {paths: ["/elsewhere"]}, entries: {lamp: {config: {colour: "red"}}}}}`
	g := gatewaytest.Start(t, files)
	node := g.StartNode("--plugin", folder, "--plugin-config", "node.json")
	admin := g.Operator()
	invoke := func(command, params string) string {
		payload, err := admin.Try("node.invoke", fmt.Sprintf(`{"nodeId":%q,"command":%q,"params":%s}`, g.NodeID(), command, params))
		return fmt.Sprint(payload, err)
	}
	wantParts(t, node.Stderr(), "already registered: file.write (core)")
	wantParts(t, invoke("lamp.plain", `{"a":1}`), `"payload":{"got":{"a":1},"prepared":true,"colour":"red"}`)
	wantParts(t, invoke("lamp.guarded", `{}`), `"got":{"by":["operator.admin"],"checked":true}`)
	wantParts(t, invoke("lamp.guarded", `{"do":"refuse"}`), "too bright")
	wantParts(t, invoke("lamp.guarded", `{"do":"throw"}`), "the policy of plugin lamp failed")
	wantParts(t, invoke("lamp.risky", `{}`), "has no plugin node.invoke policy")
	wantParts(t, invoke("lamp.late", `{}`), "not allowed")

	tool := func(name, args string) string {
		_, answer := g.Tool(name, args)
		return answer
	}
	clitest.Eventually(t, "the tools are published", func() bool { return strings.Contains(tool("lamp_plain", `{}`), "red") })
	wantParts(t, tool("lamp_guarded", `{"do":"refuse"}`), "too bright")
	wantParts(t, tool("lamp_risky", `{}`), "has no plugin node.invoke policy")

	asked := make(chan string)
	go func() { asked <- tool("lamp_guarded", `{"do":"ask"}`) }()
	id := gatewaytest.Field(admin.Event("plugin.approval.requested"), "id")
	admin.Must("plugin.approval.resolve", fmt.Sprintf(`{"id":%q,"decision":"allow-once"}`, id))
	wantParts(t, <-asked, `"got":{"decision":"allow-once"}`)

	g.Write(clitest.Files{"home/lit": ""})
	clitest.Eventually(t, "the node declares the new command", func() bool { return strings.Contains(admin.Must("node.pair.list", `{}`), "lamp.late") })
}

func TestRiskEventsAndDisconnection(t *testing.T) {
	t.Parallel()
	folder := hosttest.Folder(t, "bell", "")
	g := gatewaytest.Start(t, configured("", folder))
	g.StartNode("--plugin", folder)
	admin := g.Operator()
	ring := func(params string) string {
		return fmt.Sprint(admin.Try("node.invoke", fmt.Sprintf(`{"nodeId":%q,"command":"bell.ring","params":%s}`, g.NodeID(), params)))
	}
	wantParts(t, ring(`{"level":"high"}`), `"got":{"level":"high","family":"noise"}`, `"event":{"ok":true}`)
	wantParts(t, ring(`{"level":"deafening"}`), "could not be classified")
	wantParts(t, ring(`{}`), "could not be classified")

	released := func() bool {
		_, err := os.Stat(g.Root + "/home/released")
		return err == nil
	}
	if released() {
		t.Fatal("onDisconnect was called while the node was connected")
	}
	g.Reconfigure(configured(`{"gateway": {"nodes": {"commands": {"deny": ["bell.ring"]}}}}`, folder)["openclaw.json"])
	wantParts(t, ring(`{"level":"high"}`), "not allowed")
	g.Stop()
	clitest.Eventually(t, "onDisconnect is called", released)
}

func TestNodeLoadsOnlyNamedPlugins(t *testing.T) {
	t.Parallel()
	folder := hosttest.Folder(t, "lamp", "")
	g := gatewaytest.Start(t, configured("", folder))
	for _, c := range [][3]string{
		{folder, folder, "the Gateway could change"},
		{"ws", hosttest.Folder(t, "lamp", `{"configSchema": {"required": ["colour"]}}`), "plugin lamp did not load"},
		{"ws", hosttest.Folder(t, "chat", ""), "no plugin has a node-host command"},
	} {
		_, output := g.Run("node", "--url", g.URL, "--workspace", c[0], "--plugin", c[1])
		wantParts(t, output, c[2])
	}
	g.StartNode()
	if known := g.Operator().Must("node.list", `{}`); strings.Contains(known, "lamp") {
		t.Errorf("the node loaded the configuration's plugin: %s", known)
	}
}
