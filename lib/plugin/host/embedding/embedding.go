// Package embedding gets the vectors of memory search from the embedding provider of a plugin.
package embedding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/recall/embed"
)

const (
	// A local model loads in create or in its first call, so the limits are longer than an endpoint's.
	createTimeout = 20 * time.Second
	queryTimeout  = 20 * time.Second
	batchTimeout  = 10 * time.Minute
	closeTimeout  = 2 * time.Second
	// A job of a batch interface may wait in a queue.
	jobTimeout = time.Hour
	// maxJob is how many chunks go in one job. The vectors of more might not fit in a message.
	maxJob = 256
)

// Provider is the plugin's provider that one agent's configuration names. It is safe for concurrent use.
type Provider struct {
	Host              *host.Host
	Choice            embed.Choice
	AgentID, AgentDir string

	mu   sync.Mutex
	made *source
}

// Source returns what the provider has created, or nil if no plugin has the provider.
func (p *Provider) Source(ctx context.Context) (embed.Source, error) {
	all := p.Host.Registrations("registerEmbeddingProvider")
	i := slices.IndexFunc(all, func(r host.Registration) bool { return r.Name == p.Choice.Provider })
	if i < 0 {
		return nil, nil //nolint:nilnil // the provider may be a built-in one
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.made == nil || p.made.life.Err() != nil {
		made, err := p.create(ctx, all[i].Args.At(0))
		if err != nil {
			return nil, fmt.Errorf("the embedding provider %s: %w", p.Choice.Provider, err)
		}
		p.made = made
	}
	return p.made, nil
}

// Close lets the plugin release what it has created.
func (p *Provider) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.made; s != nil && s.Provider.Close.Defined() {
		if _, err := call(context.Background(), closeTimeout, s.Provider.Close); err != nil && !errors.Is(err, host.ErrUnavailable) {
			log.Printf("close the embedding provider %s: %v", p.Choice.Provider, err)
		}
	}
	p.made = nil
}

// source is the result of an adapter's create.
type source struct {
	Provider struct {
		Model      string    `json:"model"`
		Embed      host.Func `json:"embed"`
		EmbedBatch host.Func `json:"embedBatch"`
		Close      host.Func `json:"close"`
	} `json:"provider"`
	Runtime struct {
		CacheKey       jsonrpc.Raw `json:"cacheKeyData"`
		QueryTimeoutMs float64     `json:"inlineQueryTimeoutMs"`
		BatchTimeoutMs float64     `json:"inlineBatchTimeoutMs"`
		BatchEmbed     host.Func   `json:"batchEmbed"`
		SourceWide     bool        `json:"sourceWideBatchEmbed"`
	} `json:"runtime"`

	info    embed.Info
	agentID string
	jobs    bool
	life    context.Context
}

func (p *Provider) create(ctx context.Context, adapter host.Value) (*source, error) {
	c := p.Choice
	c.Model = cmp.Or(c.Model, jsonrpc.Text(adapter.Get("defaultModel").JSON))
	result, err := call(ctx, createTimeout, adapter.Get("create").Func(), struct {
		embed.Choice `json:",inline"`
		Config       host.Adapted `json:"config"`
		AgentDir     string       `json:"agentDir,omitzero"`
	}{c, host.OwnConfig(), p.AgentDir})
	if err != nil {
		return nil, err
	}
	s := &source{agentID: p.AgentID, life: result.Life()}
	if err := result.Decode(s); err != nil {
		return nil, err
	} else if !s.Provider.Embed.Defined() || !s.Provider.EmbedBatch.Defined() {
		return nil, errors.New("create returned no provider with embed and embedBatch")
	}
	s.info = embed.Info{Provider: c.Provider, Model: cmp.Or(s.Provider.Model, c.Model), Batch: embed.MaxBatch}
	identity := []any{c.Provider, s.info.Model, c.Remote.BaseURL, c.Local.ModelPath, c.Dimensions, c.DocumentInputType, string(s.Runtime.CacheKey)}
	s.info.Identity = jscompat.Hash(jsonrpc.Encode(identity))[:16]
	if s.jobs = c.Jobs && s.Runtime.BatchEmbed.Defined(); s.jobs {
		s.info.Batch, s.info.PerFile = maxJob, !s.Runtime.SourceWide
	}
	return s, nil
}

