package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"ockit/lib/agent/backend"
	"ockit/lib/hooks"
	"ockit/lib/mcp"
	"ockit/lib/session"
)

const (
	// maxRevisions is how often plugins may send an answer back in one turn. It is OpenClaw's.
	maxRevisions = 3
	// cancelNote closes a cancelled message, which the next turn's model would otherwise still act on.
	cancelNote = "(This request was cancelled. I will not go on with it unless I am asked again.)"
)

// question is what a model is asked.
type question struct {
	system, prompt string
	tools          []mcp.Tool
	only           [][]string // not nil if the model may have no other tool

	// earlier is the exchanges of this turn that a revision has closed, and steps is the work on prompt.
	earlier, steps []session.Message

	// aside keeps it out of the transcript, and quiet out of the run's events and hooks too.
	aside, quiet bool
	// alone says that prompt holds all that the model needs, without the session's history.
	alone bool
	// note, if not nil, is the only file that memory_append may write. "" is today's note.
	note *string
}

// answer gets the model's answer, and another for as long as a plugin sends it back.
func (t *Turn) answer(ctx context.Context, q *question) (string, error) {
	tried := map[string]int{}
	for revisions := 0; ; revisions++ {
		m, err := t.ask(ctx, q)
		if errors.Is(context.Cause(ctx), errAborted) {
			_, err := t.record(ctx, session.NewMessage(session.Assistant, cancelNote))
			return "", cmp.Or(err, errAborted)
		} else if err != nil {
			return "", err
		}
		if t.Session.Tokens = 0; t.models[0].Traits().Surface == backend.Main { // a program reports the sum of its requests
			t.Session.Tokens = m.Usage.Input + m.Usage.Output
		}
		stored, err := t.record(ctx, m, t.Session.Save)
		if q.steps = append(q.steps, stored); err != nil || revisions == maxRevisions {
			return m.Text(), err
		}
		demand, err := t.review(ctx, m.Text(), revisions > 0, tried)
		if demand == "" || err != nil {
			return m.Text(), err
		}
		q.earlier = slices.Concat(q.earlier, []session.Message{session.NewMessage(session.User, q.prompt)}, q.steps)
		q.prompt, q.steps = "Revise your answer.\n\n"+demand, nil
		if _, err := t.record(ctx, session.NewMessage(session.User, q.prompt)); err != nil {
			return "", err
		}
	}
}

// review returns what before_agent_finalize wants changed, or "". tried counts the passes that each retry has had.
func (t *Turn) review(ctx context.Context, text string, revised bool, tried map[string]int) (string, error) {
	var verdict hooks.Finalize
	_, err := t.hooks.Run(ctx, hooks.BeforeAgentFinalize, finalizeEvent{t.about(t.models[0]), revised, text}, t.scope(), &verdict)
	if verdict.Action != "revise" {
		return "", err
	} else if len(verdict.Retries) == 0 {
		return verdict.Reason, err
	}
	for _, retry := range verdict.Retries {
		key := cmp.Or(retry.IdempotencyKey, retry.Instruction)
		if tried[key]++; tried[key] <= max(retry.MaxAttempts, 1) {
			return paragraphs(verdict.Reason, retry.Instruction), err
		}
	}
	return "", err
}

// ask gets an answer from the first model that gives one. Once a tool has acted, no other model takes over.
func (t *Turn) ask(ctx context.Context, q *question) (session.Message, error) {
	var failures []error
	for compacted := q.aside; ; {
		m := t.models[0]
		answer, acted, err := t.try(ctx, m, q)
		if err == nil || ctx.Err() != nil {
			return answer, err
		}
		if errors.Is(err, backend.ErrOverflow) && !compacted && t.compacts() && len(t.history) > 0 {
			if compacted = true; t.shrink(ctx, 0, "") == nil {
				continue
			}
		}
		failures = append(failures, fmt.Errorf("%s: %w", m, err))
		if acted || len(q.steps) > 0 || len(t.models) == 1 {
			return answer, errors.Join(failures...)
		}
		log.Printf("%s: %v; falling back to %s", m, err, t.models[1])
		t.models = t.models[1:]
	}
}

func (t *Turn) announceEnd(ctx context.Context, q *question, asked session.Message, err error) {
	if t.hooks.Has(hooks.AgentEnd) {
		messages := slices.Concat(t.history, []session.Message{asked}, q.earlier[min(1, len(q.earlier)):], q.steps)
		event := endEvent{t.RunID, messages, err == nil, errorText(err), time.Now().UnixMilli() - t.outcome.StartedAt}
		t.hooks.Post(ctx, hooks.AgentEnd, event, t.scope())
	}
}

// broken stands for a model that cannot be used, in a chain where another may be.
type broken struct{ err error }

func (broken) Traits() backend.Traits { return backend.Traits{Surface: backend.Main, Compacts: true} }

func (b broken) Answer(context.Context, *backend.Attempt) (session.Message, error) {
	return session.Message{}, b.err
}
