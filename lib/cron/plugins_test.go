package cron_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

// planner has a gateway method ID.call for any member of api, and ID.heard for what its hooks were told.
func planner(api *goplugin.API) {
	var mu sync.Mutex
	var heard []string
	hear := func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, fmt.Sprintf(format, args...))
	}
	api.Register("on", "cron_changed", goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
		hear("%s %s", field(string(args[0]), "action"), field(string(args[0]), "job", "payload", "message"))
		return nil, ctx.Err()
	}))
	api.Register("on", "cron_reconciled", goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
		var list goplugin.Callback
		if err := (goplugin.Args{jsonrpc.Get(args[1], "getCron", "value", "list")}).Decode(&list); err != nil {
			return nil, err
		}
		jobs, err := api.CallBack(ctx, list)
		hear("%s %s %d", field(string(args[0]), "reason"), field(string(args[0]), "enabled"), len(slices.Collect(jsonrpc.Elements(jobs))))
		return nil, err
	}))
	api.Register("registerGatewayMethod", api.ID+".heard", goplugin.Func(func(context.Context, goplugin.Args) (any, error) {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(heard, ";"), nil
	}))
	api.Register("registerGatewayMethod", api.ID+".call", goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
		params := jsonrpc.Get(args[0], "params")
		result, err := api.Call(ctx, field(string(params), "call"), params)
		return []string{string(result)}, err
	}))
}

func awaitHeard(t *testing.T, c *gatewaytest.Client, want string) {
	t.Helper()
	clitest.Eventually(t, "the plugin hears "+want, func() bool { return strings.Contains(c.Must("planner.heard", `{}`), want) })
}

func TestPluginsScheduleTurns(t *testing.T) {
	t.Parallel()
	model := startModel(t, modeltest.Echo)
	folders := jsonrpc.Encode([]string{hosttest.Folder(t, "planner", ""), hosttest.Folder(t, "planner", `{"id":"rival"}`)})
	const granted = "{hooks: {allowConversationAccess: true}}"
	config := func(rival, more string) string {
		return configOf(model, "", fmt.Sprintf("plugins: {load: {paths: %s}, entries: {planner: %s, rival: %s}}, %s", folders, granted, rival, more))
	}
	g, c := start(t, config(granted, ""))
	call := func(plugin, member, params string) string {
		return decode[[]string](t, c.Must(plugin+".call", with(params, `"`+member+`"`, "call")))[0]
	}
	awaitHeard(t, c, "startup true 0")

	handle := call("planner", "scheduleSessionTurn", `{"sessionKey":"plan","message":"go on","delayMs":0}`)
	if ran := await(c, "finished"); field(ran, "jobId") != field(handle, "id") || field(ran, "sessionKey") != "agent:main:plan" {
		t.Fatal(handle, ran)
	}
	for _, action := range []string{"added", "started", "finished", "removed"} {
		awaitHeard(t, c, action+" go on")
	}

	later := `{"sessionKey":"plan","message":"later","tag":"nudge","at":4102444800000}`
	for _, bad := range []string{with(later, `"a:b"`, "tag"), with(later, `null`, "at"), with(later, `""`, "sessionKey"), with(later, `1e300`, "delayMs")} {
		if handle := call("planner", "scheduleSessionTurn", bad); handle != "" {
			t.Errorf("%s: %s", bad, handle)
		}
	}
	for _, params := range []string{later, with(later, `"0 9 * * *"`, "cron"), with(later, `"other"`, "tag"), with(later, `"elsewhere"`, "sessionKey")} {
		call("planner", "scheduleSessionTurn", params)
	}
	rivals := call("rival", "scheduleSessionTurn", later)
	if got := call("planner", "unscheduleSessionTurnsByTag", `{"sessionKey":"agent:main:plan","tag":"nudge"}`); got != `{"removed":2,"failed":0}` {
		t.Error(got)
	}

	for _, entry := range []string{"{}", "{hooks: {allowConversationAccess: true, allowPromptInjection: false}}"} {
		g.Reconfigure(config(entry, ""))
		if handle := call("rival", "scheduleSessionTurn", later); handle != "" {
			t.Errorf("scheduled under %s: %s", entry, handle)
		}
	}
	if heard := c.Must("planner.heard", `{}`); strings.Contains(heard, "reload") {
		t.Errorf("a reload of plugins alone was announced: %s", heard)
	}
	g.Reconfigure(config(granted, "cron: {enabled: false}"))
	awaitHeard(t, c, "reload false 3")
	g.Reconfigure(config(granted, `cron: {enabled: false}, tools: {deny: ["exec"]}`))
	awaitHeard(t, c, "reload false 3") // in a new process

	g.Stop()
	g.Write(clitest.Files{"openclaw.json": config("{enabled: false}", "")})
	g.Launch()
	c = g.Operator()
	c.Must("cron.run", ref(rivals))
	if ran := await(c, "finished"); field(ran, "status") != "skipped" {
		t.Errorf("the job of a disabled plugin: %s", ran)
	}
}
