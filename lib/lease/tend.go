package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"ockit/lib/plugin/host"
)

const (
	// interval is how often a ready lease is inspected and renewed, and the longest pause before a retry.
	interval   = time.Minute
	firstRetry = time.Second
)

// entry is a lease, and the one goroutine that makes its provider's calls. Manager.mu guards Lease and round.
type entry struct {
	Lease
	round chan struct{} // closed when the next round has ended; nil without a goroutine
	wake  chan struct{}
	// wanted is the signal of provision. It ends only by Destroy, since a provider then undoes its work.
	wanted context.Context
	unwant context.CancelFunc
	// untried says that provision was certainly never called.
	untried bool
}

func newEntry(l Lease) *entry {
	e := &entry{Lease: l, wake: make(chan struct{}, 1)}
	e.wanted, e.unwant = context.WithCancel(context.Background())
	return e
}

// prod asks for a round of calls, and returns a channel that is closed after it. The caller holds mu.
func (m *Manager) prod(e *entry) <-chan struct{} {
	if e.ended() || m.life.Err() != nil {
		over := make(chan struct{})
		close(over)
		return over
	}
	if e.round == nil {
		e.round = make(chan struct{})
		m.tending.Go(func() { m.tend(e) })
	}
	select {
	case e.wake <- struct{}{}:
	default:
	}
	return e.round
}

// tend makes rounds until the lease has ended, or the Manager stops.
func (m *Manager) tend(e *entry) {
	pause, retry := interval, firstRetry
	for {
		select {
		case <-e.wake:
		case <-time.After(pause):
		case <-m.life.Done():
			return
		}
		m.mu.Lock()
		round, over := e.round, e.ended()
		e.round = make(chan struct{})
		m.mu.Unlock()
		if over {
			close(round)
			return
		}
		if m.attempt(e) {
			pause, retry = interval, firstRetry
		} else {
			pause, retry = retry, min(2*retry, interval)
		}
		close(round)
		if l := m.read(e); l.ended() {
			pause = 0 // to release whoever waits for another round
		}
	}
}

// attempt does what the state of a lease calls for, notes any trouble, and reports whether there was none.
func (m *Manager) attempt(e *entry) bool {
	l := m.read(e)
	p, err := m.provider(l.ProviderID)
	if err == nil && l.State == Provisioning {
		err = m.provision(p, e)
	} else if err == nil && l.State == Ready {
		err = m.check(p, e)
	}
	if p != nil && m.read(e).State == Destroying {
		err = m.tearDown(p, e)
	}
	if m.life.Err() != nil {
		return false
	}
	trouble := describe(err)
	if trouble != "" && trouble != l.Trouble {
		log.Printf("lease %s: %q; it will be tried again", l.ID, trouble)
	}
	if err := m.update(e, func(l *Lease) { l.Trouble = trouble }); err != nil {
		log.Printf("lease %s: %v", l.ID, err)
	}
	return err == nil
}

func (m *Manager) provision(p *provider, e *entry) error {
	first := e.untried
	e.untried = false
	grant, err := p.provision(m.life, m.read(e), host.Signal{Until: e.wanted})
	code := codeOf(err)
	if err != nil && code != invalidProfile && code != cleanupComplete && code != cleanupIndeterminate && !errors.Is(err, errBadGrant) {
		return err // a machine may exist, which the same operation will adopt
	}
	return m.update(e, func(l *Lease) {
		l.Grant, l.Failure = grant, describe(err)
		switch {
		case code == cleanupComplete, code == invalidProfile && first: // a later refusal says nothing of earlier attempts
			l.State, l.Trouble = Failed, ""
		case err != nil:
			l.State = Destroying
		case l.State == Provisioning:
			l.State = Ready
		}
	})
}

// check inspects a ready lease, and renews it unless it is known to need no renewal.
func (m *Manager) check(p *provider, e *entry) error {
	l := m.read(e)
	status, err := p.inspect(m.life, l)
	switch {
	case err != nil:
		return cmp.Or(err, p.renew(m.life, l))
	case status == statusDestroyed:
		return m.end(e, "")
	}
	err = m.update(e, func(l *Lease) {
		if l.Dormant = status == statusDormant; status == statusUnknown && l.State == Ready {
			l.State = Orphaned
		}
	})
	if err != nil || status != statusActive {
		return err
	}
	return p.renew(m.life, l)
}

func (m *Manager) tearDown(p *provider, e *entry) error {
	if e.untried {
		return m.end(e, "")
	}
	if l := m.read(e); l.LeaseID == "" {
		grant, err := p.resolveAllocation(m.life, l)
		if err != nil {
			return err
		}
		if err := m.update(e, func(l *Lease) { l.Grant = grant }); err != nil {
			return err
		}
	}
	l := m.read(e)
	if err := p.destroy(m.life, l); err != nil {
		// It may have failed because an earlier one, whose answer was lost, has succeeded.
		if status, _ := p.inspect(m.life, l); status != statusUnknown && status != statusDestroyed {
			return err
		}
	}
	return m.end(e, "")
}

// end closes the record of a machine that is gone. The node of a shared one stays paired.
func (m *Manager) end(e *entry, remark string) error {
	if l := m.read(e); l.Node != nil && !l.SharedHost {
		if err := m.opts.Unpair(l.Node.DeviceID); err != nil {
			return fmt.Errorf("unpair its node: %w", err)
		}
	}
	return m.update(e, func(l *Lease) {
		if l.State, l.Trouble = Destroyed, remark; l.Failure != "" {
			l.State = Failed
		}
	})
}
