package era

import (
	"context"
	"fmt"
	"sync"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

const (
	// maxRounds stops a server that never has enough input.
	maxRounds = 32
	// retryPause follows an input_required that asks for nothing, which is how a server says "not now".
	retryPause = 250 * time.Millisecond
	maxPause   = 10 * time.Second
)

// changeNotices pairs each field of a subscription's filter with its capability and its notification.
var changeNotices = []struct{ field, capability, method string }{
	{"toolsListChanged", "tools", "notifications/tools/list_changed"},
	{"promptsListChanged", "prompts", "notifications/prompts/list_changed"},
	{"resourcesListChanged", "resources", "notifications/resources/list_changed"},
}

// upgrade gives a legacy client a session with a modern server.
type upgrade struct {
	client, server mcp.Peer
	discovered     jsonrpc.Raw

	mu        sync.Mutex
	meta      jsonrpc.Raw       // what every request says of the client
	listening map[string]func() // ends the subscription to a URI; "" is the one to the lists
}

func newUpgrade(initialize *jsonrpc.Message) *upgrade {
	meta := jsonrpc.Set(jsonrpc.Raw(`{"`+mcp.MetaCapabilities+`":{}}`), jsonrpc.Quote(mcp.ModernVersion), mcp.MetaVersion)
	if capabilities := jsonrpc.Get(initialize.Params, "capabilities"); capabilities != nil {
		meta = jsonrpc.Set(meta, capabilities, mcp.MetaCapabilities)
	}
	meta = jsonrpc.Set(meta, jsonrpc.Get(initialize.Params, "clientInfo"), mcp.MetaClientInfo)
	return &upgrade{meta: meta, listening: map[string]func(){}}
}

func (u *upgrade) connect(server *line, client mcp.Receiver, discovered jsonrpc.Raw) mcp.Conn {
	u.discovered, u.client.Handle, u.client.Notify = discovered, u.handle, u.notified
	u.server.Send, u.server.Notify = server.Send, client.Receive
	conn := u.client.Accept(client, server.Close)
	server.attach(mcp.Hooks{OnMessage: u.server.Receive, OnClose: func(reason error) {
		u.client.Closed(reason)
		u.server.Closed(reason)
		client.Closed(reason)
	}})
	return conn
}

func (u *upgrade) handle(ctx context.Context, request *jsonrpc.Message) (any, error) {
	uri := jsonrpc.Get(request.Params, "uri")
	switch request.Method {
	case mcp.MethodInitialize:
		return u.welcome(request), nil
	case mcp.MethodPing:
	case mcp.MethodSetLevel:
		u.mu.Lock()
		defer u.mu.Unlock()
		u.meta = jsonrpc.Set(u.meta, jsonrpc.Get(request.Params, "level"), mcp.MetaLogLevel)
	case mcp.MethodSubscribe:
		return struct{}{}, u.listen(ctx, string(uri), jsonrpc.Set(nil, jsonrpc.Array([]jsonrpc.Raw{uri}), "resourceSubscriptions"))
	case mcp.MethodUnsubscribe:
		u.replace(string(uri), func() {})
	default:
		return u.forward(ctx, u.stamp(request))
	}
	return struct{}{}, nil
}

func (u *upgrade) welcome(initialize *jsonrpc.Message) mcp.Welcome {
	return mcp.Welcome{
		ProtocolVersion: mcp.Negotiate(initialize),
		Capabilities:    jsonrpc.Get(u.discovered, "capabilities"),
		ServerInfo:      orUnnamed(jsonrpc.Get(u.discovered, "_meta", mcp.MetaServerInfo)),
		Instructions:    jsonrpc.Text(jsonrpc.Get(u.discovered, "instructions")),
	}
}

// notified subscribes to the lists once the session has begun, since a legacy client expects their changes unasked.
func (u *upgrade) notified(m *jsonrpc.Message) {
	if m.Method != mcp.NotifyInitialized {
		return
	}
	var filter jsonrpc.Raw
	for _, notice := range changeNotices {
		if jsonrpc.Get(u.discovered, "capabilities", notice.capability, "listChanged").Kind() == 't' {
			filter = jsonrpc.Set(filter, jsonrpc.Raw("true"), notice.field)
		}
	}
	if filter != nil {
		u.subscribe("", filter)
	}
}

// subscribe opens a subscription, and opens it again if its stream breaks.
// The channel gets its first acknowledgement, or its refusal.
func (u *upgrade) subscribe(key string, filter jsonrpc.Raw) <-chan error {
	outcome := make(chan error, 1)
	var first sync.Once
	ctx, cancel := context.WithCancel(context.Background())
	u.replace(key, cancel)
	request := jsonrpc.Request(jsonrpc.Number(0), mcp.MethodListen, jsonrpc.Set(nil, filter, "notifications"))
	related := func(m *jsonrpc.Message) {
		if first.Do(func() { outcome <- nil }); m.Method != mcp.NotifyAcknowledged {
			u.client.Send(m.With(nil, "params", "_meta", mcp.MetaSubscription))
		}
	}
	go func() {
		for pause := retryPause; ; pause = min(2*pause, maxPause) {
			response, err := u.server.Forward(ctx, u.stamp(request), related)
			if err == nil {
				err = response.Err()
			}
			refused := false
			if first.Do(func() { outcome <- err; refused = true }); refused || response == nil || !unreachable(response) || u.server.Err() != nil {
				return
			}
			time.Sleep(pause)
		}
	}()
	return outcome
}

func (u *upgrade) listen(ctx context.Context, key string, filter jsonrpc.Raw) error {
	if key == "" {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "missing uri")
	}
	select {
	case err := <-u.subscribe(key, filter):
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (u *upgrade) replace(key string, end func()) {
	u.mu.Lock()
	earlier := u.listening[key]
	u.listening[key] = end
	u.mu.Unlock()
	if earlier != nil {
		earlier()
	}
}

// stamp adds to a request what the session knows of the client.
func (u *upgrade) stamp(request *jsonrpc.Message) *jsonrpc.Message {
	u.mu.Lock()
	meta := u.meta
	u.mu.Unlock()
	for key, value := range jsonrpc.Members(jsonrpc.Get(request.Params, "_meta")) {
		meta = jsonrpc.Set(meta, value, key)
	}
	return request.With(meta, "params", "_meta")
}

// forward makes a request, and makes it again with the client's answers for as long as the server needs input.
func (u *upgrade) forward(ctx context.Context, request *jsonrpc.Message) (*jsonrpc.Message, error) {
	for range maxRounds {
		response, err := u.server.Forward(ctx, request, u.client.Send)
		if err != nil || jsonrpc.Text(jsonrpc.Get(response.Result, "resultType")) != "input_required" {
			return response, err
		}
		var answers jsonrpc.Raw
		for key, ask := range jsonrpc.Members(jsonrpc.Get(response.Result, "inputRequests")) {
			method := jsonrpc.Text(jsonrpc.Get(ask, "method"))
			answer, err := u.client.Call(ctx, method, jsonrpc.Get(ask, "params"))
			if err != nil {
				return nil, jsonrpc.Errorf(jsonrpc.CodeInternal, "the server needs %s, which the client refused: %v", method, err)
			}
			answers = jsonrpc.Set(answers, answer, key)
		}
		if answers == nil {
			time.Sleep(retryPause)
		}
		request = request.With(answers, "params", "inputResponses").
			With(jsonrpc.Get(response.Result, "requestState"), "params", "requestState")
	}
	return nil, fmt.Errorf("the server still needs input after %d rounds", maxRounds)
}
