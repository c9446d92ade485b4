package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/wire"
)

const (
	joinTimeout = 15 * time.Second
	maxSetup    = 24 << 10
)

// ErrJoinSpent reports a join URL that the Gateway no longer knows.
var ErrJoinSpent = errors.New("the join URL has expired or was used already")

var errBadSetup = errors.New("not an OpenClaw setup code, oc-pair:// link or join URL")

// Setup is an invitation from a Gateway. Its token admits one device, within ten minutes.
// The Gateway judges that, since its clock is the one that counts.
type Setup struct {
	URL            string `json:"url"`
	BootstrapToken string `json:"bootstrapToken"`
	Fingerprint    string `json:"tlsFingerprint"`

	joinURL string // where the rest is still to be fetched
}

// ParseSetup reads a setup code, an oc-pair:// link or a join URL. It ignores white space, which a
// terminal adds when it wraps a code. Its errors never repeat the code.
func ParseSetup(code string) (Setup, error) {
	code = strings.Join(strings.FieldsFunc(code, jscompat.IsSpace), "")
	scheme, rest, _ := strings.Cut(code, "://")
	switch strings.ToLower(scheme) {
	case "http", "https":
		if end := strings.LastIndex(rest, "/j/"); end > 0 {
			return Setup{URL: scheme + "://" + rest[:end], joinURL: code}, nil
		}
	case "oc-pair":
		code = rest
	}
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(code, "="))
	if err != nil {
		return Setup{}, errBadSetup
	}
	return decodeSetup(data)
}

func decodeSetup(data []byte) (s Setup, err error) {
	if jscompat.Parse(data, &s) != nil || s.URL == "" || s.BootstrapToken == "" {
		return Setup{}, errBadSetup
	}
	return s, nil
}

// Redeem returns the bootstrap token. For a join URL it asks the Gateway, which answers only once.
func (s Setup) Redeem(ctx context.Context, gateway wire.Endpoint) (string, error) {
	if s.joinURL == "" {
		return s.BootstrapToken, nil
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	address := strings.Replace(gateway.URL, "ws", "http", 1) + s.joinURL[len(s.URL):]
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", errBadSetup
	}
	response, err := gateway.HTTPClient().Do(request)
	if err != nil {
		return "", fmt.Errorf("fetch the join URL: %w", errors.Unwrap(err)) // a *url.Error names the URL
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%w (HTTP %d)", ErrJoinSpent, response.StatusCode)
	}
	data, err := jsonl.ReadAll(response.Body, maxSetup)
	if err == nil {
		s, err = decodeSetup(data)
	}
	return s.BootstrapToken, err
}
