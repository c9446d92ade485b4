// Package openai answers through an OpenAI-compatible /chat/completions endpoint, such as that of Ollama,
// llama.cpp or a hosted service. It runs the tool loop itself.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ockit/lib/agent/backend"
	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/session"
	"ockit/lib/tools"
)

const (
	// maxRounds ends a model that calls tools for ever.
	maxRounds = 200
	// defaultSilence is long, because a small machine may read a prompt for minutes.
	defaultSilence = 10 * time.Minute
	// maxResult bounds what a model reads of one result, in UTF-16 units. A small budget lowers it.
	maxResult = 64_000
)

// Model is one model behind a URL.
type Model struct {
	id        string
	url       string
	key       string
	headers   map[string]string
	maxTokens int
	hosted    bool          // by OpenAI, which has renamed a parameter that the others still use
	silence   time.Duration // how long the server may say nothing
}

// New returns a model of a provider.
func New(p config.Provider, entry config.Model) (_ *Model, err error) {
	if api := cmp.Or(entry.API, p.API); !slices.Contains([]string{"", "openai-completions", "ollama"}, api) {
		return nil, fmt.Errorf(`its api is %q, and ockit speaks only "openai-completions" and "ollama"`, api)
	} else if p.Root() == "" {
		return nil, errors.New("its baseUrl is not an http or https URL")
	}
	m := &Model{
		id: entry.ID, url: p.Root(), maxTokens: entry.MaxTokens, hosted: strings.HasPrefix(p.Root(), "https://api.openai.com/"),
		silence: cmp.Or(time.Duration(max(p.TimeoutSeconds, 0))*time.Second, defaultSilence),
	}
	m.key, m.headers, err = p.Credentials()
	return m, err
}

// Traits implements [backend.Backend].
func (*Model) Traits() backend.Traits { return backend.Traits{Surface: backend.Main} }

// Answer asks the model, and runs the tools that it calls, until it calls none.
func (m *Model) Answer(ctx context.Context, a *backend.Attempt) (session.Message, error) {
	conversation := slices.Concat(a.History, []session.Message{session.NewMessage(session.User, a.Prompt)}, a.Steps)
	record := func(step session.Message) error {
		step, err := a.Record(ctx, step)
		conversation = append(conversation, step)
		return cmp.Or(err, context.Cause(ctx))
	}
	for range maxRounds {
		ended := a.ModelCall(ctx)
		answer, err := m.complete(ctx, a, conversation)
		ended(err)
		calls := answer.Content.Of(session.ToolCall)
		if err != nil || len(calls) == 0 {
			return answer, err
		} else if err := record(answer); err != nil {
			return answer, err
		}
		for _, call := range calls { // in order, since one may depend on what another wrote
			result := a.CallTool(ctx, call.ID, call.Name, call.Arguments)
			step := session.NewMessage(session.ToolResult, shorten(textOf(result), min(maxResult, a.Budget)))
			step.ToolCallID, step.ToolName, step.IsError = call.ID, call.Name, mcp.IsError(jsonrpc.Raw(result))
			if err := record(step); err != nil {
				return answer, err
			}
		}
	}
	return session.Message{}, fmt.Errorf("the model still calls tools after %d rounds", maxRounds)
}

// textOf returns what a model without eyes can read of a result.
func textOf(result tools.Result) string {
	var texts []string
	for part := range jsonrpc.Elements(jsonrpc.Get(jsonrpc.Raw(result), "content")) {
		switch kind := jsonrpc.Text(jsonrpc.Get(part, "type")); kind {
		case "text":
			texts = append(texts, jsonrpc.Text(jsonrpc.Get(part, "text")))
		case "resource_link":
			texts = append(texts, jsonrpc.Text(jsonrpc.Get(part, "uri")))
		default:
			texts = append(texts, cmp.Or(jsonrpc.Text(jsonrpc.Get(part, "resource", "text")), "["+kind+" omitted]"))
		}
	}
	return cmp.Or(strings.Join(texts, "\n"), string(jsonrpc.Get(jsonrpc.Raw(result), "structuredContent")), "(no output)")
}

func shorten(text string, limit int) string {
	kept := jscompat.Truncate(text, limit)
	if len(kept) == len(text) {
		return text
	}
	return fmt.Sprintf("%s\n[%d more bytes were cut: ask for a smaller part]", kept, len(text)-len(kept))
}
