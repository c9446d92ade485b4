package agent_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"ockit/lib/agent"
	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/session"
)

func TestTurnWithContextAndTool(t *testing.T) {
	r := newRig(t, modeltest.Script(modeltest.Call("memory_append", `{"text":"likes tea","path":"MEMORY.md"}`), modeltest.Say("I will remember.")),
		setup{files: clitest.Files{
			"ws/AGENTS.md": "Be brief.", "ws/SOUL.md": "Be kind.",
			"ws/skills/brew/SKILL.md": "---\nname: brew\ndescription: Makes <tea>\n---\nBoil water.",
		}})
	equal(t, r.say("I like tea"), "I will remember.")
	has(t, clitest.Read(t, r.root+"/ws")["MEMORY.md"], "likes tea")
	has(t, r.lastRequest().Messages[0].Content, "Be brief.", "Be kind.", "<name>brew</name>", "Makes &lt;tea&gt;", "!Boil water")
	equal(t, r.lastRequest().Header.Get("Authorization"), "Bearer key-of-the-test")
	equal(t, fmt.Sprint(r.streamed("lifecycle", "phase"), r.streamed("tool", "phase")), "[start end] [start result]")
	equal(t, strings.Join(r.streamed("assistant", "delta"), "|"), "I |will |remember.")

	equal(t, r.say("again"), "echo: again")
	equal(t, len(r.lastRequest().Messages), 6)
	has(t, r.transcript(), "User: I like tea\nAssistant: (calls memory_append", "Result of memory_append", "User: again\nAssistant: echo: again")
}

func TestGroupDoesNotSeeMemory(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{files: clitest.Files{"ws/MEMORY.md": "private fact"}})
	r.say("hello")
	has(t, r.lastRequest().Body, "private fact")
	r.start(agent.Request{Message: "hello", SessionKey: "room", Route: agent.Route{Group: true}}).Wait()
	has(t, r.lastRequest().Body, "!private fact", "!echo")
	r.start(agent.Request{Message: "from an operator", SessionKey: "chat:group:7"}).Wait()
	has(t, r.lastRequest().Body, "from an operator", "!private fact")
}

func TestToolsAllowBindsCalls(t *testing.T) {
	r := newRig(t, modeltest.Script(modeltest.Call("memory_append", `{"text":"x"}`)), setup{})
	o := r.start(agent.Request{Message: "go", ToolsAllow: []string{"memory_get"}}).Wait()
	equal(t, o.Text, "echo: Tool not available: memory_append")
	equal(t, fmt.Sprint(r.lastRequest().ToolNames()), "[memory_get]")
}

func TestCodeModeChoosesTheToolsOnOffer(t *testing.T) {
	for setting, want := range map[string][]string{"true": {"[exec wait]"}, "false": {"memory_get", "!exec"}, "{}": {"memory_get", "exec"}} {
		t.Run(setting, func(t *testing.T) {
			r := newRig(t, modeltest.Echo, setup{top: "tools: {codeMode: " + setting + "}"})
			r.say("hello")
			has(t, fmt.Sprint(r.lastRequest().ToolNames()), want...)
		})
	}
}

func TestOneTurnAtATimeInOrder(t *testing.T) {
	r := newRig(t, stall, setup{})
	first := r.start(agent.Request{Message: "wait"})
	r.awaitRequests(1)
	skipped, third, fourth := r.start(agent.Request{Message: "two"}), r.start(agent.Request{Message: "three"}), r.start(agent.Request{Message: "four"})
	skipped.Cancel()
	equal(t, skipped.Wait().Status, agent.Aborted)
	equal(t, r.start(agent.Request{Message: "elsewhere", SessionKey: "other"}).Wait().Text, "echo: elsewhere")
	equal(t, len(r.model.Requests()), 2)
	first.Cancel()
	equal(t, first.Wait().Status, agent.Aborted)
	third.Wait()
	fourth.Wait()
	equal(t, r.transcript(), "User: wait\nAssistant: (This request was cancelled. I will not go on with it unless I am asked again.)\n"+
		"User: three\nAssistant: echo: three\nUser: four\nAssistant: echo: four")
}

func TestTimeout(t *testing.T) {
	r := newRig(t, stall, setup{})
	o := r.start(agent.Request{Message: "wait", TimeoutSeconds: 1}).Wait()
	equal(t, o.Status, agent.TimedOut)
	has(t, o.Error, "1s")
}

func TestRepeatedRunDoesNothing(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{})
	request := agent.Request{RunID: "once", Message: "hello", Durable: true}
	first, during := r.start(request), r.start(request)
	equal(t, during.Wait(), first.Wait())
	equal(t, r.start(request).Wait(), first.Wait())
	equal(t, len(r.model.Requests()), 1)
}

