package gateway_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jscompat"
	"ockit/lib/mcp/mcptest"
	"ockit/lib/wire"
)

const getNote = `{"tool":"memory_get","args":{"path":"MEMORY.md"}}`

// post calls a harmless tool, with pairs of header name and value.
func post(g *gatewaytest.Gateway, headers ...string) string {
	return said(g.HTTP("POST", "/tools/invoke", getNote, headers...))
}

func TestToolsInvoke(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"ws/MEMORY.md": "tea", "openclaw.json": `{gateway: {tools: {deny: ["memory_search"]}}}`})
	for body, want := range map[string]string{
		getNote: `200 {"ok":true,"result":{"content":[{"type":"text"`,
		`{"name":"memory_get","tool":"nothing","args":{"path":"MEMORY.md"}}`: `"text":"tea"`,
		`{}`:                 `400 {"ok":false,"error":{"type":"invalid_request","message":"tools.invoke requires name"}}`,
		`{"tool":`:           `400 {"error":{"message":"invalid body: not valid JSON","type":"invalid_request_error"}}`,
		`{"tool":7}`:         `/tool has the wrong type`,
		`{"tool":"nothing"}`: `404 {"ok":false,"error":{"type":"not_found","message":"Tool not available: nothing"}}`,
		`{"tool":"memory_search","args":{"query":"tea"}}`:                 `404 `,
		`{"tool":"memory_get","args":{"path":7}}`:                         `400 `,
		`{"tool":"memory_get","agentId":"a","sessionKey":"agent:b:main"}`: `agentId does not match`,
		`{"tool":"` + strings.Repeat("x", 2<<20) + `"}`:                   `413 `,
	} {
		contains(t, said(g.HTTP("POST", "/tools/invoke", body)), want)
	}
	contains(t, said(g.HTTP("GET", "/tools/invoke", "")), "405 ")
	contains(t, said(g.HTTP("GET", "/nothing", "")), "404 ")
}

func TestAbandonedMCPSessionsMakeWay(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, nil)
	for range 300 {
		if status, answer := g.HTTP("POST", "/mcp", mcptest.Hello, "Accept", "application/json, text/event-stream"); status != http.StatusOK {
			t.Fatal(status, answer)
		}
	}
}

func TestOnlyHealthNeedsNoToken(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": `{gateway: {auth: {mode: "none"}}}`})
	contains(t, said(g.HTTP("GET", "/healthz", "", "Authorization", "")), `200 {"ok":true,"status":"live"}`)
	contains(t, said(g.HTTP("GET", "/readyz", "", "Authorization", "")), `200 {"ready":true`)
	for _, header := range []string{"", "Bearer", "Bearer stale", "Basic " + g.Token} {
		contains(t, post(g, "Authorization", header), `401 {"error":{"message":"Unauthorized","type":"unauthorized"}}`)
	}
	for _, method := range []string{"GET", "POST", "DELETE"} {
		contains(t, said(g.HTTP(method, "/mcp", "", "Authorization", "")), "401 ")
	}
}

func TestTokenSources(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, nil)
	generated := g.Token
	if info, err := os.Stat(g.Root + "/state/ockit/serve/token"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}
	contains(t, g.Process.Stderr(), "state/ockit/serve/token", `"url": "`+g.URL+`/mcp"`)
	g.Stop()

	env := g.Env
	for _, c := range []struct{ auth, variable, token, from string }{
		{``, "", generated, "serve/token"},
		{`token: "from-file"`, "", "from-file", "gateway.auth.token in "},
		{`token: "from-file"`, "OPENCLAW_GATEWAY_TOKEN=from-env", "from-env", "OPENCLAW_GATEWAY_TOKEN"},
		{`token: "${MINE}"`, "MINE=substituted", "substituted", "gateway.auth.token"},
		{`token: {source: "env", provider: "default", id: "MINE"}`, "MINE=referred", "referred", "gateway.auth.token"},
		{`mode: "password", password: "two words"`, "", "two words", "gateway.auth.password"},
	} {
		g.Write(clitest.Files{"openclaw.json": `{gateway: {auth: {` + c.auth + `}}}`})
		g.Env = append(strings.Fields(c.variable), env...)
		g.Launch()
		contains(t, g.Process.Stderr(), c.from)
		contains(t, post(g, "Authorization", "Bearer "+c.token), "200 ")
		contains(t, said(g.Run("call", "health")), `0 {"ok":true`)
		if c.token != generated {
			contains(t, post(g, "Authorization", "Bearer "+generated), "401 ")
		}
		if g.Stop(); strings.Contains(g.Process.Stderr(), c.token) {
			t.Errorf("the log shows the token %s", c.token)
		}
	}
}

