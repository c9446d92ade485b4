package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/session"
	"ockit/lib/wire"
)

const discussionTimeout = 30 * time.Second

// discussionFeature lets operators find a session's conversation in a team chat, through a plugin.
func (g *Gateway) discussionFeature(*config.Config) (feature, error) {
	return feature{methods: map[string]method{
		"session.discussion.info": {auth.ScopeRead, g.discuss("info")},
		"session.discussion.open": {auth.ScopeWrite, g.discuss("open")},
	}}, nil
}

type discussed struct {
	SessionKey string `json:"sessionKey"`
	AgentID    string `json:"agentId"`
}

type discussion struct {
	State    string `json:"state"`
	EmbedURL string `json:"embedUrl,omitzero"`
	OpenURL  string `json:"openUrl,omitzero"`
}

// discuss calls a function of the provider. Each that is registered replaces the one before.
func (g *Gateway) discuss(operation string) handler {
	return typed(func(ctx context.Context, _ *client, s discussed) (found discussion, err error) {
		if strings.TrimSpace(s.SessionKey) == "" {
			return found, wire.Invalid("sessionKey is required")
		} else if s.AgentID, s.SessionKey, err = session.Resolve(g.current.Load().config, s.AgentID, s.SessionKey); err != nil {
			return found, wire.Invalid("%v", err)
		}
		providers := g.kit.Plugins().Registrations("registerSessionDiscussionProvider")
		if len(providers) == 0 {
			return discussion{State: "none"}, nil
		}
		ctx, cancel := context.WithTimeoutCause(ctx, discussionTimeout, errors.New("the discussion provider did not answer"))
		defer cancel()
		result, err := providers[len(providers)-1].Args.At(0).Get(operation).Func().Call(ctx, s)
		if err != nil {
			return found, wire.Unavailable("%v", err)
		}
		if result.Decode(&found) != nil || !slices.Contains([]string{"none", "available", "open"}, found.State) {
			return found, wire.Unavailable("invalid session.discussion.%s result: state must be none, available or open, and the URLs text", operation)
		}
		return found, nil
	})
}
