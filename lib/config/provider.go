package config

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
)

// Provider is an entry of "models.providers": a server of models.
type Provider struct {
	BaseURL string `json:"baseUrl"`
	API     string `json:"api"`
	// A key or header that is not text refers to a secret store.
	APIKey         any            `json:"apiKey"`
	Headers        map[string]any `json:"headers"`
	TimeoutSeconds int            `json:"timeoutSeconds"`
	Models         []Model        `json:"models"`
	// KeyVariable holds the key of a well-known provider, and StockURL is where that one usually is.
	KeyVariable, StockURL string `json:"-"`
}

// Model is what a provider's entry says about one of its models.
type Model struct {
	ID            string `json:"id"`
	API           string `json:"api"`
	ContextWindow int    `json:"contextWindow"`
	ContextTokens int    `json:"contextTokens"` // a lower limit of the user's
	MaxTokens     int    `json:"maxTokens"`
}

// Provider returns an entry of "models.providers", with the defaults of a well-known one filled in.
// That of an unknown provider has no BaseURL.
func (c *Config) Provider(id string) (Provider, error) {
	var file struct {
		Models struct {
			Providers map[string]Provider `json:"providers"`
		} `json:"models"`
	}
	err := c.Decode(&file)
	p := file.Models.Providers[id]
	switch id {
	case "openai":
		p.StockURL, p.KeyVariable = "https://api.openai.com/v1", "OPENAI_API_KEY"
	case "mistral":
		p.StockURL, p.KeyVariable = "https://api.mistral.ai/v1", "MISTRAL_API_KEY"
	case "ollama":
		p.StockURL, p.KeyVariable, p.API = "http://127.0.0.1:11434", "OLLAMA_API_KEY", cmp.Or(p.API, "ollama")
	}
	// The variable holds the provider's key, wherever its entry says that the provider is.
	if p.BaseURL = cmp.Or(p.BaseURL, p.StockURL); p.APIKey == nil {
		p.APIKey = c.Getenv(p.KeyVariable)
	}
	return p, err
}

// Root returns the URL under which the provider speaks OpenAI's API, or "" if it has no http or https URL.
func (p *Provider) Root() string {
	root := strings.TrimRight(p.BaseURL, "/")
	if u, err := url.Parse(root); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	} else if p.API == "ollama" {
		return strings.TrimSuffix(root, "/v1") + "/v1"
	}
	return root
}

// Credentials returns the key and the headers as text. A hosted provider that is well known must have a key.
func (p *Provider) Credentials() (key string, headers map[string]string, err error) {
	errSecret := errors.New(`write the key and the headers as text, such as "${VARIABLE}"`)
	key, ok := p.APIKey.(string)
	if !ok && p.APIKey != nil {
		return "", nil, errSecret
	} else if key == "" && p.Root() == p.StockURL {
		return "", nil, errors.New("set " + p.KeyVariable)
	}
	headers = map[string]string{}
	for name, value := range p.Headers {
		if headers[name], ok = value.(string); !ok {
			return "", nil, errSecret
		}
	}
	return key, headers, nil
}
