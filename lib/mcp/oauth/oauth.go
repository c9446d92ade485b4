// Package oauth gets, keeps and renews the tokens of a remote MCP server. Discovery, registration and
// the grants are those of the official Go SDK.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"ockit/lib/mcp/mirror"
	"ockit/lib/mcp/remote"
)

const (
	// maxGrants is how often one request may lead to a new token: for the log-in, and for more scope.
	maxGrants = 2
	// requestLimit bounds each request to an authorization server.
	requestLimit = 30 * time.Second
)

// ErrLoginNeeded is wrapped by the error for a server that wants a log-in which nobody is there to make.
var ErrLoginNeeded = errors.New("the server wants a token, or a log-in with oc-mcp-proxy list --login")

// Options says who the client is. With none of them it registers itself.
type Options struct {
	ClientID     string `json:"clientId"`
	ClientSecret string `json:"clientSecret"`
	// MetadataURL is a client ID metadata document, for authorization servers that take one.
	MetadataURL string `json:"clientMetadataUrl"`
	// RedirectURL is a loopback URL that is registered for ClientID. The default has a free port.
	RedirectURL string `json:"redirectUrl"`
	// Scope replaces the scopes that the server suggests.
	Scope string `json:"scope"`
	// ClientCredentials uses the grant of that name, which needs no person.
	ClientCredentials bool `json:"-"`
	// Browse shows a person the page at which to log in. If it is nil, only a stored log-in is used.
	Browse func(url string) `json:"-"`
	// StateDir holds the tokens. "" means the default of cli.StateDir.
	StateDir string `json:"-"`
}

// Transport authorises the requests to one server.
type Transport struct {
	Options
	URL string
	// Server carries the requests to the server, and Direct those for discovery and tokens.
	Server, Direct http.RoundTripper

	mu      sync.Mutex // held for the whole of a log-in, so that there is one
	loaded  bool
	grant   *grant             // from a person
	machine oauth2.TokenSource // from the client's credentials
}

// RoundTrip implements http.RoundTripper. It repeats a request only after the server has refused it.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Authorization") != "" {
		return t.Server.RoundTrip(request) // the user has chosen other credentials
	}
	for grants, refreshed := 0, false; ; {
		token, err := t.token(request.Context())
		if err != nil {
			return nil, err
		}
		header := http.Header{}
		if token != "" {
			header.Set("Authorization", "Bearer "+token)
		}
		response, err := remote.SendWith(t.Server, request, header)
		if err != nil || !challenges(response) || grants == maxGrants {
			return response, err
		}
		if !refreshed && response.StatusCode == http.StatusUnauthorized && t.refreshRejected(request.Context(), token) {
			refreshed = true
			response.Body.Close()
			continue
		}
		if request.Method != http.MethodPost && request.Header.Get(mirror.Version) != "" && !t.ClientCredentials {
			return response, nil // neither a goodbye nor a stream in the background should open a browser
		}
		grants++
		err = t.authorize(request, response, token)
		if response.Body.Close(); err != nil {
			return nil, fmt.Errorf("HTTP %s: %w", response.Status, err)
		}
	}
}

func challenges(response *http.Response) bool {
	return response.StatusCode == http.StatusUnauthorized ||
		response.StatusCode == http.StatusForbidden && strings.Contains(response.Header.Get("WWW-Authenticate"), "insufficient_scope")
}

func (t *Transport) client() *http.Client {
	return &http.Client{Transport: t.Direct, Timeout: requestLimit}
}

// token returns the access token to send, or "".
func (t *Transport) token(ctx context.Context) (_ string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.loaded && !t.ClientCredentials {
		if t.grant, err = t.load(); err != nil {
			return "", err
		}
		t.loaded = true
	}
	if t.grant != nil && !t.grant.Token.Valid() {
		if err := t.refresh(ctx); err != nil {
			return "", err
		}
	}
	return t.held()
}

func (t *Transport) held() (string, error) {
	switch {
	case t.machine != nil:
		token, err := t.machine.Token()
		if err != nil {
			return "", fmt.Errorf("get a token: %w", err)
		}
		return token.AccessToken, nil
	case t.grant != nil:
		return t.grant.Token.AccessToken, nil
	}
	return "", nil
}

// refreshRejected reports whether there is a newer token than one that the server has rejected.
func (t *Transport) refreshRejected(ctx context.Context, rejected string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.grant != nil && t.grant.Token.AccessToken == rejected {
		_ = t.refresh(ctx) // a log-in follows, and reports what is wrong
	}
	return t.grant != nil && t.grant.Token.AccessToken != rejected
}

// authorize answers the server's challenge to a request that carried the token rejected.
func (t *Transport) authorize(request *http.Request, challenge *http.Response, rejected string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if token, err := t.held(); err == nil && token != rejected {
		return nil // another request was first
	}
	// The resource is the server's own URL, wherever the request went.
	resource, err := http.NewRequestWithContext(request.Context(), request.Method, t.URL, nil)
	switch {
	case err != nil:
		return err
	case t.ClientCredentials:
		return t.authorizeMachine(resource, challenge)
	case t.Browse == nil:
		return ErrLoginNeeded
	}
	return t.login(resource, challenge)
}

func (t *Transport) credentials() *oauthex.ClientCredentials {
	if t.ClientID == "" {
		return nil
	}
	credentials := &oauthex.ClientCredentials{ClientID: t.ClientID}
	if t.ClientSecret != "" {
		credentials.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: t.ClientSecret}
	}
	return credentials
}

func (t *Transport) authorizeMachine(resource *http.Request, challenge *http.Response) error {
	handler, err := extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{Credentials: t.credentials(), HTTPClient: t.client()})
	if err != nil {
		return err
	}
	if t.Scope != "" { // the handler takes its scopes from the first challenge that has any
		challenge.Header["Www-Authenticate"] = slices.Insert(challenge.Header["Www-Authenticate"], 0, fmt.Sprintf("Bearer scope=%q", t.Scope))
	}
	ctx := context.WithoutCancel(resource.Context()) // the token source keeps it for renewals
	if err := handler.Authorize(ctx, resource, challenge); err != nil {
		return err
	}
	t.machine, err = handler.TokenSource(ctx)
	return err
}
