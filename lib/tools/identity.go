package tools

import (
	"context"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// Identity is on whose behalf a call is made. Only the host fills it in, and never from a tool's arguments.
// Its JSON has the keys of OpenClaw's context for a tool hook.
type Identity struct {
	AgentID    string    `json:"agentId,omitzero"`
	SessionKey string    `json:"sessionKey,omitzero"`
	SessionID  string    `json:"sessionId,omitzero"`
	RunID      string    `json:"runId,omitzero"`
	ToolCallID string    `json:"toolCallId,omitzero"` // made up for a call that has none
	Requester  Requester `json:"requester,omitzero"`
	// Door is how the call came in: "http", "rpc", "mcp", "agent" or "cell".
	Door string `json:"-"`
	// Only narrows the policy: a tool must be in each of these lists of names, groups and patterns.
	Only [][]string `json:"-"`
	// Unattended makes a call that needs approval fail at once, without anyone being asked.
	Unattended bool `json:"-"`
}

// Requester is who started the work, as far as authentication or a channel has proved it.
// A schedule, a heartbeat and a subagent have none, and a shared token proves no SenderID.
type Requester struct {
	Channel   string   `json:"channel,omitzero"`
	AccountID string   `json:"accountId,omitzero"`
	SenderID  string   `json:"senderId,omitzero"`
	IsOwner   bool     `json:"senderIsOwner,omitzero"`
	RoleIDs   []string `json:"roleIds,omitzero"`
}

type identityKey struct{}

// WithIdentity returns a context whose calls and listings are made as id.
func WithIdentity(ctx context.Context, id Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, id)
}

// IdentityOf returns the identity of a context, or the zero one. A source's List and a tool's Run may rely on AgentID.
func IdentityOf(ctx context.Context) Identity {
	id, _ := ctx.Value(identityKey{}).(Identity)
	return id
}

// As returns tools whose every request is made as who says, for a server whose contexts carry no identity.
func As(tools Caller, who func(context.Context) Identity) Caller { return identified{tools, who} }

type identified struct {
	tools Caller
	who   func(context.Context) Identity
}

func (i identified) List(ctx context.Context) ([]mcp.Tool, error) {
	return i.tools.List(WithIdentity(ctx, i.who(ctx)))
}

func (i identified) Call(ctx context.Context, name string, args jsonrpc.Raw) (Result, error) {
	return i.tools.Call(WithIdentity(ctx, i.who(ctx)), name, args)
}
