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

// The words of a question match much of the index, and FTS5 takes many times longer to score a chunk than to
// find it. So it scores only the chunks that hold the most and the rarest terms, and only by the rarer terms.
const (
	// shortlistFactor is how many chunks are scored for each one that is wanted.
	shortlistFactor = 6
	// A term is common if more than minCommon chunks hold it, and more than commonShare of all.
	minCommon   = 1000
	commonShare = 0.1
)

// term is a term of a question, as the index has it.
type term struct {
	phrase  string
	holders []int64 // the ids of its chunks, in order
	rarity  float64 // BM25's inverse document frequency
	common  bool    // it scores by being there, however often
}

// byKeyword returns the chunks that match words best by BM25, with the best one's score as 1.
// A word in the note's name or a heading counts twice.
func byKeyword(ctx context.Context, db *store.DB, words []string, limit int) ([]match, error) {
	terms, err := lookUp(ctx, db, words)
	if err != nil || len(terms) == 0 {
		return nil, err
	}
	ids := shortlist(terms, shortlistFactor*limit)
	scores, err := score(ctx, db, terms, ids)
	if err != nil {
		return nil, err
	}
	matches := make([]match, len(ids))
	for i, id := range ids {
		matches[i] = match{id, scores[id]}
	}
	slices.SortFunc(matches, match.before)
	for i, m := range slices.Backward(matches) {
		matches[i].score = m.score / max(matches[0].score, math.SmallestNonzeroFloat64)
	}
	return matches[:min(len(matches), limit)], nil
}

// lookUp returns the terms for those of words that some chunk holds.
func lookUp(ctx context.Context, db *store.DB, words []string) (terms []term, err error) {
	count, err := store.Select(ctx, db, store.Column[float64], `SELECT count(*) FROM chunks`)
	if err != nil {
		return nil, err
	}
	phrases := make([]string, len(words))
	for i, word := range words {
		phrases[i] = text.Phrase(word)
	}
	lists, err := store.Select(ctx, db, store.Column[string], `SELECT coalesce(
		(SELECT group_concat(rowid) FROM words WHERE words MATCH phrase.value), '') FROM json_each(?) AS phrase`, jsonList(phrases))
	for i, list := range lists {
		if t := (term{phrase: phrases[i], holders: parseIDs(list)}); len(t.holders) > 0 {
			n := float64(len(t.holders))
			t.rarity, t.common = math.Log(1+(max(count[0]-n, 0)+0.5)/(n+0.5)), n > max(minCommon, commonShare*count[0])
			terms = append(terms, t)
		}
	}
	return terms, err
}

func parseIDs(list string) []int64 {
	ids := make([]int64, 0, strings.Count(list, ",")+1)
	for digits := range strings.SplitSeq(list, ",") {
		if id, err := strconv.Atoi(digits); err == nil {
			ids = append(ids, int64(id))
		}
	}
	slices.Sort(ids) // as FTS5 gives them, though group_concat does not promise it
	return ids
}

// shortlist returns the size chunks whose terms add up to the most rarity, and any that tie with them.
func shortlist(terms []term, size int) (ids []int64) {
	var sums []match
	for _, t := range terms {
		sums = addTerm(sums, t)
	}
	var top []float64 // ascending
	for _, m := range sums {
		if len(top) < size || m.score > top[0] {
			at, _ := slices.BinarySearch(top, m.score)
			top = slices.Insert(top, at, m.score)
			top = top[max(len(top)-size, 0):]
		}
	}
	for _, m := range sums {
		if m.score >= top[0] {
			ids = append(ids, m.id)
		}
	}
	return ids
}

// addTerm merges the holders of t into sums, which is in the order of ids too.
func addTerm(sums []match, t term) []match {
	merged := make([]match, 0, len(sums)+len(t.holders))
	for _, id := range t.holders {
		for ; len(sums) > 0 && sums[0].id <= id; sums = sums[1:] {
			merged = append(merged, sums[0])
		}
		if len(merged) == 0 || merged[len(merged)-1].id != id {
			merged = append(merged, match{id: id})
		}
		merged[len(merged)-1].score += t.rarity
	}
	return append(merged, sums...)
}

// score returns the BM25 of each of ids. The rarest term is always scored in full.
func score(ctx context.Context, db *store.DB, terms []term, ids []int64) (map[int64]float64, error) {
	slices.SortStableFunc(terms, func(a, b term) int { return len(a.holders) - len(b.holders) })
	scores := make(map[int64]float64, len(ids))
	var phrases []string
	for i, t := range terms {
		if i == 0 || !t.common {
			phrases = append(phrases, t.phrase)
			continue
		}
		for _, id := range ids {
			if _, holds := slices.BinarySearch(t.holders, id); holds {
				scores[id] += t.rarity
			}
		}
	}
	// The plus keeps SQLite from running the whole match again for each id.
	matches, err := store.Select(ctx, db, (*match).fields, `SELECT rowid, -bm25(words, 2, 1) FROM words
		WHERE words MATCH ? AND +rowid IN (SELECT value FROM json_each(?))`, strings.Join(phrases, " OR "), jsonList(ids))
	for _, m := range matches {
		scores[m.id] += m.score
	}
	return scores, err
}

// jsonList passes a list to json_each, so that one prepared statement serves any length.
func jsonList[T int64 | string](list []T) string {
	encoded, _ := jscompat.Stringify(list) // neither type can fail
	return string(encoded)
}
