package host

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

const (
	// maxDescription is how much of a server's description of a tool a search returns.
	maxDescription = 512
	// nameWeight is how many mentions in a description a word of a tool's name is worth.
	nameWeight = 4
)

// search answers catalog.search: a command by its name, and an MCP tool by its binding.
func (h *Host) search(ctx context.Context, query, options jsonrpc.Raw, warn func(string)) (jsonrpc.Raw, error) {
	if query.Kind() != '"' {
		return nil, invalidInput("search query must be a string.")
	}
	h.searches.Add(1)
	tools := slices.Clone(h.commands)
	for _, a := range h.survey(ctx) {
		if tools = append(tools, a.tools...); a.err != nil {
			warn("a search left out " + a.err.Error())
		}
	}
	limit := h.limits.SearchDefaultLimit
	if n, err := strconv.ParseFloat(string(jsonrpc.Get(options, "limit")), 64); err == nil {
		limit = int(min(max(n, 1), float64(h.limits.MaxSearchLimit)))
	}
	ranked := rank(tools, strings.TrimSpace(jsonrpc.Text(query)))
	hits := []any{}
	for _, t := range ranked[:min(limit, len(ranked))] {
		if b := t.binding; b.Path != nil {
			b.Description = jscompat.Truncate(b.Description, maxDescription)
			hits = append(hits, b)
		} else {
			hits = append(hits, b.CallableName)
		}
	}
	return jsonrpc.Encode(hits), nil
}

// rank returns the tools that have the query as a name, or else those that share words with it, the best first.
// A rare word counts for more than a common one, and repeats count for less and less.
func rank(tools []*tool, query string) []*tool {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if exact := slices.DeleteFunc(slices.Clone(tools), func(t *tool) bool {
			return !same(t.CallableName, query) && !same(t.Name, query)
		}); len(exact) > 0 {
			return exact
		}
	}
	scores := map[*tool]float64{}
	for _, word := range words(query) {
		having := slices.DeleteFunc(slices.Clone(tools), func(t *tool) bool { return t.mentions()[word] == 0 })
		rarity := math.Log(1 + float64(len(tools))/float64(len(having)))
		for _, t := range having {
			n := float64(t.mentions()[word])
			scores[t] += rarity * n / (n + nameWeight/2)
		}
	}
	tools = slices.DeleteFunc(tools, func(t *tool) bool { return scores[t] == 0 })
	slices.SortStableFunc(tools, func(a, b *tool) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(len(a.Name), len(b.Name)))
	})
	return tools
}

// mentions counts the words in a tool's name, description and parameter names.
func (t *tool) mentions() map[string]int {
	t.indexed.Do(func() {
		t.index = map[string]int{}
		for _, word := range words(strings.TrimPrefix(t.CallableName, "MCP.")) {
			t.index[word] += nameWeight
		}
		all := words(t.Description)
		for name := range jsonrpc.Members(jsonrpc.Get(t.input, "properties")) {
			all = append(all, words(name)...)
		}
		for _, word := range all {
			t.index[word]++
		}
	})
	return t.index
}

// words splits text at other characters and at camel case, and gives English word forms one spelling.
// Each Han character is a word.
func words(text string) []string {
	var spaced strings.Builder
	last := ' '
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(last) || unicode.Is(unicode.Han, r) || unicode.Is(unicode.Han, last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	all := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range all {
		for _, suffix := range []string{"s", "ing", "ed", "e", "i", "y"} {
			if len(word) > len(suffix)+2 {
				word = strings.TrimSuffix(word, suffix)
			}
		}
		all[i] = word
	}
	return all
}
