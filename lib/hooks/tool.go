package hooks

import (
	"cmp"
	"context"

	"ockit/lib/jsonrpc"
)

// Verdict is what the policies and hooks say of a tool call.
type Verdict struct {
	// BlockedBy is the plugin that blocked it, and Reason is for the caller.
	BlockedBy, Reason string
	// Params replace the arguments, unless they are nil.
	Params jsonrpc.Raw
	// Approvals must all be given: at most that of a policy, and that of a hook.
	Approvals []Approval
}

// Approval is a handler's requireApproval.
type Approval struct {
	Plugin  string
	Request jsonrpc.Raw
	from    *handler
}

// BeforeTool runs the trusted policies, and then the handlers of [BeforeToolCall]. The event has toolName and params.
// A policy's params replace the arguments, and a hook's are laid over them. A handler that fails blocks the call.
// An error means that ctx has ended.
func (r *Runner) BeforeTool(ctx context.Context, event, scope any) (v Verdict, err error) {
	call, within := encode(event), encode(scope)
	for _, hook := range []Name{TrustedToolPolicy, BeforeToolCall} {
		out, err := r.fold(ctx, hook, r.of(hook), call, within)
		if out.decider != nil {
			return Verdict{BlockedBy: out.decider.plugin, Reason: out.reason(err != nil)}, nil
		} else if err != nil {
			return Verdict{}, err
		}
		if params := jsonrpc.Get(out.sum, "params"); params != nil {
			if hook == BeforeToolCall {
				params = overlay(jsonrpc.Get(call, "params"), params)
			}
			v.Params, call = params, jsonrpc.Set(call, params, "params")
		}
		if h := out.asker; h != nil {
			v.Approvals = append(v.Approvals, Approval{h.plugin, jsonrpc.Get(out.sum, "requireApproval"), h})
		}
	}
	return v, nil
}

// reason has OpenClaw's words, and none of a failure's, which are for the log.
func (o outcome) reason(failed bool) string {
	h, given := o.decider, jsonrpc.Text(jsonrpc.Get(o.sum, "blockReason"))
	switch byPolicy := "blocked by " + cmp.Or(h.ID, h.plugin); {
	case h.Hook == TrustedToolPolicy && failed:
		return byPolicy + ": policy evaluation failed"
	case h.Hook == TrustedToolPolicy:
		return cmp.Or(given, byPolicy)
	case failed:
		return "Tool call blocked because before_tool_call hook failed"
	}
	return cmp.Or(given, "Tool call blocked by plugin hook")
}

func overlay(under, over raw) raw {
	for key, value := range jsonrpc.Members(over) {
		under = jsonrpc.Set(under, value, key)
	}
	return under
}

// Resolve tells the handler that asked for an approval how it ended. It does not wait.
func (r *Runner) Resolve(ctx context.Context, a Approval, decision string) {
	if h := a.from; h.Resolved != nil {
		r.background(ctx, h, func(ctx context.Context) {
			if err := h.Resolved(ctx, a.Request, decision); err != nil {
				(&Failure{h.Hook, h.plugin, err}).log()
			}
		})
	}
}
