package gateway

import (
	"context"
	"log"
	"maps"
	"slices"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/lease"
	"ockit/lib/nodes"
)

// leaseMethods are OpenClaw's methods on environments, of which we list only the leased ones.
type leaseMethods struct {
	g      *Gateway
	leases *lease.Manager
}

// leaseFeature keeps the machines of worker providers.
func (g *Gateway) leaseFeature(cfg *config.Config) (feature, error) {
	if _, err := lease.ProfilesOf(cfg); err != nil {
		return feature{}, err
	}
	leases, err := lease.Open(lease.Options{StateDir: string(g.options.State), Plugins: g.kit.Plugins(), Unpair: g.unpairNode})
	if err != nil {
		return feature{}, err
	}
	m := leaseMethods{g, leases}
	return feature{
		methods: map[string]method{
			"environments.list":    {auth.ScopeRead, typed(m.list)},
			"environments.status":  {auth.ScopeRead, typed(m.status)},
			"environments.inspect": {auth.ScopeAdmin, typed(m.inspect)},
			"environments.create":  {auth.ScopeAdmin, typed(m.create)},
			"environments.destroy": {auth.ScopeAdmin, typed(m.destroy)},
			"environments.ssh":     {auth.ScopeAdmin, typed(m.access)},
		},
		reload: func(cfg *config.Config) (func(), error) {
			_, err := lease.ProfilesOf(cfg)
			return leases.Reconcile, err // a provider that was missing may be back
		},
		run: func(ctx context.Context) {
			leases.Reconcile()
			<-ctx.Done()
			leases.Stop()
		},
		close: func() {
			if err := leases.Close(); err != nil {
				log.Print(err)
			}
		},
	}, nil
}

func (g *Gateway) unpairNode(id string) error {
	isNode := func(d nodes.Paired) bool { return d.DeviceID == id && slices.Contains(d.Roles, auth.RoleNode) }
	if !slices.ContainsFunc(g.nodes.Devices().Paired, isNode) {
		return nil
	}
	return g.nodes.Revoke(id, auth.RoleNode)
}

// LeaseParams is the params of the methods on one lease.
type LeaseParams struct {
	ID             string `json:"environmentId,omitzero"`
	ProfileID      string `json:"profileId,omitzero"`
	IdempotencyKey string `json:"idempotencyKey,omitzero"`
	Force          bool   `json:"force,omitzero"`
}

// LeaseList is the answer to environments.list.
type LeaseList struct {
	Environments []lease.Summary `json:"environments"`
	Profiles     []profileInfo   `json:"profiles"`
}

type profileInfo struct {
	ID         string `json:"id"`
	ProviderID string `json:"providerId"`
}

func (m leaseMethods) list(context.Context, *client, none) (list LeaseList, err error) {
	for _, l := range m.leases.List() {
		list.Environments = append(list.Environments, l.Summary())
	}
	profiles, err := lease.ProfilesOf(m.g.current.Load().config)
	for _, id := range slices.Sorted(maps.Keys(profiles)) {
		list.Profiles = append(list.Profiles, profileInfo{id, profiles[id].Provider})
	}
	return list, err
}

func summarize(l lease.Lease, err error) (lease.Summary, error) { return l.Summary(), err }

func (m leaseMethods) status(_ context.Context, _ *client, p LeaseParams) (lease.Summary, error) {
	return summarize(m.leases.Get(p.ID))
}

func (m leaseMethods) inspect(ctx context.Context, _ *client, p LeaseParams) (lease.Summary, error) {
	return summarize(m.leases.Refresh(ctx, p.ID))
}

func (m leaseMethods) create(ctx context.Context, _ *client, p LeaseParams) (lease.Summary, error) {
	profiles, err := lease.ProfilesOf(m.g.current.Load().config)
	if err != nil {
		return lease.Summary{}, err
	}
	return summarize(m.leases.Create(ctx, profiles, p.ProfileID, p.IdempotencyKey))
}

func (m leaseMethods) destroy(ctx context.Context, _ *client, p LeaseParams) (lease.Summary, error) {
	return summarize(m.leases.Destroy(ctx, p.ID, p.Force))
}

func (m leaseMethods) access(ctx context.Context, _ *client, p LeaseParams) (lease.Access, error) {
	return m.leases.Access(ctx, m.g.current.Load().config, p.ID)
}
