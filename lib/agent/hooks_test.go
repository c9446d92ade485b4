package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"ockit/lib/agent"
	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/tools"
)

// spy notes each event of some hooks, as a line of its name, its event and its context.
func (r *rig) spy(names ...hooks.Name) (heard func() []string) {
	var mu sync.Mutex
	var lines []string
	for _, name := range names {
		r.on(name, func(event, scope jsonrpc.Raw) string {
			mu.Lock()
			defer mu.Unlock()
			lines = append(lines, fmt.Sprint(name, " ", event, " ", scope))
			return ""
		})
	}
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(lines)
	}
}

func TestHooksOfATurn(t *testing.T) {
	r := newRig(t, modeltest.Script(modeltest.Call("skills_list", "{}"), modeltest.Say("done")), setup{})
	ordered := r.spy(hooks.BeforeDispatch, hooks.BeforeAgentReply, hooks.BeforeModelResolve, hooks.AgentTurnPrepare, hooks.BeforePromptBuild,
		hooks.BeforeAgentRun, hooks.BeforeToolCall, hooks.ToolResultPersist, hooks.BeforeAgentFinalize, hooks.ReplyPayloadSending,
		hooks.MessageSending, hooks.HeartbeatPromptContribution)
	observers := r.spy(hooks.MessageReceived, hooks.SessionStart, hooks.LLMInput, hooks.LLMOutput, hooks.ModelCallStarted,
		hooks.ModelCallEnded, hooks.AgentEnd, hooks.MessageSent)
	var delivered string
	r.Deliver = func(_ context.Context, turn *agent.Turn, _ agent.ReplyKind, payload jsonrpc.Raw) error {
		text := jsonrpc.Text(jsonrpc.Get(payload, "text"))
		delivered = turn.Route.ThreadID + " " + text
		return nil
	}
	r.start(agent.Request{
		RunID: "r1", Message: "hello", Requester: tools.Requester{SenderID: "ann"}, Route: agent.Route{Channel: "web", ThreadID: "t7", MessageID: "m1"},
	}).Wait()
	equal(t, delivered, "t7 done")

	var names []string
	for _, line := range ordered() {
		names = append(names, strings.Fields(line)[0])
		has(t, line, `"runId":"r1"`, `"sessionKey":"agent:main:main"`, `"senderId":"ann"`)
	}
	equal(t, strings.Join(names, " "), "before_dispatch before_agent_reply before_model_resolve agent_turn_prepare before_prompt_build "+
		"before_agent_run before_tool_call tool_result_persist before_agent_finalize reply_payload_sending message_sending")
	has(t, ordered()[len(names)-1], `"threadId":"t7"`, `"replyToId":"m1"`)
	clitest.Eventually(t, "the observers have heard", func() bool { return len(observers()) == 10 })
	has(t, strings.Join(observers(), "\n"), `"assistantTexts":["done"]`, `"outcome":"completed"`, `"success":true`, `"provider":"test"`)
}

func TestPromptHooks(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{})
	r.returns(hooks.BeforeModelResolve, `{"modelOverride":"other"}`)
	r.returns(hooks.AgentTurnPrepare, `{"prependContext":"A"}`)
	r.returns(hooks.HeartbeatPromptContribution, `{"appendContext":"H"}`)
	r.returns(hooks.BeforePromptBuild, `{"prependContext":"B","systemPrompt":"S","appendSystemContext":"T","toolsAllow":["group:memory"]}`)
	r.on(hooks.BeforePromptBuild, func(_, scope jsonrpc.Raw) string {
		return string(jsonrpc.Set(nil, jsonrpc.Quote(string(jsonrpc.Get(scope, "toolAuthority", "tools"))), "appendContext"))
	})
	r.handlers[len(r.handlers)-1].RequiresToolAuthority = true
	r.hooks.Set([]hooks.Plugin{{ID: "probe", Handlers: r.handlers}})

	r.start(agent.Request{Message: "tick", Trigger: agent.ByHeartbeat}).Wait()
	sent := r.lastRequest()
	equal(t, sent.Model+" "+sent.Messages[0].Content, "other S\n\nT")
	equal(t, sent.Last(), "A\n\nB\n\ntick\n\nH\n\n"+`["memory_search","memory_get"]`)
	has(t, r.transcript(), "User: tick\n")
}

