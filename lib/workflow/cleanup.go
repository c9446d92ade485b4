package workflow

import (
	"context"
	"log"
	"slices"
	"sync"
	"time"

	"ockit/lib/agent"
	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/store"
)

// cleanupLimit is OpenClaw's time for one cleanup callback.
const cleanupLimit = 5 * time.Second

// Reason is why something is cleaned up. All but Restart also remove session state and injections.
type Reason string

// The first two end a session for all plugins, and the others end a plugin for all sessions.
const (
	Reset   Reason = "reset"
	Delete  Reason = "delete"
	Disable Reason = "disable"
	Restart Reason = "restart"
)

// Cleanup is the argument of a cleanup callback.
type Cleanup struct {
	Reason     Reason `json:"reason"`
	SessionKey string `json:"sessionKey,omitzero"`
	JobID      string `json:"jobId,omitzero"`
	PluginID   string `json:"-"`
}

// A job is a plugin's own schedule. The host runs nothing for it but its cleanup.
type job struct {
	ID         string    `json:"id"`
	SessionKey string    `json:"sessionKey"`
	Kind       string    `json:"kind"`
	Cleanup    host.Func `json:"cleanup"`
}

func (f *Flow) offerCleanup() {
	f.Plugins.Serve("registerSessionSchedulerJob", host.Method{Style: host.Blocking, Run: f.registerJob})
	f.Plugins.BeforeUnload(f.farewell)
	f.Runner.Reset = append(f.Runner.Reset, func(ctx context.Context, t *agent.Turn) {
		f.sessionEnded(ctx, Cleanup{Reason: Reset, SessionKey: t.SessionKey})
	})
}

// registerJob takes a job at any time. It replaces one with the same id.
func (f *Flow) registerJob(_ context.Context, p *host.Plugin, args host.Args) (any, error) {
	var j job
	if err := args.Decode(&j); err != nil || j.ID == "" || j.SessionKey == "" || j.Kind == "" {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.jobsOf(p)[j.ID] = &j
	return host.Members{"id": j.ID, "pluginId": p.ID, "sessionKey": j.SessionKey, "kind": j.Kind}, nil
}

// jobsOf needs mu.
func (f *Flow) jobsOf(p *host.Plugin) map[string]*job {
	if f.jobs[p] == nil {
		f.jobs[p] = map[string]*job{}
	}
	return f.jobs[p]
}

// takeJobs removes and returns the jobs of a plugin in one session, or in all for "".
func (f *Flow) takeJobs(p *host.Plugin, declared []host.Registration, key string) (taken []*job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	jobs := f.jobsOf(p)
	for _, r := range declared {
		var j job
		if _, known := jobs[r.Name]; r.Plugin == p && !known && r.Args.Decode(&j) == nil {
			jobs[r.Name] = &j
		}
	}
	for id, j := range jobs {
		if j == nil {
			continue
		} else if in, _ := f.resolve(address{SessionKey: j.SessionKey}); key != "" && in.SessionKey != key {
			continue
		}
		if taken, jobs[id] = append(taken, j), nil; !slices.ContainsFunc(declared, func(r host.Registration) bool { return r.Name == id }) {
			delete(jobs, id)
		}
	}
	return taken
}

// tell runs the cleanup callbacks of one plugin. One that fails stops no other.
func (f *Flow) tell(ctx context.Context, p *host.Plugin, registered func(string) []host.Registration, c Cleanup) {
	call := func(name string, cleanup host.Func, c Cleanup) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
		defer cancel()
		if !cleanup.Defined() {
			return
		} else if _, err := cleanup.Call(ctx, c); err != nil {
			log.Printf("plugin %s: cleanup of %s: %v", p.ID, name, err)
		}
	}
	for _, r := range slices.Concat(registered("registerSessionExtension"), registered("registerRuntimeLifecycle")) {
		if r.Plugin == p {
			call(r.Name, r.Args.At(0).Get("cleanup").Func(), c)
		}
	}
	for _, j := range f.takeJobs(p, registered("registerSessionSchedulerJob"), c.SessionKey) {
		call(j.ID, j.Cleanup, Cleanup{Reason: c.Reason, SessionKey: j.SessionKey, JobID: j.ID})
	}
}

