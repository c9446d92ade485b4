package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"

	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp/mirror"
)

const (
	eventStream = "text/event-stream"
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

// cursor is a place in a stream of server-sent events, which may span connections.
type cursor struct {
	lastID string
	retry  time.Duration
}

// read calls found for each event that has data, and returns why the body ended.
func (at *cursor) read(body io.Reader, limit int, found func(name string, data []byte)) error {
	lines := jsonl.NewReader(body, limit+len("data: \r"))
	name, id := "", at.lastID
	var data []byte
	for {
		line, err := lines.Take()
		if err != nil {
			return err
		}
		line = bytes.TrimPrefix(bytes.TrimSuffix(line, []byte("\r")), []byte("\uFEFF"))
		if len(line) == 0 {
			if at.lastID = id; len(data) > 0 {
				found(name, data)
			}
			name, data = "", nil
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "event":
			name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				at.retry = time.Duration(ms) * time.Millisecond
			}
		case "data":
			if data != nil {
				value = append(append(data, '\n'), value...)
			}
			if data = value; len(data) > limit {
				return jsonl.ErrTooLong
			}
		}
	}
}

// pause waits before the next attempt, the longer the more have failed. It reports whether ctx lives.
func (at *cursor) pause(ctx context.Context, failures int) bool {
	select {
	case <-time.After(min(max(at.retry, time.Millisecond)<<min(failures, 15), max(maxRetry, at.retry))):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *conn) event(name string, data []byte) {
	if name != "" && name != "message" {
		return
	}
	if m, err := jsonrpc.ParseBody(data); err == nil {
		c.dispatch(m)
	} else {
		c.logf("ignored an event from %s: %v", c.url.Host, err)
	}
}

// get opens a stream at the cursor.
func (c *conn) get(ctx context.Context, s *session, at *cursor) (io.ReadCloser, error) {
	header := http.Header{}
	if at.lastID != "" {
		header.Set(mirror.LastEvent, at.lastID)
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
	at := &cursor{retry: defaultRetry}
	err := at.read(body, c.maxFrame, c.event)
	for failures := 0; s != nil && at.lastID != "" && failures < maxResumes; {
		if errors.Is(err, jsonl.ErrTooLong) || errors.Is(err, errLost) || errors.Is(err, errNoStream) || !at.pause(pending.ctx, failures) {
			break
		}
		before := at.lastID
		if body, err = c.get(pending.ctx, s, at); err == nil {
			err = at.read(body, c.maxFrame, c.event)
			body.Close()
		}
		if failures++; at.lastID != before {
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
		at, worked := &cursor{retry: defaultRetry}, false
		for failures := 0; ; failures++ {
			body, err := c.get(s.ctx, s, at)
			signal()
			switch {
			case err == nil:
				began := time.Now()
				_ = at.read(body, c.maxFrame, c.event) // however it ended, it is opened again
				body.Close()
				if worked = true; time.Since(began) > defaultRetry {
					failures = 0
				}
			case errors.Is(err, errLost) && worked: // at the first try, 404 may only mean that GET has no route
				_, _ = c.renew(s) // if this fails, the next request tries again and reports it
				return
			case errors.Is(err, errNoStream) && at.lastID != "":
				at.lastID = ""
			case errors.Is(err, errLost), errors.Is(err, errNoStream):
				return
			}
			if !at.pause(s.ctx, failures) {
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
	at := &cursor{}
	body, err := c.get(s.ctx, nil, at)
	if err != nil {
		return false
	}
	named := make(chan struct{})
	go func() {
		defer s.end()
		defer body.Close()
		err := at.read(body, c.maxFrame, func(name string, data []byte) {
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
