package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mirror"
)

// session is a legacy session. Its fields are fixed once initialize has been answered.
type session struct {
	id, version string
	inbox       *url.URL // where HTTP+SSE takes messages; nil in Streamable HTTP
	ctx         context.Context
	end         func()      // stops its standing stream
	listening   atomic.Bool // that stream has been asked for
}

// errLost is the refusal of a request whose session the server has forgotten.
var errLost = errors.New("the server has ended the session")

func (c *conn) current() *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

// begin serves the client's initialize, and returns when it is answered.
func (c *conn) begin(pending *call) {
	deliver := pending.deliver
	c.fail(pending, c.open(pending, func(s *session, response *jsonrpc.Message) {
		if response.Error == nil && s.id == "" && s.inbox == nil {
			response = c.confirm(s, response)
		}
		if response.Error == nil {
			c.adopt(s, []*jsonrpc.Message{pending.request})
		}
		deliver(response)
	}))
	<-pending.ctx.Done()
}

// confirm tries the revision that a server without sessions has agreed to, and returns its refusal, if any,
// in place of the welcome. A modern server on the Go SDK agrees to a legacy revision and then refuses it.
func (c *conn) confirm(s *session, welcome *jsonrpc.Message) *jsonrpc.Message {
	_, err := c.ask(jsonrpc.Request(nil, mcp.MethodPing, nil), func(ping *call) error { return c.post(s, ping) })
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "unsupported protocol version") {
		return jsonrpc.Failure(welcome.ID, err)
	}
	return welcome
}

func (c *conn) adopt(s *session, setUp []*jsonrpc.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		c.session.end()
	}
	c.session, c.setUp = s, setUp
}

// run serves any other request.
func (c *conn) run(pending *call) {
	var s *session
	if !pending.modern {
		s = c.current()
	}
	err := c.post(s, pending)
	if errors.Is(err, errLost) {
		if s, err = c.renew(s); err == nil {
			err = c.post(s, pending)
		}
	} else if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == mcp.CodeHeaderMismatch && c.learnTools(pending) {
		err = c.post(s, pending)
	}
	c.fail(pending, err)
}

// renew replaces a lost session with one that has been told the same things.
func (c *conn) renew(lost *session) (*session, error) {
	c.renewing.Lock()
	defer c.renewing.Unlock()
	c.mu.Lock()
	s, setUp := c.session, slices.Clone(c.setUp)
	c.mu.Unlock()
	if s != lost {
		return s, nil
	}
	_, err := c.ask(setUp[0], func(pending *call) error {
		deliver := pending.deliver
		return c.open(pending, func(opened *session, response *jsonrpc.Message) {
			s = opened
			deliver(response)
		})
	})
	if err != nil {
		return nil, fmt.Errorf("%w, and a new one failed: %w", errLost, err)
	}
	c.tell(s, jsonrpc.Notification(mcp.NotifyInitialized, nil))
	for _, request := range setUp[1:] {
		if _, err := c.ask(request, func(pending *call) error { return c.post(s, pending) }); err != nil {
			c.logf("%s failed in the new session: %v", request.Method, err)
		}
	}
	c.adopt(s, setUp)
	return s, nil
}

// observe learns from a response, and returns what the client should get.
func (c *conn) observe(pending *call, response *jsonrpc.Message) *jsonrpc.Message {
	request := pending.request
	switch {
	case response.Error != nil:
	case pending.modern && request.Method == mcp.MethodListTools:
		return mcp.KeepTools(response, c.tools.Learn) // a client must not offer a tool whose marks are invalid
	case request.Method == mcp.MethodSetLevel, request.Method == mcp.MethodSubscribe, request.Method == mcp.MethodUnsubscribe:
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.setUp == nil {
			break
		}
		uri := string(jsonrpc.Get(request.Params, "uri"))
		c.setUp = slices.DeleteFunc(c.setUp, func(earlier *jsonrpc.Message) bool {
			return earlier.Method != mcp.MethodInitialize && string(jsonrpc.Get(earlier.Params, "uri")) == uri
		})
		if request.Method != mcp.MethodUnsubscribe {
			c.setUp = append(c.setUp, request)
		}
	}
	return response
}

// learnTools lists the tools for a call that was refused for want of their headers. It reports success.
func (c *conn) learnTools(refused *call) bool {
	if !refused.modern || refused.request.Method != mcp.MethodCallTool {
		return false
	}
	params := jsonrpc.Set(nil, jsonrpc.Get(refused.request.Params, "_meta"), "_meta")
	for range mcp.MaxPages {
		page, err := c.ask(jsonrpc.Request(nil, mcp.MethodListTools, params), func(pending *call) error { return c.post(nil, pending) })
		if err != nil || jsonrpc.Text(jsonrpc.Get(page.Result, "nextCursor")) == "" {
			return err == nil
		}
		params = jsonrpc.Set(params, jsonrpc.Get(page.Result, "nextCursor"), "cursor")
	}
	return false
}

// open sends initialize, by HTTP+SSE if the server knows nothing newer. answered gets the response.
func (c *conn) open(pending *call, answered func(*session, *jsonrpc.Message)) error {
	s := &session{}
	s.ctx, s.end = context.WithCancel(c.ctx)
	c.mu.Lock()
	pending.deliver = func(response *jsonrpc.Message) {
		if s.version = jsonrpc.Text(jsonrpc.Get(response.Result, "protocolVersion")); response.Error != nil {
			s.end()
		}
		answered(s, response)
	}
	c.mu.Unlock()
	if c.sseFirst && c.openSSE(s, pending) {
		return c.post(s, pending)
	}
	response, err := c.do(pending.ctx, http.MethodPost, nil, pending.request, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	s.id = response.Header.Get(mirror.Session)
	old := slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, response.StatusCode)
	if old && c.openSSE(s, pending) {
		return c.post(s, pending)
	}
	return c.readAnswer(s, pending, response)
}
