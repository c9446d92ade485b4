package recall

import (
	"cmp"
	"context"
	"math"
	"path"
	"slices"
	"time"

	"ockit/lib/recall/text"
	"ockit/lib/store"
)

const (
	// vectorWeight is the share of meaning in a hybrid score, as in OpenClaw.
	vectorWeight = 0.7
	// keywordFloor keeps the best keyword match above the default least score, whatever the model makes of it:
	// an identifier means nothing to a model.
	keywordFloor = 0.45
	// sameNote is the factor for each of up to two better hits in the same note, which makes room for other notes.
	sameNote = 0.9
	// A daily note loses up to ageWeight of its score, half of it in each halfLife. That puts the newer of two
	// like notes first, and still finds an old one that fits better.
	ageWeight = 0.2
	halfLife  = 30 * 24 * time.Hour
)

// candidates is how many chunks each way of searching puts forward, so that ranking has a choice.
func candidates(q Query) int { return 4 * q.MaxResults }

// match is a chunk's score by one way of searching.
type match struct {
	id    int64
	score float64
}

func (m *match) fields() []any { return []any{&m.id, &m.score} }

// before orders matches best first, and equals as they were indexed.
func (m match) before(other match) int {
	return cmp.Or(cmp.Compare(other.score, m.score), cmp.Compare(m.id, other.id))
}

// hit is a chunk with its scores.
type hit struct {
	chunk
	score, keyword, vector float64
}

type chunk struct {
	text.Chunk
	id   int64
	path string
	hash []byte
}

// merge returns, by id, the keyword matches and the most similar chunks. A match with no vector yet keeps its score.
func merge(matching, similar []match, limit int) map[int64]hit {
	hits := map[int64]hit{}
	for _, m := range matching {
		hits[m.id] = hit{score: m.score, keyword: m.score}
	}
	slices.SortFunc(similar, match.before)
	for i, m := range similar {
		if h, ok := hits[m.id]; ok || i < limit {
			h.vector = min(max(m.score, 0), 1)
			h.score = max(vectorWeight*h.vector+(1-vectorWeight)*h.keyword, keywordFloor*h.keyword)
			hits[m.id] = h
		}
	}
	return hits
}

// load gives the scored ids their chunks. An id is never used again, so one that was replaced meanwhile is left out.
func load(ctx context.Context, db *store.DB, scored map[int64]hit) ([]hit, error) {
	var ids []int64
	for id := range scored {
		ids = append(ids, id)
	}
	chunks, err := loadChunks(ctx, db, ids)
	hits := make([]hit, len(chunks))
	for i, c := range chunks {
		hits[i] = scored[c.id]
		hits[i].chunk = c
	}
	return hits, err
}

func loadChunks(ctx context.Context, db *store.DB, ids []int64) ([]chunk, error) {
	return store.Select(ctx, db, func(c *chunk) []any { return []any{&c.id, &c.path, &c.Line, &c.hash, &c.Headings, &c.Text} },
		`SELECT id, path, line, hash, headings, text FROM chunks WHERE id IN (SELECT value FROM json_each(?))`, jsonList(ids))
}

// rank returns the hits that q asks for, best first. If none reaches the least score, the keyword matches
// stand all the same, as in OpenClaw.
func rank(hits []hit, q Query, now time.Time) []hit {
	for i := range hits {
		hits[i].score *= recency(hits[i].path, now)
	}
	slices.SortFunc(hits, bestFirst)
	better := map[string]float64{}
	for i, h := range hits {
		hits[i].score *= math.Pow(sameNote, min(better[h.path], 2))
		better[h.path]++
	}
	slices.SortFunc(hits, bestFirst)
	weak := func(h hit) bool { return h.score < *q.MinScore }
	if len(hits) > 0 && weak(hits[0]) {
		weak = func(h hit) bool { return h.keyword == 0 }
	}
	hits = slices.DeleteFunc(hits, weak)
	return hits[:min(len(hits), q.MaxResults)]
}

func bestFirst(a, b hit) int {
	return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.path, b.path), cmp.Compare(a.id, b.id))
}

// recency returns the factor for a note's age. Only one whose name starts with a date has an age.
func recency(notePath string, now time.Time) float64 {
	name := path.Base(notePath)
	day, err := time.Parse(time.DateOnly, name[:min(len(name), len(time.DateOnly))])
	if err != nil {
		return 1
	}
	return 1 - ageWeight*(1-math.Exp2(-max(now.Sub(day).Hours(), 0)/halfLife.Hours()))
}
