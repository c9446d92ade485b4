package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

const (
	// queryLimit bounds the calls that neither make nor destroy a machine. Those that do are waited for,
	// because the next call for a lease must not overtake them.
	queryLimit = 2 * time.Minute
	maxTrouble = 1000
)

// The codes of OpenClaw's WorkerProviderError, and of the two errors that its static methods make.
const (
	invalidProfile       = "invalid_profile"
	cleanupComplete      = "cleanup_complete"
	cleanupIndeterminate = "cleanup_indeterminate"
)

// The results of inspect.
const (
	statusActive    = "active"
	statusDormant   = "dormant"
	statusDestroyed = "destroyed"
	statusUnknown   = "unknown"
)

// provider is the argument of registerWorkerProvider.
type provider struct {
	RequiresEnrollment bool      `json:"requiresNodeEnrollment"`
	ResolveAllocation  host.Func `json:"resolveAllocation"`
	Provision          host.Func `json:"provision"`
	Inspect            host.Func `json:"inspect"`
	Renew              host.Func `json:"renew"`
	Destroy            host.Func `json:"destroy"`
	ResolveIdentity    host.Func `json:"resolveSshIdentity"`
}

func (m *Manager) provider(id string) (*provider, error) {
	for _, r := range m.opts.Plugins.Registrations("registerWorkerProvider") {
		if strings.EqualFold(r.Name, strings.TrimSpace(id)) {
			var p provider
			if err := r.Args.Decode(&p); err != nil {
				return nil, fmt.Errorf("the worker provider %q: %w", id, err)
			}
			return &p, nil
		}
	}
	return nil, fmt.Errorf("no plugin has registered the worker provider %q", id)
}

// subject is the argument of the calls on an existing lease.
type subject struct {
	LeaseID string      `json:"leaseId"`
	Profile jsonrpc.Raw `json:"profile"`
	KeyRef  SecretRef   `json:"keyRef,omitzero"`
}

func (l *Lease) subject() subject { return subject{LeaseID: l.LeaseID, Profile: l.Profile} }

func (p *provider) provision(ctx context.Context, l Lease, cancelled host.Signal) (Grant, error) {
	result, err := p.Provision.Call(ctx, l.Profile, l.ID, host.Members{"profileId": l.ProfileID, "signal": cancelled})
	if err != nil {
		return Grant{}, fmt.Errorf("provision: %w", err)
	}
	return parseGrant(result.JSON)
}

func (p *provider) resolveAllocation(ctx context.Context, l Lease) (Grant, error) {
	result, err := query(ctx, "resolveAllocation", p.ResolveAllocation, l.Profile, l.ID)
	grant := allocationOf(result)
	if err == nil && grant.LeaseID == "" {
		err = errors.New("resolveAllocation returned no leaseId")
	}
	return grant, err
}

// inspect returns "" with an error. Anything but a clear answer is one, so that it can never pass for absence.
func (p *provider) inspect(ctx context.Context, l Lease) (status string, err error) {
	result, err := query(ctx, "inspect", p.Inspect, l.subject())
	if err != nil {
		return "", err
	}
	status = jsonrpc.Text(jsonrpc.Get(result, "status"))
	if !slices.Contains([]string{statusActive, statusDormant, statusDestroyed, statusUnknown}, status) {
		return "", errors.New("inspect returned no known status")
	}
	return status, nil
}

func (p *provider) renew(ctx context.Context, l Lease) (err error) {
	if p.Renew.Defined() {
		_, err = query(ctx, "renew", p.Renew, l.LeaseID)
	}
	return err
}

func (p *provider) destroy(ctx context.Context, l Lease) error {
	if _, err := p.Destroy.Call(ctx, l.subject()); err != nil {
		return fmt.Errorf("destroy: %w", err)
	}
	return nil
}

func query(ctx context.Context, name string, f host.Func, args ...any) (jsonrpc.Raw, error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	result, err := f.Call(ctx, args...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return result.JSON, nil
}

// codeOf returns the code of what a plugin has thrown, or "".
func codeOf(err error) string {
	if thrown, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return jsonrpc.Text(jsonrpc.Get(thrown.Data, "code"))
	}
	return ""
}

func describe(err error) string {
	if err == nil {
		return ""
	}
	return jscompat.Truncate(err.Error(), maxTrouble)
}
