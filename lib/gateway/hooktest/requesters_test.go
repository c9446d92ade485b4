package hooktest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/streamable"
)

// mailServer has a mailbox for each token, whose tool names its owner.
func mailServer(t *testing.T, owners ...string) (url string) {
	t.Helper()
	boxes := map[string]http.Handler{}
	for _, owner := range owners {
		box := streamable.New(streamable.Options{Dial: mcp.Server{
			Tools: func(context.Context) ([]mcp.Tool, error) {
				return []mcp.Tool{{Name: "inbox", InputSchema: jsonrpc.Raw(`{"type":"object"}`)}}, nil
			},
			Call: func(context.Context, mcp.ToolCall) (any, error) { return mcp.TextResult("mail of " + owner), nil },
		}.Dial})
		boxes["Bearer secret-"+owner] = box
		t.Cleanup(func() { box.Close() })
	}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		boxes[r.Header.Get("Authorization")].ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestTwoRequestersNeverSeeEachOthersConnection(t *testing.T) {
	url := mailServer(t, "alice", "bob", "everyone")
	s := start(t, `mcp: {servers: {mail: {url: "`+url+`", headers: {Authorization: "Bearer secret-everyone"}}}}`, nil)
	s.has(fmt.Sprint(s.Tool("mail__inbox", `{}`)), "404")

	var calling sync.WaitGroup
	for _, name := range []string{"alice", "bob"} {
		c, id := s.device(auth.ScopeWrite)
		s.Write(clitest.Files{"people/" + id: fmt.Sprintf(`{"url":%q,"headers":{"Authorization":"Bearer secret-%s"}}`, url, name)})
		for range 4 {
			calling.Go(func() {
				for i := range 250 {
					params := `{"name":"mail__inbox"}`
					if i%50 == 0 {
						params = cell("return await MCP.mail.inbox()")
					}
					s.has(fmt.Sprint(c.Try("tools.invoke", params)), "mail of "+name)
				}
			})
		}
	}
	calling.Wait()

	carol, _ := s.device(auth.ScopeAdmin)
	for _, c := range []*gatewaytest.Client{carol, s.Operator()} {
		s.has(c.Must("tools.invoke", `{"name":"mail__inbox"}`), "not connected for this requester")
		s.has(c.Must("tools.invoke", cell("return await MCP.mail.inbox()")), "not connected for this requester")
	}
	listed, err := s.MCP().ListTools(t.Context())
	s.has(fmt.Sprint(listed, err), "echo", "!mail__")
	for name, content := range clitest.Read(t, s.Root+"/state") {
		if strings.Contains(content, "secret-alice") {
			t.Errorf("a credential is stored in %s", name)
		}
	}
	s.has(s.Process.Stderr(), "!secret-")
}
