package requester

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools"
)

// site is a mail server of the official SDK, a plugin that keeps people's tokens, and the tools between them.
type site struct {
	*tools.Set
	server    *Server
	resolvers Resolvers
	url       string
	held      chan chan struct{} // "hold" sends the channel that releases it

	mu       sync.Mutex
	tokens   map[string]string // by sender; "throw" makes the resolver fail
	resolved []string
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{tokens: map[string]string{"alice": "token-a", "bob": "token-b"}, held: make(chan chan struct{})}
	mail := sdk.NewStreamableHTTPHandler(func(r *http.Request) *sdk.Server { return s.mailbox(r.Header.Get("Authorization")) }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); strings.Contains(given, "expired") || r.Header.Get("X-Shared") != "" {
			http.Error(w, strings.Repeat(".", 170)+given+r.URL.RawQuery, http.StatusUnauthorized)
			return
		}
		mail.ServeHTTP(w, r)
	}))
	s.url = web.URL
	s.resolvers.Set([]Resolver{{"mail", "mail", s.resolve}, {"late", "mail", nil}})
	entry := `{"url":"` + web.URL + `","headers":{"X-Shared":"1"},"toolFilter":{"exclude":["hidden"]}}`
	s.server = NewServer("mail", jsonrpc.Raw(entry), &s.resolvers, func() {})
	static := tools.Fixed(&tools.Tool{Tool: mcp.Tool{Name: "shared"}})
	static.Prefix = "mail__"
	s.Set = &tools.Set{Agent: "main", Sources: []tools.Source{s.server.Over(static)}}
	t.Cleanup(web.Close)
	t.Cleanup(s.server.Close)
	return s
}

// mailbox answers with the token that opened the session, and that of the request.
func (s *site) mailbox(opener string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "mail"}, nil)
	for _, name := range []string{"whoami", "hold", "hidden"} {
		tool := &sdk.Tool{Name: name, Description: "for " + opener, InputSchema: jsonrpc.Raw(`{"type":"object"}`), Meta: sdk.Meta{"ui": "ui://mail"}}
		server.AddTool(tool, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			if name == "hold" {
				release := make(chan struct{})
				s.held <- release
				<-release
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: opener + "," + r.Extra.Header.Get("Authorization")}}}, nil
		})
	}
	return server
}

func (s *site) resolve(_ context.Context, scope jsonrpc.Raw) (jsonrpc.Raw, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resolved = append(s.resolved, string(scope))
	switch token := s.tokens[jsonrpc.Text(jsonrpc.Get(scope, "requesterSenderId"))]; token {
	case "":
		return jsonrpc.Raw("null"), nil
	case "throw":
		return nil, errors.New("cannot refresh token-secret")
	default:
		return fmt.Appendf(nil, `{"url":"%s/?key=%s","headers":{"Authorization":%[2]q}}`, s.url, token), nil
	}
}

func (s *site) give(sender, token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens[sender] = token
}

// recheck does what the passing of five minutes does.
func (s *site) recheck(t *testing.T, sender string) {
	t.Helper()
	l, err := s.server.lock(t.Context(), person{Sender: sender, Channel: "chat"})
	if err != nil || s.server.renew(t.Context(), l) != nil {
		t.Fatal("no recheck", err)
	}
	<-l.turn
}

func as(sender, session string) context.Context {
	return tools.WithIdentity(context.Background(), tools.Identity{SessionKey: session, Requester: tools.Requester{Channel: "chat", SenderID: sender}})
}

// call returns the text of the result, or of the error.
func (s *site) call(ctx context.Context, name, args string) string {
	result, err := s.Call(ctx, "mail__"+name, jsonrpc.Raw(args))
	if err != nil {
		return err.Error()
	}
	for block := range jsonrpc.Elements(jsonrpc.Get(jsonrpc.Raw(result), "content")) {
		return jsonrpc.Text(jsonrpc.Get(block, "text"))
	}
	return ""
}

