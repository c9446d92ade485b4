package memory

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

const corpusMethod = "registerMemoryCorpusSupplement"

// HasCorpora reports whether any plugin has something to search.
func HasCorpora(h *host.Host) bool { return len(h.Registrations(corpusMethod)) > 0 }

// Search returns the best hits of the plugins' corpora, as the plugins wrote them. The error names those that failed.
func Search(ctx context.Context, h *host.Host, scope Scope, query string, limit int) (hits []jsonrpc.Raw, err error) {
	if scope.AgentID == "" {
		return nil, ErrNoAgent
	}
	results, err := callAll(ctx, onePerPlugin(h, corpusMethod, "search"), struct {
		Scope `json:",inline"`
		Query string `json:"query"`
		Limit int    `json:"maxResults"`
	}{scope, query, limit})
	for _, result := range results {
		hits = slices.AppendSeq(hits, jsonrpc.Elements(result.JSON))
	}
	hits = slices.DeleteFunc(hits, func(hit jsonrpc.Raw) bool { return jsonrpc.Get(hit, "path").Kind() != '"' })
	slices.SortStableFunc(hits, func(a, b jsonrpc.Raw) int { return cmp.Compare(score(b), score(a)) })
	return hits[:min(len(hits), limit)], err
}

func score(hit jsonrpc.Raw) float64 {
	n, _ := strconv.ParseFloat(string(jsonrpc.Get(hit, "score")), 64) // a hit without one comes last
	return n
}

// Lookup is some lines of a page. A zero number leaves the choice to the plugin.
type Lookup struct {
	Path  string `json:"lookup"`
	From  int    `json:"fromLine,omitzero"`
	Lines int    `json:"lineCount,omitzero"`
}

// Get returns the page of the first corpus that has it. Without one, the error names the corpora that failed.
func Get(ctx context.Context, h *host.Host, scope Scope, lookup Lookup) (page jsonrpc.Raw, err error) {
	if scope.AgentID == "" {
		return nil, ErrNoAgent
	}
	results, err := callAll(ctx, onePerPlugin(h, corpusMethod, "get"), struct {
		Scope  `json:",inline"`
		Lookup `json:",inline"`
	}{scope, lookup})
	for _, result := range results {
		if result.JSON.Kind() == '{' {
			return result.JSON, nil
		}
	}
	return nil, err
}
