package streamable

import (
	"context"
	"net/http"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mirror"
)

// shared is the connection of all modern requests.
type shared struct {
	mcp.Peer
	end func()
}

// stateless serves a message of the modern era.
func (h *Handler) stateless(w http.ResponseWriter, r *http.Request, m *jsonrpc.Message) error {
	if !m.IsRequest() && m.Batch == nil {
		w.WriteHeader(http.StatusAccepted) // it has no session to act on
		return nil
	}
	if err := h.checkModern(r, m); err != nil {
		return refusal{http.StatusBadRequest, err}
	}
	server, err := h.share()
	if err != nil {
		return err
	}
	out := newStream(r, 1)
	if m.Method == mcp.MethodListen && !out.events {
		return refuse(http.StatusNotAcceptable, "Accept must name %s", eventStream)
	}
	sink := out.push
	if m.Method == mcp.MethodListTools {
		sink = func(reply *jsonrpc.Message) {
			for tool := range jsonrpc.Elements(jsonrpc.Get(reply.Result, "tools")) {
				h.tools.Learn(tool)
			}
			out.push(reply)
		}
	}
	reader := out.attach(0)
	defer server.Begin(m, sink)() // in this era, leaving cancels
	(&writer{w: w, status: modernStatus}).copy(r.Context(), reader, keepAlive)
	return nil
}

func (h *Handler) checkModern(r *http.Request, m *jsonrpc.Message) error {
	version := mcp.Meta(m, mcp.MetaVersion)
	if version.Kind() != '"' || mcp.Meta(m, mcp.MetaCapabilities).Kind() != '{' {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "params._meta must hold %s and %s", mcp.MetaVersion, mcp.MetaCapabilities)
	}
	if asked := jsonrpc.Text(version); asked != mcp.ModernVersion && asked == r.Header.Get(mirror.Version) {
		data := jsonrpc.Set(jsonrpc.Raw(`{"supported":["`+mcp.ModernVersion+`"]}`), version, "requested")
		return &jsonrpc.Error{Code: mcp.CodeBadVersion, Message: "unsupported protocol version", Data: data}
	}
	return h.tools.Check(r.Header, m)
}

// modernStatus returns the HTTP status that the modern era gives a response.
func modernStatus(response *jsonrpc.Message) int {
	if response.Error == nil {
		return http.StatusOK
	}
	switch response.Code() {
	case jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case jsonrpc.CodeInvalidParams, mcp.CodeHeaderMismatch, mcp.CodeNoCapability, mcp.CodeBadVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

var errStopping = refuse(http.StatusServiceUnavailable, "the proxy is stopping")

// share returns the shared connection, which it opens anew if the last has ended.
func (h *Handler) share() (*shared, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, errStopping
	}
	if h.shared != nil && h.shared.Err() == nil {
		return h.shared, nil
	}
	s := &shared{}
	conn, err := s.Dial(h.Dial)
	if err != nil {
		return nil, err
	}
	stopping, stop := context.WithCancel(context.Background())
	h.shared, s.end = s, stop
	h.closers.Go(func() {
		defer stop()
		select {
		case <-s.Done():
			h.closeConn(conn, s.Err())
		case <-stopping.Done():
			h.closeConn(conn, stopping.Err())
		}
	})
	return s, nil
}
