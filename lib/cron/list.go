package cron

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// MaxPage is the most that a page holds, as in OpenClaw.
const MaxPage = 200

// Window picks a page of a list.
type Window struct {
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
}

// Page says where a page lies.
type Page struct {
	Window
	Total      int  `json:"total"`
	HasMore    bool `json:"hasMore"`
	NextOffset *int `json:"nextOffset"`
}

func (w Window) of(total int) Page {
	p := Page{Window: Window{min(max(0, w.Offset), total), min(cmp.Or(max(0, w.Limit), MaxPage), MaxPage)}, Total: total}
	if end := p.Offset + p.Limit; end < total {
		p.HasMore, p.NextOffset = true, &end
	}
	return p
}

// JobQuery is the params of cron.list. The zero one selects the enabled jobs, by their next run.
type JobQuery struct {
	Window
	IncludeDisabled bool   `json:"includeDisabled,omitzero"`
	Enabled         string `json:"enabled,omitzero"` // "all", "enabled" or "disabled"
	AgentID         string `json:"agentId,omitzero"`
	ScheduleKind    string `json:"scheduleKind,omitzero"`
	LastRunStatus   Status `json:"lastRunStatus,omitzero"`
	Query           string `json:"query,omitzero"`
	SortBy          string `json:"sortBy,omitzero"` // "nextRunAtMs", "updatedAtMs" or "name"
	SortDir         string `json:"sortDir,omitzero"`
}

// JobPage is the answer to cron.list. Pages with one Revision fit together.
type JobPage struct {
	Jobs     []*Job `json:"jobs"`
	Revision string `json:"snapshotRevision"`
	Page
}

// List returns a page of jobs.
func (s *Scheduler) List(q JobQuery) JobPage {
	jobs, revision := s.Select(q)
	page := q.of(len(jobs))
	return JobPage{jobs[page.Offset:min(page.Offset+page.Limit, len(jobs))], revision, page}
}

// Select is List without pages. The caller must not change the jobs.
func (s *Scheduler) Select(q JobQuery) (jobs []*Job, revision string) {
	s.mu.Lock()
	jobs, revision = slices.AppendSeq(make([]*Job, 0, len(s.jobs)), maps.Values(s.jobs)), strconv.FormatInt(s.revision, 36)
	cfg := s.settings.config
	s.mu.Unlock()
	jobs = slices.DeleteFunc(jobs, func(job *Job) bool {
		if q.AgentID == "" {
			return !q.matches(job)
		}
		agentID, _, err := job.session(cfg, "")
		return !q.matches(job) || err != nil || !strings.EqualFold(agentID, q.AgentID)
	})
	slices.SortFunc(jobs, q.compare)
	if q.SortDir == "desc" {
		slices.Reverse(jobs)
	}
	return jobs, revision
}

func (q *JobQuery) matches(job *Job) bool {
	accepts := func(filter, value string) bool { return filter == "" || filter == "all" || filter == value }
	enabled, state := q.Enabled, "disabled"
	if enabled == "" && !q.IncludeDisabled {
		enabled = "enabled"
	}
	if *job.Enabled {
		state = "enabled"
	}
	return accepts(enabled, state) && accepts(q.ScheduleKind, job.Schedule.Kind) &&
		accepts(string(q.LastRunStatus), cmp.Or(string(job.State.LastRunStatus), "unknown")) &&
		(q.Query == "" || strings.Contains(strings.ToLower(job.ID+" "+job.Name+" "+job.Description), strings.ToLower(q.Query)))
}

func (q *JobQuery) compare(a, b *Job) (order int) {
	switch q.SortBy {
	case "name":
		order = strings.Compare(a.Name, b.Name)
	case "updatedAtMs":
		order = cmp.Compare(a.UpdatedAtMs, b.UpdatedAtMs)
	default:
		order = cmp.Compare(cmp.Or(a.State.NextRunAtMs, math.MaxInt64), cmp.Or(b.State.NextRunAtMs, math.MaxInt64))
	}
	return cmp.Or(order, strings.Compare(a.ID, b.ID))
}

// Summary is the answer to cron.status.
type Summary struct {
	Enabled      bool   `json:"enabled"`
	Path         string `json:"sqlitePath"`
	Jobs         int    `json:"jobs"`
	NextWakeAtMs *int64 `json:"nextWakeAtMs"`
}

// Summary says what the scheduler is doing.
func (s *Scheduler) Summary() Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	summary := Summary{Enabled: s.settings.Enabled, Path: s.db.Path, Jobs: len(s.jobs)}
	if job := s.earliest(); job != nil {
		summary.NextWakeAtMs = &job.State.NextRunAtMs
	}
	return summary
}
