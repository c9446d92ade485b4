package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"ockit/lib/config"
	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/session"
	"ockit/lib/store"
	"ockit/lib/tools"
)

// Turn is a run at work. [Extensions] may read its exported fields, and call its methods while they run.
type Turn struct {
	Request
	Config    *config.Config
	Session   session.Session
	Workspace string
	// Tools is what the policy allows, before any hook narrows it.
	Tools []mcp.Tool

	runner   *Runner
	run      *Run
	hooks    *hooks.Runner
	settings settings
	models   []*model // the one in use, and then its fallbacks
	history  []session.Message
	only     [][]string // narrows the tools, as tools.Identity.Only
	local    bool       // the workspace is on this machine

	sections   []string // of the system prompt
	notices    string
	injections []Injection
	changes    []store.Change
	extras     jsonrpc.Raw // the reply payload of a plugin that has answered, for what it has beside text

	started bool // it has had an effect, and must not run again
	outcome Outcome
}

// AddSection adds a paragraph to the end of the system prompt.
func (t *Turn) AddSection(text string) { t.sections = append(t.sections, text) }

// perform waits for the turn's place, and takes it.
func (t *Turn) perform(ctx context.Context, ahead *Run) error {
	if ahead != nil {
		select {
		case <-ahead.passed:
		case <-t.runner.draining:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if t.recovered {
		t.awaitWorkspace(ctx)
	}
	if isClosed(t.runner.draining) {
		return errStopping
	}
	if !t.command().jumpsQueue() {
		unlock, err := t.runner.opts.Sessions.Lock(ctx, t.SessionKey)
		if err != nil {
			return err
		}
		defer unlock()
	}
	t.outcome.StartedAt = time.Now().UnixMilli()
	t.run.Emit(StreamLifecycle, Progress{Phase: "start"})
	if err := t.open(ctx); err != nil {
		return err
	}
	limit := t.timeout()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: its limit is %v", errTimeout, limit))
	defer cancel()
	reply, err := t.reply(ctx)
	if err == nil {
		_, err = t.Send(ctx, Final, jsonrpc.Set(t.extras, jsonrpc.Quote(reply), "text"))
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// open reads the settings and the session, which it makes if there is none.
func (t *Turn) open(ctx context.Context) (err error) {
	opts := t.runner.opts
	t.Config, t.hooks = t.runner.config.Load(), opts.Kit.Hooks()
	if t.ToolsAllow != nil {
		t.only = [][]string{t.ToolsAllow}
	}
	if t.settings, err = settingsOf(t.Config, t.AgentID); err != nil {
		return err
	}
	if t.Workspace, t.local, err = opts.Kit.Root(t.AgentID); err != nil {
		return err
	}
	var found bool
	if t.Session, found, err = opts.Sessions.Get(ctx, t.SessionKey); found || err != nil || t.command().jumpsQueue() {
		return err
	}
	return t.replaceSession(ctx)
}

func (t *Turn) replaceSession(ctx context.Context) error {
	previous := t.Session.ID
	t.Session, t.history = session.New(t.SessionKey), nil
	if err := t.write(ctx, t.Session.Save); err != nil {
		return err
	}
	t.hooks.Post(ctx, hooks.SessionStart, sessionEvent{SessionID: t.Session.ID, SessionKey: t.SessionKey, ResumedFrom: previous}, t.scope())
	return nil
}

func (t *Turn) timeout() time.Duration {
	const usual, longest = 48 * 60 * 60, 1 << 30 // the first is OpenClaw's
	return time.Duration(min(cmp.Or(t.TimeoutSeconds, t.settings.TimeoutSeconds, usual), longest)) * time.Second
}

// reply returns the answer of a command, or else of a plugin that claims the message, or else of a model.
func (t *Turn) reply(ctx context.Context) (string, error) {
	t.received(ctx)
	ctx = context.WithValue(ctx, turnKey{}, t)
	claim, takeOver := t.optional(t.runner.Claim), t.optional(t.runner.TakeOver)
	for _, step := range []func(context.Context) (string, bool, error){t.obey, t.obeyPlugin, claim, t.dispatch, takeOver, t.preempt} {
		if reply, handled, err := step(ctx); handled || err != nil {
			return reply, err
		}
	}
	return t.converse(ctx)
}

// preempt lets a plugin answer in place of the model.
func (t *Turn) preempt(ctx context.Context) (reply string, handled bool, err error) {
	var claim hooks.Claim
	if _, err := t.hooks.Run(ctx, hooks.BeforeAgentReply, replyEvent{t.Message}, t.scope(), &claim); err != nil || !claim.Handled {
		return "", false, err
	}
	reply, t.extras = textOf(claim.Reply), claim.Reply
	if _, err = t.admit(ctx, session.NewMessage(session.User, t.Message)); err == nil && reply != "" {
		_, err = t.record(ctx, session.NewMessage(session.Assistant, reply), t.Session.Save)
	}
	return reply, true, err
}

// converse is the part of a turn that has a model.
func (t *Turn) converse(ctx context.Context) (reply string, err error) {
	if err := t.gather(ctx); err != nil {
		return "", err
	}
	if err := t.makeRoom(ctx); err != nil {
		return "", err
	}
	q, err := t.compose(ctx)
	if err != nil {
		return "", err
	}
	if refusal, blocked, err := t.gate(ctx, q); err != nil {
		return "", err
	} else if blocked {
		t.changes = nil // injections wait for a turn that a model sees
		_, err := t.admit(ctx, session.NewMessage(session.User, refusal))
		return "", cmp.Or(err, errors.New(refusal))
	}
	asked := session.NewMessage(session.User, t.Message)
	asked.Injected = paragraphs(t.injected())
	if asked, err = t.admit(ctx, asked); err != nil {
		return "", err
	}
	defer func() { t.announceEnd(ctx, q, asked, err) }()
	return t.answer(ctx, q)
}

// gate asks before_agent_run. A handler's reason is for nobody, and its message for the user.
func (t *Turn) gate(ctx context.Context, q *question) (refusal string, blocked bool, err error) {
	var verdict hooks.Gate
	event := gateEvent{q.prompt, t.history, q.system, t.Route.AccountID, t.Route.ConversationID, t.Requester.SenderID, t.Requester.IsOwner}
	plugin, err := t.hooks.Run(ctx, hooks.BeforeAgentRun, event, t.scope(), &verdict)
	if failure, ok := errors.AsType[*hooks.Failure](err); ok {
		return "The message was not sent, because the check of plugin " + failure.Plugin + " failed.", true, nil
	}
	return cmp.Or(verdict.Message, "The message was blocked by plugin "+plugin+"."), verdict.Block, err
}

// conclude returns the outcome of a turn that ended with err.
func (t *Turn) conclude(err error) Outcome {
	o := t.outcome
	o.RunID, o.SessionKey, o.SessionID, o.EndedAt = t.RunID, t.SessionKey, t.Session.ID, time.Now().UnixMilli()
	switch {
	case err == nil:
		o.Status = OK
		return o
	case errors.Is(err, errAborted):
		o.Status = Aborted
	case errors.Is(err, errTimeout):
		o.Status = TimedOut
	default:
		o.Status = Failed
	}
	o.Error = err.Error()
	return o
}

// identify returns a context whose tool calls are this turn's.
func (t *Turn) identify(ctx context.Context, callID string, only [][]string) context.Context {
	return tools.WithIdentity(ctx, tools.Identity{
		AgentID: t.AgentID, SessionKey: t.SessionKey, SessionID: t.Session.ID, RunID: t.RunID, ToolCallID: callID,
		Requester: t.Requester, Door: "agent", Only: only, Unattended: t.Trigger != ByUser,
	})
}

// paragraphs joins the texts that are not blank.
func paragraphs(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if strings.TrimSpace(text) != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, "\n\n")
}
