package gateway_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/wire"
)

// bare is a WebSocket with no client library between the test and the frames.
type bare struct {
	*websocket.Conn
	t         *testing.T
	challenge string
}

func dialBare(t *testing.T, g *gatewaytest.Gateway, header http.Header) *bare {
	t.Helper()
	ws, _, err := websocket.Dial(t.Context(), g.URL, &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // the library owns it
	clitest.Must(t, err)
	t.Cleanup(func() { _ = ws.CloseNow() })
	ws.SetReadLimit(wire.MaxPayload)
	b := &bare{Conn: ws, t: t}
	b.challenge = b.next()
	return b
}

func (b *bare) send(frame string) { _ = b.Write(b.t.Context(), websocket.MessageText, []byte(frame)) }

// next returns the next frame, or how the connection ended.
func (b *bare) next() string {
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Minute)
	defer cancel()
	_, frame, err := b.Read(ctx)
	if err != nil {
		return fmt.Sprintf("closed %d", websocket.CloseStatus(err))
	}
	return string(frame)
}

func request(method string, params any) string {
	return fmt.Sprintf(`{"type":"req","id":"1","method":%q,"params":%s}`, method, jsonrpc.Encode(params))
}

func (b *bare) ask(method string, params any) string {
	b.send(request(method, params))
	return b.next()
}

func newDevice(t *testing.T) auth.Device {
	t.Helper()
	device, err := auth.State(t.TempDir()).Device()
	clitest.Must(t, err)
	return device
}

func dialAs(g *gatewaytest.Gateway, device auth.Device, params wire.ConnectParams) (*gatewaytest.Client, error) {
	return g.Dial(func(challenge wire.Challenge) wire.ConnectParams {
		params.Device = device.Sign(params, challenge)
		return params
	})
}

func TestHandshake(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, nil)
	first, second := dialBare(t, g, nil), dialBare(t, g, nil)
	contains(t, first.challenge, `{"type":"event","event":"connect.challenge","payload":{"nonce":"`, `"ts":`)
	if nonce := field(first.challenge, "payload", "nonce"); nonce == field(second.challenge, "payload", "nonce") {
		t.Errorf("two connections got the nonce %s", nonce)
	}
	hello := first.ask("connect", g.Login(auth.ScopeRead))
	contains(t, hello, `{"type":"res","id":"1","ok":true,"payload":{"type":"hello-ok","protocol":4,`, `"node.invoke"`, `"device.pair.requested"`,
		`"presence":[]`, wire.CapLivePolicy, `"auth":{"role":"operator","scopes":["operator.read"]}`, `"maxPayload":26214400`, `"tickIntervalMs":30000`)

	first.send(`{"type":"req","id":"a","method":"health"}`)
	contains(t, first.next(), `"id":"a","ok":true,"payload":{"ok":true`)
	contains(t, first.ask("no.such", nil), `"ok":false`, "unknown method: no.such")
	contains(t, first.ask("node.describe", jsonrpc.Raw(`{"nodeId":7}`)), "INVALID_REQUEST", "/nodeId has the wrong type")
	contains(t, first.ask("node.describe", jsonrpc.Raw(`[]`)), "must be an object")
	first.send(`{"type":"req"`)
	contains(t, first.next(), "closed 1008")
}

