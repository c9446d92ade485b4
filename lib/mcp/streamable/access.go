package streamable

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"ockit/lib/mcp/mirror"
)

// Access says who may use an endpoint. The zero Access admits programs and pages on this machine,
// and so stops a web page elsewhere, even one whose name has been pointed at loopback.
type Access struct {
	// Token, if set, must come with every request as a bearer token.
	Token string
	// Hosts are further names by which the endpoint may be reached. "*" is any.
	Hosts []string
	// Origins are the web pages, as scheme://host[:port], that may call it across origins.
	Origins []string
	// Own, if set, admits further origins as the endpoint's own pages, which get no CORS headers.
	Own func(*http.Request) bool
}

// IsLoopback reports whether a host, without its port, can only be this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Wrap returns next behind the checks.
func (a Access) Wrap(next http.Handler) http.Handler {
	token := sha256.Sum256([]byte(a.Token)) // digests compare in the same time whatever the lengths
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := a.checkSource(w, r); err != nil {
			writeError(w, nil, err)
			return
		}
		if r.Method == http.MethodOptions { // a browser's preflight has no credentials
			w.WriteHeader(http.StatusNoContent)
			return
		}
		if a.Token != "" && !bears(r, token) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, nil, refuse(http.StatusUnauthorized, "a valid bearer token is required"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func bears(r *http.Request, want [sha256.Size]byte) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

func (a Access) checkSource(w http.ResponseWriter, r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	named := func(name string) bool {
		return name == "*" || strings.EqualFold(name, host) || strings.EqualFold(name, r.Host)
	}
	if !IsLoopback(host) && !slices.ContainsFunc(a.Hosts, named) {
		return refuse(http.StatusForbidden, "the host %q is not allowed", r.Host)
	}
	if r.Header["Origin"] == nil {
		return nil
	}
	origin := r.Header.Get("Origin")
	if slices.ContainsFunc(a.Origins, func(allowed string) bool { return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin) }) {
		w.Header().Set("Vary", "Origin")
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
		w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		w.Header().Set("Access-Control-Expose-Headers", mirror.Session+", WWW-Authenticate")
	} else if a.Own != nil && a.Own(r) {
		return nil
	} else if u, err := url.Parse(origin); err != nil || !IsLoopback(u.Hostname()) {
		return refuse(http.StatusForbidden, "the origin %q is not allowed", origin)
	}
	return nil
}
