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
	mu      sync.Mutex
	wanted  bool          // some chunks may have no vector
	running chan struct{} // closed when the work ends, and nil when there is none
	started time.Time

	failure  error
	failedAt time.Time
}

func (e *embedder) fail(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.wanted, e.failure, e.failedAt = true, err, time.Now()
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
	if e.wanted = e.wanted || more; e.wanted && e.running == nil && x.opts.Settings.Endpoint != nil {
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
	model := x.opts.Settings.Endpoint.Identity()
	missing, err := store.Select(ctx, db, store.Column[int64], `SELECT min(id) FROM chunks
		WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE model = ? AND hash = chunks.hash) GROUP BY hash`, model)
	if err != nil || len(missing) == 0 {
		return err
	}
	done := 0
	for ids := range slices.Chunk(missing, embed.MaxBatch) {
		x.progress(Embedding, done, len(missing))
		if err := x.embedBatch(ctx, db, ids); err != nil {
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

func (x *Index) embedBatch(ctx context.Context, db *store.DB, ids []int64) error {
	chunks, err := loadChunks(ctx, db, ids)
	if err != nil || len(chunks) == 0 {
		return err
	}
	texts := make([]string, len(chunks))
	for i, c := range chunks {
		texts[i] = embeddable(c.Chunk)
	}
	endpoint := x.opts.Settings.Endpoint
	vectors, err := endpoint.Documents(ctx, texts)
	if err != nil {
		return err
	}
	return write(ctx, db, func(w *writer) error {
		for i, c := range chunks {
			w.exec(`INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, coalesce(?, x''))`, endpoint.Identity(), c.hash, []byte(vectors[i]))
		}
		return nil
	})
}

// byMeaning returns how like the question's vector each chunk is, and says in r if some have none to compare.
func (x *Index) byMeaning(ctx context.Context, db *store.DB, vector embed.Vector, r *Response) ([]match, error) {
	if vector == nil {
		return nil, nil
	}
	endpoint, complete := x.opts.Settings.Endpoint, true
	if done, started := x.embedding(false); done != nil {
		var err error
		if complete, err = x.wait(ctx, done, x.impatient(started)); err != nil {
			return nil, err
		}
	}
	all, err := store.Select(ctx, db, (*match).fields, `SELECT chunks.id,
		iif(length(vector) = length(?1), coalesce(1 - vec_distance_cosine(vector, ?1), 0), ?3)
		FROM vectors CROSS JOIN chunks USING (hash) WHERE +model = ?2 AND length(vector) > 0`,
		[]byte(vector), endpoint.Identity(), incomparable)
	similar := slices.DeleteFunc(all, func(m match) bool { return m.score == incomparable })
	if len(similar) < len(all) {
		complete, err = false, x.dropIncomparable(ctx, db, len(vector))
	}
	r.Provider, r.Model = endpoint.Provider, endpoint.Model
	if failure := x.embedder.resting(); failure != nil {
		r.warn(fmt.Sprintf("Some notes are found only by keyword, because embedding failed: %v.", failure))
	} else if !complete {
		r.warn("Some notes are not embedded yet, and are found only by keyword.")
	}
	return similar, err
}

// embedQuestion returns the question's vector, if there is an endpoint.
func (x *Index) embedQuestion(ctx context.Context, question string) (embed.Vector, error) {
	s := x.opts.Settings
	if s.Endpoint == nil {
		return nil, s.Unusable
	}
	if err := x.embedder.resting(); err != nil {
		return nil, err
	}
	vector, err := s.Endpoint.Query(ctx, question)
	if err == nil {
		return vector, nil
	} else if ctx.Err() == nil && !embed.Refused(err) {
		x.embedder.fail(err)
	}
	return nil, err
}

// dropIncomparable deletes the vectors of a model that the endpoint served before under the same name.
func (x *Index) dropIncomparable(ctx context.Context, db *store.DB, length int) error {
	defer x.embedding(true)
	return write(ctx, db, func(w *writer) error {
		w.exec(`DELETE FROM vectors WHERE model = ? AND length(vector) != ?`, x.opts.Settings.Endpoint.Identity(), length)
		return nil
	})
}
