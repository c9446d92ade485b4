package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"ockit/lib/agent"
	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
	"ockit/lib/store"
	"ockit/lib/tools/approval"
)

const maxBindingBytes = 256 << 10

// A binding gives the messages of one conversation to a plugin's inbound_claim.
type binding struct {
	BindingID      string `json:"bindingId"`
	PluginID       string `json:"pluginId"`
	PluginRoot     string `json:"pluginRoot"`
	Channel        string `json:"channel"`
	AccountID      string `json:"accountId"`
	ConversationID string `json:"conversationId"`
	ThreadID       string `json:"threadId,omitzero"`
	BoundAt        int64  `json:"boundAt"`
	bindingRequest
}

type bindingRequest struct {
	Summary    string      `json:"summary,omitzero"`
	DetachHint string      `json:"detachHint,omitzero"`
	Data       jsonrpc.Raw `json:"data,omitzero"`
}

// An asker is the sender of a command or the presser of a button, for whom a plugin may bind a conversation.
type asker struct {
	in                  agent.Route
	id                  string
	authorized, isOwner bool
}

func (h *Hub) commandBindings(ctx context.Context, p *host.Plugin, _ jsonrpc.Raw) host.Members {
	var who asker
	if t := agent.TurnOf(ctx); t != nil {
		who = asker{t.Route, t.Requester.SenderID, t.Authorized, t.Requester.IsOwner}
	}
	members := h.bindingFunctions(ctx, p, who)
	if who.in.Channel != "" {
		members["from"], members["to"] = who.id, who.in.ConversationID
	}
	return members
}

// bindingFunctions returns the members of a handler's context. They reach only the plugin's own binding.
func (h *Hub) bindingFunctions(ctx context.Context, p *host.Plugin, who asker) host.Members {
	request := func(_ context.Context, args host.Args) (any, error) {
		b, err := h.bind(ctx, p, who, args.At(0))
		if err != nil {
			return host.Members{"status": "error", "message": err.Error()}, nil //nolint:nilerr // a refusal is a result
		}
		return host.Members{"status": "bound", "binding": b}, nil
	}
	current := func(context.Context, host.Args) (any, error) {
		b, err := h.bindingOf(ctx, who.in)
		if b != nil && b.PluginID != p.ID {
			b = nil
		}
		return b, err
	}
	detach := func(context.Context, host.Args) (any, error) {
		b, err := h.bindingOf(ctx, who.in)
		removed := who.authorized && b != nil && b.PluginID == p.ID
		if removed {
			err = h.sessions.Write(ctx, store.Exec("DELETE FROM bindings WHERE conversation = ? AND plugin = ?", conversationKey(who.in), p.ID))
		}
		return host.Members{"removed": removed}, err
	}
	return host.Members{
		"requestConversationBinding":    host.Callback{Run: request},
		"getCurrentConversationBinding": host.Callback{Run: current},
		"detachConversationBinding":     host.Callback{Run: detach},
	}
}

// bind needs an owner's word: their own command, or else an approval.
func (h *Hub) bind(ctx context.Context, p *host.Plugin, who asker, params host.Value) (*binding, error) {
	in := who.in
	b := &binding{uuid.NewString(), p.ID, p.Root, in.Channel, in.AccountID, in.ConversationID, in.ThreadID, time.Now().UnixMilli(), bindingRequest{}}
	switch err := params.Decode(&b.bindingRequest); {
	case err != nil:
		return nil, err
	case len(params.JSON) > maxBindingBytes:
		return nil, fmt.Errorf("a binding is over the limit of %d KiB", maxBindingBytes>>10)
	case in.ConversationID == "":
		return nil, errors.New("only a conversation of a channel can be bound")
	case !who.authorized:
		return nil, errors.New("the sender may not bind this conversation")
	}
	if !who.isOwner {
		detail := fmt.Sprintf("%s asks that it get all messages of %s on %s. %s", who.id, in.ConversationID, in.Channel, b.Summary)
		decision, err := h.kit.Approvals().Ask(ctx, approval.Request{
			PluginID: p.ID, Title: "Give a conversation to a plugin", Description: "Plugin " + p.ID + " would answer in place of the agent.",
			Detail: detail, Allowed: []approval.Decision{approval.AllowOnce, approval.Deny},
		})
		if err != nil || !decision.Allows() {
			return nil, cmp.Or(err, errors.New("the binding was not approved"))
		}
	}
	err := h.sessions.Write(ctx, store.Exec("INSERT INTO bindings VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET body = ?3 WHERE plugin = ?2",
		conversationKey(in), p.ID, string(jsonrpc.Encode(b))))
	if err != nil {
		return nil, err
	}
	if b, err = h.bindingOf(ctx, in); b != nil && b.PluginID != p.ID {
		return nil, fmt.Errorf("the conversation is bound to plugin %s", b.PluginID)
	}
	return b, err
}

