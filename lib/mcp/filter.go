package mcp

import (
	"slices"
	"strings"

	"ockit/lib/jsonrpc"
)

// Filter chooses tools by name. In a pattern, * stands for any text. The zero Filter allows all.
type Filter struct {
	Allow []string `json:"include"` // if not empty, nothing else is allowed
	Deny  []string `json:"exclude"` // wins over Allow
}

// Allows reports whether the tool may be listed and called.
func (f Filter) Allows(tool string) bool {
	matches := func(pattern string) bool { return match(pattern, tool) }
	return (len(f.Allow) == 0 || slices.ContainsFunc(f.Allow, matches)) && !slices.ContainsFunc(f.Deny, matches)
}

func match(pattern, name string) bool {
	parts := strings.Split(strings.TrimSpace(pattern), "*")
	rest, ok := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// AllowsAll reports a Filter without patterns.
func (f Filter) AllowsAll() bool { return len(f.Allow)+len(f.Deny) == 0 }

// check refuses a call of a hidden tool, and any message that a server could read as one: some take the
// first of two equal keys, and some ignore their case.
func (f Filter) check(m *jsonrpc.Message) error {
	if f.AllowsAll() {
		return nil
	}
	calls := m.Method == MethodCallTool
	if ambiguous(m.Raw, "method") || ambiguous(m.Raw, "params") || calls && ambiguous(m.Params, "name") {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the message has a repeated or miscased key")
	}
	if name := jsonrpc.Get(m.Params, "name"); calls && (name.Kind() != '"' || !f.Allows(jsonrpc.Text(name))) {
		return UnknownTool(jsonrpc.Text(name))
	}
	return nil
}

func ambiguous(object jsonrpc.Raw, key string) bool {
	seen := false
	for name := range jsonrpc.Members(object) {
		if strings.EqualFold(name, key) {
			if seen || name != key {
				return true
			}
			seen = true
		}
	}
	return false
}

// narrow removes the hidden tools from a response to tools/list.
func (f Filter) narrow(response *jsonrpc.Message) *jsonrpc.Message {
	if f.AllowsAll() {
		return response
	}
	return KeepTools(response, func(tool jsonrpc.Raw) bool { return f.Allows(jsonrpc.Text(jsonrpc.Get(tool, "name"))) })
}

// KeepTools returns a response to tools/list with only the tools that keep accepts.
func KeepTools(response *jsonrpc.Message, keep func(tool jsonrpc.Raw) bool) *jsonrpc.Message {
	var kept []jsonrpc.Raw
	dropped := false
	for tool := range jsonrpc.Elements(jsonrpc.Get(response.Result, "tools")) {
		if keep(tool) {
			kept = append(kept, tool)
		} else {
			dropped = true
		}
	}
	if !dropped {
		return response
	}
	return response.With(jsonrpc.Array(kept), "result", "tools")
}

// UnknownTool is the error for a call of a tool that does not exist, or is hidden.
func UnknownTool(name string) error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "unknown tool %q", name)
}
