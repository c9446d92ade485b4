package era

import (
	"context"
	"slices"
	"sync"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// logLevels rises in severity.
var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// session is a legacy session that modern requests share.
type session struct {
	*mcp.Client
	emit    func(*jsonrpc.Message) // to the clients
	verbose sync.Once

	mu        sync.Mutex
	jobs      map[string]*job // by requestState
	questions []*question     // those whose job is not yet known
	listeners map[*jsonrpc.Message]jsonrpc.Raw

	subscribing sync.Mutex     // held across the calls that change watched
	watched     map[string]int // how many listeners each URI has
}

func openSession(ctx context.Context, dial mcp.Dialer, hello mcp.Hello, emit func(*jsonrpc.Message)) (_ *session, err error) {
	s := &session{emit: emit, jobs: map[string]*job{}, listeners: map[*jsonrpc.Message]jsonrpc.Raw{}, watched: map[string]int{}}
	if s.Client, err = (&mcp.Peer{Handle: s.asked, Notify: s.notified}).Connect(ctx, dial, hello); err != nil {
		return nil, err
	}
	return s, nil
}

// listen serves subscriptions/listen from the session's notifications, until ctx ends.
func (s *session) listen(ctx context.Context, request *jsonrpc.Message) error {
	wanted, granted := jsonrpc.Get(request.Params, "notifications"), jsonrpc.Raw("{}")
	for _, notice := range changeNotices {
		if jsonrpc.Get(wanted, notice.field).Kind() == 't' && s.Offers(notice.capability, "listChanged") {
			granted = jsonrpc.Set(granted, jsonrpc.Raw("true"), notice.field)
		}
	}
	if uris := jsonrpc.Get(wanted, "resourceSubscriptions"); s.Offers("resources", "subscribe") {
		for uri := range jsonrpc.Elements(uris) {
			defer s.watch(context.WithoutCancel(ctx), uri, -1) //nolint:errcheck // nobody is left to tell
			if err := s.watch(ctx, uri, +1); err != nil {
				return err
			}
		}
		granted = jsonrpc.Set(granted, uris, "resourceSubscriptions")
	}
	s.mu.Lock()
	s.emit(tagged(jsonrpc.Notification(mcp.NotifyAcknowledged, jsonrpc.Set(nil, granted, "notifications")), request))
	s.listeners[request] = granted
	s.mu.Unlock()
	<-ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listeners, request)
	return context.Cause(ctx)
}

// watch counts the listeners of a resource, and subscribes to it while there are any.
func (s *session) watch(ctx context.Context, uri jsonrpc.Raw, change int) (err error) {
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	key := jsonrpc.Text(uri)
	if s.watched[key] += change; s.watched[key] == 0 {
		delete(s.watched, key)
		_, err = s.Call(ctx, mcp.MethodUnsubscribe, jsonrpc.Set(nil, uri, "uri"))
	} else if s.watched[key] == change {
		_, err = s.Call(ctx, mcp.MethodSubscribe, jsonrpc.Set(nil, uri, "uri"))
	}
	return err
}

func tagged(notification, listen *jsonrpc.Message) *jsonrpc.Message {
	return notification.With(listen.ID, "params", "_meta", mcp.MetaSubscription)
}

// notified passes a notification to those who asked for it.
func (s *session) notified(m *jsonrpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running := s.suspects(); m.Method == mcp.NotifyLog && len(running) == 1 {
		least := slices.Index(logLevels, jsonrpc.Text(mcp.Meta(running[0].request, mcp.MetaLogLevel)))
		if least >= 0 && slices.Index(logLevels, jsonrpc.Text(jsonrpc.Get(m.Params, "level"))) >= least {
			s.emit(m)
		}
	}
	for listen, filter := range s.listeners {
		if selects(filter, m) {
			s.emit(tagged(m, listen))
		}
	}
}

func selects(filter jsonrpc.Raw, m *jsonrpc.Message) bool {
	for _, notice := range changeNotices {
		if m.Method == notice.method {
			return jsonrpc.Get(filter, notice.field) != nil
		}
	}
	for uri := range jsonrpc.Elements(jsonrpc.Get(filter, "resourceSubscriptions")) {
		if m.Method == mcp.NotifyUpdated && jsonrpc.Text(uri) == jsonrpc.Text(jsonrpc.Get(m.Params, "uri")) {
			return true
		}
	}
	return false
}
