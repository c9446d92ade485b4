package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"ockit/lib/agent/backend"
	"ockit/lib/agent/program"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
)

// The values of permissionMode. Without one, a person is asked each time.
const (
	approveAll   = "approve-all"
	approveReads = "approve-reads"
	denyAll      = "deny-all"
)

// exchange is a prompt that is being answered.
type exchange struct {
	host backend.Host
	life context.Context

	mu     sync.Mutex
	said   strings.Builder // since the last tool
	worked bool            // a tool has been used since said began
	titles map[string]string
}

type toolCall struct {
	ID     string `json:"toolCallId"`
	Title  string `json:"title"`
	Kind   string `json:"kind"`
	Status string `json:"status"`
}

type update struct {
	Type    string      `json:"sessionUpdate"`
	Content jsonrpc.Raw `json:"content"`
	toolCall
}

type permissionParams struct {
	ToolCall jsonrpc.Raw `json:"toolCall"`
	Options  []struct {
		ID   string `json:"optionId"`
		Kind string `json:"kind"`
	} `json:"options"`
}

type permissionResult struct {
	Outcome struct {
		Outcome string `json:"outcome"`
		Option  string `json:"optionId,omitempty"`
	} `json:"outcome"`
}

// handle takes the program's notifications, in order, and its requests. What comes between prompts, such as the
// replay of a loaded session, is dropped or refused.
func (p *process) handle(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	p.mu.Lock()
	turn := p.turn
	p.mu.Unlock()
	switch method {
	case sdk.ClientMethodSessionUpdate:
		select {
		case <-p.queued:
		default: // it came as a request
		}
		var u update
		if turn != nil && jscompat.Parse(jsonrpc.Get(jsonrpc.Raw(params), "update"), &u) == nil {
			turn.update(u)
		}
		return nil, nil
	case sdk.ClientMethodSessionRequestPermission:
		var asked permissionParams
		var result permissionResult
		if result.Outcome.Outcome = "cancelled"; turn != nil && jscompat.Parse(params, &asked) == nil {
			if result.Outcome.Option = turn.permit(asked, p.agent.PermissionMode); result.Outcome.Option != "" {
				result.Outcome.Outcome = "selected"
			}
		}
		return result, nil
	}
	return nil, sdk.NewMethodNotFound(method)
}

func (e *exchange) update(u update) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch text := jsonrpc.Text(jsonrpc.Get(u.Content, "text")); u.Type {
	case "agent_message_chunk":
		if e.worked && text != "" {
			e.said.Reset()
			e.worked = false
		}
		if e.said.Len() <= program.MaxLine {
			e.said.WriteString(text)
			e.host.Say(text)
		}
	case "agent_thought_chunk":
		e.host.Think(text)
	case "tool_call", "tool_call_update":
		title, begun := e.titles[u.ID]
		if title = cmp.Or(title, u.Title); !begun {
			e.titles[u.ID], e.worked = title, true
			e.host.Report(backend.ToolEvent{Phase: backend.ToolStart, ID: u.ID, Name: title})
		}
		if u.Status == "completed" || u.Status == "failed" {
			e.host.Report(backend.ToolEvent{Phase: backend.ToolResult, ID: u.ID, Name: title, IsError: u.Status == "failed"})
		}
	}
}

// permit returns the option that answers a request, or "" to cancel it. It never grants more than the one call.
func (e *exchange) permit(asked permissionParams, mode string) string {
	var call toolCall
	_ = jscompat.Parse(asked.ToolCall, &call) // a person still sees all of it
	e.mu.Lock()
	title := cmp.Or(call.Title, e.titles[call.ID], "a tool of the agent's own")
	e.mu.Unlock()
	kind := "reject_once"
	if mode == approveAll || mode == approveReads && (call.Kind == "read" || call.Kind == "search") ||
		mode != denyAll && e.host.Approve(e.life, title, string(asked.ToolCall)) {
		kind = "allow_once"
	}
	for _, option := range asked.Options {
		if option.Kind == kind && e.life.Err() == nil {
			return option.ID
		}
	}
	return ""
}

// answer returns the last that the program said.
func (e *exchange) answer(stopReason string) (session.Message, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	text := strings.TrimSpace(e.said.String())
	if e.said.Len() > program.MaxLine {
		return session.Message{}, fmt.Errorf("the answer is over the limit of %d bytes", program.MaxLine)
	} else if stopReason == "cancelled" || text == "" && stopReason != "end_turn" {
		return session.Message{}, fmt.Errorf("the agent stopped without an answer, for the reason %.100q", stopReason)
	}
	return session.NewMessage(session.Assistant, text), nil
}
