package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mirror"
)

// do makes one HTTP request. The session, the message and the extra headers may be nil.
func (c *conn) do(ctx context.Context, method string, s *session, m *jsonrpc.Message, extra http.Header) (*http.Response, error) {
	target, header := c.url, http.Header{"Accept": {eventStream}}
	var body io.Reader
	if m != nil {
		body = bytes.NewReader(m.Raw)
		header = http.Header{"Accept": {"application/json, " + eventStream}, "Content-Type": {"application/json"}}
		if mcp.IsModern(m) {
			c.tools.Write(header, m)
		}
	}
	if s != nil {
		target = cmp.Or(s.inbox, target)
		for name, value := range map[string]string{mirror.Session: s.id, mirror.Version: s.version} {
			if value != "" {
				header.Set(name, value)
			}
		}
	}
	maps.Copy(header, extra)
	request, err := http.NewRequestWithContext(ctx, method, target.String(), body)
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // its text has the whole URL, which may hold a secret
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
			return nil, c.broken(failure.Err)
		}
		return nil, unavailable("%s: %v", c.url.Host, failure.Err)
	}
	return response, err
}

// tell sends a notification or a response. Nobody awaits an answer, so a failure is only logged.
func (c *conn) tell(s *session, m *jsonrpc.Message) {
	if s == nil && !m.IsResponse() {
		return // without a session there is nothing to notify
	}
	ctx, cancel := context.WithTimeout(c.ctx, noticeLimit)
	defer cancel()
	response, err := c.do(ctx, http.MethodPost, s, m, nil)
	if err == nil {
		defer response.Body.Close()
		err = c.refusal(s, response)
	}
	if err != nil && c.ctx.Err() == nil && !errors.Is(err, errLost) {
		c.logf("could not send %s: %v", cmp.Or(m.Method, "a response"), err)
	}
	if m.Method == mcp.NotifyInitialized && s.inbox == nil && !s.listening.Swap(true) {
		c.listen(s)
	}
}

// post sends a request and reads what comes in answer to it.
func (c *conn) post(s *session, pending *call) error {
	if s != nil && s.ctx.Err() != nil {
		return errLost
	}
	// The exchange outlives the response a little, so that its connection can be used again.
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(pending.ctx, func() { time.AfterFunc(lingerLimit, cancel) })()
	response, err := c.do(ctx, http.MethodPost, s, pending.request, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return c.readAnswer(s, pending, response)
}

// lingerLimit is how long a stream may stay open after its response.
const lingerLimit = 100 * time.Millisecond

func (c *conn) readAnswer(s *session, pending *call, response *http.Response) error {
	if err := c.refusal(s, response); err != nil {
		return err
	}
	if response.StatusCode == http.StatusAccepted || s != nil && s.inbox != nil {
		return awaitElsewhere(s, pending)
	}
	if isEventStream(response) {
		return c.follow(s, pending, response.Body)
	}
	body, err := jsonl.ReadAll(response.Body, c.maxFrame)
	if err != nil {
		return c.broken(err)
	}
	m, err := jsonrpc.ParseBody(body)
	if err != nil {
		return fmt.Errorf("the server's answer is not an MCP message: %s", excerpt(response, body))
	}
	if m.Error != nil && !jsonrpc.SameID(m.ID, pending.request.ID) {
		return relayed{m.Err()}
	}
	c.dispatch(m)
	return errors.New("the server's answer holds no response to this request") // unheard, if it did
}

// awaitElsewhere waits for a response that comes on the session's standing stream.
func awaitElsewhere(s *session, pending *call) error {
	if s == nil {
		return errors.New("the server accepted the request and gave no response")
	}
	select {
	case <-pending.ctx.Done():
		return nil
	case <-s.ctx.Done():
		return unavailable("the server's stream ended before the response; the call may have run")
	}
}

func (c *conn) broken(err error) error {
	if errors.Is(err, jsonl.ErrTooLong) {
		return mcp.TooLarge("the server's message", c.maxFrame)
	}
	return unavailable("the connection ended before the response (%v); the call may have run", err)
}

// refusal returns the error in a response that is not a success.
func (c *conn) refusal(s *session, response *http.Response) error {
	status := response.StatusCode
	if status < http.StatusMultipleChoices {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	m, err := jsonrpc.ParseBody(body)
	// Many servers say 400 where the protocol says 404, and then without the request's id.
	forgot := status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(body), []byte("session")) && (err != nil || m.ID.Kind() != '0' && m.ID.Kind() != '"')
	switch {
	case s != nil && s.version != "" && (s.id != "" || s.inbox != nil) && (status == http.StatusNotFound || forgot):
		return errLost
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusTooManyRequests:
		return unavailable("%s: %s", c.url.Host, excerpt(response, body))
	case err == nil && m.Error != nil:
		return relayed{m.Err()}
	}
	return fmt.Errorf("%s: %s", c.url.Host, excerpt(response, body))
}

// excerpt describes a response that is not what the protocol asks for.
func excerpt(response *http.Response, body []byte) string {
	text := strings.Join(strings.Fields(strings.ToValidUTF8(string(body[:min(len(body), 200)]), "")), " ")
	return strings.TrimSuffix("HTTP "+response.Status+": "+text, ": ")
}

// relayed is the server's own error, which came with an HTTP status in place of a response.
type relayed struct{ error }

func (r relayed) Unwrap() error { return r.error }
