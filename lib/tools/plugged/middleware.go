package plugged

import (
	"context"
	"errors"
	"log"
	"slices"
	"strings"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/plugin/host"
	"ockit/lib/tools"
)

// middlewareLimit is the time of one handler, with its plugin's start.
const middlewareLimit = time.Minute

type middlewareEvent struct {
	ToolCallID string      `json:"toolCallId"`
	ToolName   string      `json:"toolName"`
	Args       jsonrpc.Raw `json:"args"`
	IsError    bool        `json:"isError"`
	Result     jsonrpc.Raw `json:"result"`
}

type middlewareScope struct {
	Runtime string `json:"runtime"`
	tools.Identity
}

// Middleware returns what passes each result through the handlers of api.registerAgentToolResultMiddleware in turn.
// One may be there to remove secrets, so its failure withholds the result.
func Middleware(h *host.Host) tools.Rewriter {
	return func(ctx context.Context, name string, args jsonrpc.Raw, result tools.Result) (_ tools.Result, err error) {
		for _, r := range h.Registrations("registerAgentToolResultMiddleware") {
			if !covers(r, name) {
				continue
			}
			if result, err = rewrite(ctx, r, name, args, result); err != nil {
				log.Printf("plugin %s: its result middleware failed for %s: %v", r.Plugin.ID, name, err)
				return nil, errors.New("the tool ran, but its output is unavailable due to a post-processing error")
			}
		}
		return result, nil
	}
}

func covers(r host.Registration, name string) bool {
	matcher := slices.Collect(jsonrpc.Elements(r.Args.At(1).Get("matcher").JSON))
	named := func(entry jsonrpc.Raw) bool { return strings.EqualFold(strings.TrimSpace(jsonrpc.Text(entry)), name) }
	return strings.Contains(r.Name, "openclaw") && (len(matcher) == 0 || slices.ContainsFunc(matcher, named))
}

func rewrite(ctx context.Context, r host.Registration, name string, args jsonrpc.Raw, result tools.Result) (tools.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, middlewareLimit)
	defer cancel()
	id, failed := tools.IdentityOf(ctx), mcp.IsError(jsonrpc.Raw(result))
	event := middlewareEvent{id.ToolCallID, name, args, failed, result.OpenClaw()}
	answer, err := r.Args.At(0).Func().Call(ctx, event, middlewareScope{"openclaw", id})
	next := answer.Get("result").JSON
	switch {
	case err != nil || next == nil:
		return result, err
	case jsonrpc.Get(next, "content").Kind() != '[':
		return nil, errors.New("it returned a result without a list of content")
	case failed && jsonrpc.Get(next, "isError") == nil:
		next = jsonrpc.Set(next, jsonrpc.Raw("true"), "isError")
	}
	if details := jsonrpc.Get(next, "details"); details.Kind() == '{' && jsonrpc.Get(jsonrpc.Raw(result), "structuredContent") != nil {
		next = jsonrpc.Set(jsonrpc.Set(next, nil, "details"), details, "structuredContent")
	}
	return tools.Result(next), nil
}
