package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/tools"
	"ockit/lib/wire"
)

// toolFeature offers the kit at all three doors.
func (g *Gateway) toolFeature(*config.Config) (feature, error) {
	methods := map[string]method{"tools.invoke": {auth.ScopeWrite, typed(g.invokeTool)}}
	for _, m := range g.kit.Methods() {
		methods[m.Name] = method{m.Scope, func(ctx context.Context, _ *client, params []byte) (any, error) { return m.Serve(ctx, params) }}
	}
	return feature{methods: methods, routes: map[string]http.Handler{
		"POST /tools/invoke": g.guard(http.HandlerFunc(g.postTool)),
		"/mcp":               g.guard(dropStalled(g.kit.MCP())),
	}}, nil
}

// toolCall is the params of tools.invoke, and the body of POST /tools/invoke.
type toolCall struct {
	Name       string         `json:"name"`
	Tool       string         `json:"tool"`
	Args       jsontext.Value `json:"args"`
	AgentID    string         `json:"agentId"`
	SessionKey string         `json:"sessionKey"`
	// Confirm lets tools.invoke wait for an approval. A POST always does.
	Confirm bool `json:"confirm"`
}

func (call toolCall) name() string { return cmp.Or(jscompat.Trim(call.Name), jscompat.Trim(call.Tool)) }

func (g *Gateway) callTool(ctx context.Context, id tools.Identity, call toolCall) (jsontext.Value, *tools.Error) {
	if call.name() == "" {
		return nil, &tools.Error{Type: tools.Invalid, Message: "tools.invoke requires name"}
	}
	agent := jscompat.Trim(call.AgentID)
	if key := strings.Split(jscompat.Trim(call.SessionKey), ":"); len(key) > 2 && strings.EqualFold(key[0], "agent") {
		if agent = cmp.Or(agent, key[1]); !strings.EqualFold(agent, key[1]) {
			return nil, &tools.Error{Type: tools.Invalid, Message: "agentId does not match the agent of sessionKey"}
		}
	}
	id.SessionKey = cmp.Or(jscompat.Trim(call.SessionKey), "main")
	result, err := g.kit.Call(tools.WithIdentity(ctx, id), agent, call.name(), call.Args)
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

	RequiresApproval bool `json:"requiresApproval,omitzero"`
}

func (g *Gateway) invokeTool(ctx context.Context, c *client, call toolCall) (toolOutcome, error) {
	if call.name() == "" {
		return toolOutcome{}, wire.Invalid("invalid tools.invoke params: name required")
	}
	output, failure := g.callTool(ctx, tools.Identity{Door: "rpc", Requester: c.requester(), Unattended: !call.Confirm}, call)
	outcome := toolOutcome{OK: failure == nil, ToolName: call.name(), Output: output}
	if failure != nil {
		outcome.Error = &wire.Error{Code: rpcCode(failure.Type), Message: failure.Message}
		if failure.RequiresApproval {
			outcome.RequiresApproval, outcome.Error.Code = true, "requires_approval"
		}
	}
	return outcome, nil
}

// rpcCode gives the protocol's word for a type of tool error.
func rpcCode(kind tools.Type) string {
	switch kind {
	case tools.Invalid:
		return "validation_error"
	case tools.Blocked:
		return "forbidden"
	case tools.Failed:
		return "internal_error"
	}
	return string(kind)
}

// toolReply is the body of an answer to POST /tools/invoke.
type toolReply struct {
	OK     *bool          `json:"ok,omitzero"`
	Result jsontext.Value `json:"result,omitzero"`
	Error  *tools.Error   `json:"error,omitzero"`
}

func (g *Gateway) postTool(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout)) // our own server supports it
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	var call toolCall
	if err == nil {
		_ = control.SetReadDeadline(time.Time{}) // or it would cancel a long call
		err = jscompat.Parse(body, &call)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, "invalid_request_error", "the body is over the limit of 2 MiB")
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		refuse(w, http.StatusRequestTimeout, "invalid_request_error", "the body did not arrive in time")
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "invalid_request_error", "invalid body: "+explain(err))
	} else if result, failure := g.callTool(r.Context(), tools.Identity{Door: "http", Requester: tools.Requester{IsOwner: true}}, call); failure != nil {
		reply(w, failure.Status(), toolReply{OK: new(false), Error: failure})
	} else {
		reply(w, http.StatusOK, toolReply{OK: new(true), Result: result})
	}
}