func (h *Hub) bindingOf(ctx context.Context, in agent.Route) (b *binding, err error) {
	rows, err := session.Select(ctx, h.sessions, store.Column[[]byte], "SELECT body FROM bindings WHERE conversation = ?", conversationKey(in))
	if len(rows) > 0 {
		err = jscompat.Parse(rows[0], &b)
	}
	return b, err
}

// claimEvent is the event of inbound_claim, and with Binding its context.
type claimEvent struct {
	Content        string   `json:"content"`
	Body           string   `json:"body"`
	Channel        string   `json:"channel"`
	ChannelID      string   `json:"channelId"`
	AccountID      string   `json:"accountId"`
	ConversationID string   `json:"conversationId"`
	ThreadID       string   `json:"threadId,omitzero"`
	MessageID      string   `json:"messageId,omitzero"`
	ReplyToID      string   `json:"replyToId,omitzero"`
	SenderID       string   `json:"senderId,omitzero"`
	SenderName     string   `json:"senderName,omitzero"`
	IsGroup        bool     `json:"isGroup"`
	Authorized     bool     `json:"commandAuthorized"`
	IsOwner        bool     `json:"senderIsOwner"`
	AgentID        string   `json:"agentId"`
	SessionKey     string   `json:"sessionKey"`
	RunID          string   `json:"runId"`
	Binding        *binding `json:"pluginBinding"`
}

// claim gives a message to the plugin that its conversation is bound to. While that is loaded, no model gets it.
func (h *Hub) claim(ctx context.Context, t *agent.Turn) (reply string, handled bool, err error) {
	r := t.Route
	if r.Channel == "" {
		return "", false, nil
	}
	b, err := h.bindingOf(ctx, r)
	if b == nil || !slices.ContainsFunc(h.kit.Plugins().Plugins(), func(p *host.Plugin) bool { return p.ID == b.PluginID }) {
		return "", false, err
	}
	event := claimEvent{
		Content: t.Message, Body: t.Message, Channel: r.Channel, ChannelID: r.Channel, AccountID: r.AccountID, ConversationID: r.ConversationID,
		ThreadID: r.ThreadID, MessageID: r.MessageID, ReplyToID: r.ReplyToID, SenderID: t.Requester.SenderID, SenderName: r.SenderName,
		IsGroup: r.Group, Authorized: t.Authorized, IsOwner: t.Requester.IsOwner, AgentID: t.AgentID, SessionKey: t.SessionKey, RunID: t.RunID, Binding: b,
	}
	var claim hooks.Claim
	if err := t.Commit(ctx); err != nil {
		return "", true, err
	} else if _, err := h.kit.Hooks().RunOf(ctx, b.PluginID, hooks.InboundClaim, event, event, &claim); err != nil {
		return "", true, err
	} else if !claim.Handled {
		return "This conversation is bound to plugin " + b.PluginID + ", which did not take the message. " + b.DetachHint, true, nil
	}
	_, err = t.Send(ctx, agent.Final, claim.Reply)
	return "", true, err
}
