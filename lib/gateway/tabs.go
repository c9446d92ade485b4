package gateway

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"ockit/lib/auth"
	"ockit/lib/gateway/page"
)

// pagePlugins is what plugins show to an operator with some scopes.
func (g *Gateway) pagePlugins(scopes auth.Scopes) page.Plugins {
	return page.Plugins{Host: g.kit.Plugins(), Routes: g.routes, Scopes: scopes}
}

// descriptorList is the answer to plugins.uiDescriptors.
type descriptorList struct {
	OK          bool              `json:"ok"`
	Descriptors []page.Descriptor `json:"descriptors"`
	Tabs        []page.Tab        `json:"controlUiTabs"`
	Actions     []page.Action     `json:"sessionActions"`
}

func (g *Gateway) listDescriptors(_ context.Context, c *client, _ none) (descriptorList, error) {
	p, everyAction := g.pagePlugins(c.scopes), g.flow.Actions(auth.Scopes{auth.ScopeAdmin})
	return descriptorList{true, p.Descriptors(), p.Tabs(), p.Actions(everyAction)}, nil
}

// postGrant sets the cookie for one tab. It is no method, since only an HTTP response can set a cookie.
func (g *Gateway) postGrant(w http.ResponseWriter, r *http.Request) {
	s, query := g.current.Load(), r.URL.Query()
	visit, err := g.visits.Find(s.Secret, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if err != nil || !s.ControlUI.Enabled {
		refuse(w, http.StatusUnauthorized, "unauthorized", page.ErrSignedOut.Error())
		return
	}
	seconds, err := strconv.ParseUint(query.Get("seconds"), 10, 31)
	if err != nil || seconds == 0 {
		refuse(w, http.StatusBadRequest, "invalid_request_error", "seconds must be a whole number above zero")
		return
	}
	tabs := g.pagePlugins(visit.Scopes).Tabs()
	i := slices.IndexFunc(tabs, func(t page.Tab) bool { return t.PluginID == query.Get("plugin") && t.ID == query.Get("tab") })
	if i < 0 || !tabs[i].RequiresGatewayAuth {
		refuse(w, http.StatusNotFound, "not_found", "no such tab needs a grant")
		return
	}
	cookie := g.grants.Issue(s.secretValid, visit, tabs[i], r.Host, time.Duration(seconds)*time.Second)
	http.SetCookie(w, cookie)
	reply(w, http.StatusOK, struct {
		Seconds int `json:"seconds"`
	}{cookie.MaxAge})
}

// fromFrame reports whether a sandboxed frame, which has no origin, asks to read a plugin's route.
// The route still has its own check, and whether the frame may see the answer is up to the plugin's CORS headers.
func (g *Gateway) fromFrame(own *http.ServeMux, r *http.Request) bool {
	return r.Header.Get("Origin") == "null" && page.Reads(r) && !takes(own, r) && len(g.routes.Find(r.URL.Path).Routes) > 0
}
