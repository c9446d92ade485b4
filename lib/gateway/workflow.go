package gateway

import (
	"cmp"
	"context"
	"errors"
	"log"
	"strings"

	"ockit/lib/agent"
	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/cron"
	"ockit/lib/jsonrpc"
	"ockit/lib/wire"
	"ockit/lib/workflow"
)

const defaultSessions, maxSessions = 200, 5000

// workflowFeature has the methods on sessions and on what plugins keep in them. It comes after cronFeature.
func (g *Gateway) workflowFeature(*config.Config) (feature, error) {
	g.flow = workflow.New(workflow.Options{
		Plugins: g.kit.Plugins(), Hooks: g.kit.Hooks(), Sessions: g.sessions, Runner: g.agent,
		Broadcast: func(e agent.Event) { g.broadcast(EventAgent, e) },
	})
	g.flow.Cleanups = append(g.flow.Cleanups, g.unschedule)
	return feature{
		methods: map[string]method{
			"sessions.list":          {auth.ScopeRead, typed(g.listSessions)},
			"sessions.describe":      {auth.ScopeRead, typed(g.describeSession)},
			"sessions.delete":        {auth.ScopeAdmin, typed(g.deleteSession)},
			"sessions.pluginPatch":   {auth.ScopeAdmin, typed(g.patchSession)},
			"plugins.sessionActions": {auth.ScopeRead, typed(g.listActions)},
			"plugins.sessionAction":  {anyone, typed(g.runAction)}, // each action names its own scopes
		},
		close: g.flow.Close,
	}, nil
}

// unschedule removes the turns that plugins have scheduled, when their session or their plugin ends for good.
func (g *Gateway) unschedule(_ context.Context, c workflow.Cleanup) {
	if c.Reason == workflow.Restart {
		return
	}
	_, err := g.cron.Remove(func(job cron.Job) bool {
		return job.PluginID != "" && (job.PluginID == c.PluginID || job.SessionTarget == cron.InSession+c.SessionKey)
	})
	if err != nil {
		log.Printf("remove scheduled turns after a %s: %v", c.Reason, err)
	}
}

// flowError gives a wrong request its code on the wire.
func flowError(err error) error {
	if errors.Is(err, workflow.ErrInvalid) {
		return wire.Invalid("%s", strings.TrimPrefix(err.Error(), workflow.ErrInvalid.Error()+": "))
	}
	return err
}

type sessionParams struct {
	Key     string `json:"key"`
	AgentID string `json:"agentId"`
	Limit   int    `json:"limit"`
}

type sessionList struct {
	Count    int            `json:"count"`
	Sessions []workflow.Row `json:"sessions"`
}

func (g *Gateway) listSessions(ctx context.Context, _ *client, p sessionParams) (sessionList, error) {
	rows, err := g.flow.Rows(ctx, p.AgentID, min(cmp.Or(max(p.Limit, 0), defaultSessions), maxSessions))
	return sessionList{len(rows), rows}, flowError(err)
}

type sessionDescription struct {
	Session *workflow.Row `json:"session"`
}

func (g *Gateway) describeSession(ctx context.Context, _ *client, p sessionParams) (sessionDescription, error) {
	row, err := g.flow.Row(ctx, p.AgentID, p.Key)
	return sessionDescription{row}, flowError(err)
}

type sessionChange struct {
	OK      bool        `json:"ok"`
	Key     string      `json:"key"`
	Deleted *bool       `json:"deleted,omitzero"`
	Value   jsonrpc.Raw `json:"value,omitzero"`
}

func (g *Gateway) deleteSession(ctx context.Context, _ *client, p sessionParams) (sessionChange, error) {
	key, deleted, err := g.flow.Delete(ctx, p.AgentID, p.Key)
	return sessionChange{OK: true, Key: key, Deleted: &deleted}, flowError(err)
}

func (g *Gateway) patchSession(ctx context.Context, _ *client, p workflow.Patch) (sessionChange, error) {
	key, err := g.flow.Patch(ctx, p)
	return sessionChange{OK: true, Key: key, Value: p.Value}, flowError(err)
}

type actionList struct {
	Actions []workflow.Action `json:"actions"`
}

func (g *Gateway) listActions(_ context.Context, c *client, _ none) (actionList, error) {
	return actionList{g.flow.Actions(c.scopes)}, nil
}

func (g *Gateway) runAction(ctx context.Context, c *client, call workflow.ActionCall) (workflow.ActionResult, error) {
	if c.role != auth.RoleOperator {
		return workflow.ActionResult{}, wire.Invalid("unauthorized role: %s", c.role)
	}
	result, err := g.flow.Act(ctx, call, workflow.Client{ConnID: c.connID, Scopes: c.scopes})
	return result, flowError(err)
}
