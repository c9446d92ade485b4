package streamable

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"ockit/lib/mcp"
	"ockit/lib/mcp/mirror"
)

// Finished streams are kept for replay up to these limits; the newest always is.
const (
	maxKept      = 256
	maxKeptBytes = 16 << 20
)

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
