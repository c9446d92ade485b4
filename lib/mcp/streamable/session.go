package streamable

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mirror"
)

// primeAfter is how long a call may take and still be answered in plain JSON. A slower one gets
// an event stream at that point, since only a client that has seen an event id can resume.
const primeAfter = 100 * time.Millisecond

// session is one legacy client and its connection.
type session struct {
	id     string
	conn   mcp.Conn
	ctx    context.Context // ends when the session has to
	cancel context.CancelCauseFunc
	gone   chan struct{} // closed once conn is

	mu       sync.Mutex
	version  string
	standing *stream          // for what belongs to no call
	routes   map[string]route // by the id of each pending request
	streams  []*stream        // those that can be resumed, oldest first
	numbered int
	visitors int // HTTP requests in progress
	lastSeen time.Time
}

// route says where the messages about a pending request go.
type route struct {
	stream *stream
	token  string
}

func (s *session) end() { s.cancel(context.Canceled) }

// initialize begins a session.
func (h *Handler) initialize(w http.ResponseWriter, r *http.Request, m *jsonrpc.Message) error {
	s := &session{id: rand.Text(), gone: make(chan struct{}), standing: &stream{owed: -1, events: true}, routes: map[string]route{}, lastSeen: time.Now()}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	if err := h.open(s); err != nil {
		return err
	}
	out := newStream(r, 1)
	out.private = true // until the response, nobody can know whether to send the session's id
	reader := out.attach(0)
	if err := s.expect(m, out); err != nil {
		return err
	}
	s.conn.Send(m)
	welcome := reader.await(r.Context())
	if welcome == nil || welcome.Error != nil {
		s.end()
	} else {
		s.mu.Lock()
		s.version = jsonrpc.Text(jsonrpc.Get(welcome.Result, "protocolVersion"))
		s.mu.Unlock()
		w.Header().Set(mirror.Session, s.id)
	}
	(&writer{w: w}).copy(r.Context(), reader, keepAlive)
	return nil
}

// open gives a session a place and a connection.
func (h *Handler) open(s *session) (err error) {
	h.mu.Lock()
	switch {
	case h.closed:
		err = errStopping
	case len(h.sessions) >= h.MaxSessions && !h.makeRoom():
		err = refuse(http.StatusServiceUnavailable, "too many sessions: the limit is %d", h.MaxSessions)
	default:
		h.sessions[s.id] = s
		h.closers.Add(1)
	}
	h.mu.Unlock()
	if err != nil {
		return err
	}
	s.conn, err = h.Dial(s)
	go h.keep(s, err)
	return err
}

// makeRoom reports whether it has ended a session. The caller has the lock.
func (h *Handler) makeRoom() bool {
	if !h.Recycle {
		return false
	}
	var idlest *session
	var longest time.Duration
	for _, s := range h.sessions {
		if idle := s.idleFor(); idle > longest && s.ctx.Err() == nil {
			idlest, longest = s, idle
		}
	}
	if idlest != nil {
		idlest.end()
	}
	return idlest != nil
}

// idleFor is zero while the session has a request, call or stream open.
func (s *session) idleFor() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.visitors+len(s.routes) > 0 {
		return 0
	}
	return time.Since(s.lastSeen)
}

// keep lasts as long as a session, which holds its place until its server is gone.
func (h *Handler) keep(s *session, dialErr error) {
	defer h.closers.Done()
	defer close(s.gone)
	if dialErr == nil {
		for s.ctx.Err() == nil {
			s.expire(h.Idle)
		}
		s.standing.finish()
		h.closeConn(s.conn, context.Cause(s.ctx))
	} else {
		log.Print(dialErr)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sessions, s.id)
}

// expire ends the session if it has been idle, and otherwise waits until it could have been.
func (s *session) expire(idle time.Duration) {
	if idle -= s.idleFor(); idle <= 0 {
		s.end()
	}
	select {
	case <-s.ctx.Done():
	case <-time.After(idle):
	}
}

var errUnknownSession = refuse(http.StatusNotFound, "no such session; send initialize again")

