package channel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
)

// Settings are the keys of openclaw.json on channels that the gateway itself acts on.
type Settings struct {
	Commands struct {
		Text      *bool           `json:"text"`
		Owners    []ID            `json:"ownerAllowFrom"`
		AllowFrom map[string][]ID `json:"allowFrom"`
	} `json:"commands"`
	Session struct {
		DMScope    string      `json:"dmScope"`
		GroupScope string      `json:"groupScope"`
		SendPolicy jsonrpc.Raw `json:"sendPolicy"`
	} `json:"session"`
	Bindings []agentBinding `json:"bindings"`

	config *config.Config
}

// SettingsOf reads and checks them.
func SettingsOf(cfg *config.Config) (*Settings, error) {
	s := &Settings{config: cfg}
	if err := cfg.Decode(s); err != nil {
		return nil, err
	}
	if !slices.Contains(dmScopes(), cmp.Or(s.Session.DMScope, "main")) {
		return nil, fmt.Errorf("%s: session.dmScope must be one of: %s", cfg.Path, strings.Join(dmScopes(), ", "))
	}
	return s, nil
}

// settings returns those in force, which it reads once for each configuration.
func (h *Hub) settings() (*Settings, error) {
	cfg := h.runner.Config()
	if known := h.known.Load(); known != nil && known.config == cfg {
		return known, nil
	}
	s, err := SettingsOf(cfg)
	h.known.Store(s)
	return s, err
}

// unenforced returns an error if the settings restrict a channel in a way that we cannot.
func (s *Settings) unenforced(channel string) error {
	if s.Session.SendPolicy != nil {
		return fmt.Errorf("channel %s is closed, because oc-gateway cannot enforce session.sendPolicy", channel)
	}
	own, _ := s.config.Lookup("channels." + channel)
	if path := toolRule("channels."+channel, jsonrpc.Encode(own)); path != "" {
		return fmt.Errorf("channel %s is closed, because oc-gateway cannot enforce %s: bind the conversation to an agent with those tools", channel, path)
	}
	return nil
}

// toolRule returns the path of a tool policy below a value, or "".
func toolRule(path string, value jsonrpc.Raw) string {
	for key, member := range jsonrpc.Members(value) {
		restricts := jsonrpc.Get(member, "allow") != nil || jsonrpc.Get(member, "deny") != nil
		if key == "toolsBySender" || key == "tools" && restricts {
			return path + "." + key
		} else if found := toolRule(path+"."+key, member); found != "" {
			return found
		}
	}
	return ""
}

// isOwner wants the channel in the entry, since two services may give one id to different people.
func (s *Settings) isOwner(channel, sender string) bool {
	return sender != "" && slices.Contains(s.Commands.Owners, ID(channel+":"+sender))
}

// mayCommand takes the channel's own verdict only where commands.allowFrom gives none.
func (s *Settings) mayCommand(channel, sender string, channelAllows bool) bool {
	if s.Commands.Text != nil && !*s.Commands.Text {
		return false
	} else if s.Commands.AllowFrom == nil {
		return channelAllows || s.isOwner(channel, sender)
	}
	allowed, found := s.Commands.AllowFrom[channel]
	if !found {
		allowed = s.Commands.AllowFrom["*"]
	}
	return slices.ContainsFunc(allowed, func(id ID) bool {
		return id == "*" || sender != "" && (id == ID(sender) || id == ID(channel+":"+sender))
	})
}
