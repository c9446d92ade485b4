package streamable

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"ockit/lib/jsonrpc"
)

const (
	// replayBytes is how much of what has been written a stream keeps, in case it did not arrive.
	replayBytes = 1 << 20
	// backlogBytes is how much may wait for a client that is not reading. Past it notifications are
	// dropped, since waiting would hold up the server's other calls.
	backlogBytes = 16 << 20
	// unsent resumes a stream wherever its last reader stopped.
	unsent = -1
)

// stream is the messages for one HTTP response, which may be read again through another.
type stream struct {
	plain, events bool // what the client accepts
	private       bool // it takes only its response
	began         time.Time
	number        int // zero unless it can be resumed; guarded by the session's lock

	mu       sync.Mutex
	owed     int // the responses still to come; negative for the standing stream
	chatty   bool
	messages []*jsonrpc.Message
	dropped  int // how many came before messages[0]
	sent     int // how many have been given to a reader
	size     int
	reader   *reader
}

// reader is the right to read a stream, which passes to whoever attaches next.
type reader struct {
	*stream
	wake chan struct{}
}

func newStream(r *http.Request, owed int) *stream {
	s := &stream{owed: owed, began: time.Now()}
	s.plain, s.events = accepts(r)
	return s
}

// change runs f under the lock, and wakes the reader.
func (s *stream) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f(); s.reader != nil {
		s.reader.signal()
	}
}

func (r *reader) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// push adds a message. It never blocks.
func (s *stream) push(m *jsonrpc.Message) {
	s.change(func() {
		unattended := s.owed < 0 && s.reader == nil // a client need never open the standing stream
		for s.size > replayBytes && (s.dropped < s.sent || unattended) {
			s.size -= len(s.messages[0].Raw)
			s.messages[0], s.messages = nil, s.messages[1:]
			s.dropped++
			s.sent = max(s.sent, s.dropped)
		}
		switch {
		case m.IsResponse():
			s.owed--
		case !s.events || s.size > backlogBytes && !m.IsRequest():
			return
		default:
			s.chatty = true
		}
		s.messages, s.size = append(s.messages, m), s.size+len(m.Raw)
	})
}

// waive gives up one response, that of a cancelled request.
func (s *stream) waive() { s.change(func() { s.owed-- }) }

// finish ends the standing stream.
func (s *stream) finish() { s.change(func() { s.owed = 0 }) }

// carries reports whether a message that is no response would reach the client now.
func (s *stream) carries() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.events && !s.private && s.reader != nil
}

func (s *stream) footprint() (size int, finished bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size, s.owed == 0
}

// attach returns a reader of the messages after the first from, or nil if those are not kept.
func (s *stream) attach(from int) *reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from == unsent {
		from = s.sent
	}
	if from < s.dropped || from > s.dropped+len(s.messages) {
		return nil
	}
	if s.reader != nil {
		s.reader.signal()
	}
	s.sent, s.reader = from, &reader{s, make(chan struct{}, 1)}
	return s.reader
}

func (r *reader) detach() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reader == r {
		r.reader = nil
	}
}

// portion is what a reader gets at one time.
type portion struct {
	messages []*jsonrpc.Message
	before   int  // how many came earlier in the stream
	last     bool // nothing follows, for this reader
	chatty   bool // the stream has more than responses
}

// next returns the messages that are new. If whole is set, responses alone are held until all have come.
func (r *reader) next(whole bool) portion {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := portion{before: r.sent, last: r.owed == 0 || r.reader != r, chatty: r.chatty}
	if r.reader == r && (p.last || p.chatty || !whole) {
		p.messages = slices.Clone(r.messages[r.sent-r.dropped:])
		r.sent += len(p.messages)
	}
	return p
}

// await returns the one response of a private stream, which stays unread; or nil if ctx ends first.
func (r *reader) await(ctx context.Context) *jsonrpc.Message {
	for {
		if _, finished := r.footprint(); finished {
			return r.messages[0]
		}
		select {
		case <-r.wake:
		case <-ctx.Done():
			return nil
		}
	}
}
