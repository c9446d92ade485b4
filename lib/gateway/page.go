package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/gateway/page"
	"ockit/lib/wire"
)

var errPageOff = wire.Invalid("the control page is turned off by gateway.controlUi.enabled").Because("CONTROL_UI_DISABLED")

// pageFeature serves the control page, and signs browsers in and out.
func (g *Gateway) pageFeature(*config.Config) (feature, error) {
	g.visits.Home = g.home
	return feature{
		methods: map[string]method{
			"dashboard.link":        {auth.ScopeAdmin, typed(g.makeLink)},
			"dashboard.revoke":      {auth.ScopeAdmin, typed(g.revokeVisits)},
			"dashboard.signOut":     {anyone, typed(g.signOut)},
			"dashboard.processes":   {auth.ScopeRead, typed(g.listProcesses)},
			"plugins.uiDescriptors": {auth.ScopeRead, typed(g.listDescriptors)},
		},
		routes: map[string]http.Handler{
			"GET /_ockit/{file}": http.HandlerFunc(g.servePage),
			"POST /_ockit/grant": http.HandlerFunc(g.postGrant),
		},
		reload: func(cfg *config.Config) (func(), error) {
			return func() {
				if enabled, _ := cfg.Lookup("gateway.controlUi.enabled"); enabled == false {
					_, _ = g.revokeVisits(context.Background(), nil, none{}) // they have ended even if that was not saved
				}
			}, nil
		},
	}, nil
}

// serveRoot gives a WebSocket to a client, and the page to a browser.
func (g *Gateway) serveRoot(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		g.serveSocket(w, r)
	} else {
		g.servePage(w, r)
	}
}

func (g *Gateway) servePage(w http.ResponseWriter, r *http.Request) {
	if g.current.Load().ControlUI.Enabled {
		page.ServeFile(w, r, cmp.Or(r.PathValue("file"), "index.html"))
	} else {
		http.Error(w, errPageOff.Message, http.StatusNotFound)
	}
}

// fromOwnPage reports whether a request comes from the page at one of the gateway's IP addresses.
// A name must be listed in the configuration instead, since another site could point its own at us.
func fromOwnPage(r *http.Request) bool {
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Host != r.Host {
		return false
	}
	_, err = netip.ParseAddr(origin.Hostname())
	return err == nil
}

// LinkParams is the params of dashboard.link.
type LinkParams struct {
	Scopes auth.Scopes `json:"scopes,omitzero"` // none is operator.admin
	StayMs int64       `json:"stayMs,omitzero"`
}

// Link is the answer to dashboard.link.
type Link struct {
	Code        string `json:"code"`
	ExpiresInMs int64  `json:"expiresInMs"`
	Origin      string `json:"publicOrigin,omitzero"`
}

func (g *Gateway) makeLink(_ context.Context, _ *client, p LinkParams) (Link, error) {
	s := g.current.Load()
	if !s.ControlUI.Enabled {
		return Link{}, errPageOff
	} else if p.StayMs < 0 || p.StayMs > page.MaxStay.Milliseconds() {
		return Link{}, wire.Invalid("a sign-in can last for at most %v days", page.MaxStay.Hours()/24)
	}
	known := []string{auth.ScopeRead, auth.ScopeWrite, auth.ScopePairing, auth.ScopeApprovals, auth.ScopeAdmin}
	for _, scope := range p.Scopes {
		if !slices.Contains(known, scope) {
			return Link{}, wire.Invalid("the scope %.50q is not one of %s", scope, strings.Join(known, ", "))
		}
	}
	if len(p.Scopes) == 0 {
		p.Scopes = auth.Scopes{auth.ScopeAdmin}
	} else if !p.Scopes.Has(auth.ScopeRead) {
		p.Scopes = append(p.Scopes, auth.ScopeRead)
	}
	code := g.visits.Invite(s.Secret, p.Scopes, cmp.Or(time.Duration(p.StayMs)*time.Millisecond, page.DefaultStay))
	return Link{code, page.LinkLife.Milliseconds(), s.PublicOrigin}, nil
}

// admitPage is admit for the control page, which has the code of a link or the token that it got for one.
func (g *Gateway) admitPage(c *client, s *setup, request wire.Request, proof wire.Auth) (err error) {
	var token string
	switch {
	case !s.ControlUI.Enabled:
		return errPageOff
	case proof.BootstrapToken != "":
		c.visit, token, err = g.visits.Redeem(s.Secret, proof.BootstrapToken)
	default:
		c.visit, err = g.visits.Find(s.Secret, proof.DeviceToken)
	}
	switch {
	case errors.Is(err, page.ErrLinkSpent):
		return wire.Invalid("%v", err).Because("AUTH_BOOTSTRAP_TOKEN_INVALID")
	case errors.Is(err, page.ErrSignedOut):
		return wire.Invalid("%v", err).Because("AUTH_DEVICE_TOKEN_MISMATCH")
	case err != nil:
		return wire.Unavailable("%v", err)
	}
	c.role, c.scopes, c.deviceID, c.valid = auth.RoleOperator, c.visit.Scopes, "", s.secretValid
	g.audience.join(c, func() { c.peer.Respond(request.ID, g.hello(c, token), nil) })
	stop := context.AfterFunc(c.visit.Life(), func() { c.peer.Close(wire.ClosePolicy, page.ErrSignedOut.Error()) })
	context.AfterFunc(c.peer.Context(), func() { stop() })
	return nil
}

// SignedOut is the answer to dashboard.revoke and dashboard.signOut.
type SignedOut struct {
	Browsers int `json:"browsers"`
}

func (g *Gateway) revokeVisits(context.Context, *client, none) (SignedOut, error) {
	ended, err := g.visits.EndAll()
	return SignedOut{ended}, err
}

func (g *Gateway) signOut(_ context.Context, c *client, _ none) (SignedOut, error) {
	if c.visit == nil {
		return SignedOut{}, wire.Invalid("only the control page can sign out")
	}
	return SignedOut{1}, g.visits.End(c.visit)
}
