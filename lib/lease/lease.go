// Package lease keeps the machines that plugins provision through registerWorkerProvider. What is about to be
// asked of a provider is stored first, so a gateway that is killed finishes it under the same operation id:
// no machine is made twice, and none is forgotten.
package lease

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/store"
	"ockit/lib/wire"
)

const (
	maxOpen = 1000
	maxKey  = 256
	// keptFor is how long a lease that has ended still answers for its idempotency key.
	keptFor = 7 * 24 * time.Hour
	// forcePatience is how long a forced destroy waits for the provider.
	forcePatience = 10 * time.Second
)

// State is where a lease stands. The names are OpenClaw's.
type State string

// The states. The last two are final.
const (
	Provisioning State = "provisioning"
	Ready        State = "ready"
	Orphaned     State = "orphaned" // it was ready, and its provider no longer knows it
	Destroying   State = "destroying"
	Destroyed    State = "destroyed"
	Failed       State = "failed" // it never became ready, and nothing is left of it
)

// Lease is the stored record of one machine.
type Lease struct {
	ID          string `json:"id"` // also the operation id
	Key         string `json:"idempotencyKey"`
	ProfileID   string `json:"profileId"`
	ProviderID  string `json:"providerId"`
	CreatedAtMs int64  `json:"createdAtMs"`
	// Profile is the settings as they were at the start. Every call gets these, whatever the configuration says now.
	Profile jsonrpc.Raw `json:"profile"`

	State State `json:"state"`
	Grant
	Dormant bool `json:"dormant,omitzero"`
	// Failure is why it cannot become ready, and Trouble what went wrong in the last call, which is tried again.
	Failure   string `json:"failure,omitzero"`
	Trouble   string `json:"trouble,omitzero"`
	EndedAtMs int64  `json:"endedAtMs,omitzero"`
}

func (l *Lease) ended() bool { return l.State == Destroyed || l.State == Failed }

// Options is what a Manager works with.
type Options struct {
	StateDir string
	Plugins  *host.Host
	// Unpair forgets a node whose machine is gone. It is called again after a restart, until it succeeds.
	Unpair func(deviceID string) error
}

// Manager is safe for concurrent use. A state folder has one at a time.
type Manager struct {
	opts    Options
	db      *store.Lazy
	life    context.Context
	stop    context.CancelFunc
	tending sync.WaitGroup

	mu      sync.Mutex
	entries map[string]*entry
}

func schema() store.Schema {
	return store.Schema{`CREATE TABLE leases (id TEXT PRIMARY KEY, key TEXT NOT NULL UNIQUE, lease TEXT NOT NULL) STRICT`}
}

// Open reads the leases of a state folder. If it never had one, nothing is opened or made.
func Open(opts Options) (*Manager, error) {
	m := &Manager{opts: opts, db: &store.Lazy{Path: filepath.Join(opts.StateDir, "leases.db"), Schema: schema()}, entries: map[string]*entry{}}
	leases, err := store.Documents[Lease](context.Background(), m.db, `SELECT lease FROM leases`)
	if err != nil {
		m.db.Close()
		return nil, err
	}
	m.life, m.stop = context.WithCancel(context.Background())
	for _, l := range leases {
		m.entries[l.ID] = newEntry(l)
	}
	return m, nil
}

// Reconcile looks after each lease now, without waiting, and at intervals from then on.
func (m *Manager) Reconcile() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.entries {
		m.prod(e)
	}
}

// Stop gives up the calls under way. It cancels no provision: the next gateway takes that up.
func (m *Manager) Stop() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.tending.Wait()
}

// Close stops the Manager, and closes its database.
func (m *Manager) Close() error {
	m.Stop()
	return m.db.Close()
}

// Create stores the intent to have a machine, and waits for one attempt to provision it. For a key that is known
// it returns that lease, even if its profile is gone. A refusal is a *wire.Error, here and in the other methods.
func (m *Manager) Create(ctx context.Context, profiles Profiles, profileID, key string) (Lease, error) {
	l, err := m.intend(profiles, profileID, key)
	if err != nil || l.State != Provisioning {
		return l, err
	}
	return m.Refresh(ctx, l.ID)
}

