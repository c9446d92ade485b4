package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"unicode/utf8"

	"ockit/lib/agent/backend"
	"ockit/lib/hooks"
	"ockit/lib/plugin/host/memory"
	"ockit/lib/session"
)

const (
	// These are OpenClaw's, in tokens: the room kept for an answer, which is at most a quarter of the budget,
	// how long before compaction the flush comes, and how much of the conversation stays word for word.
	defaultReserve = 20_000
	defaultLead    = 4_000
	defaultKeep    = 20_000
	// bytesPerToken is a guess, for as long as no model has counted.
	bytesPerToken = 4

	appendTool  = "memory_append"
	flushSystem = "You keep an assistant's long-term notes. You do not take part in the conversation that you are shown."
	flushPrompt = "This conversation will soon be replaced by a short summary. Use " + appendTool + " to save what will still matter " +
		"in a month: decisions, preferences, facts and promises. Save nothing that is passing. Then answer only " + silence + "."
	summarySystem = "You summarize a conversation, so that an assistant can go on with it from your summary alone. You do not take part in it."
	summaryPrompt = "Write the new summary, which replaces any earlier one. Keep goals, decisions, open tasks, names, numbers and paths exactly. " +
		"Answer with the summary and nothing else."
)

// FlushPlan says when and how a model saves its notes before a compaction. Its JSON is OpenClaw's MemoryFlushPlan.
type FlushPlan struct {
	SoftThresholdTokens int `json:"softThresholdTokens"`
	ReserveTokensFloor  int `json:"reserveTokensFloor"`
	// ForceFlushTranscriptBytes, if not zero, is a size of the history that brings on the flush too.
	ForceFlushTranscriptBytes int `json:"forceFlushTranscriptBytes"`
	// Model, if set, is the only one that the flush tries.
	Model        string `json:"model"`
	Prompt       string `json:"prompt"`
	SystemPrompt string `json:"systemPrompt"`
	// RelativePath is the only note that the flush can write. "" is today's.
	RelativePath string `json:"relativePath"`
}

func reserve(budget int) int { return min(defaultReserve, budget/4) }

func (t *Turn) flushPlan(ctx context.Context) (plan FlushPlan, ok bool, err error) {
	budget, keys := t.models[0].budget, t.settings.Compaction.MemoryFlush
	if t.Session.Flushed || len(t.history) == 0 || keys.Enabled != nil && !*keys.Enabled {
		return FlushPlan{}, false, nil
	} else if plugins := t.runner.opts.Kit.Plugins(); memory.PlansFlush(plugins) {
		ok, err = memory.FlushPlan(ctx, plugins, budget, &plan)
		return plan, ok, err
	}
	return FlushPlan{
		SoftThresholdTokens: min(*cmp.Or(keys.SoftThresholdTokens, new(defaultLead)), (budget-reserve(budget))/2),
		ReserveTokensFloor:  reserve(budget), Model: keys.Model, Prompt: flushPrompt, SystemPrompt: flushSystem,
	}, true, nil
}

// compacts reports whether it is for us to keep the conversation within the model's budget.
func (t *Turn) compacts() bool {
	return !t.models[0].Traits().Compacts && *cmp.Or(t.settings.Compaction.Enabled, new(true))
}

// makeRoom flushes and compacts a conversation that nears the budget. If either fails, the model may still cope.
func (t *Turn) makeRoom(ctx context.Context) error {
	if !t.compacts() {
		return nil
	}
	budget, tokens := t.models[0].budget, t.tokens()
	if tokens > budget-reserve(budget) {
		if err := t.shrink(ctx, min(cmp.Or(t.settings.Compaction.KeepRecentTokens, defaultKeep), budget/4), ""); err != nil {
			log.Printf("session %q: %v", t.SessionKey, err)
		}
	} else {
		t.flushIf(ctx, func(p FlushPlan) bool {
			return tokens > budget-p.ReserveTokensFloor-p.SoftThresholdTokens ||
				p.ForceFlushTranscriptBytes > 0 && size(t.history...) > p.ForceFlushTranscriptBytes
		})
	}
	return context.Cause(ctx)
}

// tokens returns about how large the next request will be. A server that has cut a prompt counts too few.
func (t *Turn) tokens() int {
	bytes := len(t.Session.Summary) + size(t.history...)
	for _, section := range t.sections {
		bytes += len(section)
	}
	for _, tool := range t.Tools {
		bytes += len(tool.Description) + len(tool.InputSchema)
	}
	return max(t.Session.Tokens, bytes/bytesPerToken) + len(t.Message)/bytesPerToken
}

func size(messages ...session.Message) (bytes int) {
	const framing = 16
	for _, m := range messages {
		bytes += framing + len(m.Injected)
		for _, p := range m.Content {
			bytes += len(p.Text) + len(p.Thinking) + len(p.Arguments)
		}
	}
	return bytes
}

