package channel

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"ockit/lib/plugin/host"
	"ockit/lib/session"
)

func dmScopes() []string {
	return []string{"main", "per-peer", "per-channel-peer", "per-account-channel-peer"}
}

// peer is the other end of a conversation: a person, a group or a room.
type peer struct {
	Kind string `json:"kind"`
	ID   ID     `json:"id"`
}

func (p peer) isDirect() bool { return p.Kind == "" || p.Kind == "direct" || p.Kind == "dm" }

// is takes a group and a room for one kind, as OpenClaw does.
func (p peer) is(other peer) bool {
	return other.ID != "" && p.isDirect() == other.isDirect() && (p.ID == other.ID || p.ID == "*")
}

// place is where a message was written.
type place struct {
	Channel   string `json:"channel"`
	AccountID string `json:"accountId"`
	Peer      peer   `json:"peer"`
	Parent    peer   `json:"parentPeer"`
	GuildID   ID     `json:"guildId"`
	TeamID    ID     `json:"teamId"`
	Roles     []ID   `json:"memberRoleIds"`
	DMScope   string `json:"dmScope"`
}

// agentBinding is an entry of the key "bindings".
type agentBinding struct {
	AgentID string `json:"agentId"`
	Match   struct {
		Channel   string `json:"channel"`
		AccountID string `json:"accountId"`
		Peer      *peer  `json:"peer"`
		GuildID   ID     `json:"guildId"`
		TeamID    ID     `json:"teamId"`
		Roles     []ID   `json:"roles"`
	} `json:"match"`
}

// tiers are the ways in which a binding can match, the strongest first.
func tiers() []string {
	return []string{
		"binding.peer", "binding.peer.parent", "binding.peer.wildcard", "binding.guild+roles", "binding.guild",
		"binding.team", "binding.account", "binding.channel", "default",
	}
}

// tier returns how a binding matches a place, or "". All of its fields must.
func (b *agentBinding) tier(at place) string {
	m := &b.Match
	hasRole := func(role ID) bool { return slices.Contains(at.Roles, role) }
	switch {
	case !strings.EqualFold(m.Channel, at.Channel),
		m.AccountID != "*" && !strings.EqualFold(cmp.Or(m.AccountID, defaultAccount), at.AccountID),
		m.Peer != nil && !m.Peer.is(at.Peer) && !m.Peer.is(at.Parent),
		m.GuildID != "" && m.GuildID != at.GuildID,
		m.TeamID != "" && m.TeamID != at.TeamID,
		len(m.Roles) > 0 && !slices.ContainsFunc(m.Roles, hasRole):
		return ""
	case m.Peer != nil && m.Peer.ID == "*":
		return "binding.peer.wildcard"
	case m.Peer != nil && m.Peer.is(at.Peer):
		return "binding.peer"
	case m.Peer != nil:
		return "binding.peer.parent"
	case m.GuildID != "" && len(m.Roles) > 0:
		return "binding.guild+roles"
	case m.GuildID != "":
		return "binding.guild"
	case m.TeamID != "":
		return "binding.team"
	case m.AccountID != "*":
		return "binding.account"
	}
	return "binding.channel"
}

// agentRoute is the agent and the session of a place.
type agentRoute struct {
	AgentID        string `json:"agentId"`
	Channel        string `json:"channel"`
	AccountID      string `json:"accountId"`
	DMScope        string `json:"dmScope"`
	SessionKey     string `json:"sessionKey"`
	MainSessionKey string `json:"mainSessionKey"`
	MatchedBy      string `json:"matchedBy"`
}

// route gives each person a session of their own unless told otherwise, so that none reads what another wrote.
func (s *Settings) route(at place) (r agentRoute, err error) {
	at.AccountID = cmp.Or(at.AccountID, defaultAccount)
	r = agentRoute{Channel: at.Channel, AccountID: at.AccountID, DMScope: cmp.Or(at.DMScope, s.Session.DMScope, "per-account-channel-peer"), MatchedBy: "default"}
	for _, b := range s.Bindings {
		if tier := b.tier(at); tier != "" && slices.Index(tiers(), tier) < slices.Index(tiers(), r.MatchedBy) {
			r.AgentID, r.MatchedBy = b.AgentID, tier
		}
	}
	var name []string
	switch id := string(at.Peer.ID); {
	case at.Peer.isDirect() && r.DMScope == "main", !at.Peer.isDirect() && s.Session.GroupScope == "main":
	case id == "":
		return r, errors.New("a route needs the id of its peer")
	case !at.Peer.isDirect():
		name = []string{at.Channel, at.Peer.Kind, id}
	case r.DMScope == "per-peer":
		name = []string{"direct", id}
	case r.DMScope == "per-channel-peer":
		name = []string{at.Channel, "direct", id}
	default:
		name = []string{at.Channel, at.AccountID, "direct", id}
	}
	if r.AgentID, r.MainSessionKey, err = session.Resolve(s.config, r.AgentID, ""); err != nil {
		return r, err
	}
	_, r.SessionKey, err = session.Resolve(s.config, r.AgentID, strings.Join(name, ":"))
	return r, err
}

// resolveRoute is api.runtime.channel.routing.resolveAgentRoute.
func (h *Hub) resolveRoute(_ context.Context, _ *host.Plugin, args host.Args) (any, error) {
	var at place
	if err := args.Decode(&at); err != nil {
		return nil, err
	}
	settings, err := h.settings()
	if err != nil {
		return nil, err
	}
	return settings.route(at)
}
