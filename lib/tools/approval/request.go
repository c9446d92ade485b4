package approval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// OpenClaw's bounds. Text is measured in UTF-16 units.
const (
	maxTitle       = 80
	maxDescription = 512
	maxDetail      = 16384
	defaultTimeout = 2 * time.Minute
	maxTimeout     = 10 * time.Minute
)

// Our own bounds, on what OpenClaw leaves open or bounds field by field.
const (
	maxLabel = 512
	maxScope = 2048
)

// Decision is how a request ended.
type Decision string

// A reviewer gives one of the first three.
const (
	AllowOnce   Decision = "allow-once"
	AllowAlways Decision = "allow-always" // remembering it is up to whoever asked
	Deny        Decision = "deny"
	TimedOut    Decision = "timeout"
	Cancelled   Decision = "cancelled"
)

// Allows reports whether the action may go ahead.
func (d Decision) Allows() bool { return d == AllowOnce || d == AllowAlways }

// Answered reports whether a reviewer decided.
func (d Decision) Answered() bool { return d.Allows() || d == Deny }

// Request is a hook's requireApproval, and the params of plugin.approval.request.
type Request struct {
	Title       string `json:"title"`
	Description string `json:"description"`
	// Detail is the full evidence, for authenticated reviewers only.
	Detail    string      `json:"detail,omitzero"`
	Severity  string      `json:"severity,omitzero"` // "info", "warning" or "critical"
	Scope     jsonrpc.Raw `json:"scope,omitzero"`
	Allowed   []Decision  `json:"allowedDecisions,omitzero"` // none is all three
	TimeoutMs float64     `json:"timeoutMs,omitzero"`

	PluginID   string `json:"pluginId,omitzero"`
	ToolName   string `json:"toolName,omitzero"`
	ToolCallID string `json:"toolCallId,omitzero"`
	AgentID    string `json:"agentId,omitzero"`
	SessionKey string `json:"sessionKey,omitzero"`
	RunID      string `json:"runId,omitzero"`
}

// Check applies the rules of plugin.approval.request, which refuses text that Desk.Request would cut.
func (r Request) Check() error {
	for _, field := range []struct {
		name, text string
		limit      int
	}{{"title", visible(r.Title, false), maxTitle}, {"description", visible(r.Description, true), maxDescription}} {
		if field.text == "" || jscompat.Len(field.text) > field.limit {
			return fmt.Errorf("%s must have from 1 to %d characters", field.name, field.limit)
		}
	}
	return nil
}

// shown returns the request as reviewers get it.
func (r Request) shown() (Request, error) {
	if jscompat.Len(r.Detail) > maxDetail {
		return r, fmt.Errorf("detail is over the limit of %d characters", maxDetail)
	}
	if strings.TrimSpace(r.Title+r.Description) == "" {
		return r, errors.New("an approval needs a title or a description")
	}
	title, description := visible(cmp.Or(r.Title, r.Description), false), visible(cmp.Or(r.Description, r.Title), true)
	r.Title, r.Description, r.Detail = cut(title, maxTitle), cut(description, maxDescription), visible(r.Detail, true)
	if r.Detail == "" && (r.Title != title || r.Description != description) {
		r.Detail = title + "\n" + description
	}
	r.Detail = Evidence(r.Detail)
	for _, label := range []*string{&r.PluginID, &r.ToolName, &r.ToolCallID, &r.AgentID, &r.SessionKey, &r.RunID} {
		*label = cut(visible(*label, false), maxLabel)
	}
	if r.Severity != "info" && r.Severity != "critical" {
		r.Severity = "warning"
	}
	if r.Scope.Kind() != '{' || len(r.Scope) > maxScope {
		r.Scope = nil
	}
	asked := r.Allowed
	r.Allowed = slices.DeleteFunc([]Decision{AllowOnce, AllowAlways, Deny}, func(d Decision) bool {
		return d != Deny && len(asked) > 0 && !slices.Contains(asked, d)
	})
	r.TimeoutMs = 0 // expiresAtMs says it
	return r, nil
}

func (r Request) timeout() time.Duration {
	if r.TimeoutMs <= 0 {
		return defaultTimeout
	}
	return time.Duration(min(r.TimeoutMs*float64(time.Millisecond), float64(maxTimeout)))
}

// Evidence fits text into a Detail, and says so at its start if there was more.
func Evidence(text string) string {
	if n := jscompat.Len(text); n > maxDetail {
		return cut(fmt.Sprintf("[only the start of %d characters]\n%s", n, text), maxDetail)
	}
	return text
}

func cut(text string, limit int) string {
	if jscompat.Len(text) <= limit {
		return text
	}
	return jscompat.Truncate(text, limit-1) + "…"
}

// visible spells out the characters that could hide or reorder text, or drive a terminal.
func visible(text string, lines bool) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n") {
		if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) && (!lines || r != '\n' && r != '\t') {
			fmt.Fprintf(&b, `\u{%X}`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
