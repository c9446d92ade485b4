package recall

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/recall/text"
	"ockit/lib/store"
	"ockit/lib/workspace/notes"
)

const (
	// MaxNoteBytes is the size limit of a note. A larger one is not searched, and responses say so.
	MaxNoteBytes = 16 << 20
	// A batch is read together and published in one transaction. These bound its memory and its hold on the lock.
	batchNotes = 1000
	batchBytes = 1 << 20
	// maxPasses is how often work is tried whose notes change under it.
	maxPasses = 3
)

// note is a file on its way into the index.
type note struct {
	path    string
	size    int64
	hash    string // "" if it could not be read
	problem string // why it cannot be searched
	gone    bool
	chunks  []text.Chunk
}

// inspected returns the note that the worker described.
func inspected(path string, reply notes.Reply[*notes.Version]) note {
	n := note{path: path}
	switch {
	case reply.Error != nil:
		n.problem = reply.Error.Message
	case reply.Result == nil:
		n.gone = true
	case reply.Result.Size > MaxNoteBytes:
		n.hash, n.problem = reply.Result.Hash, fmt.Sprintf("it is over %d MiB", MaxNoteBytes>>20)
	default:
		n.hash, n.size = reply.Result.Hash, reply.Result.Size
	}
	return n
}

// sync brings the keyword index up to date with the notes that u names, and those that came or went.
func (x *Index) sync(ctx context.Context, db *store.DB, u *update) error {
	// The index is read first, so that a note that a rival adds meanwhile does not look deleted.
	known, err := knownNotes(ctx, db)
	if err != nil {
		return err
	}
	listed, err := x.opts.Notes.List(ctx)
	if err != nil {
		return fmt.Errorf("list the notes: %w", err)
	}
	var suspects []string
	unlisted := maps.Clone(known)
	for _, path := range listed {
		delete(unlisted, path)
		if u.all || u.paths[path] || known[path] == "" {
			suspects = append(suspects, path)
		}
	}
	if err := x.forget(ctx, db, unlisted); err != nil {
		return err
	}
	if u.rebuild {
		clear(known)
	}
	for pass := 0; pass < maxPasses && len(suspects) > 0 && err == nil; pass++ {
		suspects, err = x.indexChanged(ctx, db, suspects, known)
		clear(known)
	}
	u.incomplete = len(suspects) > 0
	return err
}

// knownNotes returns the hash of each indexed note.
func knownNotes(ctx context.Context, db *store.DB) (map[string]string, error) {
	type row struct{ path, hash string }
	rows, err := store.Select(ctx, db, func(r *row) []any { return []any{&r.path, &r.hash} }, `SELECT path, hash FROM notes`)
	known := make(map[string]string, len(rows))
	for _, r := range rows {
		known[r.path] = r.hash
	}
	return known, err
}

// forget drops notes that are no longer listed. It lists again under the lock, because one may have come
// back, and a rival that saw it still indexed will not add it.
func (x *Index) forget(ctx context.Context, db *store.DB, unlisted map[string]string) error {
	if len(unlisted) == 0 {
		return nil
	}
	return write(ctx, db, func(w *writer) error {
		listed, err := x.opts.Notes.List(ctx)
		for _, path := range listed {
			delete(unlisted, path)
		}
		for path := range unlisted {
			w.replace(note{path: path, gone: true})
		}
		return err
	})
}

// indexChanged indexes those of paths that differ from what is known. It returns the ones that changed again.
func (x *Index) indexChanged(ctx context.Context, db *store.DB, paths []string, known map[string]string) (again []string, err error) {
	versions, err := x.opts.Notes.Inspect(ctx, paths)
	if err != nil {
		return nil, err
	}
	var changed []note
	for i, path := range paths {
		if n := inspected(path, versions[i]); n.hash == "" || n.hash != known[path] {
			changed = append(changed, n)
		}
	}
	for done := 0; done < len(changed); {
		x.progress(Indexing, done, len(changed))
		batch := slices.Clone(firstBatch(changed[done:]))
		if err := x.read(ctx, batch); err != nil {
			return nil, err
		}
		moved, err := x.publish(ctx, db, batch)
		if err != nil {
			return nil, err
		}
		again, done = append(again, moved...), done+len(batch)
	}
	if len(changed) > batchNotes {
		err = write(ctx, db, (*writer).compact)
	}
	return again, err
}

func firstBatch(all []note) []note {
	var size int64
	for i, n := range all {
		if size += n.size; i == batchNotes || i > 0 && size > batchBytes {
			return all[:i]
		}
	}
	return all
}

// read gives each readable note of batch its chunks, and the hash of the text that they came from.
func (x *Index) read(ctx context.Context, batch []note) error {
	var readable []*note
	var paths []string
	for i, n := range batch {
		if !n.gone && n.problem == "" {
			readable, paths = append(readable, &batch[i]), append(paths, n.path)
		}
	}
	documents, err := x.opts.Notes.ReadForIndexing(ctx, paths)
	if err != nil {
		return err
	}
	for i, n := range readable {
		content := documents[i].Result.Content
		n.hash = jscompat.Hash([]byte(content))
		switch {
		case documents[i].Error != nil:
			n.hash, n.problem = "", documents[i].Error.Message
		case strings.HasPrefix(content, "\ufffd\ufffd") && strings.Contains(content, "\x00"):
			n.problem = "it is UTF-16, and must be saved as UTF-8"
		default:
			n.chunks = text.Split(strings.ReplaceAll(content, "\x00", " "))
		}
	}
	return nil
}

// publish writes the notes of batch that are still as they were read, and returns the others. It checks under
// the lock, so that of two processes the one with the older text cannot write last.
func (x *Index) publish(ctx context.Context, db *store.DB, batch []note) (moved []string, err error) {
	paths := make([]string, len(batch))
	for i, n := range batch {
		paths[i] = n.path
	}
	err = write(ctx, db, func(w *writer) error {
		versions, err := x.opts.Notes.Inspect(ctx, paths)
		if err != nil {
			return err
		}
		for i, n := range batch {
			switch now := inspected(n.path, versions[i]); {
			case now.gone:
				w.replace(now)
			case now.hash == n.hash || n.hash == "" && !n.gone:
				w.replace(n)
			default:
				moved = append(moved, n.path)
			}
		}
		return nil
	})
	return moved, err
}
