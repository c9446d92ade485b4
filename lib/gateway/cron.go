package gateway

import (
	"context"
	"log"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/cron"
	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
)

// EventCron carries a [cron.Event].
const EventCron = "cron"

// cronFeature runs scheduled turns. Features that come after it find the scheduler in g.cron.
func (g *Gateway) cronFeature(cfg *config.Config) (feature, error) {
	settings, err := cron.SettingsOf(cfg)
	if err != nil {
		return feature{}, err
	}
	turns := cron.Turns{
		Agent: g.agent, Sessions: g.sessions, Events: g.kit.SystemEvents(), Plugins: g.kit.Plugins(),
		Connected: g.channels.Connected, LastRoute: g.channels.LastRoute,
	}
	if g.cron, err = cron.Open(settings, cron.Options{StateDir: string(g.options.State), Execute: turns.Execute, Changed: g.cronChanged}); err != nil {
		return feature{}, err
	}
	g.cron.Offer(g.kit.Plugins())
	replaced := make(chan struct{}, 1)
	return feature{
		methods: map[string]method{
			"cron.status": {auth.ScopeRead, typed(g.cronStatus)},
			"cron.list":   {auth.ScopeRead, typed(g.listJobs)},
			"cron.get":    {auth.ScopeRead, typed(g.getJob)},
			"cron.runs":   {auth.ScopeRead, typed(g.listJobRuns)},
			"cron.add":    {auth.ScopeAdmin, g.addJob},
			"cron.update": {auth.ScopeAdmin, typed(g.updateJob)},
			"cron.remove": {auth.ScopeAdmin, typed(g.removeJob)},
			"cron.run":    {auth.ScopeAdmin, typed(g.runJob)},
		},
		events: map[string]string{EventCron: auth.ScopeRead},
		reload: func(cfg *config.Config) (func(), error) {
			next, err := cron.SettingsOf(cfg)
			return func() {
				if err := g.cron.Configure(next); err != nil {
					log.Printf("apply the schedules of the configuration: %v", err)
				}
				if !next.Same(settings) && len(replaced) == 0 { // reloads come one at a time
					replaced <- struct{}{}
				}
				settings = next
			}, err
		},
		run: func(ctx context.Context) {
			go g.announceSchedulers(ctx, replaced)
			g.cron.Serve(ctx)
		},
		close: func() {
			if err := g.cron.Close(); err != nil {
				log.Print(err)
			}
		},
	}, nil
}

// announceSchedulers fires cron_reconciled at the start, and for each reload of more than plugins.
func (g *Gateway) announceSchedulers(ctx context.Context, replaced <-chan struct{}) {
	for reason := "startup"; ctx.Err() == nil; reason = "reload" {
		snapshot, supersede := context.WithCancel(ctx)
		g.cron.Reconciled(snapshot, g.kit.Hooks(), reason, g.cronScope())
		select {
		case <-replaced:
		case <-ctx.Done():
		}
		supersede()
	}
}

func (g *Gateway) cronScope() gatewayScope { return gatewayScope{g.Bound.Port(), g.kit.Workspace()} }

func (g *Gateway) cronChanged(event cron.Event) {
	g.broadcast(EventCron, event)
	if runner := g.kit.Hooks(); runner.Has(hooks.CronChanged) {
		runner.Post(context.Background(), hooks.CronChanged, event, g.cronScope())
	}
}

// JobParams is the params of the methods on one job.
type JobParams struct {
	cron.Ref
	Patch    jsonrpc.Raw `json:"patch,omitzero"`
	Revision string      `json:"expectedConfigRevision,omitzero"`
	Mode     string      `json:"mode,omitzero"`
}

func (g *Gateway) cronStatus(context.Context, *client, none) (cron.Summary, error) {
	return g.cron.Summary(), nil
}

func (g *Gateway) listJobs(_ context.Context, _ *client, q cron.JobQuery) (cron.JobPage, error) {
	return g.cron.List(q), nil
}

func (g *Gateway) getJob(_ context.Context, _ *client, p JobParams) (cron.Job, error) {
	return g.cron.Get(p.Job())
}

func (g *Gateway) listJobRuns(ctx context.Context, _ *client, q cron.RunQuery) (cron.RunPage, error) {
	return g.cron.Runs(ctx, q)
}

func (g *Gateway) addJob(_ context.Context, _ *client, params []byte) (any, error) {
	return g.cron.AddJSON(params)
}

func (g *Gateway) updateJob(_ context.Context, _ *client, p JobParams) (cron.Job, error) {
	return g.cron.Update(p.Job(), p.Patch, p.Revision)
}

func (g *Gateway) removeJob(_ context.Context, _ *client, p JobParams) (cron.Removed, error) {
	return cron.Removed{OK: true, Removed: true}, g.cron.RemoveID(p.Job())
}

func (g *Gateway) runJob(_ context.Context, _ *client, p JobParams) (cron.Started, error) {
	return g.cron.RunNow(p.Job(), p.Mode)
}
