package gateway

import (
	"context"
	"slices"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/hooks"
	"ockit/lib/tools"
)

const (
	// eventToolCall goes only to the operators that connected with capToolCalls, since there is one for each call.
	eventToolCall = "tools.called"
	capToolCalls  = "tool-calls"
)

// gatewayScope is the context of gateway_start and gateway_stop.
type gatewayScope struct {
	Port         uint16 `json:"port"`
	WorkspaceDir string `json:"workspaceDir,omitzero"`
}

// hookFeature fires the gateway's own hooks, and shows the recent calls. It must close before the plugins do.
func (g *Gateway) hookFeature(*config.Config) (feature, error) {
	runner, started := g.kit.Hooks(), false
	scope := func() gatewayScope { return gatewayScope{g.Bound.Port(), g.kit.Workspace()} }
	g.kit.Recent().Announce = func(r tools.Record) {
		g.broadcastTo(func(c *client) bool { return slices.Contains(c.caps, capToolCalls) }, eventToolCall, r)
	}
	return feature{
		methods: map[string]method{"tools.recent": {auth.ScopeRead, typed(g.recentCalls)}},
		events:  map[string]string{eventToolCall: auth.ScopeRead},
		run: func(ctx context.Context) {
			started = true
			runner.Notify(ctx, hooks.GatewayStart, gatewayScope{Port: g.Bound.Port()}, scope())
		},
		close: func() {
			if runner.Close(); started {
				runner.Notify(context.Background(), hooks.GatewayStop, stopEvent{"gateway stopping"}, scope())
			}
		},
	}, nil
}

type stopEvent struct {
	Reason string `json:"reason"`
}

type (
	recentParams struct {
		After int64 `json:"after"`
	}
	recentList struct {
		Calls []tools.Record `json:"calls"`
	}
)

func (g *Gateway) recentCalls(_ context.Context, _ *client, p recentParams) (recentList, error) {
	return recentList{g.kit.Recent().After(p.After)}, nil
}

// requester is what the connection has proved. Only a device's signature tells one operator from another.
func (c *client) requester() tools.Requester {
	r := tools.Requester{IsOwner: c.scopes.Has(auth.ScopeAdmin)}
	if c.deviceID != "" {
		r.Channel, r.SenderID = "gateway", c.deviceID
	}
	return r
}
