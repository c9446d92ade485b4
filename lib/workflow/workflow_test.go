package workflow_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
)

const (
	enqueue = "enqueueNextTurnInjection"
	lock    = `{"key": "main", "pluginId": "flow", "namespace": "mode", "value": {"locked": true, "secret": "hunter2"}}`
)

func TestInjections(t *testing.T) {
	r := start(t, modeltest.Echo)
	has(r.call(enqueue, `{"sessionKey": "main", "text": "first", "idempotencyKey": "k"}`))(t, `{"enqueued":true,"id":"k","sessionKey":"agent:main:main"}`)
	has(r.call(enqueue, `{"sessionKey": "agent:main:main", "text": "twin", "idempotencyKey": "k"}`))(t, `"enqueued":false,"id":"k"`)
	r.call(enqueue, `{"sessionKey": "main", "text": "last", "placement": "append_context"}`)
	r.call(enqueue, `{"sessionKey": "main", "text": "second", "ttlMs": 1e300}`)
	r.call(enqueue, `{"sessionKey": "main", "text": "expired", "ttlMs": 0}`)
	r.call(enqueue, `{"sessionKey": "other", "text": "elsewhere"}`)
	for _, bad := range []string{
		`{"text": "x"}`, `{"sessionKey": "agent:nobody:main", "text": "x"}`, `{"sessionKey": "main", "text": " "}`, `{"sessionKey": "main", "text": 1}`,
		`{"sessionKey": "main", "text": "x", "placement": "system"}`, `{"sessionKey": "main", "text": "x", "ttlMs": -1}`,
		`{"sessionKey": "main", "text": "` + strings.Repeat("x", 32<<10+1) + `"}`,
	} {
		has(r.call(enqueue, bad))(t, `"enqueued":false,"id":""`)
	}
	r.Stop()
	r.launch()
	has(r.turn("hello"))(t, `"text":"echo: first\n\nsecond\n\nhello\n\nlast"`)
	has(r.turn("again"))(t, `"text":"echo: again"`)
	has(r.call(enqueue, `{"sessionKey": "main", "text": "anew", "idempotencyKey": "k"}`))(t, `"enqueued":true`)

	for i := 2; i <= 33; i++ {
		has(r.call(enqueue, `{"sessionKey": "other", "text": "more"}`))(t, fmt.Sprintf(`"enqueued":%t`, i <= 32))
	}

	r.Reconfigure(r.config(`{hooks: {allowPromptInjection: false}}`))
	has(r.call(enqueue, `{"sessionKey": "main", "text": "forbidden"}`))(t, `"enqueued":false`)
	has(r.turn("alone"))(t, `"text":"echo: alone"`)
}

func TestInjectionReachesATurnWithoutDaemon(t *testing.T) {
	r := start(t, modeltest.Echo)
	r.call(enqueue, `{"sessionKey": "main", "text": "queued"}`)
	r.Stop()
	has(r.Run("agent", "--workspace", "ws", "--session", "main", "hello"))(t, "echo: queued\n\nhello", `event {"phase":"end"}`)
}

func TestSessionState(t *testing.T) {
	r := start(t, modeltest.Echo)
	read := func(key string) (string, error) {
		return r.op.Try("tools.invoke", `{"name": "memory_get", "args": {"path": "MEMORY.md"}, "sessionKey": "`+key+`"}`)
	}
	has(r.op.Must("sessions.pluginPatch", lock))(t, `"key":"agent:main:main"`)
	has(read("main"))(t, "it is locked")
	has(read("other"))(t, "likes tea")
	has(r.Operator("operator.read").Must("sessions.list", `{}`))(t, `{"pluginId":"flow","namespace":"mode","value":{"locked":true}}`, "!hunter2")
	has(r.call("runtime.agent.session.getSessionEntry", `{"sessionKey": "main"}`))(t, "hunter2")
	has(r.op.Must("plugins.sessionAction", callParams("remote", "runtime.agent.session.getSessionEntry", `{"sessionKey": "main"}`)))(t, "!hunter2")

	has(r.Operator("operator.write").Try("sessions.pluginPatch", lock))(t, "operator.admin")
	has(r.op.Try("sessions.pluginPatch", strings.Replace(lock, "mode", "other", 1)))(t, "unknown plugin session extension: flow/other")
	has(r.op.Try("sessions.pluginPatch", `{"key": "main", "pluginId": "flow", "namespace": "mode"}`))(t, "either value or unset")
	has(r.op.Try("sessions.pluginPatch", strings.Replace(lock, "hunter2", strings.Repeat("x", 256<<10), 1)))(t, "256 KiB")
	r.op.Must("sessions.pluginPatch", `{"key": "main", "pluginId": "flow", "namespace": "mode", "unset": true}`)
	has(read("main"))(t, "likes tea")

	var adding sync.WaitGroup
	for range 10 {
		adding.Go(func() {
			has(r.op.Try("plugins.sessionAction", `{"pluginId": "flow", "actionId": "add"}`))(t, `{"ok":true}`)
		})
	}
	adding.Wait()
	has(r.op.Must("sessions.describe", `{"key": "main"}`))(t, `"namespace":"count","value":10}`)
}