func (s *site) want(t *testing.T, sender, want string) {
	t.Helper()
	if got := s.call(as(sender, "group"), "whoami", `{"requesterSenderId":"alice"}`); !strings.Contains(got, want) {
		t.Errorf("%q got %q, want %q", sender, got, want)
	}
}

func TestTwoRequestersNeverMeet(t *testing.T) {
	s := newSite(t)
	var calling sync.WaitGroup
	for sender, want := range map[string]string{"alice": "token-a,token-a", "bob": "token-b,token-b"} {
		for range 4 {
			calling.Go(func() {
				for range 250 {
					s.want(t, sender, want)
				}
			})
		}
	}
	if calling.Wait(); len(s.resolved) != 2 {
		t.Errorf("resolved %d times", len(s.resolved))
	}
}

func TestASessionKeepsItsTools(t *testing.T) {
	s := newSite(t)
	list := func(sender, session string) string {
		listed, err := s.List(as(sender, session))
		return fmt.Sprint(string(jsonrpc.Encode(listed)), err)
	}
	none := list("", "group")
	if strings.Contains(none, "mail__") || list("carol", "group") != none || len(s.resolved) != 1 {
		t.Errorf("before anyone connects: %s, resolved %v", none, s.resolved)
	}
	first := list("alice", "group")
	if !strings.Contains(first, "mail__whoami") || strings.Contains(first, "hidden") || strings.Contains(first, "ui://") {
		t.Errorf("got %s", first)
	}
	if list("bob", "group") != first || list("", "group") != first || list("", "other") != none || list("bob", "other") == first {
		t.Error("the tools do not follow the session")
	}
	s.want(t, "", "not connected for this requester")
	s.want(t, "carol", "not connected for this requester")
	if s.resolved[0] != `{"requesterSenderId":"carol","messageChannel":"chat"}` {
		t.Errorf("the resolver got %s", s.resolved[0])
	}
	if s.resolvers.Set(nil); !strings.Contains(list("", "group"), "mail__shared") {
		t.Error("without a resolver the server is not static")
	}
}

func TestOneIDOnTwoChannelsIsTwoPeople(t *testing.T) {
	s := newSite(t)
	s.want(t, "alice", "token-a")
	s.give("alice", "")
	elsewhere := tools.WithIdentity(t.Context(), tools.Identity{SessionKey: "group", Requester: tools.Requester{Channel: "other", SenderID: "alice"}})
	if got := s.call(elsewhere, "whoami", "{}"); !strings.Contains(got, "not connected") {
		t.Errorf("got %s", got)
	}
}

func TestRotationSparesACallAndRevocationEndsOne(t *testing.T) {
	s := newSite(t)
	for _, step := range []struct{ token, held, next string }{
		{"token-c", "token-a,token-a", "token-c,token-c"},
		{"", "MCP server", "not connected"},
	} {
		held := make(chan string)
		go func() { held <- s.call(as("alice", "group"), "hold", "{}") }()
		holding := <-s.held
		release := sync.OnceFunc(func() { close(holding) })
		s.give("alice", step.token)
		s.recheck(t, "alice")
		if s.want(t, "alice", step.next); step.token != "" {
			release()
		}
		if got := <-held; !strings.Contains(got, step.held) {
			t.Errorf("the call under way got %q", got)
		}
		release()
	}
}

func TestCredentialsReachNoLogOrError(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	s := newSite(t)
	s.give("alice", "token-expired-0123456789-0123456789-0123456789")
	s.give("bob", "throw")
	refused := s.call(as("alice", "group"), "whoami", "{}")
	s.want(t, "bob", "not available")
	s.give("alice", "token-c")
	s.want(t, "alice", "token-c") // at once, since the old one failed
	s.server.Close()
	if all := refused + logged.String(); strings.Contains(all, "token-") || !strings.Contains(all, "401") || !strings.Contains(all, "plugin mail failed with an error") {
		t.Errorf("got %s", all)
	}
}
