package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools/approval"
)

// Gate is what every call passes, whatever its agent and configuration. The zero Gate lets all through.
type Gate struct {
	Hooks     hooks.Runner
	Approvals approval.Desk
	Recent    Recent
	Rewrite   Rewriter // may be nil
}

// Rewriter sees each result before the caller and the observers do. After an error nobody gets the result.
type Rewriter func(ctx context.Context, name string, args jsonrpc.Raw, result Result) (Result, error)

// toolEvent is the event of a tool hook.
type toolEvent struct {
	toolKind
	Params     jsonrpc.Raw `json:"params"`
	RunID      string      `json:"runId,omitzero"`
	ToolCallID string      `json:"toolCallId"`
	// The rest is for after_tool_call.
	Result     jsonrpc.Raw `json:"result,omitzero"`
	Error      string      `json:"error,omitzero"`
	DurationMs *int64      `json:"durationMs,omitzero"`
}

// toolScope is the context of a tool hook.
type toolScope struct {
	toolKind
	Identity
}

type toolKind struct {
	Name      string `json:"toolName"`
	Kind      string `json:"toolKind,omitzero"`
	InputKind string `json:"toolInputKind,omitzero"`
}

// describe names the tool in lower case, as OpenClaw does. Our exec is always Code Mode's.
func (c *call) describe() (toolEvent, toolScope) {
	kind := toolKind{Name: strings.ToLower(c.name)}
	if c.name == "exec" {
		kind.Kind, kind.InputKind = "code_mode_exec", "javascript"
	}
	return toolEvent{toolKind: kind, Params: c.args, RunID: c.id.RunID, ToolCallID: c.id.ToolCallID}, toolScope{kind, c.id}
}

// before runs the policies and hooks, which may change the call's arguments, and returns the approvals that it needs.
func (c *call) before(ctx context.Context) ([]hooks.Approval, error) {
	if !c.gate.Hooks.Covers(hooks.TrustedToolPolicy, c.name) && !c.gate.Hooks.Covers(hooks.BeforeToolCall, c.name) {
		return nil, nil
	}
	defer c.record.HooksMs.since(time.Now())
	event, scope := c.describe()
	verdict, err := c.gate.Hooks.BeforeTool(ctx, event, scope)
	if c.record.BlockedBy = verdict.BlockedBy; verdict.BlockedBy != "" {
		return nil, &Error{Type: Blocked, Message: verdict.Reason}
	}
	if verdict.Params != nil {
		c.args = verdict.Params
	}
	return verdict.Approvals, err
}

// approve asks for each approval in turn, and for none after the first that is not given.
func (c *call) approve(ctx context.Context, needed []hooks.Approval) (refusal error) {
	defer c.record.ApprovalMs.since(time.Now())
	for _, a := range needed {
		decision := approval.Cancelled
		if refusal == nil {
			var why string
			if decision, why = c.ask(ctx, a); !decision.Allows() {
				c.record.BlockedBy, refusal = a.Plugin, &Error{Type: Blocked, Message: why, RequiresApproval: true}
			}
		}
		c.gate.Hooks.Resolve(ctx, a, string(decision))
	}
	return refusal
}

// ask shows the reviewer the arguments exactly as the tool will get them.
func (c *call) ask(ctx context.Context, a hooks.Approval) (_ approval.Decision, whyNot string) {
	var r approval.Request
	if err := jscompat.Parse(a.Request, &r); err != nil {
		return approval.Cancelled, fmt.Sprintf("Plugin approval request rejected: %v", err)
	}
	if c.id.Unattended {
		return approval.Cancelled, cmp.Or(r.Description, r.Title, "Plugin approval required")
	}
	r.PluginID, r.ToolName, r.Detail = a.Plugin, c.name, approval.Evidence(strings.TrimSpace(r.Detail+"\n"+string(c.args)))
	switch decision, err := c.gate.Approvals.Ask(ctx, c.id.Stamp(r)); {
	case errors.Is(err, approval.ErrNoReviewer):
		return decision, "Plugin approval unavailable (no approval route)"
	case err != nil:
		return decision, fmt.Sprintf("Plugin approval request rejected: %v", err)
	case decision == approval.TimedOut:
		return decision, "Approval timed out"
	case decision == approval.Cancelled:
		return decision, "Approval cancelled"
	default:
		return decision, "Denied by user. The tool did not run; do not call it again unless the user asks."
	}
}

// Stamp returns a request for approval as made by this identity.
func (id Identity) Stamp(r approval.Request) approval.Request {
	r.AgentID, r.SessionKey, r.RunID, r.ToolCallID = id.AgentID, id.SessionKey, id.RunID, id.ToolCallID
	return r
}

// after tells the observers. The caller does not wait for them.
func (c *call) after(ctx context.Context, result Result, err error) {
	if !c.gate.Hooks.Covers(hooks.AfterToolCall, c.name) {
		return
	}
	event, scope := c.describe()
	if event.DurationMs = new(time.Since(c.began).Milliseconds()); err != nil {
		event.Error = Classify(err).Message
	} else if event.Result = result.OpenClaw(); mcp.IsError(jsonrpc.Raw(result)) {
		event.Error = cmp.Or(result.firstText(), "the tool failed")
	}
	c.gate.Hooks.Post(ctx, hooks.AfterToolCall, event, scope)
}

func (r Result) firstText() string {
	for block := range jsonrpc.Elements(jsonrpc.Get(jsonrpc.Raw(r), "content")) {
		if text := jsonrpc.Text(jsonrpc.Get(block, "text")); text != "" {
			return text
		}
	}
	return ""
}
