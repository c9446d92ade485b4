// Package streamable offers an MCP server over Streamable HTTP, to clients of both eras.
//
// Each legacy session has a connection of its own, so sessions share nothing. Modern requests have no
// session, and share one connection.
package streamable

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mirror"
)

// The limits of Options whose fields are zero.
const (
	DefaultMaxSessions = 100
	DefaultIdle        = 30 * time.Minute
)

// Options configures a Handler.
type Options struct {
	// Dial should be wrapped in mcp.Guard, which answers the calls of a server that has died.
	Dial        mcp.Dialer
	MaxFrame    int // the limit on a request's body; zero means mcp.DefaultMaxFrame
	MaxSessions int
	// Recycle lets a session past MaxSessions end the one that has been idle longest, if any is.
	Recycle bool
	// Idle ends a session that has had no request, call or stream open for so long.
	Idle time.Duration
}

// Handler is the MCP endpoint. It checks nobody's right to use it: wrap it in an Access.
type Handler struct {
	Options
	tools   mirror.Tools
	closers sync.WaitGroup // one for each connection, until it is closed

	mu       sync.Mutex
	sessions map[string]*session
	shared   *shared
	closed   bool
	err      error // cleanups that could not be confirmed
}

// New returns a Handler. It dials nothing before the first request.
func New(o Options) *Handler {
	o.MaxFrame, o.MaxSessions = cmp.Or(o.MaxFrame, mcp.DefaultMaxFrame), cmp.Or(o.MaxSessions, DefaultMaxSessions)
	o.Idle = cmp.Or(o.Idle, DefaultIdle)
	return &Handler{Options: o, sessions: map[string]*session{}}
}

// Close ends every connection, all at once, and waits for them.
func (h *Handler) Close() error {
	h.mu.Lock()
	h.closed = true
	for _, s := range h.sessions {
		s.end()
	}
	if h.shared != nil {
		h.shared.end()
	}
	h.mu.Unlock()
	h.closers.Wait()
	return h.err
}

// closeConn closes a connection that ended for a reason, and reports what an operator should know.
func (h *Handler) closeConn(conn mcp.Conn, reason error) {
	if !errors.Is(reason, context.Canceled) {
		log.Print(reason)
	}
	if err := conn.Close(); err != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.err = errors.Join(h.err, err)
	}
}

// refusal is an error with its HTTP status.
type refusal struct {
	status int
	error
}

func (r refusal) Unwrap() error { return r.error }

func refuse(status int, format string, args ...any) error {
	return refusal{status, jsonrpc.Errorf(mcp.CodeUnavailable, format, args...)}
}

// writeError answers with err, which is a 502 unless it is a refusal. The id may be nil.
func writeError(w http.ResponseWriter, id jsonrpc.Raw, err error) {
	status := http.StatusBadGateway
	if r, ok := errors.AsType[refusal](err); ok {
		status = r.status
	}
	writeJSON(w, status, jsonrpc.Failure(id, err).Raw)
}

var jsonType = []string{"application/json"}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header()["Content-Type"], w.Header()["Content-Length"] = jsonType, []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has left needs no telling
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var id jsonrpc.Raw
	var err error
	switch hasSession := r.Header[mirror.Session] != nil; {
	case r.Method == http.MethodPost:
		id, err = h.post(w, r)
	case r.Method == http.MethodGet && hasSession:
		err = h.inSession(r, func(s *session) error { return s.get(w, r) })
	case r.Method == http.MethodDelete && hasSession:
		err = h.inSession(r, func(s *session) error { return s.delete(w) })
	case (r.Method == http.MethodGet || r.Method == http.MethodDelete) && r.Header.Get(mirror.Version) < mcp.ModernVersion:
		err = errNoSession
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		err = refuse(http.StatusMethodNotAllowed, "method %s is not allowed", r.Method)
	}
	if err != nil {
		writeError(w, id, err)
	}
}

var errNoSession = refuse(http.StatusBadRequest, "the %s header is missing; send initialize first", mirror.Session)

func (h *Handler) post(w http.ResponseWriter, r *http.Request) (id jsonrpc.Raw, err error) {
	m, err := h.read(r)
	if err != nil {
		return nil, err
	}
	if m.IsRequest() {
		id = m.ID
	}
	switch version := r.Header.Get(mirror.Version); {
	case mcp.IsModern(m):
	case r.Header[mirror.Session] != nil:
		return id, h.inSession(r, func(s *session) error { return s.post(w, r, m) })
	case m.IsRequest() && m.Method == mcp.MethodInitialize:
		return id, h.initialize(w, r, m)
	case version == "" || slices.Contains(mcp.LegacyVersions, version):
		return id, errNoSession
	}
	return id, h.stateless(w, r, m)
}

// trustedLength is the largest body for which memory is set aside on the word of Content-Length.
const trustedLength = 8 << 20

func (h *Handler) read(r *http.Request) (*jsonrpc.Message, error) {
	if kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); !strings.EqualFold(strings.TrimSpace(kind), jsonType[0]) {
		return nil, refuse(http.StatusUnsupportedMediaType, "Content-Type must be application/json")
	}
	if plain, events := accepts(r); !plain && !events {
		return nil, refuse(http.StatusNotAcceptable, "Accept must name application/json and text/event-stream")
	}
	var body []byte
	var err error
	switch n := r.ContentLength; {
	case n > int64(h.MaxFrame):
		err = jsonl.ErrTooLong
	case 0 <= n && n <= trustedLength:
		body = make([]byte, n)
		_, err = io.ReadFull(r.Body, body)
	default:
		body, err = jsonl.ReadAll(r.Body, h.MaxFrame)
	}
	if errors.Is(err, jsonl.ErrTooLong) {
		return nil, refusal{http.StatusRequestEntityTooLarge, mcp.TooLarge("the request", h.MaxFrame)}
	}
	var m *jsonrpc.Message
	if err == nil {
		m, err = jsonrpc.ParseBody(body)
	}
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	return m, nil
}

// accepts reads the Accept header. A wildcard, as curl sends, asks for plain JSON only.
func accepts(r *http.Request) (plain, events bool) {
	accept := strings.Join(r.Header["Accept"], ",")
	return accept == "" || strings.Contains(accept, jsonType[0]) || strings.Contains(accept, "*/*"), strings.Contains(accept, eventStream)
}
