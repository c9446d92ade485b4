// Package cron runs agent turns on a schedule. A change is stored before it is acknowledged or announced, and
// a run before it begins, so a gateway that is killed forgets no job and starts no run twice.
//
//	added, err := scheduler.Add(cron.Spec{Name: "tea", Schedule: cron.Once(t), Payload: payload}, cron.Owner{})
package cron

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/uuid"

	"ockit/lib/jsonrpc"
	"ockit/lib/store"
	"ockit/lib/wire"
)

const (
	maxJobs = 10_000
	// pastGrace is how old the time of a new one-shot job may be. An older one is a mistake in its date or zone.
	pastGrace = time.Minute
)

// Options is what a Scheduler works with.
type Options struct {
	StateDir string
	Execute  Executor
	// Changed hears of each change after its commit. It must not block, or call the Scheduler.
	Changed func(Event)
}

// Scheduler is safe for concurrent use. A state folder has one at a time.
type Scheduler struct {
	opts Options
	db   *store.Lazy
	wake chan struct{}

	mu       sync.Mutex
	settings Settings
	jobs     map[string]*Job // a change replaces one, so it may be read without the lock
	waiting  []Run           // stored, and not yet handed to Execute
	running  int
	revision int64 // changes with any job
}

// Open reads the jobs of a state folder. If it never had one, nothing is opened or made.
func Open(settings Settings, opts Options) (*Scheduler, error) {
	s := &Scheduler{
		opts: opts, db: &store.Lazy{Path: filepath.Join(opts.StateDir, "cron.db"), Schema: schema()},
		wake: make(chan struct{}, 1), jobs: map[string]*Job{}, revision: time.Now().UnixMicro(),
	}
	err := s.load()
	if err == nil {
		err = s.Configure(settings)
	}
	if err != nil {
		s.db.Close()
		return nil, err
	}
	return s, nil
}

// Close comes after Serve has returned.
func (s *Scheduler) Close() error { return s.db.Close() }

// Event is the payload of the hook cron_changed and of the gateway's event "cron".
type Event struct {
	Action        string `json:"action"` // added, updated, removed, started, finished or scheduled
	JobID         string `json:"jobId"`
	Job           Job    `json:"job"`
	SessionTarget string `json:"sessionTarget"`
	AgentID       string `json:"agentId,omitzero"`
	NextRunAtMs   int64  `json:"nextRunAtMs,omitzero"`
	Report
}

func (s *Scheduler) announce(action string, job Job, report Report) {
	s.opts.Changed(Event{action, job.ID, job, job.SessionTarget, job.AgentID, job.State.NextRunAtMs, report})
}

// keep stores a job along with more statements. Like all that follow without a lock, it needs mu held.
func (s *Scheduler) keep(job Job, more ...store.Change) error {
	if err := s.db.Write(context.Background(), append(more, saveJob(job))...); err != nil {
		return err
	}
	s.jobs[job.ID] = &job
	s.changed()
	return nil
}

func (s *Scheduler) drop(job Job, more ...store.Change) error {
	if err := s.db.Write(context.Background(), append(more, deleteJob(job.ID))...); err != nil {
		return err
	}
	delete(s.jobs, job.ID)
	s.changed()
	return nil
}

