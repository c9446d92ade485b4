// Package store opens SQLite databases that several processes share, and keeps their schemas up to date.
// A process may be killed at any moment: the next one finds the last transaction that it committed.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"ockit/lib/safefs"
)

const (
	// busyMillis is how long a writer waits for another one.
	busyMillis = "60000"
	// idleLimit closes unused connections, and so frees their page caches.
	idleLimit = time.Minute
)

// ErrNewer is wrapped by the error for a database that a later release wrote. It is left as it is.
var ErrNewer = errors.New("written by a newer ockit")

// Schema is the SQL that builds a database, a step for each version. A released step never changes.
type Schema []string

// DB is an open database. It is safe for concurrent use.
type DB struct {
	path       string
	file       safefs.Info
	version    int
	pool       *sql.DB
	statements sync.Map // SQL text to *sql.Stmt
}

// Open opens the database at path, and applies the steps of schema that it lacks. A missing file and its
// folders are made, for this user only.
func Open(ctx context.Context, path string, schema Schema) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite does not wait for a rival while it turns a new file to WAL.
	dir, err := lockFolder(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	db := &DB{path: path, version: len(schema)}
	if err := db.open(ctx, schema); err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

func lockFolder(path string) (*safefs.Dir, error) {
	var anywhere *safefs.Jail
	dir, err := anywhere.MkdirAll(filepath.Dir(path), safefs.Follow, 0o700)
	if err != nil {
		return nil, err
	}
	if err := dir.Lock(); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

func (db *DB) open(ctx context.Context, schema Schema) error {
	found, err := db.peek(ctx)
	if err != nil {
		return err
	}
	if db.file, err = safefs.Stat(db.path); err != nil {
		return err
	}
	db.pool = db.connect("mode=rw&_journal_mode=WAL&_synchronous=NORMAL&_txlock=immediate")
	db.pool.SetMaxOpenConns(runtime.GOMAXPROCS(0) + 1) // the one more may be a writer that waits
	db.pool.SetMaxIdleConns(runtime.GOMAXPROCS(0) + 1)
	db.pool.SetConnMaxIdleTime(idleLimit)
	if found == db.version {
		return nil
	}
	if err := db.Write(ctx, func(tx *sql.Tx) error { return db.migrate(ctx, tx, schema) }); err != nil {
		return errors.Join(err, db.pool.Close())
	}
	return nil
}

// peek makes a missing file, and returns the version of an existing one without writing to it: even closing
// an ordinary connection would move the log into the file. Any fault but a newer version is left for the
// first write to repair or report.
func (db *DB) peek(ctx context.Context) (int, error) {
	if f, err := os.OpenFile(db.path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		return 0, errors.Join(f.Close(), removeLog(db.path)) // one that a deleted file has left
	} else if !errors.Is(err, os.ErrExist) {
		return 0, err
	}
	reader := db.connect("mode=ro")
	defer reader.Close()
	found, err := db.checkVersion(reader.QueryRowContext(ctx, "PRAGMA user_version"))
	if errors.Is(err, ErrNewer) {
		return 0, err
	}
	return found, nil
}

func (db *DB) connect(options string) *sql.DB {
	name := url.URL{Scheme: "file", Path: db.path, RawQuery: "_busy_timeout=" + busyMillis + "&" + options}
	pool, _ := sql.Open("sqlite", name.String()) // it fails only for an unknown driver
	return pool
}

func (db *DB) checkVersion(row *sql.Row) (found int, err error) {
	if err = row.Scan(&found); found > db.version {
		err = fmt.Errorf("%w: its schema is version %d, and this release knows up to %d", ErrNewer, found, db.version)
	}
	return found, err
}

func (db *DB) migrate(ctx context.Context, tx *sql.Tx, schema Schema) error {
	found, err := db.checkVersion(tx.QueryRowContext(ctx, "PRAGMA user_version"))
	for version := max(found, 0); err == nil && version < len(schema); version++ {
		_, err = tx.ExecContext(ctx, fmt.Sprintf("%s; PRAGMA user_version = %d", schema[version], version+1))
	}
	return err
}

// Change is a part of a transaction.
type Change func(*sql.Tx) error

// Exec returns the change that one statement makes.
func Exec(statement string, args ...any) Change {
	return func(tx *sql.Tx) error {
		_, err := tx.Exec(statement, args...)
		return err
	}
}

// Write makes all the changes or none, in one transaction and as the only writer.
// It refuses a database that a later release has upgraded since Open.
func (db *DB) Write(ctx context.Context, changes ...Change) error {
	tx, err := db.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	if _, err := db.checkVersion(tx.QueryRowContext(ctx, "PRAGMA user_version")); err != nil {
		return err
	}
	for _, change := range changes {
		if err := change(tx); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// Select runs a query and returns its rows. fields returns where in a T each column goes.
// The query is prepared once and kept, so it must be a constant.
func Select[T any](ctx context.Context, db *DB, fields func(*T) []any, query string, args ...any) ([]T, error) {
	statement, err := db.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	var row T
	for into := fields(&row); rows.Next(); all = append(all, row) {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

// Column is the fields of [Select] for a query with one column.
func Column[T any](value *T) []any { return []any{value} }

func (db *DB) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if kept, ok := db.statements.Load(query); ok {
		return kept.(*sql.Stmt), nil
	}
	statement, err := db.pool.PrepareContext(ctx, query)
	if err == nil {
		db.statements.Store(query, statement)
	}
	return statement, err
}

// Close waits for the queries under way, and closes the database.
func (db *DB) Close() error { return db.pool.Close() }

// Deleted reports whether the file that was opened is no longer at its path.
func (db *DB) Deleted() bool {
	now, err := safefs.Stat(db.path)
	return safefs.Missing(err) || err == nil && !now.SameFile(db.file)
}

// Damaged reports whether err says that a file is corrupt, or no database at all.
func Damaged(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (e.Code()&0xff == sqlite3.SQLITE_CORRUPT || e.Code()&0xff == sqlite3.SQLITE_NOTADB)
}

// Remove deletes the database at path, with its log. It is for data that can be derived again.
func Remove(path string) error {
	dir, err := lockFolder(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return errors.Join(removeLog(path), remove(path))
}

func removeLog(path string) error { return errors.Join(remove(path+"-wal"), remove(path+"-shm")) }

func remove(path string) error {
	if err := os.Remove(path); !safefs.Missing(err) {
		return err
	}
	return nil
}