func TestActions(t *testing.T) {
	r := start(t, modeltest.Echo)
	reader := r.Operator("operator.read")
	has(reader.Must("plugins.sessionActions", `{}`))(t, `"id":"echo"`, "!throw")
	has(reader.Must("plugins.sessionAction", `{"pluginId": "flow", "actionId": "echo", "sessionKey": "main", "payload": 7}`))(t,
		`"sessionKey":"agent:main:main"`, `"payload":7`, `"scopes":["operator.read"]`)
	has(reader.Try("plugins.sessionAction", `{"pluginId": "flow", "actionId": "echo", "payload": "7"}`))(t, "does not match schema")
	has(reader.Try("plugins.sessionAction", `{"pluginId": "flow", "actionId": "echo"}`))(t, "does not match schema")
	has(reader.Try("plugins.sessionAction", `{"pluginId": "flow", "actionId": "throw"}`))(t, "missing scope: operator.write")
	has(r.op.Try("plugins.sessionAction", `{"pluginId": "flow", "actionId": "throw"}`))(t, "plugin session action failed", "!hunter2")
	has(r.op.Try("plugins.sessionAction", `{"pluginId": "flow", "actionId": "junk"}`))(t, "must be an object")
	has(r.op.Try("plugins.sessionAction", `{"pluginId": "remote", "actionId": "echo"}`))(t, "unknown plugin session action")
	has(r.call("runtime.nothing", `{}`))(t, `"ok":false`, "not available")
}

func TestEventsAndRunContext(t *testing.T) {
	asked, finish := make(chan struct{}), make(chan struct{})
	r := start(t, func(request *modeltest.Request) modeltest.Reply {
		close(asked)
		select {
		case <-finish:
		case <-request.Context.Done():
		}
		return modeltest.Say("done")
	})
	r.op.Must("agent", `{"message": "hello", "idempotencyKey": "run"}`)
	<-asked
	const slot = `{"runId": "run", "namespace": "mine", "value": 5}`
	has(r.call("setRunContext", slot))(t, `"result":true`)
	has(r.call("getRunContext", slot))(t, `"result":5`)
	has(r.op.Must("plugins.sessionAction", callParams("remote", "getRunContext", slot)))(t, "!result")
	r.call("clearRunContext", slot)
	has(r.call("getRunContext", slot))(t, "!result")
	r.call("setRunContext", slot)

	has(r.call("emitAgentEvent", `{"runId": "run", "stream": "tool", "data": {}}`))(t, "reserved for bundled plugins")
	has(r.call("emitAgentEvent", `{"runId": "run", "stream": "flowers", "data": {}}`))(t, "must be scoped to plugin flow")
	has(r.call("emitAgentEvent", `{"runId": "run", "stream": "flow.note", "data": {"pluginId": "forged"}}`))(t, `"emitted":true`)
	r.op.Event("agent")
	has(r.op.Event("agent"))(t, `"seq":2`, `"stream":"flow.note"`, `"pluginId":"flow"`, "!forged")

	close(finish)
	r.AwaitLog(`event {"phase":"end"} after ["flow.note"]`)
	clitest.Eventually(t, "the run's values are gone", func() bool { return !strings.Contains(r.call("getRunContext", slot), "result") })
	has(r.call("setRunContext", slot))(t, `"result":false`)
	r.call("emitAgentEvent", `{"runId": "run", "stream": "flow.note", "data": 1}`)
	r.AwaitLog(`event {"value":1,"pluginId":"flow","pluginName":"flow"} after []`)
}

func TestCleanup(t *testing.T) {
	r := start(t, modeltest.Echo)
	fill := func() {
		r.op.Must("sessions.pluginPatch", lock)
		r.call(enqueue, `{"sessionKey": "main", "text": "queued"}`)
	}
	isEmpty := func() {
		t.Helper()
		has(r.op.Must("sessions.describe", `{"key": "main"}`))(t, "!locked")
		has(r.turn("hello"))(t, `"text":"echo: hello"`)
	}
	r.turn("hello")
	fill()
	r.op.Must("sessions.pluginPatch", strings.Replace(lock, "main", "other", 1))
	r.turn("/new")
	r.AwaitLog(`extension {"reason":"reset","sessionKey":"agent:main:main"}`)
	r.AwaitLog(`lifecycle {"reason":"reset","sessionKey":"agent:main:main"}`)
	r.AwaitLog(`job {"reason":"reset","sessionKey":"main","jobId":"tick"}`)
	isEmpty()
	has(r.op.Must("sessions.describe", `{"key": "other"}`))(t, "locked")

	fill()
	has(r.op.Must("sessions.delete", `{"key": "main"}`))(t, `"deleted":true`)
	r.AwaitLog(`lifecycle {"reason":"delete"`)
	has(r.op.Must("sessions.describe", `{"key": "main"}`))(t, `{"session":null}`)
	isEmpty()

	fill()
	r.Reconfigure(r.config(`{config: {changed: true}}`))
	r.AwaitLog(`lifecycle {"reason":"restart"}`)
	has(r.op.Must("sessions.describe", `{"key": "main"}`))(t, "locked")

	r.Reconfigure(r.config(`{enabled: false}`))
	r.AwaitLog(`job {"reason":"disable"`)
	r.Reconfigure(r.config(`{}`))
	isEmpty()
}

func TestScheduledTurnsEndWithTheirSessionOrPlugin(t *testing.T) {
	r := start(t, modeltest.Echo)
	r.Reconfigure(r.config(`{hooks: {allowConversationAccess: true}}`))
	r.call("scheduleSessionTurn", `{"sessionKey": "main", "message": "in main", "delayMs": 1e7}`)
	r.call("scheduleSessionTurn", `{"sessionKey": "other", "message": "in other", "delayMs": 1e7}`)
	r.turn("/new")
	r.Stop()
	r.launch()
	has(r.op.Must("cron.list", `{}`))(t, "!in main", "in other")
	r.Reconfigure(r.config(`{enabled: false}`))
	has(r.op.Must("cron.list", `{}`))(t, "!in other")
}
