package plugged

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/memory"
	"ockit/lib/recall"
	"ockit/lib/tools"
	"ockit/lib/workspace"
)

const corpusSchema = `{"type":"string","enum":["memory","wiki","all"],` +
	`"description":"memory, the default, is the notes. wiki is what plugins keep, and all is both."}`

// WithMemory returns the built-in tools as plugins change them. memory_search and memory_get give way to a
// plugin in the memory slot, and otherwise also reach the plugins' corpora.
func WithMemory(h *host.Host, builtins []*tools.Tool) (changed []*tools.Tool) {
	for _, t := range builtins {
		switch {
		case t.Name != "memory_search" && t.Name != "memory_get":
		case memory.Replaced(h):
			continue
		case memory.HasCorpora(h):
			t = withCorpora(h, t)
		}
		changed = append(changed, t)
	}
	return changed
}

// corpusArgs are the arguments of both tools. The counts are float64, because 2.0 is an integer to JSON Schema.
type corpusArgs struct {
	Corpus     string  `json:"corpus"`
	Query      string  `json:"query"`
	MaxResults float64 `json:"maxResults"`
	Path       string  `json:"path"`
	From       float64 `json:"from"`
	Lines      float64 `json:"lines"`
}

// corpusCall is a call that goes beyond the notes.
type corpusCall struct {
	corpusArgs
	host  *host.Host
	scope memory.Scope
	notes func() (tools.Result, error) // the built-in tool's answer
}

func withCorpora(h *host.Host, builtin *tools.Tool) *tools.Tool {
	t := *builtin
	t.InputSchema = jsonrpc.Set(t.InputSchema, jsonrpc.Raw(corpusSchema), "properties", "corpus")
	t.Run = func(ctx context.Context, args jsonrpc.Raw) (tools.Result, error) {
		id := tools.IdentityOf(ctx)
		c := corpusCall{host: h, scope: memory.Scope{AgentID: id.AgentID, SessionKey: id.SessionKey}}
		c.notes = func() (tools.Result, error) { return builtin.Run(ctx, args) }
		switch err := jscompat.Parse(args, &c.corpusArgs); {
		case err != nil:
			return nil, workspace.Refuse("invalid arguments: %w", err)
		case cmp.Or(c.Corpus, "memory") == "memory":
			return c.notes()
		case t.Name == "memory_get":
			return c.get(ctx)
		}
		return c.search(ctx)
	}
	return &t
}

func (c corpusCall) search(ctx context.Context) (tools.Result, error) {
	response := jsonrpc.Raw(`{"results":[],"provider":"none"}`)
	if c.Corpus == "all" {
		result, err := c.notes()
		if err != nil || jsonrpc.Get(jsonrpc.Raw(result), "isError") != nil {
			return result, err
		}
		response = jsonrpc.Get(jsonrpc.Raw(result), "structuredContent")
	}
	limit := min(cmp.Or(int(c.MaxResults), recall.DefaultMaxResults), recall.MaxResults)
	pages, err := memory.Search(ctx, c.host, c.scope, c.Query, limit)
	if err != nil && c.Corpus == "wiki" && len(pages) == 0 {
		return nil, err
	} else if err != nil {
		warning := fmt.Sprintf("%s Not every corpus was searched: %v.", jsonrpc.Text(jsonrpc.Get(response, "warning")), err)
		response = jsonrpc.Set(response, jsonrpc.Quote(strings.TrimSpace(warning)), "warning")
	}
	hits := alternate(slices.Collect(jsonrpc.Elements(jsonrpc.Get(response, "results"))), pages)
	return tools.JSON(jsonrpc.Set(response, jsonrpc.Encode(hits[:min(len(hits), limit)]), "results")), nil
}

// alternate merges by rank, since the scores of two corpora have no common scale.
func alternate(a, b []jsonrpc.Raw) (merged []jsonrpc.Raw) {
	both := min(len(a), len(b))
	for i := range both {
		merged = append(merged, a[i], b[i])
	}
	return slices.Concat(merged, a[both:], b[both:])
}

func (c corpusCall) get(ctx context.Context) (tools.Result, error) {
	missing := tools.JSON(jsonrpc.Set(jsonrpc.Raw(`{"status":"not_found","text":""}`), jsonrpc.Quote(c.Path), "path"))
	if c.Corpus == "all" {
		result, err := c.notes()
		if err != nil || jsonrpc.Text(jsonrpc.Get(jsonrpc.Raw(result), "structuredContent", "status")) == "ok" {
			return result, err
		}
		missing = result
	}
	page, err := memory.Get(ctx, c.host, c.scope, memory.Lookup{Path: c.Path, From: int(c.From), Lines: int(c.Lines)})
	if err != nil {
		return nil, err
	} else if page == nil {
		return missing, nil
	}
	page = jsonrpc.Set(jsonrpc.Set(page, jsonrpc.Get(page, "content"), "text"), nil, "content")
	return tools.JSON(jsonrpc.Set(page, jsonrpc.Quote("ok"), "status")), nil
}
