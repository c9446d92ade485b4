package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"runtime"
	"strings"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/mcp/streamable"
	"ockit/lib/wire"
)

// Target says which gateway an operator means. With only State, it is the one on this machine.
type Target struct {
	URL         string
	Fingerprint string
	Secret      string
	Config      string
	State       auth.State
	// Hear, if set, gets each event, and must not wait for a response. Ended is then told why the connection ended.
	Hear  func(event string, payload []byte)
	Ended func(cause error)
}

// Resolve fills in what this machine knows of its own gateway. Its token goes to no other address.
func (t Target) Resolve() (Target, error) {
	own, err := t.State.Address()
	if err != nil {
		return t, err
	}
	if t.URL != "" && (t.Secret != "" && own.Fingerprint == "" || !onLoopback(t.URL)) {
		return t, nil
	}
	var secret string
	// The configuration is read only if need be, since a gateway runs on while its file is broken.
	if !own.Generated && (own.URL == "" || t.Secret == "") {
		if own.URL, secret, err = configured(cmp.Or(t.Config, own.Config), own.URL); err != nil {
			return t, err
		}
	}
	if t.URL = cmp.Or(t.URL, own.URL); !own.Is(t.URL) {
		return t, nil
	}
	t.Fingerprint = cmp.Or(t.Fingerprint, own.Fingerprint)
	if t.Secret = cmp.Or(t.Secret, secret); t.Secret == "" && own.Generated {
		t.Secret, err = t.State.Token()
	}
	return t, err
}

// configured returns the address and secret that a configuration gives. An announced address comes first.
func configured(path, announced string) (address, secret string, err error) {
	cfg, err := config.Load(path)
	if err != nil {
		return "", "", err
	}
	s, err := ClientSettingsOf(cfg)
	if err != nil {
		return "", "", err
	}
	scheme := "ws"
	if s.TLS.Enabled {
		scheme = "wss"
	}
	return cmp.Or(announced, fmt.Sprintf("%s://127.0.0.1:%d", scheme, s.Port)), s.Secret, nil
}

func onLoopback(address string) bool {
	u, err := url.Parse(strings.TrimSpace(address))
	return err == nil && streamable.IsLoopback(u.Hostname())
}

// Dial connects as an operator with every scope. Another machine's gateway is also shown this one's device key.
// The connection is already listening, and must be closed.
func (t Target) Dial(ctx context.Context) (*wire.Conn, error) {
	endpoint, err := wire.ParseEndpoint(t.URL, t.Fingerprint)
	if err != nil {
		return nil, err
	}
	var device *auth.Device
	if !onLoopback(endpoint.URL) {
		key, err := t.State.Device()
		if err != nil {
			return nil, err
		}
		device = &key
	}
	conn, err := wire.Dial(ctx, endpoint, func(challenge wire.Challenge) wire.ConnectParams {
		params := wire.ConnectParams{
			MinProtocol: wire.Protocol, MaxProtocol: wire.Protocol, Role: auth.RoleOperator, Scopes: []string{auth.ScopeAdmin},
			Client: wire.Client{ID: "cli", Mode: "cli", Version: cli.Version, Platform: runtime.GOOS}, Auth: wire.Auth{Token: t.Secret},
		}
		if device != nil {
			params.Device = device.Sign(params, challenge)
		}
		return params
	})
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", endpoint.URL, err)
	}
	if t.Hear == nil {
		t.Hear, t.Ended = func(string, []byte) {}, func(error) {} // a call reports the cause too
	}
	go func() { t.Ended(conn.Listen(t.Hear)) }()
	return conn, nil
}
