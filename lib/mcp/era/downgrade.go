package era

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// downgrade serves modern clients from sessions with a legacy server. A server shapes its behaviour by what
// its client can do, so there is a session for each combination of sampling and elicitation in use.
// Roots are not declared: a legacy server keeps them, and the next request may be someone else's.
type downgrade struct {
	client mcp.Peer
	owner  mcp.Receiver
	dial   mcp.Dialer
	ctx    context.Context
	cancel func()

	mu       sync.Mutex
	probed   mcp.Dialer // of the connection that was used to find the era, while it is good and free
	sessions map[string]func() (*session, error)
}

func newDowngrade(probed, dial mcp.Dialer, client mcp.Receiver) mcp.Conn {
	d := &downgrade{owner: client, probed: probed, dial: dial, sessions: map[string]func() (*session, error){}}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	d.client.Handle = d.handle
	return d.client.Accept(client, d.close)
}

func (d *downgrade) close() (err error) {
	d.mu.Lock()
	d.cancel()
	sessions := d.sessions
	d.sessions = nil
	d.mu.Unlock()
	for _, open := range sessions {
		if s, failed := open(); failed == nil {
			err = cmp.Or(err, s.Close())
		}
	}
	return err
}

// session returns the session that suits the request's client, which it opens on first use.
func (d *downgrade) session(request *jsonrpc.Message) (*session, error) {
	capabilities := jsonrpc.Raw("{}")
	for _, name := range []string{"sampling", "elicitation"} {
		if mayAsk(request, name) {
			capabilities = jsonrpc.Set(capabilities, jsonrpc.Raw("{}"), name)
		}
	}
	d.mu.Lock()
	open := d.sessions[string(capabilities)]
	if open == nil && d.sessions != nil {
		probed := d.probed
		open = sync.OnceValues(func() (*session, error) { return d.open(probed, capabilities, mcp.Meta(request, mcp.MetaClientInfo)) })
		d.sessions[string(capabilities)], d.probed = open, nil
	}
	d.mu.Unlock()
	if open == nil {
		return nil, mcp.ErrClosed
	}
	return open()
}

// open opens a session. If that fails, or the session ends, so does the whole connection.
func (d *downgrade) open(probed mcp.Dialer, capabilities, info jsonrpc.Raw) (s *session, err error) {
	hello := mcp.Hello{ProtocolVersion: mcp.LegacyVersion, Capabilities: capabilities, ClientInfo: orUnnamed(info)}
	if probed != nil {
		s, err = openSession(d.ctx, probed, hello, d.client.Send)
	}
	if s == nil && (err == nil || d.ctx.Err() == nil) { // the probe may have spoiled that connection
		s, err = openSession(d.ctx, d.dial, hello, d.client.Send)
	}
	if err != nil {
		d.owner.Closed(err)
		return nil, err
	}
	go func() {
		<-s.Done()
		d.owner.Closed(s.Err())
	}()
	return s, nil
}

// orUnnamed supplies the identity that the legacy era requires and the modern one does not.
func orUnnamed(info jsonrpc.Raw) jsonrpc.Raw {
	if info == nil {
		return jsonrpc.Encode(mcp.Implementation{Name: "unnamed", Version: "0"})
	}
	return info
}

func mayAsk(request *jsonrpc.Message, capability string) bool {
	return jsonrpc.Get(mcp.Meta(request, mcp.MetaCapabilities), capability).Kind() == '{'
}

func (d *downgrade) handle(ctx context.Context, request *jsonrpc.Message) (any, error) {
	if slices.Contains([]string{mcp.MethodInitialize, mcp.MethodPing, mcp.MethodSetLevel, mcp.MethodSubscribe, mcp.MethodUnsubscribe}, request.Method) {
		return nil, mcp.NotFound()
	}
	s, err := d.session(request)
	if err != nil {
		return nil, err
	}
	var response *jsonrpc.Message
	switch request.Method {
	case mcp.MethodListen:
		return nil, s.listen(ctx, request)
	case mcp.MethodDiscover:
		response = jsonrpc.Response(request.ID, struct {
			Versions     []string    `json:"supportedVersions"`
			Capabilities jsonrpc.Raw `json:"capabilities"`
			Instructions string      `json:"instructions,omitzero"`
		}{mcp.Versions(), jsonrpc.Set(s.Server.Capabilities, nil, "tasks"), s.Server.Instructions})
	default:
		if response, err = s.call(ctx, request); err != nil {
			return nil, err
		}
	}
	return modernize(request, response, s.Server.ServerInfo), nil
}

// cacheable lists the methods whose results must say how long they stay good.
var cacheable = []string{
	mcp.MethodDiscover, mcp.MethodReadResource, mcp.Tools.Method, mcp.Prompts.Method, mcp.Resources.Method, mcp.Templates.Method,
}

// modernize adds to a response what the modern era requires.
func modernize(request, response *jsonrpc.Message, server jsonrpc.Raw) *jsonrpc.Message {
	if response.Code() == mcp.CodeNoResource {
		response = response.With(jsonrpc.Number(jsonrpc.CodeInvalidParams), "error", "code")
	}
	if response.Error != nil {
		return response.With(request.ID, "id")
	}
	result := jsonrpc.Set(response.Result, server, "_meta", mcp.MetaServerInfo)
	supply := func(key, value string) {
		if jsonrpc.Get(result, key) == nil {
			result = jsonrpc.Set(result, jsonrpc.Raw(value), key)
		}
	}
	supply("resultType", `"complete"`)
	if slices.Contains(cacheable, request.Method) {
		supply("ttlMs", "0")
		supply("cacheScope", `"private"`)
	}
	return jsonrpc.Response(request.ID, result)
}

// legacyForm removes from a request what would make a server take it for a modern one.
func legacyForm(request *jsonrpc.Message) *jsonrpc.Message {
	meta := jsonrpc.Get(request.Params, "_meta")
	for _, key := range []string{mcp.MetaVersion, mcp.MetaCapabilities, mcp.MetaClientInfo, mcp.MetaLogLevel} {
		meta = jsonrpc.Set(meta, nil, key)
	}
	if string(meta) == "{}" {
		meta = nil
	}
	return request.With(meta, "params", "_meta")
}
