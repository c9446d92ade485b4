// Package recall indexes a workspace's notes and searches them: by keyword with no set-up, and also by meaning
// with an embedding endpoint. The index holds nothing that cannot be derived from the notes again.
//
//	index := recall.Open(recall.Options{Notes: client, StateDir: dir, Settings: settings, Watch: true})
//	defer index.Close()
//	response, err := index.Search(ctx, recall.Query{Text: "when is the backup?"})
package recall

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"ockit/lib/jscompat"
	"ockit/lib/recall/embed"
	"ockit/lib/store"
	"ockit/lib/workspace/notes"
)

// Errors of Search.
var (
	ErrDisabled = errors.New("memory search is disabled by memory.search.enabled")
	ErrClosed   = errors.New("the memory index is closed")
)

// Options describes an index.
type Options struct {
	// Notes reaches the files. Its errors come out of Search wrapped.
	Notes *notes.Client
	// Host tells apart workspaces with one path on different machines: a node's id, or "" for this machine.
	Host string
	// StateDir holds the index. Any number of processes may share it.
	StateDir string
	Settings Settings
	// Provided, if set, returns the source that a plugin has for Settings.Choice, or nil. It comes before the Endpoint.
	Provided func(context.Context) (embed.Source, error)
	// Watch keeps the index fresh from change events, from the first search on, and lets a search answer from
	// the previous index while a long update runs. Without it each search checks every note, and waits.
	Watch bool
	// Progress, if set, is told how far an update has come. The two stages may overlap.
	Progress func(stage Stage, done, total int)
}

// Stage is a part of an update.
type Stage string

// The stages.
const (
	Indexing  Stage = "indexing notes"
	Embedding Stage = "embedding chunks"
)

// Index is the index of one workspace. It is safe for concurrent use.
type Index struct {
	opts     Options
	path     string
	ctx      context.Context // of the work in the background
	stop     context.CancelCauseFunc
	tasks    sync.WaitGroup
	spawning sync.Mutex // keeps a task from starting while Close waits

	fresh    freshness
	embedder embedder

	mu sync.Mutex
	db *store.DB // nil until it is needed
}

// Open returns the index that opts describe. It opens no file and starts no worker before the first search.
func Open(opts Options) *Index {
	// Two configurations with different extra paths would undo each other's updates in one file.
	identity := fmt.Appendf(nil, "%q %q %q", opts.Host, opts.Notes.Dir, opts.Notes.ExtraPaths)
	x := &Index{opts: opts, path: filepath.Join(opts.StateDir, "recall", jscompat.Hash(identity)[:16]+".sqlite")}
	x.ctx, x.stop = context.WithCancelCause(context.Background())
	return x
}

// Path returns the index's file.
func (x *Index) Path() string { return x.path }

// Close ends the watch and any update, and waits for them. Searches under way fail.
func (x *Index) Close() error {
	x.spawning.Lock()
	x.stop(ErrClosed)
	x.spawning.Unlock()
	x.tasks.Wait()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db == nil {
		return nil
	}
	return x.db.Close()
}

// spawn runs task in the background, unless the index is closed.
func (x *Index) spawn(task func()) {
	x.spawning.Lock()
	defer x.spawning.Unlock()
	if x.ctx.Err() == nil {
		x.tasks.Go(task)
	}
}

// withDB runs use on the database. If that proves damaged it is deleted, for the next update to build again.
func (x *Index) withDB(use func(*store.DB) error) error {
	db, err := x.database()
	if err == nil {
		err = use(db)
	}
	if store.Damaged(err) {
		return errors.Join(err, x.discard(db))
	}
	return err
}

func (x *Index) database() (db *store.DB, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if x.db == nil {
		x.db, err = store.Open(x.ctx, x.path, store.Schema{schemaV1})
	}
	return x.db, err
}

func (x *Index) discard(db *store.DB) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db != db {
		return nil // another caller was first
	}
	x.drop()
	return store.Remove(x.path)
}

// dropIfDeleted lets go of a file that someone has deleted, so that the next update starts a new one.
func (x *Index) dropIfDeleted() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db != nil && x.db.Deleted() {
		x.drop()
	}
}

// drop closes a database whose content no longer matters. The caller holds mu.
func (x *Index) drop() {
	if x.fresh.record(false); x.db != nil {
		_ = x.db.Close()
		x.db = nil
	}
}

func (x *Index) progress(stage Stage, done, total int) {
	if x.opts.Progress != nil {
		x.opts.Progress(stage, done, total)
	}
}

// schemaV1 keeps a note's chunks by path. The row of a chunk's words has the chunk's id. A vector is kept by the
// hash of what was embedded, so it outlives an edit elsewhere in the note, a rename and a rebuild.
const schemaV1 = `
CREATE TABLE notes (path TEXT PRIMARY KEY, hash TEXT NOT NULL, problem TEXT) WITHOUT ROWID;
CREATE INDEX notes_with_problems ON notes (path, problem) WHERE problem IS NOT NULL;
CREATE TABLE chunks (
	id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, line INTEGER NOT NULL,
	hash BLOB NOT NULL, headings TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX chunks_by_path ON chunks (path);
CREATE INDEX chunks_by_hash ON chunks (hash);
CREATE VIRTUAL TABLE words USING fts5 (
	title, body, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE vectors (id INTEGER PRIMARY KEY, model TEXT NOT NULL, hash BLOB NOT NULL, vector BLOB NOT NULL, UNIQUE (model, hash))`
