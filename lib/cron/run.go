package cron

import (
	"cmp"
	"context"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"ockit/lib/config"
	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/wire"
)

const (
	maxRunning = 8
	// maxSleep bounds the delay after a suspend or a step of the clock, which a timer does not notice.
	maxSleep = time.Minute
	// storePause is the wait after a write has failed.
	storePause = 5 * time.Second
	// oneShotRetries is how often a one-shot job is tried again before it is disabled.
	oneShotRetries = 3
	maxSummary     = 2000
)

// backoff returns the least pause after so many failures in a row. The steps are OpenClaw's.
func backoff(failures int) time.Duration {
	steps := [...]time.Duration{0, 30 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour}
	return steps[min(failures, len(steps)-1)]
}

// Run is a run that has been stored, and has not ended.
type Run struct {
	ID  string `json:"id"`
	Job Job    `json:"job"` // as it was at the start
	// SlotMs is the scheduled time that it uses up, or 0 for one that was asked for besides.
	SlotMs int64 `json:"slotMs"`
}

// An Executor does a run, once for each id. If ctx ends first, its result is ignored and the run is resumed later.
type Executor func(ctx context.Context, cfg *config.Config, run Run) Result

// Serve runs the jobs until ctx ends.
func (s *Scheduler) Serve(ctx context.Context) {
	var runs sync.WaitGroup
	defer runs.Wait()
	for ctx.Err() == nil {
		var alarm <-chan time.Time
		if pause, set := s.dispatch(ctx, &runs); set {
			alarm = time.After(pause)
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
		case <-alarm:
		}
	}
}

// dispatch starts what is due, and says when to look again if no change comes first.
func (s *Scheduler) dispatch(ctx context.Context, runs *sync.WaitGroup) (pause time.Duration, set bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.running < maxRunning {
		if len(s.waiting) == 0 {
			job := s.earliest()
			if job == nil {
				break
			}
			if pause = time.Until(time.UnixMilli(job.State.NextRunAtMs)); pause > 0 {
				return min(pause, maxSleep), true
			}
			if _, err := s.begin(*job); err != nil {
				log.Printf("start the job %q: %v", job.Name, err)
				return storePause, true
			}
		}
		run, cfg := s.waiting[0], s.settings.config
		s.waiting = slices.Delete(s.waiting, 0, 1)
		s.running++
		runs.Go(func() { s.perform(ctx, cfg, run) })
	}
	return 0, false
}

// earliest returns the idle job whose time comes first, or nil.
func (s *Scheduler) earliest() (first *Job) {
	if !s.settings.Enabled {
		return nil
	}
	for _, job := range s.jobs {
		if next := job.State.NextRunAtMs; next != 0 && job.State.RunningAtMs == 0 && (first == nil || next < first.State.NextRunAtMs) {
			first = job
		}
	}
	return first
}

func (j *Job) due() bool {
	return j.State.NextRunAtMs != 0 && j.State.NextRunAtMs <= time.Now().UnixMilli()
}

// begin stores a run of a job, and queues it.
func (s *Scheduler) begin(job Job) (Run, error) {
	job.State.RunningAtMs = time.Now().UnixMilli()
	run := Run{ID: uuid.NewString(), Job: job}
	if job.due() {
		run.SlotMs = job.State.NextRunAtMs
	}
	if err := s.keep(job, openRun(run)); err != nil {
		return run, err
	}
	s.waiting = append(s.waiting, run)
	s.announce("started", job, Report{RunID: run.ID, RunAtMs: job.State.RunningAtMs})
	return run, nil
}

// Started is the answer to cron.run. It has a Reason or a RunID.
type Started struct {
	OK       bool   `json:"ok"`
	Enqueued bool   `json:"enqueued,omitzero"`
	RunID    string `json:"runId,omitzero"`
	Ran      *bool  `json:"ran,omitzero"`
	Reason   string `json:"reason,omitzero"`
}

