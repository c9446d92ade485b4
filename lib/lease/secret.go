package lease

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// SecretRef names a secret in one of the configuration's secrets.providers.
type SecretRef struct {
	Source   string `json:"source"`
	Provider string `json:"provider"`
	ID       string `json:"id"`
}

type secretProvider struct {
	Source    string   `json:"source"`
	Allowlist []string `json:"allowlist"` // of variables
	Path      string   `json:"path"`
	Mode      string   `json:"mode"` // "json" or "singleValue"
}

func (r SecretRef) resolve(cfg *config.Config) (secret string, err error) {
	var file struct {
		Secrets struct {
			Providers map[string]secretProvider `json:"providers"`
			Defaults  map[string]string         `json:"defaults"`
		} `json:"secrets"`
	}
	if err := cfg.Decode(&file); err != nil {
		return "", err
	}
	p, configured := file.Secrets.Providers[r.Provider]
	if !configured && r.Provider == cmp.Or(file.Secrets.Defaults["env"], "default") {
		p.Source = "env"
	}
	switch {
	case p.Source != r.Source:
		err = fmt.Errorf("secrets.providers has no %q with the source %q", r.Provider, r.Source)
	case r.Source == "file":
		secret, err = p.read(r.ID)
	case r.Source != "env":
		err = errors.New(`oc-gateway reads only the sources "env" and "file"`)
	case p.Allowlist != nil && !slices.Contains(p.Allowlist, r.ID):
		err = errors.New("it is not in its provider's allowlist")
	default:
		secret = cfg.Getenv(r.ID)
	}
	if err == nil && jscompat.Trim(secret) == "" {
		err = errors.New("it is missing or empty")
	}
	if err != nil {
		return "", fmt.Errorf("the secret %.100q: %w", r.ID, err)
	}
	return secret, nil
}

// read returns a whole file, or the text at a JSON pointer in it.
func (p secretProvider) read(pointer string) (string, error) {
	data, err := os.ReadFile(config.UserPath(p.Path))
	text := strings.TrimPrefix(string(data), "\uFEFF")
	if err != nil || p.Mode == "singleValue" {
		return text, err
	} else if !jsonrpc.Valid([]byte(text)) {
		return "", fmt.Errorf("%s is not JSON", p.Path)
	}
	return jsonrpc.Text(jsonrpc.Get(jsonrpc.Raw(text), slices.Collect(jsontext.Pointer(pointer).Tokens())...)), nil
}
