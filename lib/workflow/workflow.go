// Package workflow is the host hooks of plugins that take part in a session's life: their state in it, text for
// its next turn, actions, the events and scratch values of a run, and the cleanup when any of these ends.
package workflow

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"ockit/lib/agent"
	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
)

// maxValue is OpenClaw's limit on a value that a plugin gives the host to keep or pass on, in bytes of JSON.
const maxValue = 256 << 10

// ErrInvalid is wrapped by the error for a request that is wrong in itself.
var ErrInvalid = errors.New("invalid request")

// Options is what a Flow works with. Only Broadcast may be nil.
type Options struct {
	Plugins  *host.Host
	Hooks    *hooks.Runner
	Sessions *session.Store
	Runner   *agent.Runner
	// Broadcast gets the events that plugins emit outside any run at work. It must not block.
	Broadcast func(agent.Event)
}

// Flow is safe for concurrent use.
type Flow struct {
	Options
	// Cleanups hear of each cleanup after the plugins have. They are set before the plugins load.
	Cleanups []func(context.Context, Cleanup)

	mu            sync.Mutex
	closed        bool
	subscriptions []*subscriber
	listeners     []*subscriber
	jobs          map[*host.Plugin]map[string]*job // by id; nil once it is cleaned up
	runs          map[string]*scratch              // by run id
	mailboxes     map[string]*mailbox              // by plugin id

	mailing  sync.WaitGroup
	closing  context.Context // ends when subscribers get no more time
	stopMail func()
}

// New offers the host hooks to plugins, and adds them to turns. It opens nothing, and comes before the plugins load.
func New(opts Options) *Flow {
	f := &Flow{Options: opts, jobs: map[*host.Plugin]map[string]*job{}, runs: map[string]*scratch{}, mailboxes: map[string]*mailbox{}}
	f.closing, f.stopMail = context.WithCancel(context.Background())
	f.offerState()
	f.offerInjections()
	f.offerEvents()
	f.offerRunContext()
	f.offerCleanup()
	return f
}

// address is how plugins and clients name a session.
type address struct {
	AgentID    string `json:"agentId"`
	SessionKey string `json:"sessionKey"`
}

// resolve returns the full form of an address. Unlike a turn's, it has no default session.
func (f *Flow) resolve(a address) (full address, err error) {
	if a.SessionKey == "" {
		return a, fmt.Errorf("%w: the session key is missing", ErrInvalid)
	}
	if full.AgentID, full.SessionKey, err = session.Resolve(f.Runner.Config(), a.AgentID, a.SessionKey); err != nil {
		return a, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return full, nil
}

func checkSize(what string, value jsonrpc.Raw) error {
	if len(value) > maxValue {
		return fmt.Errorf("%w: %s is over the limit of %d KiB", ErrInvalid, what, maxValue>>10)
	}
	return nil
}

// orUndefined is the result of a served method for a value that may be absent.
func orUndefined(value jsonrpc.Raw) any {
	if value == nil {
		return nil
	}
	return value
}

// find returns what a plugin has registered under a name.
func (f *Flow) find(method, plugin, name string) (_ host.Registration, found bool) {
	for _, r := range f.Plugins.Registrations(method) {
		if r.Plugin.ID == plugin && r.Name == name {
			return r, true
		}
	}
	return host.Registration{}, false
}
