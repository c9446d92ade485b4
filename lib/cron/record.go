package cron

import (
	"cmp"
	"context"
	"slices"

	"ockit/lib/store"
)

// Status is how a run ended.
type Status string

// The statuses. A skipped run is not tried again.
const (
	OK      Status = "ok"
	Failed  Status = "error"
	Skipped Status = "skipped"
)

// Result is what an Executor has to say.
type Result struct {
	Status         Status `json:"status,omitzero"`
	Error          string `json:"error,omitzero"`
	Summary        string `json:"summary,omitzero"`
	DeliveryStatus string `json:"deliveryStatus,omitzero"`
	DeliveryError  string `json:"deliveryError,omitzero"`
	SessionKey     string `json:"sessionKey,omitzero"`
	SessionID      string `json:"sessionId,omitzero"`
	Provider       string `json:"provider,omitzero"`
	Model          string `json:"model,omitzero"`
}

// Report is what a Record and an Event tell of a run.
type Report struct {
	RunID      string `json:"runId,omitzero"`
	RunAtMs    int64  `json:"runAtMs,omitzero"`
	DurationMs int64  `json:"durationMs,omitzero"`
	// Completion is "succeeded" if the run did, and also the delivery that it required.
	Completion string `json:"completionStatus,omitzero"`
	Result
}

// Record is the task record of a run that has ended: an entry of cron.runs.
type Record struct {
	TS          int64  `json:"ts"`
	Action      string `json:"action"`
	JobID       string `json:"jobId"`
	JobName     string `json:"jobName"`
	NextRunAtMs int64  `json:"nextRunAtMs,omitzero"`
	Report
}

// Ref names a job in either of the ways that OpenClaw's clients do.
type Ref struct {
	ID    string `json:"id,omitzero"`
	JobID string `json:"jobId,omitzero"`
}

// Job returns the id.
func (r Ref) Job() string { return cmp.Or(r.ID, r.JobID) }

// RunQuery is the params of cron.runs. A zero field selects everything.
type RunQuery struct {
	Ref
	Window
	RunID          string   `json:"runId,omitzero"`
	Status         Status   `json:"status,omitzero"`
	Statuses       []Status `json:"statuses,omitzero"`
	DeliveryStatus string   `json:"deliveryStatus,omitzero"`
	Query          string   `json:"query,omitzero"`
	SortDir        string   `json:"sortDir,omitzero"`
}

// RunPage is the answer to cron.runs.
type RunPage struct {
	Entries []Record `json:"entries"`
	Page
}

// matchingRuns takes the filters besides the job. An empty one accepts all.
const matchingRuns = ` FROM runs WHERE (?2 = '' OR record ->> 'runId' = ?2)
	AND (?3 = '[]' OR record ->> 'status' IN (SELECT value FROM json_each(?3)))
	AND (?4 = '' OR record ->> 'deliveryStatus' = ?4)
	AND (?5 = '' OR instr(lower(concat_ws(' ', record ->> 'jobName', record ->> 'summary', record ->> 'error')), lower(?5)))`

// Runs returns records, the newest first unless q says "asc". They outlast their job.
func (s *Scheduler) Runs(ctx context.Context, q RunQuery) (page RunPage, err error) {
	statuses := slices.Clone(q.Statuses)
	if q.Status != "" && q.Status != "all" {
		statuses = append(statuses, q.Status)
	}
	args := []any{q.Job(), q.RunID, asText(statuses), q.DeliveryStatus, q.Query}
	from, order := matchingRuns, ` ORDER BY seq DESC`
	if q.Job() != "" { // apart from the others, so that it can use the index
		from += ` AND job_id = ?1`
	}
	if q.SortDir == "asc" {
		order = ` ORDER BY seq`
	}
	s.mu.Lock() // so that no run ends between the count and the page
	defer s.mu.Unlock()
	count, err := store.Documents[int](ctx, s.db, `SELECT count(*)`+from, args...)
	if len(count) == 0 {
		return RunPage{Page: q.of(0)}, err
	}
	page.Page = q.of(count[0])
	query := `SELECT record` + from + order + ` LIMIT ?6 OFFSET ?7`
	page.Entries, err = store.Documents[Record](ctx, s.db, query, append(args, page.Limit, page.Offset)...)
	return page, err
}
