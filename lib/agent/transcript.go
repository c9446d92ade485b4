package agent

import (
	"context"
	"log"

	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/session"
	"ockit/lib/store"
)

func (t *Turn) write(ctx context.Context, changes ...store.Change) error {
	return t.runner.opts.Sessions.Write(ctx, changes...)
}

// commit marks a Durable run as begun, before a step that must not be repeated.
func (t *Turn) commit(ctx context.Context) error {
	if t.started || !t.Durable {
		return nil
	}
	t.started = true
	return t.write(ctx, session.StartRun(t.RunID))
}

// admit records the user's message, in the one transaction that begins the run and consumes its injections.
func (t *Turn) admit(ctx context.Context, m session.Message) (session.Message, error) {
	if ctx.Err() != nil {
		return m, context.Cause(ctx)
	}
	changes := append([]store.Change{session.StartRun(t.RunID)}, t.changes...)
	if t.Session.Binding != "" && (t.models == nil || t.Session.Backend != t.models[0].backendID) {
		t.Session.Backend, t.Session.Binding = "", "" // that session would miss this turn
		changes = append(changes, t.Session.Save)
	}
	m, err := t.record(ctx, m, changes...)
	t.started = t.started || err == nil
	return m, err
}

// record adds a message to the transcript as the hooks leave it, together with other changes. It returns that
// message, or the given one if a hook keeps it out.
func (t *Turn) record(ctx context.Context, m session.Message, changes ...store.Change) (session.Message, error) {
	ctx = context.WithoutCancel(ctx) // what has happened is recorded, and a cancelled hook could not redact it
	if m.Role == session.ToolResult {
		m, _ = t.rewrite(ctx, hooks.ToolResultPersist, m)
	}
	m, blocked := t.rewrite(ctx, hooks.BeforeMessageWrite, m)
	if !blocked {
		changes = append(changes, t.Session.Append(t.RunID, &m))
	}
	err := t.write(ctx, changes...)
	return m, err
}

func (t *Turn) rewrite(ctx context.Context, hook hooks.Name, m session.Message) (_ session.Message, blocked bool) {
	var result hooks.Write
	event := writeEvent{m, t.SessionKey, t.AgentID, m.ToolName, m.ToolCallID}
	if _, err := t.hooks.Run(ctx, hook, event, t.scope(), &result); err != nil || result.Message == nil {
		return m, result.Block
	}
	var rewritten session.Message
	if err := jscompat.Parse(result.Message, &rewritten); err != nil || rewritten.Role != m.Role {
		log.Printf("a %s handler returned no %s message, so none is stored", hook, m.Role)
		m.Content = nil // it may have meant to hide something
		return m, true
	}
	return rewritten, result.Block
}
