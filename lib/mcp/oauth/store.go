package oauth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/oauth2"

	"ockit/lib/cli"
	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

const (
	grantVersion  = 1
	maxGrantBytes = 1 << 20
)

// grant is a log-in, as it is stored: a token, and all that is needed to renew it.
type grant struct {
	Version      int           `json:"version"`
	ClientID     string        `json:"clientId"`
	ClientSecret string        `json:"clientSecret,omitzero"`
	TokenURL     string        `json:"tokenUrl"`
	BasicAuth    bool          `json:"basicAuth,omitzero"`
	Scopes       []string      `json:"scopes"`
	Token        *oauth2.Token `json:"token"`
}

// path names the file of the server's grant. It is a digest, since a URL may itself hold a secret.
func (t *Transport) path() (string, error) {
	dir, err := cli.StateDir(t.StateDir)
	return filepath.Join(dir, "mcp-oauth", jscompat.Hash([]byte(t.URL + "\n" + t.ClientID))[:32]+".json"), err
}

// load returns the stored grant, or nil.
func (t *Transport) load() (g *grant, err error) {
	path, err := t.path()
	if err != nil {
		return g, nil //nolint:nilerr // without a home nothing is stored, and most servers need nothing
	}
	data, err := (*safefs.Jail)(nil).ReadFile(path, safefs.Follow, maxGrantBytes)
	switch {
	case safefs.Missing(err):
		return g, nil
	case err != nil:
		return nil, err
	case jscompat.Parse(data, &g) != nil || g == nil || g.Version != grantVersion || g.Token == nil:
		return nil, fmt.Errorf("%s is damaged or from a later release; delete it to log in again", path)
	}
	return g, nil
}

// Logout forgets the stored log-in, and reports whether there was one.
func (t *Transport) Logout() (bool, error) {
	path, err := t.path()
	if err == nil {
		err = os.Remove(path)
	}
	if safefs.Missing(err) {
		return false, nil
	}
	return err == nil, err
}

// locked runs update while no other process changes a grant, and stores the grant if it reports a change.
func (t *Transport) locked(update func() (changed bool, err error)) error {
	path, err := t.path()
	if err != nil {
		return err
	}
	dir, err := (*safefs.Jail)(nil).MkdirAll(filepath.Dir(path), safefs.Follow, 0o700)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Lock(); err != nil {
		return err
	}
	if changed, err := update(); !changed {
		return err
	}
	data, err := jscompat.Indented(t.grant)
	if err != nil {
		return err
	}
	return dir.WriteFile(filepath.Base(path), bytes.NewReader(data), safefs.WriteOptions{Perm: 0o600, ResetPerm: true})
}

func (t *Transport) save() error { return t.locked(func() (bool, error) { return true, nil }) }

// refresh replaces the access token if it can. A refresh token may be good only once, so the work is done
// under the lock, after a look at what another process may have stored.
func (t *Transport) refresh(ctx context.Context) error {
	return t.locked(func() (bool, error) {
		if stored, _ := t.load(); stored != nil && stored.Token.AccessToken != t.grant.Token.AccessToken {
			if t.grant = stored; stored.Token.Valid() {
				return false, nil
			}
		}
		g := t.grant
		if g.Token.RefreshToken == "" {
			return false, nil
		}
		config := oauth2.Config{ClientID: g.ClientID, ClientSecret: g.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: g.TokenURL, AuthStyle: oauth2.AuthStyleInParams}}
		if g.BasicAuth {
			config.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
		}
		// An abandoned exchange could spend the refresh token and lose its successor.
		ctx := context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, t.client())
		token, err := config.TokenSource(ctx, &oauth2.Token{RefreshToken: g.Token.RefreshToken}).Token()
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode <= http.StatusForbidden {
			g.Token.RefreshToken = "" // the server's next 401 leads to a new log-in
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("refresh the token: %w", err)
		}
		g.Token = token
		return true, nil
	})
}
