package hooks

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"ockit/lib/jsonrpc"
)

type raw = jsonrpc.Raw

// A merger folds a handler's result into the object that those before it made.
// An error says that the result is malformed, which counts as a failure of the handler.
type merger func(sum, next raw) (raw, error)

// fields merges results key by key, and drops the keys that it does not have.
type fields map[string]field

// A field merges two values of one key. The earlier may be nil. The later is not nil, null or false.
type field func(sum, next raw) (raw, error)

func (f fields) and(more fields) fields {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f fields) merge(sum, next raw) (raw, error) {
	for key, value := range jsonrpc.Members(next) {
		if f[key] == nil || value.Kind() == 'n' || value.Kind() == 'f' { // what `cond && value` leaves
			continue
		}
		merged, err := f[key](jsonrpc.Get(sum, key), value)
		if err != nil {
			return nil, fmt.Errorf("%q in its result %w", key, err)
		}
		sum = jsonrpc.Set(sum, merged, key)
	}
	return sum, nil
}

// A shape checks the type of a value.
type shape func(raw) error

func text(value raw) error   { return require(value.Kind() == '"', "a string") }
func object(value raw) error { return require(value.Kind() == '{', "an object") }

func require(holds bool, what string) error {
	if holds {
		return nil
	}
	return errors.New("must be " + what)
}

func isTrue(value raw) bool { return value.Kind() == 't' }

func first(check shape) field {
	return func(sum, next raw) (raw, error) {
		if sum == nil {
			sum = next
		}
		return sum, check(next)
	}
}

func last(check shape) field {
	return func(_, next raw) (raw, error) { return next, check(next) }
}

// sticky stays true: false is no decision.
func sticky(_, next raw) (raw, error) { return next, require(isTrue(next), "true or false") }

// joined puts a blank line between texts.
func joined(sum, next raw) (raw, error) {
	return jsonrpc.Quote(paragraphs(jsonrpc.Text(sum), jsonrpc.Text(next))), text(next)
}

func paragraphs(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n\n" + b
}

func appended(sum, next raw) (raw, error) {
	all := slices.AppendSeq(slices.Collect(jsonrpc.Elements(sum)), jsonrpc.Elements(next))
	return jsonrpc.Array(all), require(next.Kind() == '[', "an array")
}

// narrowed keeps every list, because a tool must be in each. What is not a list of names allows nothing.
func narrowed(sum, next raw) (raw, error) {
	names := slices.Collect(jsonrpc.Elements(next))
	if slices.ContainsFunc(names, func(name raw) bool { return text(name) != nil }) {
		names = nil
	}
	return appended(sum, jsonrpc.Array([]raw{jsonrpc.Array(names)}))
}

// mergeClaim takes the first result that is handled, and nothing of the others.
func mergeClaim(sum, next raw) (raw, error) {
	if !isTrue(jsonrpc.Get(next, "handled")) {
		return sum, nil
	}
	return fields{"handled": sticky, "reply": last(object), "text": last(text), "reason": last(text), "queuedFinal": sticky, "counts": last(object)}.merge(sum, next)
}

func mergeEnv(sum, next raw) (raw, error) {
	for key, value := range jsonrpc.Members(next) {
		if text(value) == nil {
			sum = jsonrpc.Set(sum, value, key)
		}
	}
	return sum, nil
}

// mergeGate blocks on all but exactly {"outcome": "pass"}.
func mergeGate(sum, next raw) (raw, error) {
	keys := maps.Collect(jsonrpc.Members(next))
	outcome := jsonrpc.Text(keys["outcome"])
	if outcome == "pass" && len(keys) == 1 {
		return sum, nil
	}
	said := fields{"reason": last(words), "message": last(words), "category": last(words), "metadata": last(object)}
	sum, err := said.merge(sum, next)
	maps.DeleteFunc(keys, func(key string, _ raw) bool { return said[key] != nil })
	if err != nil || outcome != "block" || len(keys) > 1 || jsonrpc.Get(sum, "reason") == nil {
		return jsonrpc.Encode(Gate{Block: true, Reason: "before_agent_run returned an invalid decision"}), nil //nolint:nilerr // that is the decision
	}
	return jsonrpc.Set(sum, raw("true"), "block"), nil
}

func words(value raw) error {
	return require(strings.TrimSpace(jsonrpc.Text(value)) != "", "a string that is not blank")
}

// mergeFinalize lets the first "finalize" win over "revise", and "revise" over "continue".
func mergeFinalize(sum, next raw) (raw, error) {
	var was Finalize
	var now struct {
		Finalize
		Retry Retry `json:"retry"`
	}
	if err := errors.Join(decode(sum, &was), decode(next, &now)); err != nil {
		return nil, err
	}
	now.Retries = nil
	if now.Retry.Instruction = strings.TrimSpace(now.Retry.Instruction); now.Action == "revise" && now.Retry.Instruction != "" {
		now.Retries = []Retry{now.Retry}
	}
	strength := []string{"continue", "revise", "finalize"}
	switch {
	case was.Action == "revise" && now.Action == "revise":
		return jsonrpc.Encode(Finalize{"revise", paragraphs(was.Reason, now.Reason), append(was.Retries, now.Retries...)}), nil
	case slices.Index(strength, now.Action) > slices.Index(strength, was.Action), now.Action == "continue" && was.Action == "continue":
		return jsonrpc.Encode(now.Finalize), nil
	}
	return sum, nil
}

var toolCallFields = sync.OnceValue(func() fields {
	return fields{"block": sticky, "blockReason": last(text), "params": last(object), "requireApproval": first(object)}
})

// mergeToolCall freezes the parameters at the first request for approval.
func mergeToolCall(sum, next raw) (raw, error) {
	if jsonrpc.Get(sum, "requireApproval") != nil {
		next = jsonrpc.Set(next, nil, "params")
	}
	return toolCallFields().merge(sum, next)
}

// mergePolicy takes {"allow": false, "reason": ...} as another way to block.
func mergePolicy(sum, next raw) (raw, error) {
	if jsonrpc.Get(next, "allow").Kind() == 'f' {
		next = jsonrpc.Set(raw(`{"block":true}`), jsonrpc.Get(next, "reason"), "blockReason")
	}
	return toolCallFields().merge(sum, next)
}
