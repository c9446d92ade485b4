package recall

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	_ "modernc.org/sqlite/vec" // for vec_distance_cosine

	"ockit/lib/recall/embed"
	"ockit/lib/recall/text"
	"ockit/lib/store"
)

const (
	// restEndpoint is how long an endpoint that failed is left alone, so that searches do not each wait for it.
	restEndpoint = 30 * time.Second
	// spareVectors is how many vectors of no current chunk are kept, for text that comes back.
	spareVectors = 2000
	// incomparable is the similarity of vectors of unequal length. No cosine is.
	incomparable = -2
)

// embedder gets vectors in the background, so that a slow endpoint does not hold up the keyword index.
type embedder struct {
	mu       sync.Mutex
	wanted   bool          // some chunks may have no vector
	running  chan struct{} // closed when the work ends, and nil when there is none
	started  time.Time
	identity string // of the source that was last asked

	failure  error
	failedAt time.Time
}

func (e *embedder) fail(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.wanted, e.failure, e.failedAt = true, err, time.Now()
}

// use notes the source of a question. A plugin that has been reloaded may have another model.
func (e *embedder) use(identity string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.wanted, e.identity = e.wanted || e.identity != "" && e.identity != identity, identity
}

// resting returns the failure after which the endpoint is still left alone, or nil.
func (e *embedder) resting() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.failedAt) < restEndpoint {
		return e.failure
	}
	return nil
}

// take reports whether there is more to do. If not, the work is over.
func (e *embedder) take() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.wanted && time.Since(e.failedAt) >= restEndpoint {
		e.wanted = false
		return true
	}
	close(e.running)
	e.running = nil
	return false
}

// embedding starts the work that is due, and returns what is closed at its end, or nil if there is none.
// more says that chunks have come which may need a vector.
func (x *Index) embedding(more bool) (done <-chan struct{}, started time.Time) {
	e := &x.embedder
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.wanted = e.wanted || more; e.wanted && e.running == nil && (x.opts.Settings.Endpoint != nil || x.opts.Provided != nil) {
		e.running, e.started = make(chan struct{}), time.Now()
		x.spawn(func() {
			for e.take() {
				if err := x.withDB(func(db *store.DB) error { return x.embedAll(x.ctx, db) }); err != nil {
					e.fail(err)
				}
			}
		})
	}
	return e.running, e.started
}

// embeddable returns what the model is shown of a chunk.
func embeddable(c text.Chunk) string { return strings.TrimPrefix(c.Headings+"\n"+c.Text, "\n") }

// embedAll gets a vector for each chunk that has none.
func (x *Index) embedAll(ctx context.Context, db *store.DB) error {
	source, err := x.source(ctx)
	if source == nil {
		return err
	}
	missing, err := store.Select(ctx, db, (*unembedded).fields, `SELECT min(id), path FROM chunks
		WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE model = ? AND hash = chunks.hash) GROUP BY hash ORDER BY path, 1`, source.Info().Identity)
	if err != nil || len(missing) == 0 {
		return err
	}
	done := 0
	for _, ids := range batches(missing, source.Info()) {
		x.progress(Embedding, done, len(missing))
		if err := embedBatch(ctx, db, source, ids); err != nil {
			return err
		}
		done += len(ids)
	}
	return write(ctx, db, func(w *writer) error {
		w.exec(`DELETE FROM vectors WHERE id IN (SELECT id FROM vectors
			WHERE hash NOT IN (SELECT hash FROM chunks) ORDER BY id DESC LIMIT -1 OFFSET ?)`, spareVectors)
		return nil
	})
}

type unembedded struct {
	id   int64
	path string
}

func (u *unembedded) fields() []any { return []any{&u.id, &u.path} }

// batches groups chunks, which are in the order of their notes, as a source takes them.
func batches(chunks []unembedded, source embed.Info) (all [][]int64) {
	for i, c := range chunks {
		if i == 0 || len(all[len(all)-1]) == source.Batch || source.PerFile && c.path != chunks[i-1].path {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], c.id)
	}
	return all
}

func embedBatch(ctx context.Context, db *store.DB, source embed.Source, ids []int64) error {
	chunks, err := loadChunks(ctx, db, ids)
	if err != nil || len(chunks) == 0 {
		return err
	}
	texts := make([]string, len(chunks))
	for i, c := range chunks {
		texts[i] = embeddable(c.Chunk)
	}
	identity := source.Info().Identity
	vectors, err := source.Documents(ctx, texts)
	if err != nil {
		return err
	}
	return write(ctx, db, func(w *writer) error {
		for i, c := range chunks {
			w.exec(`INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, coalesce(?, x''))`, identity, c.hash, []byte(vectors[i]))
		}
		return nil
	})
}

// byMeaning returns how like the question's vector each chunk is, and says in r if some have none to compare.
func (x *Index) byMeaning(ctx context.Context, db *store.DB, q question, r *Response) ([]match, error) {
	if q.vector == nil {
		return nil, nil
	}
	complete := true
	if done, started := x.embedding(false); done != nil {
		var err error
		if complete, err = x.wait(ctx, done, x.impatient(started)); err != nil {
			return nil, err
		}
	}
	all, err := store.Select(ctx, db, (*match).fields, `SELECT chunks.id,
		iif(length(vector) = length(?1), coalesce(1 - vec_distance_cosine(vector, ?1), 0), ?3)
		FROM vectors CROSS JOIN chunks USING (hash) WHERE +model = ?2 AND length(vector) > 0`,
		[]byte(q.vector), q.from.Identity, incomparable)
	similar := slices.DeleteFunc(all, func(m match) bool { return m.score == incomparable })
	if len(similar) < len(all) {
		complete, err = false, x.dropIncomparable(ctx, db, q)
	}
	r.Provider, r.Model = q.from.Provider, q.from.Model
	if failure := x.embedder.resting(); failure != nil {
		r.warn(fmt.Sprintf("Some notes are found only by keyword, because embedding failed: %v.", failure))
	} else if !complete {
		r.warn("Some notes are not embedded yet, and are found only by keyword.")
	}
	return similar, err
}

// question is the vector of a query, and what made it. Both are zero for a search by keyword.
type question struct {
	vector embed.Vector
	from   embed.Info
}

func (x *Index) embedQuestion(ctx context.Context, query string) (q question, err error) {
	if err := x.embedder.resting(); err != nil {
		return q, err
	}
	source, err := x.source(ctx)
	if source != nil {
		q.from = source.Info()
		x.embedder.use(q.from.Identity)
		q.vector, err = source.Query(ctx, query)
	}
	if err != nil && ctx.Err() == nil && !embed.Refused(err) {
		x.embedder.fail(err)
	}
	return q, err
}

// source returns where vectors come from, or nil.
func (x *Index) source(ctx context.Context) (embed.Source, error) {
	if x.opts.Provided != nil {
		if source, err := x.opts.Provided(ctx); source != nil || err != nil {
			return source, err
		}
	}
	if s := x.opts.Settings; s.Endpoint == nil {
		return nil, s.Unusable
	}
	return x.opts.Settings.Endpoint, nil
}

// dropIncomparable deletes the vectors of a model that the endpoint served before under the same name.
func (x *Index) dropIncomparable(ctx context.Context, db *store.DB, q question) error {
	defer x.embedding(true)
	return write(ctx, db, func(w *writer) error {
		w.exec(`DELETE FROM vectors WHERE model = ? AND length(vector) != ?`, q.from.Identity, len(q.vector))
		return nil
	})
}
