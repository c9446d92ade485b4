package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/nodes"
	"ockit/lib/wire"
)

const (
	defaultTimeoutMs = 30_000
	// maxTimeoutMs is the longest that a node's timer can hold.
	maxTimeoutMs = 1<<31 - 1
)

var errTimeout = &wire.Error{Code: "TIMEOUT", Message: "node invoke timed out"}

// nodeFeature has the operator's methods on nodes, and those by which nodes answer.
func (g *Gateway) nodeFeature(*config.Config) (feature, error) {
	return feature{methods: map[string]method{
		"node.list":     {auth.ScopeRead, typed(g.listNodes)},
		"node.describe": {auth.ScopeRead, typed(g.describeNode)},
		"node.invoke":   {auth.ScopeWrite, typed(g.invokeNode)},

		wire.MethodInvokeResult:       {asNode, typed(takeResult)},
		wire.MethodInvokeProgress:     {asNode, typed(takeProgress)},
		"node.pluginTools.update":     {asNode, typed(g.takeTools)},
		"node.event":                  {asNode, acknowledge},
		"node.skills.update":          {asNode, acknowledge},
		"node.runnerInventory.update": {asNode, acknowledge},
	}}, nil
}

// NodeList is the answer to node.list.
type NodeList struct {
	TS    int64        `json:"ts"`
	Nodes []nodes.Info `json:"nodes"`
}

func (g *Gateway) listNodes(context.Context, *client, none) (NodeList, error) {
	return NodeList{time.Now().UnixMilli(), g.nodes.List()}, nil
}

type nodeRef struct {
	NodeID string `json:"nodeId"`
}

func (g *Gateway) describeNode(_ context.Context, _ *client, ref nodeRef) (nodes.Info, error) {
	for _, info := range g.nodes.List() {
		if info.NodeID == ref.NodeID {
			return info, nil
		}
	}
	return nodes.Info{}, wire.Invalid("unknown nodeId")
}

type nodeCall struct {
	nodeRef
	Command   string         `json:"command"`
	Params    jsontext.Value `json:"params"`
	TimeoutMs *int64         `json:"timeoutMs"` // zero means no deadline
}

type nodeAnswer struct {
	OK          bool           `json:"ok"`
	NodeID      string         `json:"nodeId"`
	Command     string         `json:"command"`
	Payload     jsontext.Value `json:"payload,omitzero"`
	PayloadJSON string         `json:"payloadJSON,omitzero"`
}

// maxRepeated is the largest payload that an answer also carries as text. Twice a larger one might not fit a frame.
const maxRepeated = 1 << 20

func (g *Gateway) invokeNode(ctx context.Context, c *client, call nodeCall) (answer nodeAnswer, err error) {
	timeout := *cmp.Or(call.TimeoutMs, new(int64(defaultTimeoutMs)))
	switch {
	case call.NodeID == "" || call.Command == "" || timeout < 0:
		return answer, wire.Invalid("invalid node.invoke params: nodeId and command are required, and timeoutMs must not be negative")
	case nodes.NeedsAdmin(call.Command) && !c.scopes.Has(auth.ScopeAdmin):
		return answer, c.scopes.Require(auth.ScopeAdmin)
	case timeout > 0:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(min(timeout, maxTimeoutMs))*time.Millisecond, errTimeout)
		defer cancel()
	}
	payload, err := g.forward(withInvoker(ctx, c), call)
	if failure, ok := errors.AsType[*wire.Error](err); ok && failure.Details.Code == "" {
		return answer, &wire.Error{Code: wire.CodeUnavailable, Message: failure.Code + ": " + failure.Message,
			Details: wire.ErrorDetails{NodeError: failure}}
	}
	answer = nodeAnswer{OK: true, NodeID: call.NodeID, Command: call.Command}
	parsed := jsontext.Value(payload).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if parsed {
		answer.Payload = payload
	}
	if !parsed || len(payload) <= maxRepeated {
		answer.PayloadJSON = string(payload)
	}
	return answer, err
}

// forward sends a command that names files through the path rules, since OpenClaw's node host has none of its own.
func (g *Gateway) forward(ctx context.Context, call nodeCall) ([]byte, error) {
	switch family, _, _ := strings.Cut(call.Command, "."); family {
	case "file", "dir":
		return g.kit.InvokeFile(ctx, call.NodeID, call.Command, call.Params)
	case "workspace", "ockit":
		return nil, wire.Invalid("%s is served only through a workspace", call.Command).Because("POLICY_DENIED")
	}
	return policedNodes{g.nodes, g}.Invoke(ctx, call.NodeID, call.Command, call.Params, nil)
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
