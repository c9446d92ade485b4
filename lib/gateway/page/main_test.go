package page_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/gateway/page"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
	"ockit/lib/plugin/host/web"
	"ockit/lib/wire"
)

type object = map[string]any

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"board": board, "other": other})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker")
}

func board(api *goplugin.API) {
	route(api, "/board", "prefix", "gateway")
	route(api, "/board/panel", "prefix", "gateway")
	route(api, "/public", "prefix", "plugin")
	for _, d := range []object{
		{"surface": "tab", "id": "panel", "label": "Panel", "path": "/board/panel/?a=1", "icon": "sun", "group": "agent", "order": 2},
		{"surface": "tab", "id": "public", "label": "Public", "path": "/public", "order": -1, "group": "unknown"},
		{"surface": "tab", "id": "admin", "label": "Admin", "path": "/board", "requiredScopes": []string{"operator.admin"}},
		{"surface": "tab", "id": "borrowed", "label": "Borrowed", "path": "/other"},
		{"surface": "tab", "id": "away", "label": "Away", "path": "//example.invalid/"},
		{"surface": "tool", "id": "flag", "label": "Flag"},
		{"id": "rest", "name": "Board"},
	} {
		api.Register("registerControlUiDescriptor", d)
	}
	nothing := goplugin.Func(func(context.Context, goplugin.Args) (any, error) { return object{}, nil })
	api.Register("registerSessionAction", object{"id": "flag", "handler": nothing})
	api.Register("registerSessionAction", object{"id": "peek", "handler": nothing, "requiredScopes": []string{"operator.read"}})
}

func other(api *goplugin.API) {
	route(api, "/other", "prefix", "gateway")
	route(api, "/board/panel/nested", "exact", "gateway")
}

// route answers with its own path, and with the scopes and cookies that it was given.
func route(api *goplugin.API, path, match, auth string) {
	handler := goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
		var request struct {
			Value struct {
				URL     string      `json:"url"`
				Headers http.Header `json:"headers"`
			} `json:"value"`
		}
		var response struct {
			Value struct {
				Send goplugin.Callback `json:"send"`
			} `json:"value"`
		}
		if err := args.Decode(&request, &response); err != nil || strings.HasSuffix(request.Value.URL, "/panel/declined") && path == "/board/panel" {
			return false, err
		}
		body := fmt.Sprint(path, request.Value.Headers["X-Openclaw-Scopes"], request.Value.Headers["Cookie"])
		_, err := api.CallBack(ctx, response.Value.Send, web.Part{Body: []byte(body), End: true})
		return true, err
	})
	api.Register("registerHttpRoute", object{"path": path, "match": match, "auth": auth, "handler": handler})
}

func startWithPlugins(t *testing.T) *gatewaytest.Gateway {
	t.Helper()
	folders := fmt.Sprintf("%q, %q", hosttest.Folder(t, "board", "{}"), hosttest.Folder(t, "other", "{}"))
	return gatewaytest.Start(t, clitest.Files{"openclaw.json": "{plugins: {load: {paths: [" + folders + "]}}}", "ws/MEMORY.md": "tea"})
}

// link runs "oc-gateway dashboard", and returns the code of its link.
func link(t *testing.T, g *gatewaytest.Gateway, args ...string) string {
	t.Helper()
	out, err := g.Command(append([]string{"dashboard"}, args...)...).Output()
	code, ok := strings.CutPrefix(strings.TrimSpace(string(out)), g.URL+"/#link=")
	if err != nil || !ok || code == g.Token {
		t.Fatalf("dashboard printed %q: %v", out, err)
	}
	return code
}

// connect does so as the page does, but for asking to be an admin.
func connect(g *gatewaytest.Gateway, proof wire.Auth) (*gatewaytest.Client, error) {
	params := g.Login("operator.admin")
	params.Client.ID, params.Auth = page.ClientID, proof
	return g.Dial(func(wire.Challenge) wire.ConnectParams { return params })
}

func signIn(t *testing.T, g *gatewaytest.Gateway, args ...string) (browser *gatewaytest.Client, token string) {
	t.Helper()
	browser, err := connect(g, wire.Auth{BootstrapToken: link(t, g, args...)})
	if err != nil {
		t.Fatal(err)
	}
	return browser, browser.Hello.Auth.DeviceToken
}

func wantRefusal(t *testing.T, g *gatewaytest.Gateway, proof wire.Auth, reason string) {
	t.Helper()
	if _, err := connect(g, proof); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("a connect gave %v, want %q", err, reason)
	}
}