func TestBlockedMessageIsNotKept(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{})
	r.returns(hooks.BeforeAgentRun, `{"outcome":"block","reason":"internal","message":"Not that."}`)
	o := r.start(agent.Request{RunID: "r", Message: "my secret", Durable: true}).Wait()
	equal(t, o.Error, "Not that.")
	equal(t, r.send("/btw my secret").Error, "Not that.")
	equal(t, r.transcript(), "User: Not that.")
	equal(t, len(r.model.Requests()), 0)
	stored, _, err := r.sessions.FindRun(t.Context(), "r")
	clitest.Must(t, err)
	has(t, stored.Request+stored.Outcome, "!secret", "!internal")
}

func TestClaims(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{})
	r.returns(hooks.BeforeAgentReply, `{"handled":true,"reply":{"text":"canned"}}`)
	equal(t, r.say("one"), "canned")
	r.returns(hooks.BeforeDispatch, `{"handled":true,"text":"taken"}`)
	equal(t, r.say("two"), "taken")
	equal(t, r.transcript(), "User: one\nAssistant: canned")
	equal(t, len(r.model.Requests()), 0)
}

func TestRewrittenReplyIsNeverPreviewed(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{})
	r.returns(hooks.MessageSending, `{"content":"redacted"}`)
	equal(t, r.say("secret"), "redacted")
	r.returns(hooks.ReplyPayloadSending, `{"cancel":true}`)
	equal(t, r.say("secret"), "")
	equal(t, len(r.streamed("assistant", "delta")), 0)
}

func TestTranscriptHooks(t *testing.T) {
	r := newRig(t, modeltest.Script(modeltest.Call("memory_get", `{"path":"USER.md"}`), modeltest.Say("off the record")), setup{})
	r.on(hooks.ToolResultPersist, func(event, _ jsonrpc.Raw) string {
		return string(jsonrpc.Set(event, jsonrpc.Quote("[hidden]"), "message", "content"))
	})
	r.on(hooks.BeforeMessageWrite, func(event, _ jsonrpc.Raw) string {
		return fmt.Sprintf(`{"block":%v}`, strings.Contains(string(event), "off the record"))
	})
	equal(t, r.say("look"), "off the record")
	has(t, r.transcript(), "Result of memory_get: [hidden]", "!off the record")
}

func TestRevisionsAreBounded(t *testing.T) {
	for verdict, requests := range map[string]int{
		`{"action":"revise","reason":"longer"}`:                                 4,
		`{"action":"revise","reason":"longer","retry":{"instruction":"a bit"}}`: 2,
	} {
		t.Run(verdict, func(t *testing.T) {
			r := newRig(t, modeltest.Echo, setup{})
			r.returns(hooks.BeforeAgentFinalize, verdict)
			has(t, r.say("write"), "longer")
			equal(t, len(r.model.Requests()), requests)
			equal(t, len(r.lastRequest().Messages), 2*requests)
		})
	}
}

func TestResetHooks(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{})
	first := r.send("hello").SessionID
	heard := r.spy(hooks.BeforeReset, hooks.SessionEnd, hooks.SessionStart)
	r.say("/reset")
	clitest.Eventually(t, "all have heard", func() bool { return len(heard()) == 3 })
	has(t, heard()[0], "before_reset", "echo: hello", `"reason":"reset"`)
	has(t, strings.Join(heard(), "\n"), `"resumedFrom":"`+first, `session_end {"sessionId":"`+first)
}
