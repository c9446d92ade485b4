package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"ockit/lib/agent"
	"ockit/lib/config"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/sysevent"
	"ockit/lib/session"
)

const (
	// usualTimeoutSeconds ends a turn whose job sets no limit.
	usualTimeoutSeconds = 60 * 60
	// maxEventBytes is the limit of package sysevent.
	maxEventBytes = 16 << 10
	// isolatedKeys matches what Job.session makes, and no key that a person would choose.
	isolatedKeys = "agent:*:cron:????????-????-????-????-????????????:run:*"
)

// Turns does what jobs ask for. Its Execute is the gateway's Executor.
type Turns struct {
	Agent    *agent.Runner
	Sessions *session.Store
	Events   *sysevent.Queue
	Plugins  *host.Host
	// Connected reports whether a channel can be sent to.
	Connected func(channel string) bool
	// LastRoute returns the conversation from which a session last had a message, or zero.
	LastRoute func(ctx context.Context, sessionKey string) (agent.Route, error)
}

// Execute runs a job's turn as a durable one under the id of the run, so a resumed run finds it and does not repeat it.
func (t Turns) Execute(ctx context.Context, cfg *config.Config, run Run) Result {
	result, err := t.execute(ctx, cfg, run)
	if err != nil {
		return Result{Status: Failed, Error: err.Error()}
	}
	if retention, _ := retentionOf(cfg); retention > 0 && run.Job.SessionTarget == Isolated { // SettingsOf has checked it
		if err := t.Sessions.Forget(ctx, isolatedKeys, time.Now().Add(-retention)); err != nil {
			log.Printf("delete the sessions of old runs: %v", err)
		}
	}
	return result
}

func (t Turns) execute(ctx context.Context, cfg *config.Config, run Run) (Result, error) {
	job := &run.Job
	agentID, key, err := job.session(cfg, run.ID)
	if err != nil {
		return Result{}, err
	}
	keys, _, err := keysOf(cfg, agentID)
	if err != nil {
		return Result{}, err
	}
	if job.Payload.Kind == SystemEvent && (job.WakeMode == WakeLater || !keys.hasModel()) {
		_, err := t.Events.Add(job.Payload.Text, sysevent.Options{SessionKey: key, ContextKey: "cron:" + job.ID})
		return Result{Status: OK, Summary: job.Payload.Text, SessionKey: key, DeliveryStatus: "not-requested"}, err
	}
	if reason := t.reasonToSkip(run, &keys); reason != nil {
		return Result{Status: Skipped, Error: reason.Error()}, nil //nolint:nilerr // a skipped run has not failed
	}
	request := requestOf(run, agentID, key)
	if job.Delivery.Mode == "announce" && job.Delivery.To == "" {
		if request.Route, err = t.LastRoute(ctx, key); err != nil {
			return Result{}, err
		}
	} else if name := request.Route.Channel; name != "" && !t.Connected(name) {
		return Result{}, fmt.Errorf("no channel %q is connected", name)
	}
	turn, err := t.Agent.Start(request, nil)
	if err != nil {
		return Result{}, err
	}
	select {
	case <-turn.Done():
		return resultOf(turn.Wait(), request.Route), nil
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
}

func (t Turns) reasonToSkip(run Run, keys *agentKeys) error {
	owner := run.Job.PluginID
	if owner != "" && !slices.ContainsFunc(t.Plugins.Plugins(), func(p *host.Plugin) bool { return p.ID == owner }) {
		return fmt.Errorf("its plugin %s is not loaded", owner)
	}
	if run.Job.Payload.Kind == Heartbeat && run.SlotMs != 0 {
		if awake, err := keys.awake(time.UnixMilli(run.Job.State.RunningAtMs)); !awake {
			return cmp.Or(err, errors.New("quiet-hours"))
		}
	}
	return nil
}

// requestOf has no requester, so the turn gets no server that is scoped to one.
func requestOf(run Run, agentID, key string) agent.Request {
	p := run.Job.Payload
	request := agent.Request{
		RunID: run.ID, JobID: run.Job.ID, Durable: true, Trigger: agent.ByCron, AgentID: agentID, SessionKey: key,
		Message: cmp.Or(p.Message, p.Text), Route: run.Job.Delivery.route(), Model: p.Model, Thinking: p.Thinking,
		TimeoutSeconds: *cmp.Or(p.TimeoutSeconds, new(usualTimeoutSeconds)),
	}
	if p.Kind == Heartbeat {
		request.Trigger = agent.ByHeartbeat
	}
	if !slices.Contains(p.ToolsAllow, "*") {
		request.ToolsAllow = p.ToolsAllow
	}
	return request
}

func resultOf(o agent.Outcome, route agent.Route) Result {
	r := Result{
		Status: OK, Summary: o.Text, DeliveryStatus: "not-requested",
		SessionKey: o.SessionKey, SessionID: o.SessionID, Provider: o.Provider, Model: o.Model,
	}
	switch sent := route.Channel != "" && o.Text != ""; {
	case sent && o.Status == agent.OK:
		r.DeliveryStatus = "delivered"
	case sent: // the work is done, and must not be tried again
		r.DeliveryStatus, r.DeliveryError = "not-delivered", o.Error
	case o.Status == agent.Aborted:
		r.Status, r.Error = Skipped, o.Error
	case o.Status != agent.OK:
		r.Status, r.Error = Failed, o.Error
	}
	return r
}
