package page_test

import (
	"net/http"
	"testing"
	"time"

	"ockit/lib/gateway/gatewaytest"
)

func TestTabsAndActionsFollowScopes(t *testing.T) {
	t.Parallel()
	g := startWithPlugins(t)
	const (
		public = `{"pluginId":"board","id":"public","label":"Public","path":"/public","order":-1}`
		admin  = `{"pluginId":"board","id":"admin","label":"Admin","path":"/board","requiresGatewayAuth":true}`
		panel  = `{"pluginId":"board","id":"panel","label":"Panel","icon":"sun","path":"/board/panel/?a=1","group":"agent","order":2,"requiresGatewayAuth":true}`
		peek   = `{"pluginId":"board","actionId":"peek","surface":"session","label":"Board: peek"}`
		flag   = `{"pluginId":"board","actionId":"flag","surface":"tool","label":"Flag"}`
	)
	for scope, want := range map[string]string{
		"operator.admin": "[" + public + "," + admin + "," + panel + "][" + peek + "," + flag + "]",
		"operator.read":  "[" + public + "," + panel + "][" + peek + "]",
	} {
		list := g.Operator(scope).Must("plugins.uiDescriptors", "{}")
		if got := gatewaytest.Field(list, "controlUiTabs") + gatewaytest.Field(list, "sessionActions"); got != want {
			t.Errorf("%s sees\n%s, want\n%s", scope, got, want)
		}
	}
}

// askForGrant returns the status, and the cookie if there is one.
func askForGrant(t *testing.T, g *gatewaytest.Gateway, token, query string) (int, *http.Cookie) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+"/_ockit/grant?plugin=board&"+query, nil)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	cookie, _ := http.ParseSetCookie(response.Header.Get("Set-Cookie"))
	return response.StatusCode, cookie
}

func TestGrantReadsOneRoot(t *testing.T) {
	t.Parallel()
	g := startWithPlugins(t)
	_, token := signIn(t, g)
	_, c := askForGrant(t, g, token, "tab=panel&seconds=86400")
	if c == nil || !c.HttpOnly || !c.Secure || c.Path != "/board/panel" || c.MaxAge != 300 {
		t.Fatalf("the cookie is %v", c)
	}
	for _, want := range []struct {
		method, path, origin string
		status               int
		body                 string
	}{
		{"GET", "/board/panel/deep?x", "", 200, "/board/panel[operator.read] [own=1]"},
		{"GET", "/board/panel", "null", 200, "/board/panel[operator.read] [own=1]"},
		{"HEAD", "/board/panel", "", 200, ""},
		{"GET", "/public", "null", 200, "/public[operator.admin] [own=1]"},
		{"POST", "/board/panel", "", 401, ""},
		{"POST", "/board/panel", "null", 403, ""},
		{"DELETE", "/board/panel", "", 401, ""},
		{"GET", "/board", "", 401, ""},
		{"GET", "/board/panels", "", 401, ""},
		{"GET", "/board/panel/%2e%2e/beside", "", 401, ""},
		{"GET", "/board/panel/declined", "", 404, ""}, // and not the wider route's answer
		{"GET", "/board/panel/nested", "", 401, ""},
		{"GET", "/other", "", 401, ""},
		{"GET", "/mcp", "", 401, ""},
	} {
		status, body := g.HTTP(want.method, want.path, "", "Authorization", "", "Origin", want.origin,
			"Cookie", "own=1; "+c.Name+"="+c.Value, "X-Openclaw-Scopes", "operator.admin")
		if status != want.status || status == 200 && body != want.body {
			t.Errorf("%+v: got %d %s", want, status, body)
		}
	}
}

func TestGrantEnds(t *testing.T) {
	t.Parallel()
	g := startWithPlugins(t)
	_, token := signIn(t, g, "--scopes", "operator.read")
	for query, want := range map[string]int{"tab=public&seconds=9": 404, "tab=admin&seconds=9": 404, "tab=borrowed&seconds=9": 404, "tab=panel&seconds=-1": 400} {
		if status, cookie := askForGrant(t, g, token, query); status != want || cookie != nil {
			t.Errorf("%s: got %d and %v", query, status, cookie)
		}
	}
	read := func(c *http.Cookie) int {
		status, _ := g.HTTP("GET", "/board/panel", "", "Authorization", "", "Cookie", c.Name+"="+c.Value)
		return status
	}
	_, brief := askForGrant(t, g, token, "tab=panel&seconds=1")
	_, long := askForGrant(t, g, token, "tab=panel&seconds=300")
	time.Sleep(time.Second)
	if read(brief) != 401 || read(long) != 200 {
		t.Errorf("after a second the brief grant gets %d, and the long one %d", read(brief), read(long))
	}
	if status, _ := askForGrant(t, g, long.Value, "tab=panel&seconds=300"); status != 401 {
		t.Errorf("a grant that renews itself gets %d", status)
	}
	g.Run("dashboard", "--sign-out")
	if status := read(long); status != 401 {
		t.Errorf("after a sign-out the grant gets %d", status)
	}
}
