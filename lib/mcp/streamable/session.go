package streamable

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mirror"
)

const (
	// primeAfter is how long a call may take and still be answered in plain JSON. A slower one gets
	// an event stream at that point, since only a client that has seen an event id can resume.
	primeAfter = 100 * time.Millisecond
	// Finished streams are kept for replay up to these limits; the newest always is.
	maxKept      = 256
	maxKeptBytes = 16 << 20
)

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
	case len(h.sessions) >= h.MaxSessions:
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
	s.mu.Lock()
	if s.visitors+len(s.routes) == 0 {
		idle -= time.Since(s.lastSeen)
	}
	s.mu.Unlock()
	if idle <= 0 {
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

// register makes a stream one that can be resumed. It returns its number, and whether the client
// can take an event with empty data.
func (s *session) register(out *stream) (number int, primes bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if out != s.standing && out.number == 0 {
		s.numbered++
		out.number, s.streams = s.numbered, append(s.streams, out)
		s.evict()
	}
	return out.number, s.version >= mcp.LegacyVersion
}

func (s *session) evict() {
	kept, size := 0, 0
	for i, old := range slices.Backward(s.streams) {
		if bytes, finished := old.footprint(); finished {
			if kept, size = kept+1, size+bytes; kept > 1 && (kept > maxKept || size > maxKeptBytes) {
				s.streams = slices.Delete(s.streams, i, i+1)
			}
		}
	}
}

// get opens the standing stream, or resumes any stream after the event that the client saw last.
func (s *session) get(w http.ResponseWriter, r *http.Request) error {
	if plain, events := accepts(r); !events && (!plain || r.Header.Get("Accept") == jsonType[0]) {
		return refuse(http.StatusNotAcceptable, "Accept must name %s", eventStream)
	}
	out, from := s.standing, unsent
	if last := r.Header.Get(mirror.LastEvent); last != "" {
		out, from = s.find(last)
	}
	var reader *reader
	if out != nil {
		reader = out.attach(from)
	}
	if reader == nil {
		return refuse(http.StatusBadRequest, "the events after that %s are not kept", mirror.LastEvent)
	}
	(&writer{w: w, session: s, resumed: true}).copy(r.Context(), reader, 0)
	return nil
}

// find reads an event id, which is the number of a stream and of the events up to it.
func (s *session) find(eventID string) (*stream, int) {
	left, right, _ := strings.Cut(eventID, "-")
	number, errLeft := strconv.Atoi(left)
	seen, errRight := strconv.Atoi(right)
	if errLeft != nil || errRight != nil || seen < 0 {
		return nil, 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, candidate := range append(slices.Clip(s.streams), s.standing) {
		if candidate.number == number {
			return candidate, seen
		}
	}
	return nil, 0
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
	best := s.standing
	for _, r := range s.routes {
		switch reachable := r.stream.carries(); {
		case !reachable && r.stream.number == 0:
		case m.Method == mcp.NotifyProgress && r.token == token:
			return r.stream
		case m.Method != mcp.NotifyProgress && reachable && (best == s.standing || r.stream.began.After(best.began)):
			best = r.stream
		}
	}
	return best
}

// Closed ends the session with its server.
func (s *session) Closed(reason error) { s.cancel(reason) }
