package remote

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"time"

	"ockit/lib/interrupt"
	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp/mirror"
	"ockit/lib/sse"
)

const (
	eventStream = sse.ContentType
	// defaultRetry is the pause before a stream is opened again, unless the server names one.
	defaultRetry = time.Second
	maxRetry     = 30 * time.Second
	// maxResumes is how many attempts in a row may bring a call nothing new.
	maxResumes = 5
	// listenPatience is how long requests wait for the standing stream, lest its first notifications be lost.
	listenPatience = 250 * time.Millisecond
)

func isEventStream(response *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return response.StatusCode == http.StatusOK && kind == eventStream
}

// pause waits before the next attempt, the longer the more have failed. It reports whether ctx lives.
func pause(ctx context.Context, at *sse.Cursor, failures int) bool {
	return interrupt.Sleep(ctx, min(max(at.Retry, time.Millisecond)<<min(failures, 15), max(maxRetry, at.Retry)))
}

func (c *conn) event(name string, data []byte) {
	if name != "" && name != "message" {
		return
	}
	if m, err := jsonrpc.ParseBody(data); err == nil {
		c.dispatch(m)
	} else if failure := jsonrpc.Garbled(data, err); failure != nil {
		c.dispatch(failure)
	} else {
		c.logf("ignored an event from %s: %v", c.url.Host, err)
	}
}

// get opens a stream at the cursor.
func (c *conn) get(ctx context.Context, s *session, at *sse.Cursor) (io.ReadCloser, error) {
	header := http.Header{}
	if at.LastID != "" {
		header.Set(mirror.LastEvent, at.LastID)
	}
	response, err := c.do(ctx, http.MethodGet, s, nil, header)
	if err != nil {
		return nil, err
	}
	if isEventStream(response) {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusConflict {
		return nil, c.refusal(s, response)
	}
	if errors.Is(c.refusal(s, response), errLost) {
		return nil, errLost
	}
	return nil, errNoStream
}

var errNoStream = errors.New("the server offers no stream")

// follow reads the stream that answers a call, and resumes it for as long as the server allows.
func (c *conn) follow(s *session, pending *call, body io.ReadCloser) error {
	at := &sse.Cursor{Retry: defaultRetry}
	err := at.Read(body, c.maxFrame, c.event)
	for failures := 0; s != nil && at.LastID != "" && failures < maxResumes; {
		if errors.Is(err, jsonl.ErrTooLong) || errors.Is(err, errLost) || errors.Is(err, errNoStream) || !pause(pending.ctx, at, failures) {
			break
		}
		before := at.LastID
		if body, err = c.get(pending.ctx, s, at); err == nil {
			err = at.Read(body, c.maxFrame, c.event)
			body.Close()
		}
		if failures++; at.LastID != before {
			failures = 0
		}
	}
	return c.broken(err)
}

// listen keeps the session's standing stream open, on which the server speaks unasked.
func (c *conn) listen(s *session) {
	opened, signal := context.WithTimeout(s.ctx, listenPatience)
	go func() {
		defer signal()
		at, worked := &sse.Cursor{Retry: defaultRetry}, false
		for failures := 0; ; failures++ {
			body, err := c.get(s.ctx, s, at)
			signal()
			switch {
			case err == nil:
				began := time.Now()
				_ = at.Read(body, c.maxFrame, c.event) // however it ended, it is opened again
				body.Close()
				if worked = true; time.Since(began) > defaultRetry {
					failures = 0
				}
			case errors.Is(err, errLost) && worked: // at the first try, 404 may only mean that GET has no route
				_, _ = c.renew(s) // if this fails, the next request tries again and reports it
				return
			case errors.Is(err, errNoStream) && at.LastID != "":
				at.LastID = ""
			case errors.Is(err, errLost), errors.Is(err, errNoStream):
				return
			}
			if !pause(s.ctx, at, failures) {
				return
			}
		}
	}()
	<-opened.Done()
}

// openSSE tries the transport of 2024, in which one stream carries all that the server says and first
// names the address for our messages. The session lasts as long as that stream.
func (c *conn) openSSE(s *session, pending *call) bool {
	defer context.AfterFunc(pending.ctx, s.end)()
	at := &sse.Cursor{}
	body, err := c.get(s.ctx, nil, at)
	if err != nil {
		return false
	}
	named := make(chan struct{})
	go func() {
		defer s.end()
		defer body.Close()
		err := at.Read(body, c.maxFrame, func(name string, data []byte) {
			if name != "endpoint" || s.inbox != nil {
				c.event(name, data)
			} else if inbox, err := c.url.Parse(string(data)); err == nil && sameOrigin(inbox, c.url) {
				s.inbox = inbox
				close(named)
			} else {
				c.logf("%s asks for messages at another origin, which is refused", c.url.Host)
				s.end()
			}
		})
		if errors.Is(err, jsonl.ErrTooLong) {
			c.logf("%v", c.broken(err))
		}
	}()
	select {
	case <-named:
		return true
	case <-s.ctx.Done():
		return false
	}
}