func TestRefusedConnects(t *testing.T) {
	t.Parallel()
	g, device := gatewaytest.Start(t, nil), newDevice(t)
	type params = wire.ConnectParams
	for name, c := range map[string]struct {
		unsigned, signed func(*params) // changes before and after the signing
		want, end        string
	}{
		"no token":         {unsigned: func(p *params) { p.Auth.Token = "" }, want: "AUTH_TOKEN_MISSING"},
		"wrong token":      {unsigned: func(p *params) { p.Auth.Token = "stale" }, want: "AUTH_TOKEN_MISMATCH"},
		"device token":     {unsigned: func(p *params) { p.Auth = wire.Auth{DeviceToken: "stale"} }, want: "AUTH_DEVICE_TOKEN_MISMATCH"},
		"setup code":       {unsigned: func(p *params) { p.Auth = wire.Auth{BootstrapToken: "code"} }, want: "AUTH_BOOTSTRAP_TOKEN_INVALID"},
		"older protocol":   {unsigned: func(p *params) { p.MinProtocol, p.MaxProtocol = 3, 3 }, want: `"PROTOCOL_MISMATCH","expectedProtocol":4`, end: "closed 1002"},
		"unknown role":     {unsigned: func(p *params) { p.Role = "root" }, want: "invalid role"},
		"no client":        {unsigned: func(p *params) { p.Client = wire.Client{} }, want: "client needs an id"},
		"changed scopes":   {signed: func(p *params) { p.Scopes = []string{auth.ScopeAdmin} }, want: "DEVICE_AUTH_SIGNATURE_INVALID"},
		"another nonce":    {signed: func(p *params) { p.Device = device.Sign(*p, wire.Challenge{Nonce: "n", TS: p.Device.SignedAt}) }, want: "DEVICE_AUTH_NONCE_MISMATCH"},
		"an old time":      {signed: func(p *params) { p.Device = device.Sign(*p, wire.Challenge{Nonce: p.Device.Nonce, TS: 1}) }, want: "DEVICE_AUTH_SIGNATURE_EXPIRED"},
		"another id":       {signed: func(p *params) { p.Device.ID = strings.Repeat("0", 64) }, want: "DEVICE_AUTH_DEVICE_ID_MISMATCH"},
		"a short key":      {signed: func(p *params) { p.Device.PublicKey = "AAAA" }, want: "DEVICE_AUTH_PUBLIC_KEY_INVALID"},
		"node with no key": {signed: func(p *params) { p.Role, p.Device = auth.RoleNode, wire.Device{} }, want: "DEVICE_IDENTITY_REQUIRED"},
	} {
		t.Run(name, func(t *testing.T) {
			b, p := dialBare(t, g, nil), g.Login(auth.ScopeRead)
			if c.unsigned != nil {
				c.unsigned(&p)
			}
			p.Device = device.Sign(p, wire.Challenge{Nonce: field(b.challenge, "payload", "nonce"), TS: time.Now().UnixMilli()})
			if c.signed != nil {
				c.signed(&p)
			}
			contains(t, b.ask("connect", p), `"ok":false`, c.want)
			contains(t, b.next(), cmp.Or(c.end, "closed 1008"))
		})
	}
	contains(t, dialBare(t, g, nil).ask("health", nil), "first request must be connect")
	contains(t, dialBare(t, g, nil).ask("connect", strings.Repeat("x", 65<<10)), "closed")
	contains(t, g.Operator().Must("device.pair.list", `{}`), `{"pending":[],"paired":[]}`)
}

// Through a proxy or from a web page, the loopback address says nothing about the client.
func TestOnlyLocalProgramsNeedNoKey(t *testing.T) {
	t.Parallel()
	g, device := gatewaytest.Start(t, nil), newDevice(t)
	for _, header := range []http.Header{{"X-Forwarded-For": {"192.0.2.1"}}, {"Forwarded": {"for=192.0.2.1"}}, {"Origin": {g.URL}}} {
		p := g.Login(auth.ScopeAdmin)
		contains(t, dialBare(t, g, header).ask("connect", p), "DEVICE_IDENTITY_REQUIRED")
		b := dialBare(t, g, header)
		p.Device = device.Sign(p, wire.Challenge{Nonce: field(b.challenge, "payload", "nonce"), TS: time.Now().UnixMilli()})
		contains(t, b.ask("connect", p), "PAIRING_REQUIRED")
	}
}

func TestScopesAndRoles(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, nil)
	node := connectNode(t, g, newDevice(t))
	holders := map[string][]string{
		auth.ScopeRead:    {auth.ScopeRead, auth.ScopeWrite, auth.ScopeAdmin},
		auth.ScopeWrite:   {auth.ScopeWrite, auth.ScopeAdmin},
		auth.ScopePairing: {auth.ScopePairing, auth.ScopeAdmin},
		auth.ScopeAdmin:   {auth.ScopeAdmin},
	}
	needs := map[string]string{
		auth.ScopeRead:  "node.list node.describe agents.files.list agents.files.get skills.status",
		auth.ScopeWrite: "tools.invoke node.invoke",
		auth.ScopePairing: `device.pair.list device.pair.approve device.pair.reject device.pair.remove device.token.revoke
			node.pair.list node.pair.approve node.pair.reject node.pair.remove`,
		auth.ScopeAdmin: "agents.files.set skills.install skills.remove",
	}
	for held := range holders {
		operator := g.Operator(held)
		for needed, methods := range needs {
			for method := range strings.FieldsSeq(methods) {
				got := said(operator.Try(method, `{}`))
				if refused := strings.Contains(got, "missing scope: "+needed); refused == slices.Contains(holders[needed], held) {
					t.Errorf("%s with %s: %s", method, held, got)
				}
				contains(t, said(node.Try(method, `{}`)), "unauthorized role: node")
			}
		}
		contains(t, said(operator.Try("node.invoke.result", `{}`)), "unauthorized role: operator")
	}
	contains(t, node.Must("health", `{}`), `"ok":true`)
}