func (s *Scheduler) changed() {
	s.revision++
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Added is the answer to a cron.add that has a declaration key.
type Added struct {
	Created bool `json:"created"`
	Updated bool `json:"updated"`
	Job     Job  `json:"job"`
}

// Add stores a job. A refusal is a *wire.Error, here and in the other methods.
func (s *Scheduler) Add(spec Spec, owner Owner) (Added, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.declared(spec.DeclarationKey, spec.AgentID)
	if err := cmp.Or(editable(spec), editable(old.Spec)); err != nil {
		return Added{}, err
	}
	if old.ID == "" {
		old.Owner = owner
	}
	spec.Enabled = cmp.Or(spec.Enabled, old.Enabled)
	job, err := s.define(old, spec)
	return Added{old.ID == "", old.ID != "" && job.Revision != old.Revision, job}, err
}

// declared returns an agent's job with a declaration key, or the zero Job.
func (s *Scheduler) declared(key, agentID string) Job {
	if key != "" {
		for _, job := range s.jobs {
			if job.DeclarationKey == key && job.AgentID == agentID {
				return *job
			}
		}
	}
	return Job{}
}

func editable(spec Spec) error {
	if spec.Payload.Kind == Heartbeat {
		return wire.Invalid("a heartbeat follows the configuration: change agents.defaults.heartbeat")
	}
	return nil
}

// Update applies a patch to a job, if it still has a revision, or whatever it has for "".
func (s *Scheduler) Update(id string, patch jsonrpc.Raw, revision string) (Job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	job, err := s.find(id)
	if err != nil {
		return job, err
	} else if revision != "" && revision != job.Revision {
		return job, wire.Invalid("the job has changed since it was read").Because("CRON_JOB_CHANGED")
	}
	spec, err := job.patched(patch)
	if err := cmp.Or(editable(job.Spec), err, editable(spec)); err != nil {
		return job, err
	}
	return s.define(job, spec)
}

// define gives a job, which is new if it has no id, another Spec.
func (s *Scheduler) define(old Job, spec Spec) (job Job, err error) {
	if err := spec.complete(); err != nil {
		return old, wire.Invalid("%v", err)
	}
	action, now := "updated", time.Now().UnixMilli()
	job = old
	job.Spec, job.Revision, job.UpdatedAtMs = spec, spec.hash(), now
	switch {
	case job.Revision == old.Revision:
		return old, nil
	case old.ID == "" && len(s.jobs) >= maxJobs:
		return old, wire.Invalid("there are %d jobs already", maxJobs)
	case old.ID == "":
		action, job.ID, job.CreatedAtMs = "added", uuid.NewString(), now
	}
	if err := s.plan(&job, old, now); err != nil {
		return old, wire.Invalid("%v", err)
	}
	if err := s.keep(job); err != nil {
		return old, err
	}
	s.announce(action, job, Report{})
	return job, nil
}

// plan sets the next run of a job that was old. An edit that leaves the schedule alone leaves that alone too.
func (s *Scheduler) plan(job *Job, old Job, now int64) error {
	if !*job.Enabled {
		job.State.NextRunAtMs = 0
		return nil
	}
	if _, _, err := job.session(s.settings.config, ""); err != nil {
		return err
	}
	rescheduled := asText(job.Schedule) != asText(old.Schedule)
	if !rescheduled && *old.Enabled {
		return nil
	}
	next, err := job.next(now)
	switch {
	case err != nil:
		return err
	case next == 0:
		return fmt.Errorf("the schedule %q has no time left to run", job.Schedule)
	case rescheduled && job.PluginID == "" && next < now-pastGrace.Milliseconds():
		return fmt.Errorf("%s is in the past", job.Schedule.At)
	}
	job.State.NextRunAtMs, job.State.ConsecutiveErrors = next, 0
	return nil
}

// Get returns a job.
func (s *Scheduler) Get(id string) (Job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(id)
}

func (s *Scheduler) find(id string) (Job, error) {
	job, found := s.jobs[id]
	if !found {
		return Job{}, wire.Invalid("cron job not found: %.100s", id) // OpenClaw's command line matches these words
	}
	return *job, nil
}

// Remove deletes the jobs that picked chooses, other than heartbeats, and counts them. Their records stay,
// and a run under way goes on, since it may be what asks for this.
func (s *Scheduler) Remove(picked func(Job) bool) (removed int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.remove(func(job Job) bool { return job.Payload.Kind != Heartbeat && picked(job) })
}

// RemoveID is Remove for one job, which must exist.
func (s *Scheduler) RemoveID(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	job, err := s.find(id)
	if err := cmp.Or(err, editable(job.Spec)); err != nil {
		return err
	}
	_, err = s.remove(func(job Job) bool { return job.ID == id })
	return err
}

func (s *Scheduler) remove(picked func(Job) bool) (removed int, err error) {
	for _, job := range s.jobs {
		if !picked(*job) {
			continue
		}
		if err := s.drop(*job); err != nil {
			return removed, err
		}
		removed++
		s.announce("removed", *job, Report{})
	}
	return removed, nil
}