// inSession runs serve in the session that a request names.
func (h *Handler) inSession(r *http.Request, serve func(*session) error) error {
	h.mu.Lock()
	s := h.sessions[r.Header.Get(mirror.Session)]
	h.mu.Unlock()
	if s == nil || s.ctx.Err() != nil {
		return errUnknownSession
	}
	version := s.visit(+1)
	defer s.visit(-1)
	if asked := r.Header.Get(mirror.Version); asked != "" && asked != version && !slices.Contains(mcp.LegacyVersions, asked) {
		return refuse(http.StatusBadRequest, "this session speaks revision %s, not %q", version, asked)
	}
	return serve(s)
}

func (s *session) visit(change int) (version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visitors, s.lastSeen = s.visitors+change, time.Now()
	return s.version
}

func (s *session) post(w http.ResponseWriter, r *http.Request, batch *jsonrpc.Message) error {
	out := newStream(r, 0)
	for m := range batch.Each() {
		if m.IsRequest() {
			out.owed++
		}
	}
	owed, reader := out.owed, out.attach(0)
	if err := s.expect(batch, out); err != nil {
		return err
	}
	for m := range batch.Each() {
		s.conn.Send(m)
		if m.Method == mcp.NotifyCancelled {
			if cancelled := s.take(jsonrpc.Get(m.Params, "requestId")); cancelled != nil {
				cancelled.waive()
			}
		}
	}
	if owed == 0 {
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
	(&writer{w: w, batch: batch.Batch != nil, session: s}).copy(r.Context(), reader, primeAfter)
	return nil
}

// expect routes the answers to some requests to a stream: all of them, or none.
func (s *session) expect(batch *jsonrpc.Message, out *stream) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for m := range batch.Each() {
		if !m.IsRequest() {
			continue
		}
		if _, taken := s.routes[string(m.ID)]; taken {
			maps.DeleteFunc(s.routes, func(_ string, r route) bool { return r.stream == out })
			return refusal{http.StatusBadRequest, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "request id %s is already in use", m.ID)}
		}
		s.routes[string(m.ID)] = route{out, string(mcp.Meta(m, "progressToken"))}
	}
	return nil
}

func (s *session) take(id jsonrpc.Raw) *stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routes[string(id)]
	delete(s.routes, string(id))
	s.lastSeen = time.Now()
	return r.stream
}

func (s *session) delete(w http.ResponseWriter) error {
	s.end()
	<-s.gone
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// Receive puts each of the server's messages on one stream.
func (s *session) Receive(batch *jsonrpc.Message) {
	for m := range batch.Each() {
		if _, died := errors.AsType[*mcp.ExitError](m.Cause); died {
			s.cancel(m.Cause) // before the client hears, so that its next request finds the session gone
		}
		if !m.IsResponse() {
			s.streamFor(m).push(m)
		} else if out := s.take(m.ID); out != nil {
			out.push(m)
		}
	}
}

// streamFor chooses a stream for a request or notification. Only progress names its call. The others that
// a call can cause go with any pending one, since a client need not keep the standing stream open.
func (s *session) streamFor(m *jsonrpc.Message) *stream {
	if strings.HasSuffix(m.Method, "/list_changed") || m.Method == mcp.NotifyUpdated {
		return s.standing
	}
	token := string(jsonrpc.Get(m.Params, "progressToken"))
	s.mu.Lock()
	defer s.mu.Unlock()
	var open, resumable *stream
	for _, r := range s.routes {
		if m.Method == mcp.NotifyProgress && r.token != token {
			continue
		}
		if r.stream.carries() && (open == nil || r.stream.began.After(open.began)) {
			open = r.stream
		} else if r.stream.number != 0 {
			resumable = r.stream
		}
	}
	if m.Method != mcp.NotifyProgress && s.standing.carries() {
		resumable = nil
	}
	return cmp.Or(open, resumable, s.standing)
}

// Closed ends the session with its server.
func (s *session) Closed(reason error) { s.cancel(reason) }
