package channel

import (
	"cmp"
	"errors"
	"strings"

	"ockit/lib/agent"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/tools"
)

// message is an inbound one, with the keys of OpenClaw's MsgContext.
type message struct {
	Body         string `json:"Body"`
	BodyForAgent string `json:"BodyForAgent,omitzero"`
	RawBody      string `json:"RawBody,omitzero"`
	CommandBody  string `json:"CommandBody,omitzero"`

	OriginatingChannel string `json:"OriginatingChannel,omitzero"`
	Provider           string `json:"Provider,omitzero"`
	AccountID          string `json:"AccountId,omitzero"`
	ChatType           string `json:"ChatType,omitzero"`
	From               ID     `json:"From,omitzero"`
	To                 ID     `json:"To,omitzero"`
	OriginatingTo      ID     `json:"OriginatingTo,omitzero"`
	ThreadID           ID     `json:"MessageThreadId,omitzero"`
	MessageID          ID     `json:"MessageSid,omitzero"`
	ReplyToID          ID     `json:"ReplyToId,omitzero"`

	SenderID   ID       `json:"SenderId,omitzero"`
	SenderName string   `json:"SenderName,omitzero"`
	Roles      []string `json:"MemberRoleIds,omitzero"`

	AgentID    string `json:"AgentId,omitzero"`
	SessionKey string `json:"SessionKey,omitzero"`

	CommandAuthorized bool `json:"CommandAuthorized"`
	NoCommands        bool `json:"CommandInterpretationSuppressed,omitzero"`
	ToolPolicy        struct {
		Allow []string `json:"allow,omitzero"`
		Deny  []string `json:"deny,omitzero"`
	} `json:"ConversationToolPolicy,omitzero"`
}

// text is the bare command if it is one, and else what the channel has prepared for a model.
func (m *message) text() string {
	if command := cmp.Or(m.CommandBody, m.RawBody); !m.NoCommands && strings.HasPrefix(strings.TrimSpace(command), "/") {
		return command
	}
	return cmp.Or(m.BodyForAgent, m.RawBody, m.Body)
}

// request returns the turn of a message on a channel.
func (m *message) request(settings *Settings, channel string) (r agent.Request, err error) {
	if err := settings.unenforced(channel); err != nil {
		return r, err
	}
	sender := string(m.SenderID)
	route := agent.Route{
		Channel: channel, AccountID: cmp.Or(m.AccountID, defaultAccount), ConversationID: string(cmp.Or(m.OriginatingTo, m.To, m.From)),
		ThreadID: string(m.ThreadID), MessageID: string(m.MessageID), ReplyToID: string(m.ReplyToID),
		SenderName: m.SenderName, Group: !peer{Kind: m.ChatType}.isDirect(),
	}
	r = agent.Request{
		AgentID: m.AgentID, SessionKey: m.SessionKey, Message: m.text(), Route: route, Durable: true, ToolsAllow: m.ToolPolicy.Allow,
		Requester:  tools.Requester{Channel: channel, AccountID: route.AccountID, SenderID: sender, IsOwner: settings.isOwner(channel, sender), RoleIDs: m.Roles},
		Authorized: !m.NoCommands && settings.mayCommand(channel, sender, m.CommandAuthorized),
	}
	if len(m.ToolPolicy.Deny) > 0 {
		r.ToolsAllow = []string{} // a turn takes only a list of what is allowed
	}
	if route.ConversationID == "" {
		return r, errors.New("the message has no conversation: set OriginatingTo, To or From")
	} else if route.MessageID != "" { // so that a service which sends it again gets no second turn
		r.RunID = "channel:" + jscompat.Hash(jsonrpc.Encode([]string{conversationKey(route), sender, route.MessageID}))
	}
	if r.SessionKey != "" {
		return r, nil
	}
	at := place{Channel: channel, AccountID: route.AccountID, Peer: peer{m.ChatType, ID(route.ConversationID)}}
	if !route.Group {
		at.Peer.ID = cmp.Or(m.SenderID, at.Peer.ID)
	}
	found, err := settings.route(at)
	if r.AgentID, r.SessionKey = found.AgentID, found.SessionKey; route.ThreadID != "" {
		r.SessionKey += ":thread:" + route.ThreadID
	}
	return r, err
}

// messageOf describes a turn's message to a plugin.
func messageOf(t *agent.Turn) message {
	r, kind := t.Route, "direct"
	if r.Group {
		kind = "group"
	}
	return message{
		Body: t.Message, BodyForAgent: t.Message, RawBody: t.Message, CommandBody: t.Message,
		OriginatingChannel: r.Channel, Provider: r.Channel, AccountID: r.AccountID, ChatType: kind,
		From: ID(t.Requester.SenderID), To: ID(r.ConversationID), OriginatingTo: ID(r.ConversationID),
		ThreadID: ID(r.ThreadID), MessageID: ID(r.MessageID), ReplyToID: ID(r.ReplyToID),
		SenderID: ID(t.Requester.SenderID), SenderName: r.SenderName, Roles: t.Requester.RoleIDs,
		AgentID: t.AgentID, SessionKey: t.SessionKey, CommandAuthorized: t.Authorized,
	}
}

func conversationKey(r agent.Route) string {
	return string(jsonrpc.Encode([]string{r.Channel, r.AccountID, r.ConversationID, r.ThreadID}))
}
