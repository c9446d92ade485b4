// Package builtin is the tools that every workspace has, for its notes and its skills, and those that nodes publish.
package builtin

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/memory/settings"
	"ockit/lib/recall"
	"ockit/lib/tools"
	"ockit/lib/worker"
	"ockit/lib/workspace"
	"ockit/lib/workspace/notes"
)

const (
	readOnly = `{"readOnlyHint":true,"openWorldHint":false}`
	adding   = `{"destructiveHint":false,"openWorldHint":false}`

	corpus       = `"corpus":{"type":"string","enum":["memory","all"]}`
	searchSchema = `{"type":"object","properties":{"query":{"type":"string","description":"Some words, or a question."},` +
		`"maxResults":{"type":"integer","minimum":1,"maximum":1000000},"minScore":{"type":"number","description":"From 0 to 1."},` +
		corpus + `},"required":["query"],"additionalProperties":false}`
	getSchema = `{"type":"object","properties":{"path":{"type":"string","description":"Such as MEMORY.md or memory/2027-01-02.md."},` +
		`"from":{"type":"integer","minimum":1,"maximum":1000000000,"description":"The first line."},` +
		`"lines":{"type":"integer","minimum":1,"maximum":1000000000,"description":"How many lines."},` +
		corpus + `},"required":["path"],"additionalProperties":false}`
	appendSchema = `{"type":"object","properties":{"text":{"type":"string","minLength":1,"maxLength":1000000,"description":"Markdown."},` +
		`"path":{"type":"string","description":"MEMORY.md or a .md file under memory/. By default, today's note."}},` +
		`"required":["text"],"additionalProperties":false}`
)

// Memory is the notes of one workspace.
type Memory struct {
	Notes    *notes.Client
	Index    *recall.Index
	Settings settings.Notes
	// Searchable is false if the configuration turns searching off.
	Searchable bool
}

// Tools returns memory_get, memory_append and, if it is on, memory_search.
func (m Memory) Tools() []*tools.Tool {
	groups := []string{"group:memory", "group:openclaw", "memory-core"}
	all := []*tools.Tool{{
		Tool: describe("memory_search", searchSchema, readOnly,
			"Searches the workspace's notes (MEMORY.md and memory/) for earlier work, decisions, people and preferences. "+
				"Returns the best passages, each with its path and lines."),
		Groups: groups, Run: typed(m.search),
	}, {
		Tool: describe("memory_get", getSchema, readOnly,
			"Reads lines of a note, such as one that memory_search found. If the result is truncated, go on from nextFrom."),
		Groups: groups, Run: typed(m.get),
	}, {
		Tool: describe("memory_append", appendSchema, adding, "Adds text to the end of a note, and makes the note if need be."),
		// In OpenClaw the memory group only reads, so allowing it must not grant a write.
		Groups: []string{"group:fs", "write"}, Bars: groups, Run: typed(m.append),
	}}
	if !m.Searchable {
		return all[1:]
	}
	return all
}

func describe(name, schema, annotations, description string) mcp.Tool {
	return mcp.Tool{Name: name, Description: description, InputSchema: jsonrpc.Raw(schema), Annotations: jsonrpc.Raw(annotations)}
}

// typed returns the Run of a function whose arguments and result are structs.
func typed[Args any](run func(context.Context, Args) (any, error)) func(context.Context, jsonrpc.Raw) (tools.Result, error) {
	return func(ctx context.Context, raw jsonrpc.Raw) (tools.Result, error) {
		var args Args
		if err := jscompat.Parse(raw, &args); err != nil {
			return nil, workspace.Refuse("invalid arguments: %w", err)
		}
		result, err := run(ctx, args)
		if declined, ok := errors.AsType[*worker.Error](err); ok {
			return tools.Failure(failure{"error", declined.Code, declined.Message}), nil
		} else if err != nil {
			return nil, err
		}
		return tools.JSON(result), nil
	}
}

// failure is the result of an operation that a worker declined.
type failure struct {
	Status string `json:"status"`
	Code   string `json:"code,omitzero"`
	Error  string `json:"error"`
}

// The counts of the arguments are float64, because 2.0 is an integer to JSON Schema.

type searchArgs struct {
	Query      string   `json:"query"`
	MaxResults float64  `json:"maxResults"`
	MinScore   *float64 `json:"minScore"`
}

func (m Memory) search(ctx context.Context, a searchArgs) (any, error) {
	q := recall.Query{Text: a.Query, MaxResults: int(a.MaxResults), MinScore: a.MinScore}
	if jscompat.Trim(q.Text) == "" || len(q.Text) > recall.MaxQueryBytes {
		return nil, workspace.Refuse("query must be some text of at most %d bytes", recall.MaxQueryBytes)
	}
	return m.Index.Search(ctx, q)
}

type getArgs struct {
	Path  string  `json:"path"`
	From  float64 `json:"from"`
	Lines float64 `json:"lines"`
}

func (m Memory) get(ctx context.Context, a getArgs) (any, error) {
	return m.Notes.Read(ctx, notes.Selection{Path: a.Path, From: int(a.From), Lines: int(a.Lines)})
}

type appendArgs struct {
	Text string `json:"text"`
	Path string `json:"path"`
}

func (m Memory) append(ctx context.Context, a appendArgs) (_ any, err error) {
	if a.Path == "" {
		if a.Path, err = m.Settings.DailyNote(time.Now()); err != nil {
			return nil, err
		}
	}
	// The worker would append to any file, AGENTS.md and skills included.
	if a.Path != "MEMORY.md" && (!fs.ValidPath(a.Path) || !strings.HasPrefix(a.Path, "memory/") || path.Ext(a.Path) != ".md" || strings.Contains(a.Path, "/.")) {
		return nil, workspace.Refuse("path must be MEMORY.md or a .md file under memory/")
	}
	before, err := m.Notes.Append(ctx, a.Path, strings.TrimSuffix(a.Text, "\n")+"\n")
	m.Index.Changed(a.Path)
	return struct {
		Path string `json:"path"`
		From int    `json:"from"`
	}{a.Path, before + 1}, err
}
