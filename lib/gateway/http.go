package gateway

import (
	"context"
	"log"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/auth"
	"ockit/lib/jscompat"
	"ockit/lib/mcp/streamable"
)

const (
	// maxBody is the size limit of a POST to /tools/invoke.
	maxBody = 2 << 20
	// transferTimeout is how long a client may take to send a body, or to read one.
	transferTimeout = 30 * time.Second
)

// doors returns the handler of every path, behind the checks of Host and Origin.
func (g *Gateway) doors(s *Settings) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, jsontext.Value(`{"ok":true,"status":"live"}`))
	})
	mux.HandleFunc("GET /readyz", g.ready)
	mux.HandleFunc("GET /{$}", g.serveRoot)
	for _, f := range g.features {
		for pattern, route := range f.routes {
			mux.Handle(pattern, route)
		}
	}

	access := streamable.Access{Own: func(r *http.Request) bool { return fromOwnPage(r) || g.fromFrame(mux, r) }}
	if access.Origins, access.Hosts = s.origins(); !g.Bound.Addr().IsLoopback() {
		access.Hosts = []string{"*"} // other machines may know this one by any name
	}
	return access.Wrap(g.withPluginRoutes(mux))
}

func (g *Gateway) ready(w http.ResponseWriter, _ *http.Request) {
	status := http.StatusOK
	_, draining := g.calls.state()
	if draining {
		status = http.StatusServiceUnavailable
	}
	reply(w, status, struct {
		Ready    bool  `json:"ready"`
		UptimeMs int64 `json:"uptimeMs"`
	}{!draining, time.Since(g.started).Milliseconds()})
}

// guard admits the requests that bear the shared secret, counts them for a drain, and ends them if the
// secret is replaced.
func (g *Gateway) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var token string
		if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			token = strings.TrimSpace(rest)
		}
		s := g.current.Load()
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		defer context.AfterFunc(s.secretValid, func() { cancel(errNewSecret) })()
		r = r.WithContext(ctx)
		switch ok, wait := g.checkSecret(s, sourceOf(r), token); {
		case wait > 0:
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
			refuse(w, http.StatusTooManyRequests, "rate_limited", tooManyFailures)
		case !ok:
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "unauthorized", "Unauthorized")
		case r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen":
			next.ServeHTTP(w, r) // a stream of notices, which would hold up every drain
		case !g.calls.begin():
			refuse(w, http.StatusServiceUnavailable, "unavailable", errDraining.Message)
		default:
			defer g.calls.end()
			next.ServeHTTP(w, r)
		}
	})
}

const tooManyFailures = "too many failed authentication attempts; try again later"

// source is where a request comes from.
type source struct {
	addr netip.Addr
	// local means a program on this machine: no proxy, and no web page.
	local bool
}

func sourceOf(r *http.Request) source {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // the server wrote it
	relayed := slices.ContainsFunc([]string{"Origin", "Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"},
		func(name string) bool { return r.Header[name] != nil })
	addr := from.Addr().Unmap()
	return source{addr, addr.IsLoopback() && !relayed && streamable.IsLoopback((&url.URL{Host: r.Host}).Hostname())}
}

// checkSecret reports whether given is the shared secret, or else how long a source that fails too often must wait.
func (g *Gateway) checkSecret(s *setup, from source, given string) (ok bool, wait time.Duration) {
	if given == "" || from.local && s.Auth.RateLimit.ExemptLoopback {
		return auth.Matches(given, s.Secret), 0
	}
	counted := from.addr
	if counted.IsLoopback() && !from.local {
		counted = netip.IPv4Unspecified() // or those behind a proxy could lock out this machine's own programs
	}
	if ok, wait = g.limiter.Check(s.Auth.RateLimit, counted, given, s.Secret); !ok && wait == 0 {
		log.Printf("refused a wrong token from %s", from.addr) // the limit bounds these lines too
	}
	return ok, wait
}

// dropStalled ends a streamed answer whose client has stopped reading, which would hold its messages for good.
func dropStalled(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer allowWrite(w) // for the end of the body
		next.ServeHTTP(timedWriter{w}, r)
	})
}

type timedWriter struct{ http.ResponseWriter }

func (w timedWriter) Write(p []byte) (int, error) {
	allowWrite(w.ResponseWriter)
	return w.ResponseWriter.Write(p)
}

func (w timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// allowWrite gives the client its time to read what comes next. The server lifts the deadline after the answer.
func allowWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout)) // our own server supports it
}

// refuse answers a request that never reached a tool.
func refuse(w http.ResponseWriter, status int, kind, message string) {
	reply(w, status, map[string]map[string]string{"error": {"type": kind, "message": message}})
}

func reply(w http.ResponseWriter, status int, body any) {
	data, err := jscompat.Stringify(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	allowWrite(w)
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data) // the client may have left
}
