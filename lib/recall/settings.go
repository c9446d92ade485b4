package recall

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"ockit/lib/config"
	"ockit/lib/memory/settings"
	"ockit/lib/recall/embed"
)

// Settings is what openclaw.json says about searching. The zero value searches by keyword, with the defaults.
type Settings struct {
	// Disabled makes every search fail with ErrDisabled.
	Disabled bool
	// MaxResults and MinScore apply to a Query that has none.
	MaxResults int
	MinScore   *float64
	// Citations is "auto", "on" or "off". "" is "auto".
	Citations string
	// Endpoint, if set, makes searches hybrid.
	Endpoint *embed.Endpoint
	// Unusable says why the configured provider gave no Endpoint. Each response warns of it.
	Unusable error
	// Choice is what the configuration asks of a provider that it names, which may be a plugin's.
	Choice embed.Choice
}

// destination is where embeddings come from. A key or header that is not text refers to a secret store.
type destination struct {
	BaseURL string         `json:"baseUrl"`
	APIKey  any            `json:"apiKey"`
	Headers map[string]any `json:"headers"`
	Batch   struct {
		Enabled *bool `json:"enabled"`
	} `json:"batch"`
}

type searchKeys struct {
	Enabled           *bool       `json:"enabled"`
	Provider          string      `json:"provider"`
	Model             string      `json:"model"`
	Remote            destination `json:"remote"`
	Local             embed.Local `json:"local"`
	Dimensions        int         `json:"outputDimensionality"`
	InputType         string      `json:"inputType"`
	QueryInputType    string      `json:"queryInputType"`
	DocumentInputType string      `json:"documentInputType"`
	Query             struct {
		MaxResults int      `json:"maxResults"`
		MinScore   *float64 `json:"minScore"`
	} `json:"query"`
}

type keys struct {
	Memory struct {
		Citations string     `json:"citations"`
		Search    searchKeys `json:"search"`
	} `json:"memory"`
}

// SettingsOf returns the settings of an agent. "" is the default agent.
func SettingsOf(cfg *config.Config, agentID string) (Settings, error) {
	layers, err := settings.LayersOf[keys](cfg, agentID)
	if err != nil {
		return Settings{}, err
	}
	k := layers.Agent.Memory.Search.over(layers.Top.Memory.Search)
	s := Settings{
		Disabled:   k.Enabled != nil && !*k.Enabled,
		MaxResults: k.Query.MaxResults, MinScore: k.Query.MinScore, Citations: layers.Top.Memory.Citations,
	}
	// Notes leave the machine only where the configuration says: a key in the environment is not enough.
	if k.Provider == "none" || cmp.Or(k.Provider, "auto") == "auto" && k.Remote.BaseURL == "" {
		return s, nil
	}
	if cmp.Or(k.Provider, "auto") == "auto" {
		k.Provider = "openai"
	} else {
		s.Choice = k.choice()
	}
	if s.Endpoint, err = k.endpoint(cfg); err != nil {
		s.Unusable = fmt.Errorf("memory.search.provider %q: %w", k.Provider, err)
	}
	return s, nil
}

// over returns an agent's keys with the gaps filled from the shared ones.
func (k searchKeys) over(shared searchKeys) searchKeys {
	k.Enabled, k.Dimensions = cmp.Or(k.Enabled, shared.Enabled), cmp.Or(k.Dimensions, shared.Dimensions)
	k.Provider, k.Model = cmp.Or(k.Provider, shared.Provider), cmp.Or(k.Model, shared.Model)
	batch := cmp.Or(k.Remote.Batch.Enabled, shared.Remote.Batch.Enabled)
	k.Remote, k.Local = k.Remote.over(shared.Remote), cmp.Or(k.Local, shared.Local)
	k.Remote.Batch.Enabled = batch
	k.QueryInputType = cmp.Or(k.QueryInputType, shared.QueryInputType, k.InputType, shared.InputType)
	k.DocumentInputType = cmp.Or(k.DocumentInputType, shared.DocumentInputType, k.InputType, shared.InputType)
	k.Query.MaxResults = cmp.Or(k.Query.MaxResults, shared.Query.MaxResults)
	k.Query.MinScore = cmp.Or(k.Query.MinScore, shared.Query.MinScore)
	return k
}

// over fills the gaps of d from base, unless they name different places: credentials belong to their URL.
func (d destination) over(base destination) destination {
	if d.BaseURL != "" && strings.TrimRight(d.BaseURL, "/") != strings.TrimRight(base.BaseURL, "/") {
		return d
	}
	headers := map[string]any{}
	maps.Copy(headers, base.Headers)
	maps.Copy(headers, d.Headers)
	if d.APIKey == nil {
		d.APIKey = base.APIKey
	}
	return destination{BaseURL: base.BaseURL, APIKey: d.APIKey, Headers: headers}
}

func (k searchKeys) choice() embed.Choice {
	c := embed.Choice{
		Provider: k.Provider, Model: k.Model, Local: k.Local, Dimensions: k.Dimensions,
		QueryInputType: k.QueryInputType, DocumentInputType: k.DocumentInputType, Jobs: *cmp.Or(k.Remote.Batch.Enabled, new(false)),
	}
	c.Remote.BaseURL, c.Remote.APIKey, c.Remote.Headers = k.Remote.BaseURL, k.Remote.APIKey, k.Remote.Headers
	return c
}

// defaultModel returns the embedding model of a well-known provider, or "".
func defaultModel(provider string) string {
	switch provider {
	case "openai":
		return "text-embedding-3-small"
	case "mistral":
		return "mistral-embed"
	case "ollama":
		return "nomic-embed-text"
	}
	return ""
}

func (k searchKeys) endpoint(cfg *config.Config) (*embed.Endpoint, error) {
	p, err := cfg.Provider(k.Provider)
	if err != nil {
		return nil, err
	}
	d := k.Remote.over(destination{BaseURL: p.BaseURL, APIKey: p.APIKey, Headers: p.Headers})
	p.BaseURL, p.APIKey, p.Headers = d.BaseURL, d.APIKey, d.Headers
	e := &embed.Endpoint{
		Provider: k.Provider, Model: cmp.Or(k.Model, defaultModel(k.Provider)), BaseURL: p.Root(),
		Dimensions: k.Dimensions, QueryInputType: k.QueryInputType, DocumentInputType: k.DocumentInputType,
	}
	if e.BaseURL == "" {
		return nil, errors.New("set memory.search.remote.baseUrl to the http or https URL of an OpenAI-compatible endpoint")
	} else if e.Model == "" {
		return nil, errors.New("set memory.search.model")
	}
	if e.APIKey, e.Headers, err = p.Credentials(); err != nil {
		return nil, err
	}
	return e, nil
}
