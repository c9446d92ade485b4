package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/gateway/page"
	"ockit/lib/nodes"
	"ockit/lib/wire"
)

const eventShutdown = "shutdown"

// hello is the answer to an accepted connect.
type hello struct {
	Type     string `json:"type"`
	Protocol int    `json:"protocol"`
	Server   struct {
		Version string `json:"version"`
		ConnID  string `json:"connId"`
	} `json:"server"`
	Features struct {
		Methods      []string `json:"methods"`
		Events       []string `json:"events"`
		Capabilities []string `json:"capabilities"`
	} `json:"features"`
	Snapshot struct {
		Presence     []struct{} `json:"presence"`
		Health       struct{}   `json:"health"`
		StateVersion struct {
			Presence int `json:"presence"`
			Health   int `json:"health"`
		} `json:"stateVersion"`
		UptimeMs int64 `json:"uptimeMs"`
	} `json:"snapshot"`
	Auth struct {
		Role        string   `json:"role"`
		Scopes      []string `json:"scopes"`
		DeviceToken string   `json:"deviceToken,omitzero"`
	} `json:"auth"`
	Policy struct {
		MaxPayload       int   `json:"maxPayload"`
		MaxBufferedBytes int   `json:"maxBufferedBytes"`
		TickIntervalMs   int64 `json:"tickIntervalMs"`
	} `json:"policy"`
	Tabs []page.Tab `json:"controlUiTabs,omitempty"`
}

func (g *Gateway) hello(c *client, deviceToken string) *hello {
	h := &hello{Type: "hello-ok", Protocol: wire.Protocol}
	h.Server.Version, h.Server.ConnID = cli.Version, c.connID
	h.Features.Methods = g.methodNames()
	h.Features.Events = slices.AppendSeq([]string{
		wire.EventChallenge, wire.EventTick, eventShutdown,
		wire.EventInvokeRequest, wire.EventInvokeInput, wire.EventInvokeCancel,
	}, maps.Keys(g.events))
	slices.Sort(h.Features.Events)
	h.Features.Capabilities = []string{wire.CapLivePolicy}
	h.Snapshot.UptimeMs = time.Since(g.started).Milliseconds()
	h.Auth.Role, h.Auth.Scopes, h.Auth.DeviceToken = c.role, c.scopes, deviceToken
	h.Policy.MaxPayload, h.Policy.MaxBufferedBytes, h.Policy.TickIntervalMs = wire.MaxPayload, wire.MaxBuffered, wire.Tick.Milliseconds()
	if c.role == auth.RoleOperator {
		h.Tabs = g.pagePlugins(c.scopes).Tabs()
	}
	return h
}

// handshake returns the client once it has its hello. Otherwise it has closed the connection, and returns nil.
func (g *Gateway) handshake(peer *wire.Peer, from source) *client {
	challenge := wire.Challenge{Nonce: rand.Text(), TS: time.Now().UnixMilli()}
	_ = peer.Emit(wire.EventChallenge, challenge)
	request, err := peer.Read()
	if err != nil {
		peer.Close(wire.ClosePolicy, "invalid handshake")
		return nil
	}
	c := &client{peer: peer, connID: rand.Text()}
	if err = g.admit(c, request, challenge, from); err == nil {
		peer.Admit()
		return c
	}
	peer.Respond(request.ID, nil, err)
	switch refusal, _ := errors.AsType[*wire.Error](err); refusal.Details.Code {
	case "PROTOCOL_MISMATCH":
		peer.Close(wire.CloseProtocol, "protocol mismatch")
	case "PAIRING_REQUIRED":
		peer.Close(wire.ClosePolicy, "pairing required (requestId: "+refusal.Details.RequestID+")")
	default:
		peer.Close(wire.ClosePolicy, "connect failed")
	}
	return nil
}