// RunNow queues a run outside the schedule. The mode is "force" or "", "due" or "if-enabled".
func (s *Scheduler) RunNow(id, mode string) (Started, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	job, err := s.find(id)
	refusal := Started{OK: true, Ran: new(false)}
	switch {
	case err != nil:
		return Started{}, err
	case !slices.Contains([]string{"", "force", "due", "if-enabled"}, mode):
		return Started{}, wire.Invalid(`mode must be "force", "due" or "if-enabled"`)
	case job.State.RunningAtMs != 0:
		refusal.Reason = "already-running"
	case mode == "due" && !job.due():
		refusal.Reason = "not-due"
	case mode == "if-enabled" && !*job.Enabled:
		refusal.Reason = "disabled"
	default:
		run, err := s.begin(job)
		return Started{OK: true, Enqueued: true, RunID: run.ID}, err
	}
	return refusal, nil
}

func (s *Scheduler) perform(ctx context.Context, cfg *config.Config, run Run) {
	result := s.opts.Execute(ctx, cfg, run)
	for ctx.Err() == nil {
		err := s.finish(run, result)
		if err == nil {
			return
		}
		log.Printf("record the run of the job %q: %v", run.Job.Name, err)
		interrupt.Sleep(ctx, storePause)
	}
}

// finish stores the record of a run and what becomes of its job, together.
func (s *Scheduler) finish(run Run, result Result) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, began := time.Now().UnixMilli(), run.Job.State.RunningAtMs
	result.Summary, result.Error = jscompat.Truncate(result.Summary, maxSummary), jscompat.Truncate(result.Error, maxSummary)
	report := Report{RunID: run.ID, RunAtMs: began, DurationMs: max(0, now-began), Completion: "failed", Result: result}
	if result.Status == OK && (result.DeliveryError == "" || run.Job.Delivery.BestEffort) {
		report.Completion = "succeeded"
	}
	stored, exists := s.jobs[run.Job.ID]
	job := *cmp.Or(stored, &run.Job)
	job.note(report)
	// A job that was rescheduled meanwhile keeps its new time.
	usedSlot := run.SlotMs != 0 && run.SlotMs == job.State.NextRunAtMs
	if usedSlot {
		job.advance(now)
	}
	spent := usedSlot && job.Schedule.Kind == At && report.Completion == "succeeded" && *cmp.Or(job.DeleteAfterRun, new(true))
	statements := closeRun(Record{now, "finished", job.ID, job.Name, job.State.NextRunAtMs, report})
	if spent || !exists {
		err = s.drop(job, statements...)
	} else {
		err = s.keep(job, statements...)
	}
	if err != nil {
		return err
	}
	s.running--
	if result.Status == Failed {
		log.Printf("the job %q failed: %q", job.Name, result.Error)
	}
	s.announce("finished", job, report)
	if exists && spent {
		s.announce("removed", job, Report{})
	} else if exists && usedSlot {
		s.announce("scheduled", job, Report{})
	}
	return nil
}

// note records how the job's run ended.
func (j *Job) note(r Report) {
	failures := 0
	if r.Status == Failed {
		failures = j.State.ConsecutiveErrors + 1
	}
	j.State = State{
		NextRunAtMs: j.State.NextRunAtMs, LastRunAtMs: r.RunAtMs, LastRunStatus: r.Status, LastError: cmp.Or(r.Error, r.DeliveryError),
		LastDurationMs: r.DurationMs, ConsecutiveErrors: failures,
	}
}

// advance moves a job past the time that it was waiting for, and disables one that has no other.
func (j *Job) advance(now int64) {
	failures, next := j.State.ConsecutiveErrors, int64(0)
	notBefore := now + backoff(failures).Milliseconds()
	if j.Schedule.Kind != At {
		var err error
		if next, err = j.next(notBefore); err != nil { // its time zone has left this machine
			j.State.LastError = err.Error()
		}
	} else if failures > 0 && failures <= oneShotRetries {
		next = notBefore
	}
	if j.State.NextRunAtMs = next; next == 0 {
		j.Enabled = new(false)
		j.Revision = j.hash()
	}
}
