package remote_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/era"
	"ockit/lib/mcp/mcptest"
	"ockit/lib/mcp/remote"
)

// official is a server of the official SDK whose one tool counts its runs.
func official(runs *atomic.Int32, versions ...string) func(*http.Request) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "official"}, &sdk.ServerOptions{SupportedProtocolVersions: versions})
	schema := jsonrpc.Raw(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	server.AddTool(&sdk.Tool{Name: "count", InputSchema: schema}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint(runs.Add(1))}}}, nil
	})
	return func(*http.Request) *sdk.Server { return server }
}

func listen(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func connect(t *testing.T, e remote.Endpoint) *mcp.Client {
	t.Helper()
	client, err := mcp.Connect(t.Context(), era.Bridge(e.Dial), mcp.Implementation{Name: "test", Version: "1"})
	clitest.Must(t, err)
	t.Cleanup(func() { clitest.Must(t, client.Close()) })
	return client
}

func count(t *testing.T, client *mcp.Client) string {
	t.Helper()
	result, err := client.CallTool(t.Context(), "count", jsonrpc.Raw(`{"region":" Zürich"}`))
	if err != nil {
		return err.Error()
	}
	return mcptest.Text(result)
}

func TestOfficialServers(t *testing.T) {
	var runs atomic.Int32
	for name, handler := range map[string]http.Handler{
		"events":      sdk.NewStreamableHTTPHandler(official(&runs), nil),
		"plain JSON":  sdk.NewStreamableHTTPHandler(official(&runs), &sdk.StreamableHTTPOptions{JSONResponse: true}),
		"stateless":   sdk.NewStreamableHTTPHandler(official(&runs), &sdk.StreamableHTTPOptions{Stateless: true}),
		"modern only": sdk.NewStreamableHTTPHandler(official(&runs, mcp.ModernVersion), &sdk.StreamableHTTPOptions{Stateless: true}),
		"HTTP+SSE":    sdk.NewSSEHandler(official(&runs), nil),
	} {
		for _, sse := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", sse), func(t *testing.T) {
				runs.Store(0)
				if got := count(t, connect(t, remote.Endpoint{URL: listen(t, handler).URL, SSE: sse})); got != "1" {
					t.Error(got)
				}
			})
		}
	}
}

// restartable is a server that can forget its sessions. It notes the methods that it is sent.
type restartable struct {
	mu      sync.Mutex
	handler http.Handler
	methods []string
}

func (s *restartable) restart(handler http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler, s.methods = handler, nil
}

func (s *restartable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	s.mu.Lock()
	handler := s.handler
	s.methods = append(s.methods, jsonrpc.Text(jsonrpc.Get(body, "method")))
	s.mu.Unlock()
	handler.ServeHTTP(w, r)
}

func TestLostSessionIsInitialisedAgain(t *testing.T) {
	var runs atomic.Int32
	for name, fresh := range map[string]func() http.Handler{
		"Streamable": func() http.Handler { return sdk.NewStreamableHTTPHandler(official(&runs), nil) },
		"HTTP+SSE":   func() http.Handler { return sdk.NewSSEHandler(official(&runs), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			runs.Store(0)
			server := &restartable{handler: fresh()}
			client := connect(t, remote.Endpoint{URL: listen(t, server).URL, SSE: name == "HTTP+SSE"})
			_, err := client.Call(t.Context(), mcp.MethodSetLevel, jsonrpc.Raw(`{"level":"error"}`))
			clitest.Must(t, err)
			server.restart(fresh())
			got := make([]string, 5)
			var calls sync.WaitGroup
			for i := range got {
				calls.Go(func() { got[i] = count(t, client) })
			}
			calls.Wait()
			server.mu.Lock()
			defer server.mu.Unlock()
			setUp := slices.DeleteFunc(server.methods, func(m string) bool { return m == "" || m == mcp.MethodCallTool })
			if slices.Sort(got); fmt.Sprint(got, setUp) != "[1 2 3 4 5] [initialize notifications/initialized logging/setLevel]" {
				t.Error(got, setUp)
			}
		})
	}
}

// scripted is a legacy server that leaves calls, and the resumption of streams, to a test.
func scripted(call, resume http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch method := jsonrpc.Text(jsonrpc.Get(body, "method")); {
		case method == mcp.MethodInitialize:
			w.Header().Set("Mcp-Session-Id", "s")
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25"}}`)
		case method == mcp.MethodCallTool:
			call(w, r)
		case r.Header.Get("Last-Event-ID") != "":
			resume(w, r)
		case r.Method == http.MethodPost:
			w.WriteHeader(http.StatusAccepted)
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	}
}

