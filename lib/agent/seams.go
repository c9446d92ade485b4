package agent

import (
	"context"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/store"
)

// The placements of an [Injection].
const (
	Prepend = "prepend_context"
	Append  = "append_context"
)

// Injection is text that a plugin has queued for a session's next turn, as agent_turn_prepare sees it.
type Injection struct {
	ID             string      `json:"id"`
	PluginID       string      `json:"pluginId"`
	Text           string      `json:"text"`
	IdempotencyKey string      `json:"idempotencyKey,omitzero"`
	Placement      string      `json:"placement,omitzero"`
	TTLMs          *float64    `json:"ttlMs,omitzero"`
	CreatedAt      int64       `json:"createdAt,omitzero"`
	Metadata       jsonrpc.Raw `json:"metadata,omitzero"`
}

// Inject puts text beside the user's message. consume runs in the transaction that records that message, and
// the text with it, so an injection is in the transcript exactly once, or still queued.
func (t *Turn) Inject(injection Injection, consume store.Change) {
	t.injections, t.changes = append(t.injections, injection), append(t.changes, consume)
}

// injected returns the text that goes before the user's message, and that which goes after it.
func (t *Turn) injected() (before, after string) {
	before = t.notices
	for _, injection := range t.injections {
		if injection.Placement == Append {
			after = paragraphs(after, injection.Text)
		} else {
			before = paragraphs(before, injection.Text)
		}
	}
	return before, after
}

// Step is a way to answer a message. If it is not handled, the next one has its turn.
type Step func(context.Context, *Turn) (reply string, handled bool, err error)

// optional returns a step of this turn that handles nothing if step is nil.
func (t *Turn) optional(step Step) func(context.Context) (string, bool, error) {
	return func(ctx context.Context) (string, bool, error) {
		if step == nil || t.Trigger != ByUser {
			return "", false, nil
		}
		return step(ctx, t)
	}
}

// Commit comes before a step that must not be repeated. After it, a Durable turn is not run again from its start.
func (t *Turn) Commit(ctx context.Context) error { return t.commit(ctx) }

type turnKey struct{}

// TurnOf returns the turn whose command or hook runs with ctx, or nil.
func TurnOf(ctx context.Context) *Turn {
	t, _ := ctx.Value(turnKey{}).(*Turn)
	return t
}

// Config returns the configuration in force.
func (r *Runner) Config() *config.Config { return r.config.Load() }

// AtWork returns a run that has not ended, or nil.
func (r *Runner) AtWork(id string) *Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[id]
}
