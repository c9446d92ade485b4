package recall

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/recall/text"
	"ockit/lib/store"
)

// shortlistFactor is how many chunks are scored for each one that is wanted.
const shortlistFactor = 8

// byKeyword returns the chunks that match terms best by BM25, with the best one's score as 1.
// A word in the note's name or a heading counts twice.
func byKeyword(ctx context.Context, db *store.DB, terms []string, limit int) ([]match, error) {
	phrases := make([]string, len(terms))
	for i, term := range terms {
		phrases[i] = text.Phrase(term)
	}
	ids, err := shortlist(ctx, db, phrases, shortlistFactor*limit)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	// The plus keeps SQLite from running the whole match again for each id.
	matches, err := store.Select(ctx, db, (*match).fields, `SELECT rowid, -bm25(words, 2, 1) AS score FROM words
		WHERE words MATCH ? AND +rowid IN (SELECT value FROM json_each(?)) ORDER BY score DESC, rowid LIMIT ?`,
		strings.Join(phrases, " OR "), jsonList(ids), limit)
	for i := len(matches) - 1; i >= 0; i-- {
		matches[i].score /= matches[0].score
	}
	return matches, err
}

// shortlist returns the size chunks that hold the most and the rarest of phrases, and any that tie with them.
// The common words of a question match much of the index, and to score a chunk costs many times more than to find it.
func shortlist(ctx context.Context, db *store.DB, phrases []string, size int) ([]int64, error) {
	holders, err := store.Select(ctx, db, store.Column[string], `SELECT coalesce(
		(SELECT group_concat(rowid) FROM words WHERE words MATCH phrase.value), '') FROM json_each(?) AS phrase`, jsonList(phrases))
	if err != nil {
		return nil, err
	}
	total, err := store.Select(ctx, db, store.Column[float64], `SELECT count(*) FROM chunks`)
	if err != nil {
		return nil, err
	}
	weights := map[int64]float64{}
	for _, list := range holders {
		rarity := math.Log(1 + total[0]/float64(strings.Count(list, ",")+1))
		for digits := range strings.SplitSeq(list, ",") {
			if id, err := strconv.ParseInt(digits, 10, 64); err == nil {
				weights[id] += rarity
			}
		}
	}
	return heaviest(weights, size), nil
}

func heaviest(weights map[int64]float64, count int) (ids []int64) {
	sorted := make([]float64, 0, len(weights))
	for _, weight := range weights {
		sorted = append(sorted, weight)
	}
	slices.Sort(sorted)
	for id, weight := range weights {
		if weight >= sorted[max(len(sorted)-count, 0)] {
			ids = append(ids, id)
		}
	}
	return ids
}

// jsonList passes a list to json_each, so that one prepared statement serves any length.
func jsonList[T int64 | string](list []T) string {
	encoded, _ := jscompat.Stringify(list) // neither type can fail
	return string(encoded)
}