func (f *Flow) announce(ctx context.Context, c Cleanup) {
	for _, hear := range f.Cleanups {
		hear(context.WithoutCancel(ctx), c)
	}
}

// sessionEnded follows the transaction in which a session's state and injections went with it.
func (f *Flow) sessionEnded(ctx context.Context, c Cleanup) {
	var telling sync.WaitGroup
	for _, p := range f.Plugins.Plugins() {
		telling.Go(func() { f.tell(ctx, p, f.Plugins.Registrations, c) })
	}
	telling.Wait()
	f.announce(ctx, c)
}

// farewell starts no process for a restart, since a plugin without one has nothing to release.
func (f *Flow) farewell(p *host.Plugin, registered func(string) []host.Registration) {
	ctx, c := context.Background(), Cleanup{Reason: Restart, PluginID: p.ID}
	if f.Plugins.Disabled(p.ID) {
		c.Reason = Disable
	}
	if c.Reason == Disable || p.Running() {
		f.tell(ctx, p, registered, c)
	}
	f.mu.Lock()
	delete(f.jobs, p)
	for _, run := range f.runs {
		clearValues(p, run, runValue{})
	}
	f.mu.Unlock()
	if c.Reason == Disable {
		err := f.Sessions.Write(ctx, store.Exec("DELETE FROM extensions WHERE plugin = ?", p.ID), store.Exec("DELETE FROM injections WHERE plugin = ?", p.ID))
		if err != nil {
			log.Printf("plugin %s: remove its session state: %v", p.ID, err)
		}
	}
	f.announce(ctx, c)
}

// Delete cancels the turns of a session, and removes it with its transcript and all that plugins keep in it.
func (f *Flow) Delete(ctx context.Context, agentID, key string) (full string, deleted bool, err error) {
	of, err := f.resolve(address{agentID, key})
	if err != nil {
		return "", false, err
	}
	key = of.SessionKey
	f.Runner.Abort(func(run *agent.Run) bool { return run.SessionKey == key })
	unlock, err := f.Sessions.Lock(ctx, key)
	if err != nil {
		return "", false, err
	}
	defer unlock()
	s, found, err := f.Sessions.Get(ctx, key)
	if err != nil {
		return "", false, err
	}
	s.Key = key // one that has had no turn is stored first, since its state goes by a trigger on its row
	err = f.Sessions.Write(ctx, s.Save,
		store.Exec("DELETE FROM messages WHERE session_id = ?", s.ID), store.Exec("DELETE FROM sessions WHERE key = ?", key))
	if err != nil {
		return "", false, err
	}
	if found {
		scope := jsonrpc.Set(jsonrpc.Encode(of), jsonrpc.Quote(s.ID), "sessionId")
		f.Hooks.Post(ctx, hooks.SessionEnd, jsonrpc.Set(scope, jsonrpc.Quote("deleted"), "reason"), scope)
	}
	f.sessionEnded(ctx, Cleanup{Reason: Delete, SessionKey: key})
	return key, found, nil
}

// Close lets subscribers finish for a while, and tells the plugins that run of the restart.
// It comes after the last turn, and before the plugins and the store close.
func (f *Flow) Close() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	deadline := time.AfterFunc(cleanupLimit, f.stopMail)
	f.mailing.Wait()
	deadline.Stop()
	f.stopMail()
	var parting sync.WaitGroup
	for _, p := range f.Plugins.Plugins() {
		parting.Go(func() { f.farewell(p, f.Plugins.Registrations) })
	}
	parting.Wait()
}
