package recall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"ockit/lib/recall/text"
	"ockit/lib/store"
)

// The defaults are OpenClaw's.
const (
	DefaultMaxResults = 6
	DefaultMinScore   = 0.35
	// MaxResults caps what a query may ask for.
	MaxResults = 200
	// MaxQueryBytes is the size limit of a query.
	MaxQueryBytes = 16 << 10
)

// Query is the arguments of memory_search. What is unset comes from the Settings.
type Query struct {
	Text       string
	MaxResults int
	MinScore   *float64
}

// Response is the result of memory_search.
type Response struct {
	Results   []Result `json:"results"`
	Provider  string   `json:"provider"` // "none" if the search went by keyword alone
	Model     string   `json:"model,omitzero"`
	Citations string   `json:"citations"`
	Stale     bool     `json:"stale,omitzero"`   // recent edits may be missing
	Warning   string   `json:"warning,omitzero"` // why the results may be incomplete
}

// Result is a passage of a note. Scores run from 0 to 1.
type Result struct {
	Path        string  `json:"path"`
	StartLine   int     `json:"startLine"`
	EndLine     int     `json:"endLine"`
	Score       float64 `json:"score"`
	VectorScore float64 `json:"vectorScore,omitzero"`
	TextScore   float64 `json:"textScore"`
	Snippet     string  `json:"snippet"` // Text, and a line that cites it unless citations are off
	Source      string  `json:"source"`
	Corpus      string  `json:"corpus"`
	Citation    string  `json:"citation,omitzero"`
	Text        string  `json:"-"` // the lines, or part of one long line
}

// Search brings the index up to date, and returns the passages that answer q best. If ctx ends first,
// the update goes on for a later search.
func (x *Index) Search(ctx context.Context, q Query) (Response, error) {
	s := x.opts.Settings
	switch {
	case s.Disabled:
		return Response{}, ErrDisabled
	case strings.TrimSpace(q.Text) == "":
		return Response{}, errors.New("the query is empty")
	case len(q.Text) > MaxQueryBytes:
		return Response{}, fmt.Errorf("the query is over the limit of %d bytes", MaxQueryBytes)
	}
	q.MaxResults = min(cmp.Or(max(q.MaxResults, 0), max(s.MaxResults, 0), DefaultMaxResults), MaxResults)
	q.MinScore = cmp.Or(q.MinScore, s.MinScore, new(DefaultMinScore))
	r, err := x.search(ctx, q)
	if store.Damaged(err) { // and so deleted by now
		r, err = x.search(ctx, q)
	}
	return r, err
}

func (x *Index) search(ctx context.Context, q Query) (r Response, err error) {
	r = Response{Provider: "none", Citations: cmp.Or(x.opts.Settings.Citations, "auto")}
	// The question goes first: it shows quickly whether the endpoint is there, and waits behind no batch of notes.
	asked, failure := x.embedQuestion(ctx, q.Text)
	if failure != nil {
		r.warn(fmt.Sprintf("These results are by keyword only, because embedding failed: %v.", failure))
	}
	if r.Stale, err = x.refresh(ctx); err != nil {
		return Response{}, err
	} else if r.Stale {
		r.warn("The index is being updated, so recent edits may be missing.")
	}
	err = x.withDB(func(db *store.DB) error {
		terms := text.Terms(q.Text)
		hits, err := x.find(ctx, db, terms, asked, candidates(q), &r)
		if err != nil {
			return err
		}
		for _, h := range rank(hits, q, time.Now()) {
			r.add(h, terms)
		}
		return r.warnOfProblems(ctx, db)
	})
	return r, err
}

// find returns the candidates of both ways of searching. It looks again if an update replaced some meanwhile.
func (x *Index) find(ctx context.Context, db *store.DB, terms []string, asked question, limit int, r *Response) ([]hit, error) {
	for pass := 1; ; pass++ {
		similar, err := x.byMeaning(ctx, db, asked, r)
		if err != nil {
			return nil, err
		}
		matching, err := byKeyword(ctx, db, terms, limit)
		if err != nil {
			return nil, err
		}
		scored := merge(matching, similar, limit)
		if hits, err := load(ctx, db, scored); err != nil || len(hits) == len(scored) || pass == maxPasses {
			return hits, err
		}
	}
}

func (r *Response) add(h hit, terms []string) {
	result := Result{Path: h.path, Score: h.score, VectorScore: h.vector, TextScore: h.keyword, Source: "memory", Corpus: "memory"}
	result.Text, result.StartLine, result.EndLine = h.Snippet(terms)
	if result.Snippet = result.Text; r.Citations != "off" {
		if result.Citation = fmt.Sprintf("%s#L%d", h.path, result.StartLine); result.EndLine > result.StartLine {
			result.Citation += fmt.Sprintf("-L%d", result.EndLine)
		}
		result.Snippet += "\n\nSource: " + result.Citation
	}
	r.Results = append(r.Results, result)
}

func (r *Response) warn(sentence string) {
	if !strings.Contains(r.Warning, sentence) {
		r.Warning = strings.TrimPrefix(r.Warning+" "+sentence, " ")
	}
}

// warnOfProblems names the first few notes that are not in the index.
func (r *Response) warnOfProblems(ctx context.Context, db *store.DB) error {
	const named = 3
	problems, err := store.Select(ctx, db, store.Column[string],
		`SELECT path || ' was not searched: ' || problem || '.' FROM notes WHERE problem IS NOT NULL ORDER BY path`)
	for _, problem := range problems[:min(len(problems), named)] {
		r.warn(problem)
	}
	if len(problems) > named {
		r.warn(fmt.Sprintf("Nor were %d more.", len(problems)-named))
	}
	return err
}
