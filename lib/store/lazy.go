package store

import (
	"context"
	"fmt"
	"os"
	"sync"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// Lazy is a database that its first write makes, so that a feature which is never used costs no file.
// It is safe for concurrent use.
type Lazy struct {
	Path   string
	Schema Schema

	mu     sync.Mutex
	db     *DB
	closed bool
}

// open returns a nil DB for a file that is missing and not to be made.
func (l *Lazy) open(ctx context.Context, create bool) (_ *DB, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, fmt.Errorf("%s: %w", l.Path, os.ErrClosed)
	}
	if l.db == nil && (create || exists(l.Path)) {
		l.db, err = Open(ctx, l.Path, l.Schema)
	}
	return l.db, err
}

func exists(path string) bool {
	_, err := safefs.Stat(path)
	return !safefs.Missing(err)
}

// Write is [DB.Write].
func (l *Lazy) Write(ctx context.Context, changes ...Change) error {
	db, err := l.open(ctx, true)
	if err != nil {
		return err
	}
	return db.Write(ctx, changes...)
}

// Close closes the database for good, if it was opened.
func (l *Lazy) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.db == nil {
		return nil
	}
	return l.db.Close()
}

// Documents is [Select] for a query whose one column is JSON. A database that was never written has none.
func Documents[T any](ctx context.Context, l *Lazy, query string, args ...any) ([]T, error) {
	db, err := l.open(ctx, false)
	if db == nil {
		return nil, err
	}
	texts, err := Select(ctx, db, Column[[]byte], query, args...)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", l.Path, err)
	}
	documents := make([]T, len(texts))
	for i, text := range texts {
		if err := jscompat.Parse(text, &documents[i]); err != nil {
			return nil, fmt.Errorf("read %s: %w", l.Path, err)
		}
	}
	return documents, nil
}
