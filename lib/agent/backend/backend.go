// Package backend is what an agent's turn asks of the thing that answers it. Packages openai, acp and cli
// implement it.
package backend

import (
	"context"
	"errors"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/session"
	"ockit/lib/tools"
)

// ErrOverflow is wrapped by the error for a conversation that the model finds too long.
var ErrOverflow = errors.New("the conversation is too long for the model")

// Backend is a model, or a program with a model behind it.
type Backend interface {
	Traits() Traits
	// Answer returns the assistant's final message. It returns soon after ctx ends.
	Answer(ctx context.Context, a *Attempt) (session.Message, error)
}

// Surface is a kind of prompt, by the name that a plugin's guidance gives it.
type Surface string

// The surfaces.
const (
	Main Surface = "openclaw_main"
	CLI  Surface = "cli_backend"
	ACP  Surface = "acp_backend"
)

// Traits is how a backend differs from the others.
type Traits struct {
	Surface Surface
	// Compacts says that it keeps its own conversation within bounds.
	Compacts bool
	// Toolless says that it cannot call our tools.
	Toolless bool
}

// Attempt is one try at an answer. A user's turn may take several.
type Attempt struct {
	Host
	// ID is this attempt's alone.
	ID                 string
	AgentID, SessionID string
	Workspace          string
	Thinking           string // a level such as "low", or ""
	Budget             int    // how many tokens the model can take

	System  string
	History []session.Message
	Prompt  string
	// Steps is what earlier attempts have recorded since Prompt.
	Steps []session.Message

	Tools []mcp.Tool
	// Restricted says that the model must have Tools and no other. A backend that cannot see to that must fail.
	Restricted bool
	// Aside says that this is a side question, which must leave no trace in a backend's own session.
	Aside bool
	// Binding is the backend's own session that already holds History, or "".
	Binding string
}

// Host is the turn that an attempt belongs to. It is safe for concurrent use.
type Host interface {
	// Say and Think pass on the answer and the reasoning as they come.
	Say(delta string)
	Think(delta string)
	// CallTool runs one of our tools. Any failure is in the result, for the model to read.
	CallTool(ctx context.Context, id, name string, args jsonrpc.Raw) tools.Result
	// Report tells of the work of a backend's own tool.
	Report(ToolEvent)
	// Acted reports whether any tool has been called, after which a fresh try might repeat its work.
	Acted() bool
	// Record adds a step to the transcript, and returns it as the model should see it from now on.
	Record(ctx context.Context, step session.Message) (session.Message, error)
	// ModelCall announces a request to a model, and returns what announces its end.
	ModelCall(ctx context.Context) (ended func(error))
	// Bind stores the id of the backend's own session.
	Bind(ctx context.Context, binding string) error
	// Approve asks a person whether a backend's own tool may act.
	Approve(ctx context.Context, title, detail string) bool
}

// The phases of a tool's work.
const (
	ToolStart  = "start"
	ToolResult = "result"
)

// ToolEvent is the start or the end of a tool's work.
type ToolEvent struct {
	Phase   string
	ID      string
	Name    string
	IsError bool
}

// Names returns the names of some tools.
func Names(tools []mcp.Tool) (names []string) {
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return names
}
