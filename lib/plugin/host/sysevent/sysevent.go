// Package sysevent holds the short notices that plugins leave for a session's next prompt. As in OpenClaw,
// they do not outlast the gateway.
package sysevent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/plugin/host"
)

// A session keeps its newest maxEvents, as in OpenClaw. The other limits bound what a plugin can make us hold.
const (
	maxEvents    = 20
	maxSessions  = 1000
	maxTextBytes = 16 << 10
)

// Event is one notice.
type Event struct {
	Text       string
	Time       time.Time
	contextKey string
}

// Queue is safe for concurrent use. The zero Queue is empty.
type Queue struct {
	mu       sync.Mutex
	sessions map[string][]Event
}

// Offer gives plugins api.runtime.system.enqueueSystemEvent.
func (q *Queue) Offer(h *host.Host) {
	h.Serve("runtime.system.enqueueSystemEvent", host.Method{Style: host.Blocking, Run: func(_ context.Context, _ *host.Plugin, args host.Args) (any, error) {
		var text string
		var opts Options
		if err := args.Decode(&text, &opts); err != nil {
			return nil, err
		}
		return q.Add(text, opts)
	}})
}

// Options says where an event goes.
type Options struct {
	SessionKey string `json:"sessionKey"`
	// ContextKey names what the event is about. With Replace it takes the place of earlier ones about that.
	ContextKey string `json:"contextKey"`
	Replace    bool   `json:"replace"`
}

// Add queues an event, and reports whether it did: a blank one is dropped, and so is a repeat of the last.
func (q *Queue) Add(text string, opts Options) (bool, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	session := strings.TrimSpace(opts.SessionKey)
	event, events := Event{strings.TrimSpace(text), time.Now(), opts.ContextKey}, q.sessions[session]
	switch last := len(events) - 1; {
	case session == "":
		return false, errors.New("system events require a sessionKey")
	case len(text) > maxTextBytes:
		return false, fmt.Errorf("a system event is over the limit of %d KiB", maxTextBytes>>10)
	case events == nil && len(q.sessions) >= maxSessions:
		return false, fmt.Errorf("more than %d sessions have system events waiting", maxSessions)
	case event.Text == "", last >= 0 && events[last].Text == event.Text && events[last].contextKey == event.contextKey:
		return false, nil
	case opts.Replace && event.contextKey != "":
		events = slices.DeleteFunc(events, func(old Event) bool { return old.contextKey == event.contextKey })
	}
	if q.sessions == nil {
		q.sessions = map[string][]Event{}
	}
	q.sessions[session] = append(events[max(0, len(events)-maxEvents+1):], event)
	return true, nil
}

// Drain returns a session's events, oldest first, and forgets them.
func (q *Queue) Drain(sessionKey string) []Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer delete(q.sessions, sessionKey)
	return q.sessions[sessionKey]
}
