package cron

import (
	"context"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/store"
)

// The history has OpenClaw's limits.
const (
	keptFor    = 7 * 24 * time.Hour
	keptPerJob = 2000
)

func schema() store.Schema {
	return store.Schema{`
		CREATE TABLE jobs (id TEXT PRIMARY KEY, job TEXT NOT NULL) WITHOUT ROWID;
		CREATE TABLE open_runs (id TEXT PRIMARY KEY, run TEXT NOT NULL) WITHOUT ROWID;
		CREATE TABLE runs (seq INTEGER PRIMARY KEY, job_id TEXT NOT NULL, ended_ms INTEGER NOT NULL, record TEXT NOT NULL);
		CREATE INDEX runs_by_job ON runs (job_id, seq);
		CREATE INDEX runs_by_age ON runs (ended_ms)`,
	}
}

func asText(v any) string { return string(jsonrpc.Encode(v)) }

func saveJob(j Job) store.Change {
	return store.Exec(`REPLACE INTO jobs VALUES (?, ?)`, j.ID, asText(j))
}

func deleteJob(id string) store.Change { return store.Exec(`DELETE FROM jobs WHERE id = ?`, id) }

func openRun(r Run) store.Change {
	return store.Exec(`INSERT INTO open_runs VALUES (?, ?)`, r.ID, asText(r))
}

func closeRun(r Record) []store.Change {
	return []store.Change{
		store.Exec(`DELETE FROM open_runs WHERE id = ?`, r.RunID),
		store.Exec(`INSERT INTO runs (job_id, ended_ms, record) VALUES (?, ?, ?)`, r.JobID, r.TS, asText(r)),
		store.Exec(`DELETE FROM runs WHERE ended_ms < ?`, r.TS-keptFor.Milliseconds()),
		store.Exec(`DELETE FROM runs WHERE job_id = ?1 AND seq <= (SELECT seq FROM runs WHERE job_id = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?2)`,
			r.JobID, keptPerJob),
	}
}

// load reads the jobs, and the runs that the last gateway did not see to their end.
func (s *Scheduler) load() error {
	jobs, err := store.Documents[Job](context.Background(), s.db, `SELECT job FROM jobs`)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		s.jobs[job.ID] = &job
	}
	s.waiting, err = store.Documents[Run](context.Background(), s.db, `SELECT run FROM open_runs`)
	return err
}