func TestFailedLoginsAreLimited(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": `{gateway: {auth: {rateLimit: {maxAttempts: 3, windowMs: 600000}}}}`})
	login := func(token string) error {
		_, err := g.Dial(func(wire.Challenge) wire.ConnectParams {
			p := g.Login(auth.ScopeRead)
			p.Auth.Token = token
			return p
		})
		return err
	}
	// Those who come through a proxy on this machine cannot lock out its own programs.
	for i := range 3 {
		contains(t, post(g, "Authorization", fmt.Sprint("Bearer wrong", i), "X-Forwarded-For", "192.0.2.1"), "401 ")
	}
	contains(t, post(g, "X-Forwarded-For", "192.0.2.2"), "429 ")

	// Nor can one that repeats a stale token.
	for range 3 {
		contains(t, login("stale"), "AUTH_TOKEN_MISMATCH")
	}
	contains(t, post(g, "Authorization", "Bearer stale"), "429 ")
	contains(t, post(g), "200 ")

	contains(t, said(login("second"), login("third"), login(g.Token)), "AUTH_RATE_LIMITED")
	contains(t, post(g), "429 ", "rate_limited")
	contains(t, said(g.HTTP("GET", "/healthz", "")), "200 ")
	g.AwaitLog("refused a wrong token from 127.0.0.1")
}

func TestHostAndOrigin(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": `{gateway: {publicOrigin: "https://notes.example"}}`})
	for header, want := range map[[2]string]string{
		{"Host", "localhost:1"}:                "200 ",
		{"Host", "notes.example"}:              "200 ",
		{"Host", "other.example"}:              "403 ",
		{"Origin", "https://notes.example"}:    "200 ",
		{"Origin", "http://notes.example"}:     "403 ",
		{"Origin", "https://other.example"}:    "403 ",
		{"Origin", "null"}:                     "403 ",
		{"Origin", "http://localhost.example"}: "403 ",
	} {
		contains(t, said(header, post(g, header[0], header[1])), want)
		if want == "403 " {
			contains(t, said(g.HTTP("POST", "/mcp", "{}", header[0], header[1])), want)
			contains(t, said(g.HTTP("GET", "/", "", header[0], header[1], "Upgrade", "websocket")), want)
		}
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(http.NotFoundHandler()) // its certificate is for 127.0.0.1
	defer donor.Close()
	pair := donor.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	clitest.Must(t, err)
	g := gatewaytest.Start(t, clitest.Files{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	g.AwaitLog(jscompat.Hash(pair.Certificate[0]))

	response, err := donor.Client().Get(g.URL + "/healthz")
	clitest.Must(t, err)
	contains(t, said(response.Status, response.Body.Close()), "200 OK")
	contains(t, said(g.Run("call", "health")), `0 {"ok":true`)
	contains(t, said(g.Run("call", "health", "--tls-fingerprint", strings.Repeat("0", 64))), "1 ", "pinned fingerprint")
	node := clitest.Start(t, g.Command("node", "--url", g.URL, "--workspace", "ws"))
	g.AwaitLog("connected")
	clitest.Must(t, node.Cmd.Process.Kill())

	g.URL = strings.Replace(g.URL, "https", "http", 1)
	contains(t, post(g), "400 ", "HTTPS")
	g.Stop()
	contains(t, said(g.Run("serve", "--tls-cert", "key.pem", "--tls-key", "key.pem")), "1 ", "load the certificate key.pem")
	contains(t, said(g.Run("serve", "--tls-cert", "cert.pem")), "2 ", "--tls-key")
}
