// Package session keeps conversations in one SQLite database: their transcripts, their summaries, and the runs
// that a gateway has acknowledged. Several processes may share it, and any may be killed at any moment.
package session

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"ockit/lib/store"
)

// Store is the sessions of a state folder. It is safe for concurrent use.
type Store struct {
	dir string

	mu     sync.Mutex
	db     *store.DB
	marked bool // the file of openRuns is there
	closed bool
}

// NewStore returns the store in a state folder. It touches nothing before its first use.
func NewStore(stateDir string) *Store { return &Store{dir: filepath.Join(stateDir, "sessions")} }

// DB returns the database, which it opens if need be. The error for one of a later release wraps [store.ErrNewer].
func (s *Store) DB(ctx context.Context) (_ *store.DB, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the session store is closed")
	} else if s.db == nil {
		s.db, err = store.Open(ctx, filepath.Join(s.dir, "sessions.db"), schema())
	}
	return s.db, err
}

// Write makes all the changes, or none. It outlasts ctx, so that a cancelled turn can still say what it did.
func (s *Store) Write(ctx context.Context, changes ...store.Change) error {
	ctx = context.WithoutCancel(ctx)
	db, err := s.DB(ctx)
	if err != nil {
		return err
	}
	return db.Write(ctx, changes...)
}

// Select is store.Select on the database.
func Select[T any](ctx context.Context, s *Store, fields func(*T) []any, text string, args ...any) ([]T, error) {
	ctx = context.WithoutCancel(ctx) // these are quick, and the driver would start a goroutine to watch each
	db, err := s.DB(ctx)
	if err != nil {
		return nil, err
	}
	return store.Select(ctx, db, fields, text, args...)
}

// Close closes the database, if it was opened.
func (s *Store) Close() error {
	err := s.unmark()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.db == nil {
		return err
	}
	return errors.Join(err, s.db.Close())
}
