// Package hooks runs the handlers that plugins register for OpenClaw's typed hooks: in which order, for how long,
// and what their results add up to. The table is in rules.go.
//
//	var prompt hooks.Prompt
//	_, err := runner.Run(ctx, hooks.BeforePromptBuild, event, scope, &prompt)
//	runner.Post(ctx, hooks.AgentEnd, event, scope)
//
// An event and its scope, which OpenClaw calls ctx, are anything that encodes as a JSON object.
// They are encoded only if the hook has a handler.
package hooks

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"ockit/lib/jsonrpc"
)

// Plugin is the handlers of one plugin, in the order of their registration.
type Plugin struct {
	ID      string
	Bundled bool
	// Handlers are those that package plugin has accepted, which applies the operator's grants.
	Handlers []Handler
}

// Handler is one call of api.on or api.registerTrustedToolPolicy.
type Handler struct {
	Hook Name
	Options
	// Run returns soon after ctx ends. A nil result is JavaScript's undefined.
	Run func(ctx context.Context, event, scope jsonrpc.Raw) (jsonrpc.Raw, error)
	// Resolved may be nil. It gets a requireApproval that Run returned, and the word for its onResolution.
	Resolved func(ctx context.Context, approval jsonrpc.Raw, decision string) error
}

// Options are those of api.on, or the members of a policy.
type Options struct {
	ID                    string   `json:"id"` // of a policy
	Priority              float64  `json:"priority"`
	TimeoutMs             float64  `json:"timeoutMs"`
	Matcher               []string `json:"matcher"`
	EligibleTriggers      []string `json:"eligibleTriggers"`
	EligibleDispatchKinds []string `json:"eligibleDispatchKinds"`
	RequiresToolAuthority bool     `json:"requiresToolAuthority"`
}

// handler is a Handler in force.
type handler struct {
	Handler
	plugin string
	// rank orders the handlers of a hook, the highest first.
	rank float64
	// posted counts its runs in the background.
	posted atomic.Int32
}

// Runner is the handlers in force. It is safe for concurrent use. The zero Runner and a nil one have none.
type Runner struct {
	handlers atomic.Pointer[map[Name][]*handler]
	timeouts atomic.Pointer[Timeouts]
	posts    posts
}

// Set replaces all handlers by those of some plugins, which are in load order. A hook that is running keeps the old ones.
func (r *Runner) Set(plugins []Plugin) {
	all := map[Name][]*handler{}
	for _, p := range plugins {
		for _, h := range p.Handlers {
			rank := h.Priority
			if h.Hook == TrustedToolPolicy {
				if rank = 0; p.Bundled {
					rank = 1
				}
			}
			all[h.Hook] = append(all[h.Hook], &handler{Handler: h, plugin: p.ID, rank: rank})
		}
	}
	for _, list := range all {
		slices.SortStableFunc(list, func(a, b *handler) int { return cmp.Compare(b.rank, a.rank) })
	}
	r.handlers.Store(&all)
}

// Has reports whether a hook has a handler, for a caller whose event is costly to make.
func (r *Runner) Has(hook Name) bool { return len(r.of(hook)) > 0 }

// Covers reports whether a tool hook has a handler for a tool.
func (r *Runner) Covers(hook Name, tool string) bool {
	return slices.ContainsFunc(r.of(hook), func(h *handler) bool { return h.covers(tool) })
}

func (r *Runner) of(hook Name) []*handler {
	if r != nil {
		if all := r.handlers.Load(); all != nil {
			return (*all)[hook]
		}
	}
	return nil
}

func (h *handler) covers(tool string) bool {
	return len(h.Matcher) == 0 || slices.ContainsFunc(h.Matcher, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), tool) })
}

// wants applies the options that limit a handler to some events.
func (h *handler) wants(event, scope raw) bool {
	switch h.Hook {
	case TrustedToolPolicy, BeforeToolCall, AfterToolCall:
		return len(h.Matcher) == 0 || h.covers(jsonrpc.Text(jsonrpc.Get(event, "toolName")))
	case BeforeAgentReply:
		return eligible(h.EligibleTriggers, jsonrpc.Text(jsonrpc.Get(scope, "trigger")), "cron", "heartbeat", "user")
	case ReplyDispatch:
		kind := jsonrpc.Text(jsonrpc.Get(scope, "dispatchKind"))
		return kind == "" || eligible(h.EligibleDispatchKinds, kind, "agent", "acp")
	case BeforePromptBuild:
		return h.RequiresToolAuthority == (jsonrpc.Get(scope, "toolAuthority") != nil)
	}
	return true
}

// eligible reports whether a list has a word. One that is empty or has an unknown word restricts nothing.
func eligible(list []string, word string, known ...string) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(w string) bool { return w == word || !slices.Contains(known, w) })
}
