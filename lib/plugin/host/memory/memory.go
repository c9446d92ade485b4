// Package memory is what plugins add to an agent's memory: the capability of the plugin in the memory slot,
// lines for the prompt, and further corpora to search.
package memory

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

// callTimeout is the time limit of one function of a plugin.
const callTimeout = 15 * time.Second

// Scope is whose memory a call is about.
type Scope struct {
	AgentID    string `json:"agentId"`
	SessionKey string `json:"agentSessionKey,omitzero"`
	Sandboxed  bool   `json:"sandboxed"`
}

// ErrNoAgent keeps a plugin from choosing an agent's store by itself.
var ErrNoAgent = errors.New("a plugin's memory is closed without an agent id")

// A function is one of a plugin's, with its owner.
type function struct {
	host.Func
	plugin string
}

func (f function) call(ctx context.Context, args ...any) (host.Value, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("no answer within %v", callTimeout))
	defer cancel()
	result, err := f.Call(ctx, args...)
	if err != nil && !errors.Is(err, host.ErrUnavailable) {
		err = fmt.Errorf("plugin %s: %w", f.plugin, err)
	}
	return result, err
}

// Owner returns the id of the plugin that has registered the memory capability, or "".
func Owner(h *host.Host) string {
	if all := h.Registrations("registerMemoryCapability"); len(all) > 0 {
		return all[0].Plugin.ID // the rules admit only the plugin in the slot
	}
	return ""
}

// Replaced reports whether a plugin holds the memory slot, with the capability or with only tools and hooks.
func Replaced(h *host.Host) bool {
	onlyMemory := func(p *host.Plugin) bool { return slices.Equal(p.Manifest.Kinds, []string{"memory"}) } // it loads only in the slot
	return Owner(h) != "" || slices.ContainsFunc(h.Plugins(), onlyMemory)
}

// capability returns a function of the memory capability. A later registration replaces what it has.
func capability(h *host.Host, path ...string) (f function) {
	for _, r := range h.Registrations("registerMemoryCapability") {
		if found := r.Args.At(0).Get(path...).Func(); found.Defined() {
			f = function{found, r.Plugin.ID}
		}
	}
	return f
}

// onePerPlugin returns a function of each plugin's last registration with a method.
func onePerPlugin(h *host.Host, method string, path ...string) (functions []function) {
	for _, r := range h.Registrations(method) {
		functions = slices.DeleteFunc(functions, func(f function) bool { return f.plugin == r.Plugin.ID })
		if f := r.Args.At(0).Get(path...).Func(); f.Defined() {
			functions = append(functions, function{f, r.Plugin.ID})
		}
	}
	return functions
}

// callAll calls functions at once, and returns their results in order. That of one that failed is undefined.
func callAll(ctx context.Context, functions []function, arg any) ([]host.Value, error) {
	results, failures := make([]host.Value, len(functions)), make([]error, len(functions))
	var calling sync.WaitGroup
	for i, f := range functions {
		calling.Go(func() { results[i], failures[i] = f.call(ctx, arg) })
	}
	calling.Wait()
	return results, errors.Join(failures...)
}

// Prompt returns the memory section of one run's prompt: the lines of the capability, and then by plugin those
// of the supplements and preparations. Each is asked once. One that fails is logged, and costs only its own lines.
func Prompt(ctx context.Context, h *host.Host, scope Scope, tools []string, citations string) (lines []string) {
	builders := slices.Concat(onePerPlugin(h, "registerMemoryPromptSupplement"), onePerPlugin(h, "registerMemoryPromptPreparation"))
	slices.SortStableFunc(builders, func(a, b function) int { return jscompat.Compare(a.plugin, b.plugin) })
	if primary := capability(h, "promptBuilder"); primary.Defined() {
		builders = slices.Insert(builders, 0, primary)
	}
	if scope.AgentID == "" {
		return nil
	}
	results, err := callAll(ctx, builders, struct {
		Scope     `json:",inline"`
		Tools     host.Adapted `json:"availableTools"`
		Citations string       `json:"citationsMode,omitzero"`
	}{scope, host.Adapted{Name: "set", Value: tools}, citations})
	if err != nil && ctx.Err() == nil {
		log.Printf("left out of the memory prompt: %v", err)
	}
	for _, result := range results {
		for line := range jsonrpc.Elements(result.JSON) {
			if line.Kind() == '"' {
				lines = append(lines, jsonrpc.Text(line))
			}
		}
	}
	return lines
}

// PlansFlush reports whether the capability decides on the memory flush.
func PlansFlush(h *host.Host) bool { return capability(h, "flushPlanResolver").Defined() }

// FlushPlan decodes the capability's MemoryFlushPlan into plan. ok is false if it wants no flush.
func FlushPlan(ctx context.Context, h *host.Host, contextTokens int, plan any) (ok bool, err error) {
	result, err := capability(h, "flushPlanResolver").call(ctx, struct {
		Config host.Adapted `json:"cfg"`
		NowMs  int64        `json:"nowMs"`
		Tokens int          `json:"contextWindowTokens"`
	}{host.OwnConfig(), time.Now().UnixMilli(), contextTokens})
	if err != nil || result.JSON.Kind() != '{' {
		return false, err
	}
	if err := result.Decode(plan); err != nil {
		return false, fmt.Errorf("the flush plan of plugin %s: %w", Owner(h), err)
	}
	return true, nil
}
