package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/google/uuid"

	"ockit/lib/config"
	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
)

// Offer gives plugins scheduleSessionTurn, unscheduleSessionTurnsByTag and ctx.getCron.
func (s *Scheduler) Offer(h *host.Host) {
	h.Serve("scheduleSessionTurn", host.Method{Run: s.scheduleTurn})
	h.Serve("unscheduleSessionTurnsByTag", host.Method{Run: s.unscheduleTurns})
	for _, kind := range []string{"service", string(hooks.GatewayStart)} {
		h.Extend(kind, func(_ context.Context, p *host.Plugin, _ jsonrpc.Raw) host.Members { return s.scope(p.Life()) })
	}
	h.Extend(string(hooks.CronChanged), func(ctx context.Context, _ *host.Plugin, _ jsonrpc.Raw) host.Members { return s.scope(ctx) })
	h.Extend(string(hooks.CronReconciled), func(ctx context.Context, _ *host.Plugin, _ jsonrpc.Raw) host.Members {
		snapshot := ctx.Value(snapshotKey{}).(context.Context)
		scope := s.scope(snapshot)
		scope["abortSignal"] = host.Signal{Until: snapshot}
		return scope
	})
}

type snapshotKey struct{}

type reconciledEvent struct {
	Reason  string `json:"reason"`
	Enabled bool   `json:"enabled"`
}

// Reconciled fires cron_reconciled, for the reason "startup" or "reload". The handlers' abortSignal fires when
// snapshot ends, which it must before the next call.
func (s *Scheduler) Reconciled(snapshot context.Context, runner *hooks.Runner, reason string, scope any) {
	if runner.Has(hooks.CronReconciled) {
		runner.Post(context.WithValue(snapshot, snapshotKey{}, snapshot), hooks.CronReconciled, reconciledEvent{reason, s.Summary().Enabled}, scope)
	}
}

// scope returns getCron, whose scheduler works until life ends.
func (s *Scheduler) scope(life context.Context) host.Members {
	method := func(run func(host.Args) (any, error)) host.Callback {
		return host.Callback{Until: life, Run: func(_ context.Context, args host.Args) (any, error) { return run(args) }}
	}
	return host.Members{"getCron": host.Constant(host.Members{
		"isEnabled": method(func(host.Args) (any, error) { return s.Summary().Enabled, nil }),
		"list": method(func(args host.Args) (any, error) {
			var q JobQuery
			err := args.Decode(&q)
			jobs, _ := s.Select(q)
			return jobs, err
		}),
		"add": method(func(args host.Args) (any, error) { return s.AddJSON(args.At(0).JSON) }),
		"update": method(func(args host.Args) (any, error) {
			return s.Update(jsonrpc.Text(args.At(0).JSON), args.At(1).JSON, "")
		}),
		"remove": method(func(args host.Args) (any, error) {
			id := jsonrpc.Text(args.At(0).JSON)
			count, err := s.Remove(func(job Job) bool { return job.ID == id })
			return Removed{true, count > 0}, err
		}),
		// It removes what was left under another store's path, and we have only ever had one.
		"removeStaleJobFamily": method(func(host.Args) (any, error) { return 0, nil }),
	})}
}

// Removed is the answer to cron.remove.
type Removed struct {
	OK      bool `json:"ok"`
	Removed bool `json:"removed"`
}

// AddJSON is cron.add, which answers with an Added if the job has a declaration key, and else with the Job.
func (s *Scheduler) AddJSON(params []byte) (any, error) {
	spec, err := ParseSpec(params)
	if err != nil {
		return nil, err
	}
	added, err := s.Add(spec, Owner{})
	if spec.DeclarationKey == "" {
		return added.Job, err
	}
	return added, err
}

// turnParams is the argument of scheduleSessionTurn, and in part that of unscheduleSessionTurnsByTag.
type turnParams struct {
	SessionKey     string      `json:"sessionKey"`
	AgentID        string      `json:"agentId"`
	Message        string      `json:"message"`
	Name           string      `json:"name"`
	Tag            string      `json:"tag"`
	DeliveryMode   string      `json:"deliveryMode"`
	DeleteAfterRun *bool       `json:"deleteAfterRun"`
	At             jsonrpc.Raw `json:"at"` // text, a Date or milliseconds
	DelayMs        *float64    `json:"delayMs"`
	Cron           string      `json:"cron"`
	TZ             string      `json:"tz"`
}

