package page

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/auth"
	"ockit/lib/jscompat"
	"ockit/lib/plugin"
	"ockit/lib/plugin/host/web"
)

const (
	// GrantLife is the longest that a grant lasts.
	GrantLife    = 5 * time.Minute
	cookiePrefix = "ockit_tab_"
	// probeKey in a query asks the gateway, and not the plugin, whether the grant has arrived.
	probeKey = "__ockit_probe"
	// framePolicy keeps a plugin's page in its sandbox even if it is opened alone, and out of other sites' frames.
	framePolicy = "sandbox allow-scripts allow-same-site-none-cookies; frame-ancestors 'self'"
)

// grant lets a frame read one plugin's routes at and below one root.
type grant struct {
	pluginID string
	root     plugin.Route
	expires  time.Time
	visit    *Visit
	valid    context.Context
}

func (g grant) over() bool {
	return !time.Now().Before(g.expires) || g.visit.over() || g.valid.Err() != nil
}

func (g grant) excludes(r *web.Route) bool {
	return r.Plugin.ID != g.pluginID || !g.root.Covers(r.Route)
}

// Grants are the cookies with which the frames of tabs load. The zero value is ready, and safe for concurrent use.
type Grants struct {
	mu     sync.Mutex
	issued map[string]grant // by the digest of the cookie's value
}

// Issue returns the cookie for a tab that requires one. It lasts for life, unless the visit or valid ends first.
func (s *Grants) Issue(valid context.Context, v *Visit, tab Tab, host string, life time.Duration) *http.Cookie {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.issued == nil {
		s.issued = map[string]grant{}
	}
	maps.DeleteFunc(s.issued, func(_ string, g grant) bool { return g.over() })
	value, life := rand.Text(), min(life, GrantLife)
	s.issued[jscompat.Hash([]byte(value))] = grant{tab.PluginID, tab.root.Route, time.Now().Round(0).Add(life), v, valid}
	return &http.Cookie{
		// Gateways on two ports of one host share their cookies, so the name tells them apart.
		Name:  cookiePrefix + jscompat.Hash([]byte(host + " " + tab.root.String()))[:12],
		Value: value, Path: (&url.URL{Path: path.Clean(tab.root.Path)}).EscapedPath(), MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: true, SameSite: http.SameSiteNoneMode, // to a browser, a sandboxed frame is another site
	}
}

// Admit takes the grants out of a request, so that no plugin sees them. If one of them covers the request, it
// returns the handler of the routes that the grant may reach, and otherwise nil.
func (s *Grants) Admit(r *http.Request, found web.Found) http.Handler {
	values := takeCookies(r)
	if !Reads(r) || !found.NeedsToken() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		g, ok := s.issued[jscompat.Hash([]byte(value))]
		if ok && !g.over() && g.root.Covers(plugin.NewRoute(r.URL.Path, "", "")) && !g.excludes(found.Routes[0]) {
			found.Routes = slices.DeleteFunc(slices.Clone(found.Routes), g.excludes)
			return framed{g, found}
		}
	}
	return nil
}

// Reads reports whether a request has one of the methods that a grant allows.
func Reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// takeCookies removes our cookies, and leaves the others exactly as they came.
func takeCookies(r *http.Request) (values []string) {
	var others []string
	for pair := range strings.SplitSeq(strings.Join(r.Header.Values("Cookie"), "; "), ";") {
		if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.HasPrefix(name, cookiePrefix) {
			values = append(values, value)
		} else {
			others = append(others, strings.TrimSpace(pair))
		}
	}
	if values != nil && others == nil {
		r.Header.Del("Cookie")
	} else if values != nil {
		r.Header.Set("Cookie", strings.Join(others, "; "))
	}
	return values
}

// framed serves a request that a grant has admitted.
type framed struct {
	grant
	routes web.Found
}

func (f framed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The probe is a page that loads a script. A browser that blocks third-party cookies may still send the grant
	// for the frame itself, but for nothing that the frame loads.
	switch r.URL.Query().Get(probeKey) {
	case "page":
		send(w, "text/html", "default-src 'none'; script-src 'self'; "+framePolicy, []byte(`<!doctype html><script src="?`+probeKey+`=script"></script>`))
		return
	case "script":
		send(w, "text/javascript", framePolicy, []byte(`parent.postMessage("granted", "*")`))
		return
	}
	// A stream ends with the grant that opened it.
	ctx, cancel := context.WithDeadline(r.Context(), f.expires)
	defer cancel()
	defer context.AfterFunc(f.visit.life, cancel)()
	defer context.AfterFunc(f.valid, cancel)()
	r.Header.Set("X-Openclaw-Scopes", auth.ScopeRead)
	w.Header().Set("Content-Security-Policy", framePolicy) // a plugin may replace these two
	w.Header().Set("Cache-Control", "no-store")
	f.routes.ServeHTTP(w, r.WithContext(ctx))
}
