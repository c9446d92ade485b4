package registrations

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jscompat"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
	"ockit/lib/plugin/host/web"
)

type request struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers http.Header       `json:"headers"`
	Body    []byte            `json:"body"`
	More    goplugin.Callback `json:"more"`
}

// handler makes the handler of a route from a function that returns the whole body.
func handler(api *goplugin.API, serve func(context.Context, request) (string, error)) fn {
	return func(ctx context.Context, a args) (any, error) {
		var req struct {
			Value request `json:"value"`
		}
		var res struct {
			Value struct {
				Send goplugin.Callback `json:"send"`
			} `json:"value"`
		}
		if err := a.Decode(&req, &res); err != nil {
			return nil, err
		}
		body, err := serve(ctx, req.Value)
		if body != "" {
			_, failure := api.CallBack(ctx, res.Value.Send, web.Part{Status: 202, Body: []byte(body), End: err == nil})
			err = errors.Join(err, failure)
		}
		return body != "", err
	}
}

func site(api *goplugin.API) {
	route := func(path, match, auth string, serve func(context.Context, request) (string, error)) {
		api.Register("registerHttpRoute", object{"path": path, "match": match, "auth": auth, "handler": handler(api, serve)})
	}
	say := func(body string, err error) func(context.Context, request) (string, error) {
		return func(context.Context, request) (string, error) { return body, err }
	}
	describe := func(_ context.Context, r request) (string, error) {
		return fmt.Sprintf("%s %s [%s] %s", r.Method, r.URL, r.Headers.Get("Authorization"), r.Body), nil
	}
	route("/open", "prefix", "plugin", describe)
	route("/private", "prefix", "gateway", describe)
	route("/private/leak", "exact", "plugin", say("leaked", nil))
	route("/healthz", "exact", "plugin", say("shadowed", nil))
	route("/open/twice", "exact", "plugin", say("first", nil))
	route("/Open/Twice/", "exact", "plugin", say("second", nil))
	route("/open/declines", "exact", "plugin", say("", nil))
	route("/declines", "exact", "plugin", say("", nil))
	route("/throws", "exact", "plugin", say("", errors.New("a secret")))
	route("/half", "exact", "plugin", say("half", errors.New("no more")))
	route("/crashes", "exact", "plugin", func(context.Context, request) (string, error) { os.Exit(3); return "", nil })
	route("/echo", "exact", "plugin", func(ctx context.Context, r request) (string, error) {
		for part := r.Body; len(part) > 0 && r.More.ID != 0; r.Body = append(r.Body, part...) {
			raw, err := api.CallBack(ctx, r.More)
			if part = nil; err != nil || jscompat.Parse(raw, &part) != nil {
				return "", errors.New("the body broke off")
			}
		}
		return string(r.Body), nil
	})
	route("/ack", "exact", "plugin", func(ctx context.Context, r request) (string, error) {
		_, err := api.Call(ctx, "sdk.webhook-request-guards.runDetachedWebhookWork", fn(func(context.Context, args) (any, error) {
			awaitFile(string(r.Body) + "/go")
			return nil, os.WriteFile(string(r.Body)+"/done", nil, 0o600)
		}))
		return "accepted", err
	})
	var remove goplugin.Callback
	route("/add", "exact", "plugin", func(ctx context.Context, r request) (string, error) {
		added := object{"path": string(r.Body), "auth": "plugin", "throwOnFailure": true, "handler": handler(api, say("added", nil))}
		raw, err := api.Call(ctx, "sdk.webhook-ingress.registerPluginHttpRoute", added)
		if err != nil {
			return fmt.Sprint("refused: ", err), nil
		}
		return "ok", jscompat.Parse(raw, &remove)
	})
	route("/remove", "exact", "plugin", func(ctx context.Context, _ request) (string, error) {
		_, err := api.CallBack(ctx, remove)
		return "ok", err
	})
}

