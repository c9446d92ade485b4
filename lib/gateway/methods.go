package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"ockit/lib/auth"
	"ockit/lib/jscompat"
	"ockit/lib/nodes"
	"ockit/lib/tools"
	"ockit/lib/wire"
)

// What a method needs, if not an operator with a scope.
const (
	anyone = "anyone"
	asNode = "node"
)

type method struct {
	needs string
	serve handler
}

type handler func(ctx context.Context, c *client, params []byte) (payload any, err error)

func (g *Gateway) methodTable() map[string]method {
	table := map[string]method{
		"health":       {anyone, typed(g.health)},
		"tools.invoke": {auth.ScopeWrite, typed(g.invokeTool)},

		"node.list":     {auth.ScopeRead, typed(g.listNodes)},
		"node.describe": {auth.ScopeRead, typed(g.describeNode)},
		"node.invoke":   {auth.ScopeWrite, typed(g.invokeNode)},

		"device.pair.list":    {auth.ScopePairing, typed(g.listDevices)},
		"device.pair.approve": {auth.ScopePairing, typed(g.approveDevice)},
		"device.pair.reject":  {auth.ScopePairing, typed(g.rejectDevice)},
		"device.pair.remove":  {auth.ScopePairing, typed(g.removeDevice)},
		"device.token.revoke": {auth.ScopePairing, typed(g.revokeToken)},
		"node.pair.list":      {auth.ScopePairing, typed(g.listNodePairings)},
		"node.pair.approve":   {auth.ScopePairing, typed(g.approveNode)},
		"node.pair.reject":    {auth.ScopePairing, typed(g.rejectNode)},
		"node.pair.remove":    {auth.ScopePairing, typed(g.removeNode)},

		wire.MethodInvokeResult:       {asNode, typed(takeResult)},
		wire.MethodInvokeProgress:     {asNode, typed(takeProgress)},
		"node.pluginTools.update":     {asNode, typed(g.takeTools)},
		"node.event":                  {asNode, acknowledge},
		"node.skills.update":          {asNode, acknowledge},
		"node.runnerInventory.update": {asNode, acknowledge},
	}
	for _, m := range g.kit.Methods() {
		table[m.Name] = method{m.Scope, func(ctx context.Context, _ *client, params []byte) (any, error) { return m.Serve(ctx, params) }}
	}
	return table
}

// typed makes a handler of a function with its own types of params and payload.
func typed[P, R any](serve func(context.Context, *client, P) (R, error)) handler {
	return func(ctx context.Context, c *client, text []byte) (any, error) {
		var params P
		if err := parseParams(text, &params); err != nil {
			return nil, err
		}
		return serve(ctx, c, params)
	}
}

func parseParams(text []byte, params any) error {
	if len(text) > 0 {
		if err := jscompat.Parse(text, params); err != nil {
			return wire.Invalid("invalid params: %s", explain(err))
		}
	}
	return nil
}

// explain words a decoding error without our types, and without the value, which may be a secret.
func explain(err error) string {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return "not valid JSON"
	case wrong.JSONPointer == "":
		return "must be an object"
	}
	return string(wrong.JSONPointer) + " has the wrong type"
}

// none is the params of a method that reads none.
type none struct{}

// Health is the answer to "health".
type Health struct {
	OK       bool  `json:"ok"`
	TS       int64 `json:"ts"`
	UptimeMs int64 `json:"uptimeMs"`
}

func (g *Gateway) health(context.Context, *client, none) (Health, error) {
	return Health{true, time.Now().UnixMilli(), time.Since(g.started).Milliseconds()}, nil
}

// toolCall is the params of tools.invoke, and the body of POST /tools/invoke.
type toolCall struct {
	Name       string         `json:"name"`
	Tool       string         `json:"tool"`
	Args       jsontext.Value `json:"args"`
	AgentID    string         `json:"agentId"`
	SessionKey string         `json:"sessionKey"`
}

func (call toolCall) name() string { return cmp.Or(jscompat.Trim(call.Name), jscompat.Trim(call.Tool)) }

func (g *Gateway) callTool(ctx context.Context, call toolCall) (jsontext.Value, *tools.Error) {
	if call.name() == "" {
		return nil, &tools.Error{Type: tools.Invalid, Message: "tools.invoke requires name"}
	}
	agent := jscompat.Trim(call.AgentID)
	if key := strings.Split(jscompat.Trim(call.SessionKey), ":"); len(key) > 2 && strings.EqualFold(key[0], "agent") {
		if agent = cmp.Or(agent, key[1]); !strings.EqualFold(agent, key[1]) {
			return nil, &tools.Error{Type: tools.Invalid, Message: "agentId does not match the agent of sessionKey"}
		}
	}
	result, err := g.kit.Call(ctx, agent, call.name(), call.Args)
	if err != nil {
		return nil, tools.Classify(err)
	}
	return result.OpenClaw(), nil
}

// toolOutcome is the answer to tools.invoke. A tool's failure is no failure of the request.
type toolOutcome struct {
	OK       bool           `json:"ok"`
	ToolName string         `json:"toolName"`
	Output   jsontext.Value `json:"output,omitzero"`
	Error    *wire.Error    `json:"error,omitzero"`
}

func (g *Gateway) invokeTool(ctx context.Context, _ *client, call toolCall) (toolOutcome, error) {
	if call.name() == "" {
		return toolOutcome{}, wire.Invalid("invalid tools.invoke params: name required")
	}
	output, failure := g.callTool(ctx, call)
	outcome := toolOutcome{OK: failure == nil, ToolName: call.name(), Output: output}
	if failure != nil {
		outcome.Error = &wire.Error{Code: rpcCode(failure.Type), Message: failure.Message}
	}
	return outcome, nil
}

// rpcCode gives the protocol's word for a type of tool error.
func rpcCode(kind tools.Type) string {
	switch kind {
	case tools.Invalid:
		return "validation_error"
	case tools.Failed:
		return "internal_error"
	}
	return string(kind)
}

func takeResult(_ context.Context, c *client, params struct {
	wire.InvokeResult
	Payload jsontext.Value `json:"payload"` // the other spelling
}) (nodes.Ack, error) {
	params.PayloadJSON = cmp.Or(params.PayloadJSON, string(params.Payload))
	return c.session.Result(params.InvokeResult)
}

func takeProgress(_ context.Context, c *client, progress wire.InvokeProgress) (nodes.Ack, error) {
	return c.session.Progress(progress)
}

// maxNodeTools is the size limit of the tool descriptors that one node publishes.
const maxNodeTools = 4 << 20

func (g *Gateway) takeTools(_ context.Context, c *client, params struct {
	Tools jsontext.Value `json:"tools"`
}) (nodes.Ack, error) {
	if params.Tools.Kind() != '[' || len(params.Tools) > maxNodeTools {
		return nodes.Ack{}, wire.Invalid("tools must be a list of at most %d bytes", maxNodeTools)
	}
	g.nodes.SetTools(c.session, slices.Clone(params.Tools))
	return nodes.Ack{OK: true}, nil
}

// acknowledge answers a report for which we have no use, since OpenClaw's node host logs a refusal.
func acknowledge(context.Context, *client, []byte) (any, error) { return nodes.Ack{OK: true}, nil }
