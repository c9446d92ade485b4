package agent

import (
	"cmp"
	"context"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"ockit/lib/agent/backend"
	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/session"
	"ockit/lib/tools"
	"ockit/lib/tools/approval"
)

// attempt is the [backend.Host] of one try of one model.
type attempt struct {
	turn    *Turn
	model   *model
	q       *question
	preview bool
	acted   atomic.Bool
}

// try asks one model once. acted says that a tool was called.
func (t *Turn) try(ctx context.Context, m *model, q *question) (answer session.Message, acted bool, err error) {
	host := &attempt{turn: t, model: m, q: q, preview: !q.quiet && !t.mayAlterReply()}
	a := &backend.Attempt{
		Host: host, ID: uuid.NewString(), AgentID: t.AgentID, SessionID: t.Session.ID, Workspace: t.Workspace,
		Thinking: cmp.Or(t.Thinking, t.settings.ThinkingDefault), Budget: m.budget,
		System: q.system, Prompt: q.prompt, Steps: q.steps, Tools: q.tools, Restricted: q.only != nil, Aside: q.aside,
	}
	if !q.alone {
		a.History = slices.Concat(t.recap(), t.history, q.earlier)
	}
	if !q.aside && t.Session.Backend == m.backendID {
		a.Binding = t.Session.Binding
	} else if !q.aside {
		t.Session.Backend, t.Session.Binding = "", "" // that session would miss this answer
	}
	if !q.quiet {
		t.outcome.Provider, t.outcome.Model = m.provider, m.id
		t.hooks.Post(ctx, hooks.LLMInput, inputEvent{t.about(m), q.system, q.prompt, a.History, 0, q.tools}, t.scope())
	}
	answer, err = m.Answer(ctx, a)
	if host.count(&answer); err == nil && !q.quiet {
		t.hooks.Post(ctx, hooks.LLMOutput, outputEvent{t.about(m), []string{answer.Text()}, answer, t.outcome.Usage}, t.scope())
	}
	return answer, host.Acted(), err
}

// count signs an assistant's message, and adds its tokens to the turn's.
func (a *attempt) count(m *session.Message) {
	m.Provider, m.Model = a.model.provider, a.model.id
	a.turn.outcome.Usage.Input += m.Usage.Input
	a.turn.outcome.Usage.Output += m.Usage.Output
}

func (a *attempt) Say(delta string)   { a.show(StreamAssistant, delta) }
func (a *attempt) Think(delta string) { a.show(StreamThinking, delta) }

func (a *attempt) show(stream, delta string) {
	if a.preview && delta != "" {
		a.turn.run.Emit(stream, Progress{Delta: delta})
	}
}

func (a *attempt) Report(e backend.ToolEvent) {
	if a.acted.Store(true); !a.q.quiet {
		a.turn.run.Emit(StreamTool, Progress{Phase: e.Phase, Name: e.Name, ToolCallID: e.ID, IsError: e.IsError})
	}
}

func (a *attempt) Acted() bool { return a.acted.Load() }

func (a *attempt) CallTool(ctx context.Context, id, name string, args jsonrpc.Raw) tools.Result {
	a.Report(backend.ToolEvent{Phase: backend.ToolStart, ID: id, Name: name})
	if a.q.note != nil && name == appendTool && args.Kind() == '{' {
		if args = jsonrpc.Set(args, nil, "path"); *a.q.note != "" {
			args = jsonrpc.Set(args, jsonrpc.Quote(*a.q.note), "path")
		}
	}
	t := a.turn
	result, err := t.runner.opts.Kit.Call(t.identify(ctx, id, a.q.only), t.AgentID, name, args)
	if err != nil {
		failure := mcp.TextResult(err.Error())
		failure.IsError = true
		result = tools.Result(jsonrpc.Encode(failure))
	}
	a.Report(backend.ToolEvent{Phase: backend.ToolResult, ID: id, Name: name, IsError: mcp.IsError(jsonrpc.Raw(result))})
	return result
}

func (a *attempt) Record(ctx context.Context, step session.Message) (_ session.Message, err error) {
	if step.Role == session.Assistant {
		a.count(&step)
	}
	if !a.q.aside {
		step, err = a.turn.record(ctx, step)
	}
	a.q.steps = append(a.q.steps, step)
	return step, err
}

func (a *attempt) ModelCall(ctx context.Context) func(error) {
	t, began := a.turn, time.Now()
	event := callEvent{modelEvent: t.about(a.model), CallID: uuid.NewString()}
	t.hooks.Post(ctx, hooks.ModelCallStarted, event, t.scope())
	return func(err error) {
		if event.DurationMs, event.Outcome = new(time.Since(began).Milliseconds()), "completed"; err != nil {
			event.Outcome = "error"
		}
		t.hooks.Post(ctx, hooks.ModelCallEnded, event, t.scope())
	}
}

func (a *attempt) Bind(ctx context.Context, binding string) error {
	s := &a.turn.Session
	if a.q.aside || s.Backend == a.model.backendID && s.Binding == binding {
		return nil
	}
	s.Backend, s.Binding = a.model.backendID, binding
	return a.turn.write(ctx, s.Save)
}

func (a *attempt) Approve(ctx context.Context, title, detail string) bool {
	who := tools.IdentityOf(a.turn.identify(ctx, "", nil))
	if who.Unattended {
		return false
	}
	decision, err := a.turn.runner.opts.Kit.Approvals().Ask(ctx, who.Stamp(approval.Request{
		Title: title, Description: a.model.String() + " asks to use a tool of its own.", Detail: detail,
		Allowed: []approval.Decision{approval.AllowOnce, approval.Deny},
	}))
	if err != nil {
		log.Printf("%s is refused %.200q: %v", a.model, title, err)
	}
	return decision.Allows()
}
