package session

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"ockit/lib/safefs"
	"ockit/lib/store"
)

const (
	// openRuns names a file that is there whenever some run may not have ended.
	// Without it, a gateway that starts has no need to open the database.
	openRuns = "open-runs"
	// runMemory is how long the id of an ended run is known, and so how long a repeated request does nothing.
	runMemory = 24 * time.Hour
)

// State is how far a run has come.
type State string

// The states.
const (
	Queued  State = "queued" // it has had no effect, and can be run from the start
	Started State = "started"
	Ended   State = "ended"
)

// Run is a request that has been acknowledged. Only the one gateway of a state folder keeps runs.
type Run struct {
	ID               string
	State            State
	Request, Outcome string // JSON
}

func (r *Run) fields() []any { return []any{&r.ID, &r.State, &r.Request, &r.Outcome} }

// Admit stores a queued run.
func (s *Store) Admit(ctx context.Context, id string, request []byte) error {
	if err := s.mark(ctx); err != nil {
		return err
	}
	return s.Write(ctx, store.Exec("INSERT INTO runs (id, state, request) VALUES (?, ?, ?)", id, Queued, string(request)))
}

// StartRun returns the change after which a run is never run again. It drops the request, since the transcript
// has what may be kept of it.
func StartRun(id string) store.Change {
	return store.Exec("UPDATE runs SET state = ?, request = '{}' WHERE id = ?", Started, id)
}

// EndRun stores the outcome of a run, and forgets old runs.
func (s *Store) EndRun(ctx context.Context, id string, outcome []byte) error {
	now := time.Now()
	return s.Write(ctx,
		store.Exec("UPDATE runs SET state = ?, outcome = ?, ended_ms = ? WHERE id = ?", Ended, string(outcome), now.UnixMilli(), id),
		store.Exec("DELETE FROM runs WHERE ended_ms < ?", now.Add(-runMemory).UnixMilli()))
}

// FindRun returns the run with an id, if it is known.
func (s *Store) FindRun(ctx context.Context, id string) (_ Run, found bool, err error) {
	rows, err := Select(ctx, s, (*Run).fields, "SELECT id, state, request, outcome FROM runs WHERE id = ?", id)
	if len(rows) == 0 {
		return Run{}, false, err
	}
	return rows[0], true, nil
}

// OpenRuns returns the runs that have not ended, in the order of their arrival.
func (s *Store) OpenRuns(ctx context.Context) ([]Run, error) {
	if _, err := os.Stat(filepath.Join(s.dir, openRuns)); safefs.Missing(err) {
		return nil, nil
	} else if err := s.mark(ctx); err != nil {
		return nil, err
	}
	return Select(ctx, s, (*Run).fields, "SELECT id, state, request, outcome FROM runs WHERE ended_ms IS NULL ORDER BY rowid")
}

func (s *Store) mark(ctx context.Context) error {
	if _, err := s.DB(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.marked {
		return nil
	}
	err := os.WriteFile(filepath.Join(s.dir, openRuns), nil, 0o600)
	s.marked = err == nil
	return err
}

func (s *Store) unmark() error {
	s.mu.Lock()
	marked := s.marked
	s.mu.Unlock()
	if !marked {
		return nil
	}
	if open, err := s.OpenRuns(context.Background()); err != nil || len(open) > 0 {
		return err
	}
	return os.Remove(filepath.Join(s.dir, openRuns))
}
