package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"ockit/lib/auth"
	"ockit/lib/jsonrpc"
	"ockit/lib/nodes"
	"ockit/lib/plugin/host"
	"ockit/lib/tools"
	"ockit/lib/tools/approval"
	"ockit/lib/wire"
	"ockit/lib/workspace/remote"
)

const policyMethod = "registerNodeInvokePolicy"

// workspaceCommands pass the gateway's own path rules, so no plugin may have their policy.
var workspaceCommands = []string{
	"file.stat", "file.fetch", "file.write", "file.create", "dir.list", "dir.fetch", "workspace.memory", "workspace.skills", "ockit.skills",
}

// policedNodes is the nodes as operators and tools reach them: through the plugins' node-invoke policies.
type policedNodes struct {
	*nodes.Registry
	g *Gateway
}

// invoker is the operator behind an invoke, as a policy sees it. A tool's call has none.
type invoker struct {
	ConnID string      `json:"connId,omitzero"`
	Scopes auth.Scopes `json:"scopes"`
}

type invokerKey struct{}

func withInvoker(ctx context.Context, c *client) context.Context {
	return context.WithValue(ctx, invokerKey{}, &invoker{c.connID, c.scopes})
}

func (p policedNodes) Invoke(ctx context.Context, nodeID, command string, params []byte, talk func(remote.Stream) error) ([]byte, error) {
	h := p.g.kit.Plugins()
	named := func(r host.Registration) bool { return r.Name == command }
	// The refusal is not left to Invoke, by when the node may have come and would be reached without the policy.
	if err := p.Refusal(nodeID, command); err != nil {
		return nil, err
	} else if slices.Contains(workspaceCommands, command) {
		return p.Registry.Invoke(ctx, nodeID, command, params, talk)
	}
	policies, commands := h.Registrations(policyMethod), h.Registrations("registerNodeHostCommand")
	if i := slices.IndexFunc(policies, named); i >= 0 {
		return p.through(ctx, policies[i], nodeID, params)
	}
	if i := slices.IndexFunc(commands, named); i >= 0 && commands[i].Args.At(0).Get("dangerous").JSON.Kind() == 't' {
		refusal := wire.Invalid("node.invoke %s is registered as dangerous by plugin %s but has no plugin node.invoke policy", command, commands[i].Plugin.ID)
		return nil, refusal.Because("PLUGIN_POLICY_MISSING")
	}
	return p.Registry.Invoke(ctx, nodeID, command, params, talk)
}

// policyContext is the argument of a policy's handle.
type policyContext struct {
	NodeID       string       `json:"nodeId"`
	Command      string       `json:"command"`
	Params       jsonrpc.Raw  `json:"params,omitzero"`
	TimeoutMs    int64        `json:"timeoutMs,omitzero"`
	Config       host.Adapted `json:"config"`
	PluginConfig jsonrpc.Raw  `json:"pluginConfig"`
	Node         nodes.Info   `json:"node"`
	Client       *invoker     `json:"client"`
	Risk         risk         `json:"risk,omitzero"`
	Approvals    struct {
		Request host.Callback `json:"request"`
	} `json:"approvals"`
	InvokeNode host.Callback `json:"invokeNode"`
}

type risk struct {
	Level  string `json:"level"`
	Family string `json:"family"`
}

// policyResult is that of a policy's handle, and of the invokeNode that it is given.
type policyResult struct {
	OK          bool        `json:"ok"`
	Payload     jsonrpc.Raw `json:"payload,omitzero"`
	PayloadJSON string      `json:"payloadJSON,omitzero"`
	Code        string      `json:"code,omitzero"`
	Message     string      `json:"message,omitzero"`
	Unavailable bool        `json:"unavailable,omitzero"`
}