func TestCommands(t *testing.T) {
	r := newRig(t, stall, setup{})
	r.say("first")
	equal(t, r.say("/etc/hosts is what?"), "echo: /etc/hosts is what?")
	has(t, r.start(agent.Request{Message: "/new"}).Wait().Error, "may not use /new")
	equal(t, r.start(agent.Request{Message: "/new", Trigger: agent.ByCron, Authorized: true}).Wait().Text, "echo: /new")

	busy := r.start(agent.Request{Message: "wait"})
	r.awaitRequests(4)
	has(t, r.say("/btw which day?"), "which day?")
	has(t, r.lastRequest().Body, "first", `!"tools"`)
	equal(t, r.say("/stop"), "Stopped 1 turn.")
	equal(t, busy.Wait().Status, agent.Aborted)
	has(t, r.transcript(), "!which day", "!/stop")

	equal(t, r.say("/NEW  hello"), "echo: hello")
	equal(t, r.transcript(), "User: hello\nAssistant: echo: hello")
}

func TestSilence(t *testing.T) {
	r := newRig(t, modeltest.Script(modeltest.Say("NO_REPLY\n")), setup{})
	equal(t, r.say("hello"), "")
}

func TestFallbacks(t *testing.T) {
	r := newRig(t, func(q *modeltest.Request) modeltest.Reply {
		switch {
		case q.Model == "acts" && q.Last() == "go":
			return modeltest.Call("skills_list", "{}")
		case q.Model != "spare":
			return modeltest.Reply{Status: 404, Text: "no such model"}
		}
		return modeltest.Say("spare here")
	}, setup{defaults: `model: {primary: "nowhere/x", fallbacks: ["test/acts", "test/spare"]}`})
	o := r.send("hello")
	equal(t, o.Text+" "+o.Model, "spare here spare")
	equal(t, strings.Count(r.transcript(), "hello"), 1)
	has(t, r.start(agent.Request{Message: "go", SessionKey: "b"}).Wait().Error, "nowhere/x: the provider is unknown", "test/acts: the endpoint answered 404")
	has(t, r.start(agent.Request{Message: "hi", Model: "test/model"}).Wait().Error, "no such model")
}

func TestModelPolicyAndAlias(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{defaults: `models: {"test/small": {alias: "quick"}}, modelPolicy: {allow: ["quick", "test/big-*"]}`})
	for model, want := range map[string]string{"quick": "small", "test/small": "small", "test/big-1": "big-1", "test/other": ""} {
		equal(t, r.start(agent.Request{Message: "hi", Model: model}).Wait().Model, want)
	}
}

func TestRestrictionThatCannotBeEnforcedFailsTheTurn(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{top: `tools: {byProvider: {test: {deny: ["exec"]}}}`})
	has(t, r.send("hello").Error, "cannot enforce tools.byProvider")
	equal(t, len(r.model.Requests()), 0)
}

func TestBadRequests(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{})
	for want, request := range map[string]agent.Request{
		"empty":          {Message: " \n"},
		"over the limit": {Message: strings.Repeat("x", agent.MaxMessage+1)},
		"not found":      {Message: "hi", SessionKey: "agent:nobody:main"},
		"does not match": {Message: "hi", AgentID: "main", SessionKey: "agent:other:main"},
		"control":        {Message: "hi", SessionKey: "a\x00b"},
		"thinking":       {Message: "hi", Thinking: "hard"},
	} {
		if _, err := r.Start(request, nil); !errors.Is(err, agent.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestInjectionIsConsumedWithTheMessage(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{})
	var failure error
	r.Prepare = append(r.Prepare, func(_ context.Context, turn *agent.Turn) error {
		turn.AddSection("a supplement")
		turn.Inject(agent.Injection{Text: "approved"}, func(*sql.Tx) error { return failure })
		return nil
	})
	failure = errors.New("taken by another")
	has(t, r.send("one").Error, "taken by another")
	equal(t, r.transcript(), "")
	failure = nil
	equal(t, r.say("two"), "echo: approved\n\ntwo")
	has(t, r.lastRequest().Messages[0].Content, "a supplement")
	has(t, r.transcript(), "User: approved two")
}

func TestRecoverRunsWhatWasQueued(t *testing.T) {
	r := newRig(t, modeltest.Echo, setup{})
	for _, id := range []string{"begun", "queued"} {
		request := fmt.Sprintf(`{"runId":%q,"agentId":"main","sessionKey":"agent:main:main","message":%[1]q,"trigger":"user","durable":true}`, id)
		clitest.Must(t, r.sessions.Admit(t.Context(), id, []byte(request)))
	}
	clitest.Must(t, r.sessions.Write(t.Context(), session.StartRun("begun")))
	for id, want := range map[string]string{"begun": "the gateway ended during this turn", "queued": "echo: queued"} {
		run, _, err := r.Find(id)
		clitest.Must(t, err)
		equal(t, run.Wait().Text+run.Wait().Error, want)
	}
}
