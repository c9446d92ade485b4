package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"ockit/lib/mcp/remote"
)

// LoginLimit is how long a person has to log in.
const LoginLimit = 5 * time.Minute

// login runs the authorization code grant, with PKCE, and stores what it yields.
func (t *Transport) login(resource *http.Request, challenge *http.Response) error {
	listener, redirect, err := listenForRedirect(cmp.Or(t.RedirectURL, "http://127.0.0.1:0/callback"))
	if err != nil {
		return err
	}
	defer listener.Close()
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL:           redirect,
		PreregisteredClient:   t.credentials(),
		RequestRefreshToken:   true,
		AcceptUnadvertisedIss: true,
		Client:                t.client(),
		ScopeFilter:           t.scopes,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName:              "oc-mcp-proxy",
			RedirectURIs:            []string{redirect},
			GrantTypes:              []string{"authorization_code", "refresh_token"},
			ResponseTypes:           []string{"code"},
			TokenEndpointAuthMethod: "none",
		}},
		AuthorizationCodeFetcher: func(ctx context.Context, page *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			return t.fetchCode(ctx, listener, page.URL)
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			t.grant = &grant{grantVersion, c.ClientID, c.ClientSecret, c.Endpoint.TokenURL, c.Endpoint.AuthStyle == oauth2.AuthStyleInHeader, c.Scopes, token}
			return oauth2.StaticTokenSource(token), t.save()
		},
	}
	if t.MetadataURL != "" {
		config.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: t.MetadataURL}
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	return handler.Authorize(resource.Context(), resource, challenge)
}

// scopes keeps those already granted, so that asking for more loses none.
func (t *Transport) scopes(suggested []string) []string {
	if t.Scope != "" {
		return strings.Fields(t.Scope)
	}
	if t.grant != nil {
		suggested = slices.Compact(slices.Sorted(slices.Values(slices.Concat(suggested, t.grant.Scopes))))
	}
	return suggested
}

// listenForRedirect returns the redirect URL with the port that it got.
func listenForRedirect(redirect string) (net.Listener, string, error) {
	u, err := url.Parse(redirect)
	if err != nil || u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return nil, "", fmt.Errorf("the redirect URL %q is not an http:// URL on loopback", redirect)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")))
	if err == nil && u.Port() == "0" {
		u.Host = listener.Addr().String()
	}
	return listener, u.String(), err
}

// fetchCode sends a person to the page, and waits for the browser to come back with its state.
func (t *Transport) fetchCode(ctx context.Context, listener net.Listener, page string) (*auth.AuthorizationResult, error) {
	u, err := remote.ParseURL(page)
	if err != nil {
		return nil, errors.New("the log-in page is not a web address")
	}
	returned := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: requestLimit, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != u.Query().Get("state") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, "You can close this page and return to oc-mcp-proxy.\n")
		select {
		case returned <- r.URL.Query():
		default:
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends when it is shut down
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // lets the page be written; a browser's spare connections need not be awaited
		server.Close()
	}()
	t.Browse(page)
	select {
	case query := <-returned:
		if query.Has("error") {
			return nil, fmt.Errorf("the log-in was refused: %q", cmp.Or(query.Get("error_description"), query.Get("error")))
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, nil
	case <-time.After(LoginLimit):
		return nil, fmt.Errorf("nobody logged in within %v", LoginLimit)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
