package cron

import (
	"context"
	"database/sql"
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

// statement is one step of a transaction.
type statement struct {
	text string
	args []any
}

func do(text string, args ...any) statement { return statement{text, args} }

func asText(v any) string { return string(jsonrpc.Encode(v)) }

func saveJob(j Job) statement { return do(`REPLACE INTO jobs VALUES (?, ?)`, j.ID, asText(j)) }

func deleteJob(id string) statement { return do(`DELETE FROM jobs WHERE id = ?`, id) }

func openRun(r Run) statement { return do(`INSERT INTO open_runs VALUES (?, ?)`, r.ID, asText(r)) }

func closeRun(r Record) []statement {
	return []statement{
		do(`DELETE FROM open_runs WHERE id = ?`, r.RunID),
		do(`INSERT INTO runs (job_id, ended_ms, record) VALUES (?, ?, ?)`, r.JobID, r.TS, asText(r)),
		do(`DELETE FROM runs WHERE ended_ms < ?`, r.TS-keptFor.Milliseconds()),
		do(`DELETE FROM runs WHERE job_id = ?1 AND seq <= (SELECT seq FROM runs WHERE job_id = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?2)`,
			r.JobID, keptPerJob),
	}
}

// write commits the statements together. The first write makes the database.
func (s *Scheduler) write(statements ...statement) error {
	return s.db.Write(context.Background(), func(tx *sql.Tx) error {
		for _, each := range statements {
			if _, err := tx.Exec(each.text, each.args...); err != nil {
				return err
			}
		}
		return nil
	})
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
