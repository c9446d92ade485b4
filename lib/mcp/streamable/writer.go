package streamable

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"ockit/lib/jsonrpc"
)

const (
	eventStream = "text/event-stream"
	// keepAlive paces the comments that keep proxies from closing a quiet stream.
	keepAlive = 15 * time.Second
)

// writer turns a stream into an HTTP response: plain JSON if responses alone come soon, and otherwise events.
type writer struct {
	w       http.ResponseWriter
	session *session                   // nil if the stream cannot be resumed
	status  func(*jsonrpc.Message) int // of plain JSON; nil means 200
	batch   bool
	resumed bool

	streaming bool
	number    int
}

// copy writes until the stream or ctx ends. After patience it stops hoping for plain JSON.
func (out *writer) copy(ctx context.Context, r *reader, patience time.Duration) {
	defer r.detach()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for impatient := out.resumed || !r.plain; ctx.Err() == nil; {
		p := r.next(!out.streaming && !impatient)
		switch {
		case p.last && !out.streaming && len(p.messages) == 0 && (out.resumed || !r.events):
			out.w.WriteHeader(http.StatusNoContent)
		case p.last && !out.streaming && len(p.messages) > 0 && !p.chatty && !impatient:
			out.plain(p.messages)
		case p.last || impatient || len(p.messages) > 0:
			out.events(r, p)
		}
		if p.last {
			return
		}
		select {
		case <-r.wake:
			impatient = false
		case <-ctx.Done():
		case <-timer.C:
			impatient = r.events
			timer.Reset(keepAlive)
		}
	}
}

func (out *writer) plain(responses []*jsonrpc.Message) {
	status, body := http.StatusOK, responses[0].Raw
	if out.status != nil {
		status = out.status(responses[0])
	}
	if out.batch {
		var all []jsonrpc.Raw
		for _, response := range responses {
			all = append(all, response.Raw)
		}
		body = jsonrpc.Array(all)
	}
	writeJSON(out.w, status, body)
}

// events writes a portion, or a comment for an empty one. A failure shows as the end of the request's context.
func (out *writer) events(r *reader, p portion) {
	if !out.streaming {
		out.begin(r, p.before)
	} else if len(p.messages) == 0 && !p.last {
		_, _ = io.WriteString(out.w, ":\n\n")
	}
	for i, m := range p.messages {
		if out.session != nil {
			fmt.Fprintf(out.w, "id: %d-%d\n", out.number, p.before+i+1)
		}
		_, _ = io.WriteString(out.w, "event: message\ndata: ")
		_, _ = out.w.Write(jsonrpc.OneLine(m.Raw))
		_, _ = io.WriteString(out.w, "\n\n")
	}
	if !p.last {
		_ = http.NewResponseController(out.w).Flush()
	}
}

func (out *writer) begin(r *reader, seen int) {
	out.streaming = true
	out.w.Header().Set("Content-Type", eventStream)
	out.w.Header().Set("Cache-Control", "no-cache, no-transform")
	out.w.Header().Set("X-Accel-Buffering", "no")
	if out.session == nil {
		return
	}
	var primes bool
	if out.number, primes = out.session.register(r.stream); primes { // an older client would parse the empty data
		fmt.Fprintf(out.w, "id: %d-%d\ndata: \n\n", out.number, seen)
	}
}
