package openai

import (
	"slices"
	"strings"

	"ockit/lib/agent/backend"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
)

type request struct {
	Model         string    `json:"model"`
	Messages      []message `json:"messages"`
	Tools         []tool    `json:"tools,omitzero"`
	Stream        bool      `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int    `json:"max_tokens,omitzero"`
	MaxCompletionTokens int    `json:"max_completion_tokens,omitzero"`
	ReasoningEffort     string `json:"reasoning_effort,omitzero"`
}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	Reasoning  string     `json:"reasoning_content,omitzero"`
	ToolCalls  []toolCall `json:"tool_calls,omitzero"`
	ToolCallID string     `json:"tool_call_id,omitzero"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra jsonrpc.Raw `json:"extra_content,omitzero"` // Gemini's signature of the reasoning behind a call
}

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string      `json:"name"`
	Description string      `json:"description,omitzero"`
	Parameters  jsonrpc.Raw `json:"parameters,omitzero"`
}

func (m *Model) request(a *backend.Attempt, conversation []session.Message) request {
	r := request{Model: m.id, Messages: messages(a.System, conversation), Stream: true, ReasoningEffort: effort(a.Thinking)}
	r.StreamOptions.IncludeUsage = true
	if m.hosted {
		r.MaxCompletionTokens = m.maxTokens
	} else {
		r.MaxTokens = m.maxTokens
	}
	for _, t := range a.Tools {
		r.Tools = append(r.Tools, tool{"function", function{functionName(t.Name), t.Description, t.InputSchema}})
	}
	return r
}

// effort returns the API's word for a level of thinking. A model that cannot reason refuses any word.
func effort(level string) string {
	if level == "off" || level == "adaptive" {
		return ""
	}
	return level
}

// functionName returns a tool's name within the API's rules, which are stricter than MCP's.
func functionName(name string) string {
	const limit, digest = 64, 8
	safe := strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	if safe == name && name != "" && len(name) <= limit {
		return name
	}
	return safe[:min(len(safe), limit-digest-1)] + "_" + jscompat.Hash([]byte(name))[:digest]
}

// messages converts a conversation, and mends what a killed turn or a hook has left of it. Servers refuse
// a call without its result and a result without its call, and many templates refuse two users in a row.
func messages(system string, conversation []session.Message) (all []message) {
	if system != "" {
		all = append(all, message{Role: "system", Content: system})
	}
	var unanswered []toolCall
	for _, m := range conversation {
		if m.Role == session.ToolResult {
			if i := slices.IndexFunc(unanswered, func(c toolCall) bool { return c.ID == m.ToolCallID }); i >= 0 {
				unanswered = slices.Delete(unanswered, i, i+1)
				all = append(all, message{Role: "tool", Content: m.Text(), ToolCallID: m.ToolCallID})
			}
			continue
		}
		all, unanswered = append(all, lost(unanswered)...), nil
		switch last := len(all) - 1; {
		case m.Role == session.Assistant:
			if next := assistant(m); next.Content != "" || next.ToolCalls != nil {
				all, unanswered = append(all, next), slices.Clone(next.ToolCalls)
			}
		case last >= 0 && all[last].Role == "user":
			all[last].Content += "\n\n" + m.Text()
		default:
			all = append(all, message{Role: "user", Content: m.Text()})
		}
	}
	return append(all, lost(unanswered)...)
}

func lost(calls []toolCall) (results []message) {
	for _, call := range calls {
		results = append(results, message{Role: "tool", ToolCallID: call.ID, Content: "No result was recorded. The call may or may not have taken effect."})
	}
	return results
}

func assistant(m session.Message) message {
	converted := message{Role: "assistant", Content: m.Text()}
	for _, p := range m.Content {
		switch p.Type {
		case session.Thinking:
			converted.Reasoning += p.Thinking
		case session.ToolCall:
			call := toolCall{ID: p.ID, Type: "function", Extra: p.Extra}
			call.Function.Name, call.Function.Arguments = functionName(p.Name), "{}"
			if p.Arguments.Kind() == '{' { // a server may parse them, and would refuse every later request
				call.Function.Arguments = string(p.Arguments)
			}
			converted.ToolCalls = append(converted.ToolCalls, call)
		}
	}
	return converted
}