// through leaves the invoke to a policy. Only its invokeNode reaches the node, so a policy that fails sends nothing.
func (p policedNodes) through(ctx context.Context, policy host.Registration, nodeID string, params jsonrpc.Raw) ([]byte, error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	c := policyContext{NodeID: nodeID, Command: policy.Name, Params: params, Config: host.OwnConfig(), PluginConfig: policy.Plugin.PluginConfig()}
	c.Client, _ = ctx.Value(invokerKey{}).(*invoker)
	c.Node, _ = p.g.describeNode(ctx, nil, nodeRef{nodeID}) // for one that has just gone, invokeNode fails
	if deadline, ok := ctx.Deadline(); ok {
		c.TimeoutMs = time.Until(deadline).Milliseconds()
	}
	if classify := policy.Args.At(0).Get("classifyRisk").Func(); classify.Defined() {
		verdict, err := classify.Call(ctx, nodeCall{Command: c.Command, Params: params})
		if err != nil || verdict.Decode(&c.Risk) != nil || c.Risk.Family == "" || c.Risk.Level != "ordinary" && c.Risk.Level != "high" {
			refusal := wire.Invalid("node.invoke %s arguments could not be classified by plugin %s", c.Command, policy.Plugin.ID)
			return nil, refusal.Because("PLUGIN_POLICY_RISK_CLASSIFICATION_FAILED")
		}
	}
	c.Approvals.Request.Run = func(_ context.Context, args host.Args) (any, error) { return p.approve(ctx, policy.Plugin, args) }
	c.InvokeNode.Run = func(_ context.Context, args host.Args) (any, error) {
		call := nodeCall{Params: params}
		if err := args.Decode(&call); err != nil {
			return nil, err
		}
		call.NodeID, call.Command = nodeID, policy.Name // the policy chooses only the params and the time limit
		return p.dispatch(ctx, call), nil
	}
	var result policyResult
	value, err := policy.Args.At(0).Get("handle").Func().Call(ctx, c)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err = cmp.Or(err, value.Decode(&result)); err != nil {
		return nil, wire.Unavailable("the policy of plugin %s failed: %v", policy.Plugin.ID, err).Because("PLUGIN_POLICY_FAILED")
	}
	return result.outcome()
}

func (r policyResult) outcome() ([]byte, error) {
	if r.OK && r.Payload != nil { // a policy that changes the payload may leave the text as it was
		return r.Payload, nil
	} else if r.OK {
		return []byte(r.PayloadJSON), nil
	}
	refusal := wire.Invalid("%s", cmp.Or(r.Message, "the plugin's policy refused the command"))
	if r.Unavailable {
		refusal.Code = wire.CodeUnavailable
	}
	return nil, refusal.Because(cmp.Or(r.Code, "POLICY_DENIED"))
}

func (p policedNodes) dispatch(ctx context.Context, call nodeCall) policyResult {
	if call.TimeoutMs != nil && *call.TimeoutMs > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(min(*call.TimeoutMs, maxTimeoutMs))*time.Millisecond, errTimeout)
		defer cancel()
	}
	payload, err := p.Registry.Invoke(ctx, call.NodeID, call.Command, call.Params, nil)
	if failure, ok := errors.AsType[*wire.Error](err); ok {
		return policyResult{Code: cmp.Or(failure.Details.Code, failure.Code), Message: failure.Message, Unavailable: true}
	} else if err != nil {
		return policyResult{Code: wire.CodeUnavailable, Message: err.Error(), Unavailable: true}
	}
	result := policyResult{OK: true, PayloadJSON: string(payload)}
	if jsonrpc.Valid(payload) {
		result.Payload = jsonrpc.OneLine(payload)
	}
	return result
}

// approve asks a person. The decision is null if nobody answers.
func (p policedNodes) approve(ctx context.Context, asker *host.Plugin, args host.Args) (any, error) {
	var request approval.Request
	if err := args.Decode(&request); err != nil {
		return nil, err
	}
	var answer struct {
		Decision *approval.Decision `json:"decision"`
	}
	id := tools.IdentityOf(ctx)
	if id.Unattended {
		return answer, nil
	}
	request.PluginID = asker.ID
	decision, err := p.g.kit.Approvals().Ask(ctx, id.Stamp(request))
	if decision.Answered() {
		answer.Decision = &decision
	}
	return answer, err
}