// admit judges a connect, and greets the client if it passes. An error is a *wire.Error.
func (g *Gateway) admit(c *client, request wire.Request, challenge wire.Challenge, from source) (err error) {
	params, err := connectParams(request, challenge)
	if err != nil {
		return err
	}
	if _, draining := g.calls.state(); draining {
		return errDraining
	}
	s, login := g.current.Load(), nodes.Login{ConnectParams: params, RemoteIP: from.addr.String()}
	c.role, c.scopes, c.deviceID, c.valid = params.Role, params.Scopes, params.Device.ID, context.Background()
	c.program, c.caps = params.Client, params.Caps
	if params.Client.ID == page.ClientID {
		return g.admitPage(c, s, request, params.Auth)
	}
	tokens := []string{params.Auth.Token, params.Auth.DeviceToken} // a device's own may come in either field
	if i := slices.IndexFunc(tokens, func(token string) bool { return g.nodes.Issued(c.deviceID, c.role, token) }); i >= 0 {
		login.DeviceToken, c.byDeviceToken = tokens[i], true
	} else if err := g.checkShared(s, from, params.Auth); err != nil {
		return err
	} else {
		login.Trusted, c.valid = from.local && s.Nodes.Pairing.AutoApproveLocal, s.secretValid
	}
	greet := func(deviceToken string) {
		answer := func() { c.peer.Respond(request.ID, g.hello(c, deviceToken), nil) }
		if c.role == auth.RoleOperator {
			g.audience.join(c, answer)
		} else {
			answer()
		}
	}
	switch {
	case c.deviceID != "":
		c.session, err = g.nodes.Admit(c.peer, login, greet)
	case c.role == auth.RoleOperator && from.local:
		greet("")
	default:
		err = (&wire.Error{Code: wire.CodeNotPaired, Message: "device identity required"}).Because("DEVICE_IDENTITY_REQUIRED")
	}
	return err
}

// connectParams reads a connect, and checks its signature if it has one.
func connectParams(request wire.Request, challenge wire.Challenge) (params wire.ConnectParams, err error) {
	if request.Method != wire.MethodConnect {
		return params, wire.Invalid("invalid handshake: first request must be connect")
	}
	if err := parseParams(request.Params, &params); err != nil {
		return params, err
	}
	switch params.Role = cmp.Or(params.Role, auth.RoleOperator); {
	case params.MinProtocol > wire.Protocol || params.MaxProtocol < wire.Protocol:
		refusal := wire.Invalid("protocol mismatch").Because("PROTOCOL_MISMATCH")
		refusal.Details.ExpectedProtocol = wire.Protocol
		return params, refusal
	case params.Role != auth.RoleOperator && params.Role != auth.RoleNode:
		return params, wire.Invalid("invalid role")
	case params.Client.ID == "" || params.Client.Mode == "":
		return params, wire.Invalid("invalid connect params: client needs an id and a mode")
	case params.Device != wire.Device{}:
		err = auth.Verify(params, challenge)
	}
	if params.Role == auth.RoleNode {
		params.Scopes = nil
	}
	return params, err
}

// checkShared accepts the shared secret in either of its fields.
func (g *Gateway) checkShared(s *setup, from source, secret wire.Auth) error {
	given := cmp.Or(secret.Token, secret.Password)
	if s.Auth.Mode == "password" {
		given = cmp.Or(secret.Password, secret.Token)
	}
	switch ok, wait := g.checkSecret(s, from, given); {
	case ok:
		return nil
	case wait > 0:
		refusal := wire.Invalid("unauthorized: " + tooManyFailures).Because("AUTH_RATE_LIMITED")
		refusal.RetryAfterMs = wait.Milliseconds() + 1
		return refusal
	case given != "":
		return wire.Invalid("unauthorized: gateway token mismatch").Because("AUTH_TOKEN_MISMATCH")
	case secret.DeviceToken != "":
		return wire.Invalid("unauthorized: device token mismatch").Because("AUTH_DEVICE_TOKEN_MISMATCH")
	case secret.BootstrapToken != "":
		return wire.Invalid("unauthorized: this gateway issues no setup codes").Because("AUTH_BOOTSTRAP_TOKEN_INVALID")
	}
	return wire.Invalid("unauthorized: gateway token missing").Because("AUTH_TOKEN_MISSING")
}
