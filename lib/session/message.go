package session

import (
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
)

// The roles of a message.
const (
	User       = "user"
	Assistant  = "assistant"
	ToolResult = "toolResult"
)

// The types of a part.
const (
	Text     = "text"
	Thinking = "thinking"
	ToolCall = "toolCall"
)

// Message is an entry of a transcript, in the shape that OpenClaw's plugins and clients know.
type Message struct {
	Role      string  `json:"role"`
	Content   Content `json:"content"`
	Timestamp int64   `json:"timestamp"`

	// Injected is what plugins had queued for a user's turn. A model reads it before the content.
	Injected string `json:"injected,omitzero"`

	Provider string `json:"provider,omitzero"`
	Model    string `json:"model,omitzero"`
	Usage    Usage  `json:"usage,omitzero"`

	ToolCallID string `json:"toolCallId,omitzero"`
	ToolName   string `json:"toolName,omitzero"`
	IsError    bool   `json:"isError,omitzero"`

	// Seq is its place in the store, or 0.
	Seq int64 `json:"-"`
}

// Usage is the tokens of a request to a model. Input includes those that were cached.
type Usage struct {
	Input  int `json:"input"`
	Output int `json:"output"`
}

// Content is the parts of a message.
type Content []Part

// Part is text, a model's reasoning, or its call of a tool.
type Part struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitzero"`
	Thinking string `json:"thinking,omitzero"`

	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Extra is what the provider attached to a call, and wants back.
	Extra jsontext.Value `json:"extra,omitzero"`
}

// NewMessage returns a message of this moment. Empty text makes no part.
func NewMessage(role, text string) Message {
	m := Message{Role: role, Timestamp: time.Now().UnixMilli()}
	if text != "" {
		m.Content = Content{{Type: Text, Text: text}}
	}
	return m
}

// UnmarshalJSONFrom also takes plain text, as plugins may write it.
func (c *Content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]Part)(c))
	}
	*c = Content{{Type: Text}}
	return json.UnmarshalDecode(dec, &(*c)[0].Text)
}

// Of returns the parts of one type.
func (c Content) Of(kind string) (parts []Part) {
	for _, p := range c {
		if p.Type == kind {
			parts = append(parts, p)
		}
	}
	return parts
}

// Text returns all that a model reads of a message, apart from reasoning and calls.
func (m *Message) Text() string {
	var texts []string
	if m.Injected != "" {
		texts = append(texts, m.Injected)
	}
	for _, p := range m.Content.Of(Text) {
		texts = append(texts, p.Text)
	}
	return strings.Join(texts, "\n\n")
}

// Render writes a message as a labelled paragraph, for a model that is told of a conversation.
func (m *Message) Render() string {
	switch m.Role {
	case User:
		return "User: " + m.Text()
	case ToolResult:
		return "Result of " + m.ToolName + ": " + m.Text()
	}
	lines := []string{"Assistant: " + m.Text()}
	for _, call := range m.Content.Of(ToolCall) {
		lines = append(lines, "(calls "+call.Name+" with "+string(call.Arguments)+")")
	}
	return strings.Join(lines, "\n")
}
