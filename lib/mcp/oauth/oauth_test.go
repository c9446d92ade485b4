package oauth_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"ockit/lib/clitest"
	"ockit/lib/jscompat"
	"ockit/lib/mcp/oauth"
)

// provider is a protected server and its authorization server. Each refresh token is good once.
type provider struct {
	*httptest.Server
	stateDir string

	mu                sync.Mutex
	issued            int // names the one valid pair of tokens
	challenge, scopes string
	grants            []string
}

func newProvider(t *testing.T) *provider {
	p := &provider{stateDir: t.TempDir()}
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/mcp":
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer access", p.issued) {
			w.Header().Set("WWW-Authenticate", `Bearer scope="read"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if body, _ := io.ReadAll(r.Body); !strings.Contains(p.scopes, string(body)) {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, body))
			w.WriteHeader(http.StatusForbidden)
		}
	case "/.well-known/oauth-protected-resource/mcp":
		fmt.Fprintf(w, `{"resource":"%s/mcp","authorization_servers":[%[1]q]}`, p.URL)
	case "/.well-known/oauth-authorization-server":
		fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","registration_endpoint":"%[1]s/register",`+
			`"code_challenge_methods_supported":["S256"],"token_endpoint_auth_methods_supported":["client_secret_post"]}`, p.URL)
	case "/register":
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"client_id":"registered","token_endpoint_auth_method":"none"}`)
	case "/authorize":
		p.challenge, p.scopes = r.FormValue("code_challenge"), r.FormValue("scope")
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusFound)
	case "/token":
		p.token(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (p *provider) token(w http.ResponseWriter, r *http.Request) {
	grant := r.FormValue("grant_type")
	p.grants = append(p.grants, grant)
	if !map[string]bool{
		"authorization_code": oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == p.challenge,
		"refresh_token":      r.FormValue("refresh_token") == fmt.Sprint("refresh", p.issued) && r.FormValue("client_id") == "registered",
		"client_credentials": r.FormValue("client_secret") == "s3cret" && r.FormValue("scope") == "all",
	}[grant] {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	p.issued++
	fmt.Fprintf(w, `{"access_token":"access%d","refresh_token":"refresh%[1]d","token_type":"Bearer","expires_in":3600}`, p.issued)
}

// transport is what one more process would have.
func (p *provider) transport(o oauth.Options) *oauth.Transport {
	o.StateDir = p.stateDir
	return &oauth.Transport{Options: o, URL: p.URL + "/mcp", Server: http.DefaultTransport, Direct: http.DefaultTransport}
}

func (p *provider) want(t *testing.T, grants string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if got := strings.Join(p.grants, " "); got != grants {
		t.Errorf("grants: %s\nwant:   %s", got, grants)
	}
}

func use(transport *oauth.Transport, scope string) error {
	response, err := (&http.Client{Transport: transport}).Post(transport.URL, "text/plain", strings.NewReader(scope))
	if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func browse(url string) {
	if response, err := http.Get(url); err == nil {
		response.Body.Close()
	}
}

func TestLogInOnceAndKeepIt(t *testing.T) {
	p := newProvider(t)
	if err := use(p.transport(oauth.Options{}), ""); !errors.Is(err, oauth.ErrLoginNeeded) {
		t.Fatalf("without a browser: %v", err)
	}
	attended := p.transport(oauth.Options{Browse: browse})
	var calls sync.WaitGroup
	for range 5 {
		calls.Go(func() { clitest.Must(t, use(attended, "read")) })
	}
	calls.Wait()
	clitest.Must(t, use(p.transport(oauth.Options{}), "read"))
	p.want(t, "authorization_code")

	clitest.Must(t, use(attended, "write"))
	clitest.Must(t, use(attended, "read"))
	p.want(t, "authorization_code authorization_code")

	files, _ := filepath.Glob(p.stateDir + "/*/*")
	file, _ := os.Stat(files[0])
	dir, _ := os.Stat(filepath.Dir(files[0]))
	if len(files) != 1 || file.Mode().Perm() != 0o600 || dir.Mode().Perm() != 0o700 {
		t.Errorf("stored %v, modes %v and %v", files, file.Mode(), dir.Mode())
	}
	if found, err := attended.Logout(); !found || err != nil || !errors.Is(use(p.transport(oauth.Options{}), ""), oauth.ErrLoginNeeded) {
		t.Errorf("logout: %v, %v", found, err)
	}
}

// The file is a literal sample of version 1, which every later release must open.
func (p *provider) storeExpiredGrant(t *testing.T) {
	clitest.Write(t, p.stateDir, clitest.Files{"mcp-oauth/" + jscompat.Hash([]byte(p.URL + "/mcp\n"))[:32] + ".json": `{
  "version": 1, "clientId": "registered", "tokenUrl": "` + p.URL + `/token", "scopes": ["read"],
  "token": {"access_token": "old", "token_type": "Bearer", "refresh_token": "refresh0", "expiry": "2020-01-01T00:00:00Z", "expires_in": 3600}
}`})
}

func TestProcessesShareOneRefresh(t *testing.T) {
	p := newProvider(t)
	p.storeExpiredGrant(t)
	var processes sync.WaitGroup
	for range 5 {
		processes.Go(func() { clitest.Must(t, use(p.transport(oauth.Options{}), "")) })
	}
	processes.Wait()
	p.want(t, "refresh_token")
}

func TestRevokedGrantLeadsToANewLogIn(t *testing.T) {
	p := newProvider(t)
	p.storeExpiredGrant(t)
	p.issued = 5
	clitest.Must(t, use(p.transport(oauth.Options{Browse: browse}), "read"))
	p.want(t, "refresh_token authorization_code")
}

func TestClientCredentials(t *testing.T) {
	p := newProvider(t)
	options := oauth.Options{ClientCredentials: true, ClientID: "machine", ClientSecret: "s3cret", Scope: "all"}
	machine := p.transport(options)
	clitest.Must(t, errors.Join(use(machine, ""), use(machine, "")))
	p.want(t, "client_credentials")
	options.ClientSecret = "wrong"
	if err := use(p.transport(options), ""); !strings.Contains(fmt.Sprint(err), "invalid_grant") {
		t.Errorf("a wrong secret gave %v", err)
	}
}