func (m *Manager) intend(profiles Profiles, profileID, key string) (Lease, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	open := 0
	for _, e := range m.entries {
		switch {
		case e.Key == key && e.ProfileID != profileID:
			return Lease{}, wire.Invalid("the idempotency key belongs to a lease of the profile %q", e.ProfileID)
		case e.Key == key:
			return e.Lease, nil
		case !e.ended():
			open++
		}
	}
	profile, configured := profiles[profileID]
	switch {
	case key == "" || len(key) > maxKey:
		return Lease{}, wire.Invalid("idempotencyKey must have 1 to %d bytes", maxKey)
	case !configured:
		return Lease{}, wire.Invalid("cloudWorkers.profiles has no %.100q", profileID)
	case open >= maxOpen:
		return Lease{}, wire.Invalid("there are %d leases already", maxOpen)
	}
	if p, err := m.provider(profile.Provider); err != nil {
		return Lease{}, wire.Invalid("%v", err)
	} else if p.RequiresEnrollment {
		return Lease{}, wire.Invalid("the worker provider %q installs OpenClaw's own node on its machines, which oc-gateway cannot supply", profile.Provider)
	}
	e := newEntry(Lease{
		ID: "worker:" + uuid.NewString(), Key: key, ProfileID: profileID, ProviderID: profile.Provider,
		CreatedAtMs: time.Now().UnixMilli(), Profile: profile.settings(), State: Provisioning,
	})
	e.untried = true
	if err := m.forgetOld(); err != nil {
		return Lease{}, err
	}
	if err := m.exec(`INSERT INTO leases VALUES (?, ?, ?)`, e.ID, e.Key, string(jsonrpc.Encode(e.Lease))); err != nil {
		return Lease{}, err
	}
	m.entries[e.ID] = e
	return e.Lease, nil
}

func (m *Manager) forgetOld() error {
	for id, e := range m.entries {
		if e.ended() && time.Since(time.UnixMilli(e.EndedAtMs)) > keptFor {
			if err := m.exec(`DELETE FROM leases WHERE id = ?`, id); err != nil {
				return err
			}
			delete(m.entries, id)
		}
	}
	return nil
}

func (m *Manager) exec(statement string, args ...any) error {
	return m.db.Write(context.Background(), store.Exec(statement, args...))
}

// update stores what change makes of a lease that has not ended.
func (m *Manager) update(e *entry, change func(*Lease)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := e.Lease
	if l.ended() {
		return nil
	}
	if change(&l); l.ended() {
		l.EndedAtMs = time.Now().UnixMilli()
	}
	if text := string(jsonrpc.Encode(l)); text != string(jsonrpc.Encode(e.Lease)) {
		if err := m.exec(`UPDATE leases SET lease = ? WHERE id = ?`, text, l.ID); err != nil {
			return fmt.Errorf("store the lease: %w", err)
		}
	}
	e.Lease = l
	return nil
}

func (m *Manager) find(id string) (*entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[id]; e != nil {
		return e, nil
	}
	return nil, wire.Invalid("unknown environment: %.100s", id)
}

func (m *Manager) read(e *entry) Lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	return e.Lease
}

// Get returns a lease as it is stored.
func (m *Manager) Get(id string) (Lease, error) {
	e, err := m.find(id)
	if err != nil {
		return Lease{}, err
	}
	return m.read(e), nil
}

// List returns the leases, oldest first.
func (m *Manager) List() (leases []Lease) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.entries {
		leases = append(leases, e.Lease)
	}
	slices.SortFunc(leases, func(a, b Lease) int {
		return cmp.Or(cmp.Compare(a.CreatedAtMs, b.CreatedAtMs), cmp.Compare(a.ID, b.ID))
	})
	return leases
}

// Refresh is Get after the provider has been asked.
func (m *Manager) Refresh(ctx context.Context, id string) (Lease, error) {
	e, err := m.find(id)
	if err != nil {
		return Lease{}, err
	}
	m.mu.Lock()
	round := m.prod(e)
	m.mu.Unlock()
	select {
	case <-round:
	case <-m.life.Done():
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return m.read(e), err
}

// Destroy stores the request, and waits for one attempt. A failed one is tried again, unless force gives the
// lease up, and with it whatever its machine still costs.
func (m *Manager) Destroy(ctx context.Context, id string, force bool) (Lease, error) {
	e, err := m.find(id)
	if err == nil {
		err = m.update(e, func(l *Lease) { l.State = Destroying })
	}
	if err != nil {
		return Lease{}, err
	}
	e.unwant()
	if !force {
		return m.Refresh(ctx, id)
	}
	ctx, cancel := context.WithTimeout(ctx, forcePatience)
	defer cancel()
	l, _ := m.Refresh(ctx, id) // what it comes to is in l
	if !l.ended() {
		err = m.end(e, "given up without its provider's word: "+cmp.Or(l.Trouble, "no answer"))
	}
	return m.read(e), err
}