func call(ctx context.Context, limit time.Duration, f host.Func, args ...any) (host.Value, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the plugin did not answer within %v", limit))
	defer cancel()
	return f.Call(ctx, args...)
}

// limit returns the time limit that a provider asks for, or else the usual one.
func limit(askedMs float64, usual time.Duration) time.Duration {
	if askedMs <= 0 {
		return usual
	}
	return time.Duration(min(askedMs*float64(time.Millisecond), float64(jobTimeout)))
}

type callOptions struct {
	InputType string      `json:"inputType"`
	Signal    host.Signal `json:"signal"`
}

func (s *source) Info() embed.Info { return s.info }

func (s *source) Query(ctx context.Context, question string) (embed.Vector, error) {
	result, err := call(ctx, limit(s.Runtime.QueryTimeoutMs, queryTimeout), s.Provider.Embed, question, callOptions{InputType: "query"})
	if err != nil {
		return nil, err
	}
	var values []float32
	if result.Decode(&values) != nil || len(values) == 0 {
		return nil, errors.New("the provider's embedding is not a list of numbers")
	}
	return embed.Pack(values), nil
}

// Documents falls back on embedBatch if the batch interface fails or declines.
func (s *source) Documents(ctx context.Context, texts []string) (vectors []embed.Vector, err error) {
	if s.jobs {
		if vectors, err = s.job(ctx, texts); vectors != nil || ctx.Err() != nil {
			return vectors, err
		} else if err != nil {
			log.Printf("the embedding provider %s: batchEmbed: %v; using embedBatch", s.info.Provider, err)
		}
	}
	for some := range slices.Chunk(texts, embed.MaxBatch) {
		result, err := call(ctx, limit(s.Runtime.BatchTimeoutMs, batchTimeout), s.Provider.EmbedBatch, some, callOptions{InputType: "document"})
		if err != nil {
			return nil, err
		}
		more, err := vectorsOf(result, len(some))
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, more...)
	}
	return vectors, nil
}

// job returns nil if the provider declines it.
func (s *source) job(ctx context.Context, texts []string) ([]embed.Vector, error) {
	type chunk struct {
		Text string `json:"text"`
	}
	batch := struct {
		AgentID        string       `json:"agentId"`
		Chunks         []chunk      `json:"chunks"`
		Wait           bool         `json:"wait"`
		Concurrency    int          `json:"concurrency"`
		PollIntervalMs int          `json:"pollIntervalMs"`
		TimeoutMs      int64        `json:"timeoutMs"`
		Debug          host.Adapted `json:"debug"`
	}{AgentID: s.agentID, Wait: true, Concurrency: 2, PollIntervalMs: 2000, TimeoutMs: jobTimeout.Milliseconds(), Debug: host.Constant(nil)}
	for _, text := range texts {
		batch.Chunks = append(batch.Chunks, chunk{text})
	}
	result, err := call(ctx, jobTimeout, s.Runtime.BatchEmbed, batch)
	if err != nil || result.JSON == nil || result.JSON.Kind() == 'n' {
		return nil, err
	}
	return vectorsOf(result, len(texts))
}

func vectorsOf(result host.Value, count int) (vectors []embed.Vector, err error) {
	var lists [][]float32
	if result.Decode(&lists) != nil {
		return nil, errors.New("the provider's embeddings are not lists of numbers")
	} else if len(lists) != count {
		return nil, fmt.Errorf("the provider returned %d embeddings for %d texts", len(lists), count)
	}
	for _, values := range lists {
		if len(values) == 0 || len(values) != len(lists[0]) {
			return nil, errors.New("the provider returned embeddings that are empty or of unequal length")
		}
		vectors = append(vectors, embed.Pack(values))
	}
	return vectors, nil
}