func TestRoutes(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, configured("", hosttest.Folder(t, "site", "")))
	token, large := "Bearer "+g.Token, strings.Repeat("0123456789abcdef", 100_000)
	for _, c := range []struct {
		method, path, authorization, body string
		status                            int
		want                              string
	}{
		{"POST", "/open/a?b=c", "Sign x", "hi", 202, "POST /open/a?b=c [Sign x] hi"},
		{"GET", "/opener", "", "", 404, ""},
		{"PUT", "/private/a", token, "hi", 202, "PUT /private/a [] hi"},
		{"GET", "/private", "", "", 401, ""},
		{"GET", "/PRIVATE//a", "", "", 401, ""},
		{"GET", "/open/%2e%2e/private", "", "", 401, ""},
		{"GET", "/private/leak", "", "", 401, ""},
		{"GET", "/healthz", "", "", 200, "live"},
		{"GET", "/open/twice", "", "", 202, "second"},
		{"GET", "/open/declines", "", "", 202, "GET /open/declines"},
		{"GET", "/declines", "", "", 404, ""},
		{"GET", "/throws", "", "", 500, "Internal Server Error"},
		{"GET", "/half", "", "", 0, "unexpected EOF"},
		{"POST", "/echo", "", large, 202, large},
		{"POST", "/add", "", "/private/late", 202, "overlap denied"},
		{"POST", "/add", "", "/late", 202, "ok"},
		{"POST", "/add", "", "/late", 202, "route conflict"},
		{"GET", "/late", "", "", 202, "added"},
		{"POST", "/remove", "", "", 202, "ok"},
		{"GET", "/late", "", "", 404, ""},
		{"POST", "/add", "", "/late", 202, "ok"},
		{"GET", "/crashes", "", "", 503, ""},
		{"GET", "/open", "", "", 202, "GET /open"},
		{"GET", "/late", "", "", 404, ""},
	} {
		status, body := g.HTTP(c.method, c.path, c.body, "Authorization", c.authorization)
		if status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s %s: got %d %.100q, want %d %.100q", c.method, c.path, status, body, c.status, c.want)
		}
	}
}

func TestDrainWaitsForDetachedWork(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, configured("", hosttest.Folder(t, "site", "")))
	if status, body := g.HTTP("POST", "/ack", g.Root); status != 202 {
		t.Fatalf("got %d %s", status, body)
	}
	clitest.Must(t, g.Process.Cmd.Process.Signal(syscall.SIGTERM))
	clitest.Eventually(t, "new requests are refused", func() bool {
		status, _ := g.HTTP("GET", "/open", "")
		return status == 503
	})
	g.Write(clitest.Files{"go": ""})
	if status := g.Process.Wait(); status != 0 {
		t.Errorf("the gateway ended with %#x", status)
	}
	_, err := os.Stat(g.Root + "/done")
	clitest.Must(t, err)
}

func chat(api *goplugin.API) {
	api.Register("registerSessionDiscussionProvider", object{
		"id": api.ID,
		"info": fn(func(_ context.Context, a args) (any, error) {
			return object{"state": strings.TrimPrefix(text(a[0], "sessionKey"), "agent:main:")}, nil
		}),
		"open": fn(func(_ context.Context, a args) (any, error) {
			return object{"state": "open", "openUrl": api.ID + " " + text(a[0], "agentId") + " " + text(a[0], "sessionKey")}, nil
		}),
	})
}

func TestSessionDiscussion(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, nil)
	admin, reader := g.Operator(), g.Operator("operator.read")
	wantParts(t, admin.Must("session.discussion.open", `{"sessionKey":"x"}`), `{"state":"none"}`)

	first, second := hosttest.Folder(t, "chat", `{"id":"a"}`), hosttest.Folder(t, "chat", `{"id":"b"}`)
	g.Reconfigure(configured("", first, second)["openclaw.json"])
	wantParts(t, admin.Must("session.discussion.open", `{"sessionKey":"x"}`), `"openUrl":"b main agent:main:x"`)
	wantParts(t, reader.Must("session.discussion.info", `{"sessionKey":"available"}`), `{"state":"available"}`)
	for _, c := range [][3]string{
		{"open", `{"sessionKey":"x"}`, "operator.write"},
		{"info", `{"sessionKey":"odd"}`, "invalid session.discussion.info result"},
		{"info", `{}`, "sessionKey is required"},
	} {
		_, err := reader.Try("session.discussion."+c[0], c[1])
		wantParts(t, fmt.Sprint(err), c[2])
	}
}