// flushIf runs the memory flush if it is due, once between two compactions.
func (t *Turn) flushIf(ctx context.Context, due func(FlushPlan) bool) {
	plan, ok, err := t.flushPlan(ctx)
	if ok && err == nil && due(plan) {
		err = t.flush(ctx, plan)
	}
	if err != nil && ctx.Err() == nil {
		log.Printf("session %q: memory flush: %v", t.SessionKey, err)
	}
}

func (t *Turn) flush(ctx context.Context, plan FlushPlan) error {
	only := append(slices.Clip(t.only), []string{appendTool, "memory_get", "memory_search"})
	tools, err := t.list(ctx, only)
	if err != nil || !slices.Contains(backend.Names(tools), appendTool) {
		return err
	}
	m, err := t.helper(plan.Model)
	if err != nil || m.Traits().Toolless {
		return err
	}
	for _, piece := range pieces(t.history, m.budget) {
		q := errand(plan.SystemPrompt, paragraphs(piece, plan.Prompt))
		q.tools, q.only, q.note = tools, only, &plan.RelativePath
		if _, _, err := t.try(ctx, m, q); err != nil {
			return fmt.Errorf("%s: %w", m, err)
		}
	}
	t.Session.Flushed = true
	return t.write(ctx, t.Session.Save)
}

// helper returns the model that a setting pins, or else the turn's own.
func (t *Turn) helper(pinned string) (*model, error) {
	if pinned == "" {
		return t.models[0], nil
	}
	m, err := t.resolve(pinned)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m, err)
	}
	return m, nil
}

// errand returns a question that is no part of the conversation, and has no tool.
func errand(system, prompt string) *question {
	return &question{system: system, prompt: prompt, only: [][]string{{}}, aside: true, quiet: true, alone: true}
}

// shrink flushes, and replaces the history with a summary, but for whole exchanges of up to keep tokens at its end.
func (t *Turn) shrink(ctx context.Context, keep int, focus string) error {
	cut := len(t.history)
	for i, bytes := cut-1, 0; i >= 0; i-- {
		if bytes += size(t.history[i]); bytes > keep*bytesPerToken {
			break
		} else if t.history[i].Role == session.User {
			cut = i
		}
	}
	if cut == 0 {
		return nil
	}
	t.flushIf(ctx, func(FlushPlan) bool { return true })
	t.run.Emit(StreamCompaction, Progress{Phase: "start"})
	t.hooks.Notify(ctx, hooks.BeforeCompaction, compactionEvent{len(t.history), t.tokens(), cut, 0, t.history}, t.scope())
	err := t.compact(ctx, cut, focus)
	t.run.Emit(StreamCompaction, Progress{Phase: "end", Error: errorText(err)})
	if err != nil {
		return fmt.Errorf("compact the conversation: %w", err)
	}
	t.hooks.Notify(ctx, hooks.AfterCompaction, compactionEvent{MessageCount: len(t.history), TokenCount: t.tokens(), Compacted: cut}, t.scope())
	return nil
}

// compact folds the first messages of the history into the summary.
func (t *Turn) compact(ctx context.Context, count int, focus string) error {
	m, err := t.helper(t.settings.Compaction.Model)
	if err != nil {
		return err
	}
	next := t.Session
	for _, piece := range pieces(t.history[:count], m.budget) {
		answer, _, err := t.try(ctx, m, errand(summarySystem, paragraphs(tagged("earlier_summary", next.Summary), piece, summaryPrompt, focus)))
		if err != nil {
			return fmt.Errorf("%s: %w", m, err)
		} else if next.Summary = strings.TrimSpace(answer.Text()); next.Summary == "" || next.Summary == silence {
			return errors.New("the model wrote no summary")
		}
	}
	next.Summarized, next.Tokens, next.Flushed, next.Backend, next.Binding = t.history[count-1].Seq, 0, false, "", ""
	if err := t.write(ctx, next.Save); err != nil {
		return err
	}
	t.Session, t.history = next, t.history[count:]
	return nil
}

// pieces renders messages in parts that each fill about half of a budget, whatever the model was that they grew under.
func pieces(messages []session.Message, budget int) (all []string) {
	var texts []string
	for _, m := range messages {
		texts = append(texts, m.Render())
	}
	limit := max(budget*bytesPerToken/2, 1000)
	for rest := paragraphs(texts...); rest != ""; {
		end := min(limit, len(rest))
		for end < len(rest) && !utf8.RuneStart(rest[end]) {
			end++
		}
		all, rest = append(all, tagged("conversation", rest[:end])), rest[end:]
	}
	return all
}

func tagged(tag, text string) string {
	if text == "" {
		return ""
	}
	return "<" + tag + ">\n" + text + "\n</" + tag + ">"
}

// recap returns the summary as the first message of a conversation, if there is one.
func (t *Turn) recap() []session.Message {
	if t.Session.Summary == "" {
		return nil
	}
	return []session.Message{session.NewMessage(session.User, "Our conversation so far, in short:\n\n"+t.Session.Summary)}
}