// TurnHandle is the result of scheduleSessionTurn.
type TurnHandle struct {
	ID         string `json:"id"`
	PluginID   string `json:"pluginId"`
	SessionKey string `json:"sessionKey"`
	Kind       string `json:"kind"`
}

// scheduleTurn answers a request that it refuses with undefined, as OpenClaw does.
func (s *Scheduler) scheduleTurn(_ context.Context, p *host.Plugin, args host.Args) (handle any, _ error) {
	var params turnParams
	var added Added
	err := args.Decode(&params)
	if err == nil {
		added, err = s.addTurn(p, params)
	}
	if err != nil {
		log.Printf("plugin %s: scheduleSessionTurn: %v", p.ID, err)
	} else {
		handle = TurnHandle{added.Job.ID, p.ID, params.SessionKey, "session-turn"}
	}
	return handle, nil
}

func (s *Scheduler) addTurn(caller *host.Plugin, p turnParams) (Added, error) {
	tag := strings.TrimSpace(p.Tag)
	schedule, err := p.schedule()
	switch {
	case err != nil:
		return Added{}, err
	case !caller.MayConverse():
		return Added{}, fmt.Errorf("it needs plugins.entries.%s.hooks.allowConversationAccess", caller.ID)
	case !caller.MayInject():
		return Added{}, errors.New("its hooks.allowPromptInjection is false")
	case strings.TrimSpace(p.SessionKey) == "":
		return Added{}, errors.New("it needs a sessionKey")
	case strings.Contains(tag, ":"):
		return Added{}, errors.New(`a tag cannot hold ":"`)
	case schedule.Kind == Cron && p.DeleteAfterRun != nil && *p.DeleteAfterRun:
		return Added{}, errors.New("deleteAfterRun needs a one-shot schedule")
	}
	_, key, err := session.Resolve(s.config(), p.AgentID, p.SessionKey)
	if err != nil {
		return Added{}, err
	}
	name := "plugin:" + caller.ID
	if tag != "" {
		name += ":tag:" + tag
	}
	return s.Add(Spec{
		Name: name + ":" + key + ":" + cmp.Or(p.Name, uuid.NewString()), Schedule: schedule, DeleteAfterRun: p.DeleteAfterRun,
		SessionTarget: InSession + key, Payload: Payload{Kind: AgentTurn, Message: p.Message}, Delivery: Delivery{Mode: cmp.Or(p.DeliveryMode, "announce")},
	}, Owner{caller.ID, tag})
}

func (p turnParams) schedule() (Schedule, error) {
	var ms float64
	switch {
	case p.Cron != "":
		return Schedule{Kind: Cron, Expr: p.Cron, TZ: p.TZ}, nil
	case p.DelayMs != nil && *p.DelayMs >= 0:
		ms = float64(time.Now().UnixMilli()) + *p.DelayMs
	case p.At.Kind() == '"':
		return Schedule{Kind: At, At: jsonrpc.Text(p.At)}, nil
	case p.At.Kind() != '0' || jscompat.Parse(p.At, &ms) != nil:
		return Schedule{}, errors.New("it needs one of cron, at and a delayMs that is not negative")
	}
	if ms < 0 || ms > maxMs {
		return Schedule{}, errors.New("its time is out of range")
	}
	return Once(time.UnixMilli(int64(ms))), nil
}

type untagged struct {
	Removed int `json:"removed"`
	Failed  int `json:"failed"`
}

// unscheduleTurns reaches only the caller's own jobs, in one session.
func (s *Scheduler) unscheduleTurns(_ context.Context, p *host.Plugin, args host.Args) (any, error) {
	var params turnParams
	if err := args.Decode(&params); err != nil {
		return nil, err
	}
	_, key, err := session.Resolve(s.config(), params.AgentID, params.SessionKey)
	owner := Owner{p.ID, strings.TrimSpace(params.Tag)}
	if owner.Tag == "" || params.SessionKey == "" || err != nil {
		return untagged{}, nil //nolint:nilerr // no job can be in such a session
	}
	var result untagged
	if result.Removed, err = s.Remove(func(job Job) bool { return job.Owner == owner && job.SessionTarget == InSession+key }); err != nil {
		log.Printf("plugin %s: unscheduleSessionTurnsByTag: %v", p.ID, err)
		result.Failed = 1
	}
	return result, nil
}

func (s *Scheduler) config() *config.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settings.config
}
