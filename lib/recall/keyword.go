package recall

import (
	"context"
	"strings"

	"ockit/lib/recall/text"
	"ockit/lib/store"
)

// byKeyword returns the chunks that match terms best by BM25, with the best one's score as 1.
func byKeyword(ctx context.Context, db *store.DB, terms []string, limit int) ([]match, error) {
	if len(terms) == 0 {
		return nil, nil
	}
	phrases := make([]string, len(terms))
	for i, term := range terms {
		phrases[i] = text.Phrase(term)
	}
	matches, err := store.Select(ctx, db, (*match).fields,
		`SELECT rowid, -bm25(words, 2, 1) AS score FROM words WHERE words MATCH ? ORDER BY score DESC LIMIT ?`,
		strings.Join(phrases, " OR "), limit)
	for i := len(matches) - 1; i >= 0; i-- {
		matches[i].score /= matches[0].score
	}
	return matches, err
}