func events(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		fmt.Fprint(w, text)
	}
}

func status(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
}

func TestACallThatMayHaveRunIsNeverRepeated(t *testing.T) {
	const primed = "id: 7\nretry: 1\ndata:\n\n"
	const answer = "\uFEFF: comment\r\nevent: message\r\ndata: {\"jsonrpc\":\"2.0\",\r\ndata:\"id\":1,\"result\":{\"content\":[{\"text\":\"done\"}]}}\r\n\r\n"
	for name, c := range map[string]struct {
		call, resume http.HandlerFunc
		want         string
	}{
		"connection cut":   {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, nil, "the call may have run"},
		"stream ends":      {events(": nothing\n\n"), nil, "the call may have run"},
		"gateway error":    {status(502, "<h1>Bad\nGateway</h1>"), nil, "HTTP 502 Bad Gateway: <h1>Bad Gateway</h1>"},
		"its own error":    {status(400, `{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"bad session name"}}`), nil, "bad session name"},
		"a web page":       {status(200, "<html>"), nil, "not an MCP message"},
		"too large":        {events("data: " + strings.Repeat("x", 2000) + "\n\n"), nil, "frame limit of 1000 bytes"},
		"garbled":          {events(`data: {"jsonrpc":"2.0","id":1,"result":NaN}` + "\n\n"), nil, "the response was dropped: invalid JSON"},
		"session ends":     {events(primed), status(404, ""), "the call may have run"},
		"resuming is idle": {events(primed), events(""), "the call may have run"},
		"resumed":          {events(primed), events(answer), "done"},
	} {
		t.Run(name, func(t *testing.T) {
			var runs atomic.Int32
			server := listen(t, scripted(func(w http.ResponseWriter, r *http.Request) {
				runs.Add(1)
				c.call(w, r)
			}, c.resume))
			if got := count(t, connect(t, remote.Endpoint{URL: server.URL, MaxFrame: 1000})); !strings.Contains(got, c.want) || runs.Load() != 1 {
				t.Errorf("got %s after %d runs, want %s", got, runs.Load(), c.want)
			}
		})
	}
}

func TestHeadersStayWithTheirOrigin(t *testing.T) {
	other := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was contacted") }))
	for _, handler := range []http.Handler{
		http.RedirectHandler(other.URL, http.StatusTemporaryRedirect),
		events("event: endpoint\ndata: " + other.URL + "\n\n"),
	} {
		_, err := mcp.Connect(t.Context(), remote.Endpoint{URL: listen(t, handler).URL + "/?key=secret", SSE: true}.Dial, mcp.Implementation{})
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

func TestHeadersAreLoadedAgainAfter401(t *testing.T) {
	var runs, valid, loads atomic.Int32
	inner := sdk.NewStreamableHTTPHandler(official(&runs), nil)
	server := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != fmt.Sprint(valid.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, r)
	}))
	client := connect(t, remote.Endpoint{URL: server.URL, Transport: &remote.HeaderTransport{Base: http.DefaultTransport, Load: func(context.Context) (http.Header, error) {
		loads.Add(1)
		return remote.ParseHeaders(fmt.Sprintf("\uFEFF# the key\rX-Other: 1\r\n\r\nx-key :  %d\r\n", valid.Load()))
	}}})
	first := count(t, client)
	valid.Add(1)
	if got := first + count(t, client) + count(t, client); got != "123" || loads.Load() != 2 {
		t.Errorf("got %s after %d loads", got, loads.Load())
	}
}

func TestLegacyClientsSubscriptionIsOpenedAgain(t *testing.T) {
	server := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch id := []byte(jsonrpc.Get(body, "id")); r.Header.Get("Mcp-Method") {
		case mcp.MethodDiscover:
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{"listChanged":true}}}}`, id)
		case mcp.MethodListen: // one change, and the stream breaks
			events(fmt.Sprintf(`data: {"jsonrpc":"2.0","method":"changed","params":{"_meta":{%q:%s}}}`+"\n\n", mcp.MetaSubscription, id))(w, r)
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	var changes atomic.Int32
	peer := &mcp.Peer{Notify: func(*jsonrpc.Message) { changes.Add(1) }}
	client, err := peer.Connect(t.Context(), era.Bridge(remote.Endpoint{URL: server.URL}.Dial), mcp.Hello{Capabilities: jsonrpc.Raw("{}"), ClientInfo: jsonrpc.Raw("{}")})
	clitest.Must(t, err)
	defer client.Close()
	clitest.Eventually(t, "a second stream has brought a change", func() bool { return changes.Load() > 1 })
}
