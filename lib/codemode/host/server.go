package host

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/servers"
)

// retryDelay is how long a failure to start stands, so that a loop of calls does not start a dead server each time.
const retryDelay = time.Second

// maxScopes is for how many callers a server's tools are remembered.
const maxScopes = 64

var errStillStarting = errors.New("it is still starting")

// A server is an MCP server, which starts when a cell first uses it.
type server struct {
	Name string
	id   string // in MCP.<id>
	host *Host

	mu     sync.Mutex
	listed map[string]*listing // by the scope of the caller, since the tools last changed
}

// A listing is one attempt to reach a server and learn its tools.
type listing struct {
	began time.Time
	done  chan struct{} // closed once the rest is set
	ended time.Time
	err   error

	client *mcp.Client
	tools  []*tool
	scope  jsonrpc.Raw
}

func (l *listing) finished() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// stale reports whether it is time for another attempt.
func (l *listing) stale() bool {
	if !l.finished() {
		return false
	}
	if l.err != nil || len(l.tools) == 0 {
		return time.Since(l.ended) > retryDelay
	}
	return l.client.Err() != nil
}

// addServers gives each server its identifier and its place in the pool.
func (h *Host) addServers(opts Options) {
	taken, byName := names{"index": true}, map[string]*server{} // mcp/index.d.ts lists the servers
	for _, s := range opts.Servers {
		byName[s.Name] = &server{Name: s.Name, id: taken.member(s.Name, "server"), host: h}
		h.servers = append(h.servers, byName[s.Name])
	}
	h.pool = servers.NewPool(opts.Servers, opts.ServerOptions, h.self)
	h.pool.Connect = func(ctx context.Context, name string, dial mcp.Dialer) (*mcp.Client, error) {
		peer := &mcp.Peer{Notify: byName[name].notice}
		return peer.Connect(ctx, dial, mcp.Hello{
			ProtocolVersion: mcp.LegacyVersion, Capabilities: jsonrpc.Raw("{}"), ClientInfo: jsonrpc.Encode(h.self),
		})
	}
}

func (s *server) notice(m *jsonrpc.Message) {
	if m.Method == "notifications/tools/list_changed" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listed = nil
	}
}

func (h *Host) server(id string) *server {
	if i := slices.IndexFunc(h.servers, func(s *server) bool { return s.id == id }); i >= 0 {
		return h.servers[i]
	}
	return nil
}

func (s *server) apiPath() string { return "mcp/" + s.id + ".d.ts" }

// list returns the caller's current listing, and begins one if need be.
func (s *server) list(ctx context.Context) *listing {
	caller := mcp.AskingFor(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.listed[caller.Scope]; l != nil && !l.stale() {
		return l
	}
	if s.listed == nil || len(s.listed) >= maxScopes {
		s.listed = map[string]*listing{}
	}
	l := &listing{began: time.Now(), done: make(chan struct{})}
	s.listed[caller.Scope] = l
	s.host.spawn(func() {
		if err := s.fill(mcp.For(s.host.ctx, caller), l); err != nil {
			l.err = s.blame(err)
		}
		l.ended = time.Now()
		close(l.done)
	})
	return l
}

func (s *server) blame(err error) error { return fmt.Errorf("MCP server %q: %w", s.Name, err) }

func (s *server) fill(ctx context.Context, l *listing) (err error) {
	if l.client, err = s.host.pool.Client(ctx, s.Name); err != nil {
		return err
	}
	listed, err := l.client.ListTools(ctx)
	if err != nil {
		return err
	}
	l.tools = s.bind(listed, l.client)
	l.scope = jsonrpc.Encode(s.scopeOf(l.tools))
	return nil
}

// knownTools returns the tools of the last listing, and begins none.
func (s *server) knownTools(ctx context.Context) []*tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.listed[mcp.AskingFor(ctx).Scope]; l != nil && l.finished() {
		return l.tools
	}
	return nil
}

// listSoon waits for a listing, but not past limit, nor for long on a server that seems to hang.
func (s *server) listSoon(ctx context.Context, limit time.Duration) *listing {
	l := s.list(ctx)
	if !l.finished() {
		select {
		case <-l.done:
		case <-ctx.Done():
		case <-time.After(min(limit, s.host.limits.Timeout()/2-time.Since(l.began))):
		}
	}
	if !l.finished() {
		return &listing{err: s.blame(errStillStarting)}
	}
	return l
}

// survey starts every server, and yields the listing of each.
func (h *Host) survey(ctx context.Context) iter.Seq2[*server, *listing] {
	for _, s := range h.servers {
		s.list(ctx)
	}
	return func(yield func(*server, *listing) bool) {
		for _, s := range h.servers {
			if !yield(s, s.listSoon(ctx, h.limits.Timeout())) {
				return
			}
		}
	}
}

// startMentioned starts the servers that source names, side by side. The cell would start them in turn.
func (h *Host) startMentioned(ctx context.Context, source string) {
	for _, s := range h.servers {
		if strings.Contains(source, "MCP."+s.id+".") {
			s.list(ctx)
		}
	}
}

// lookup tells a cell what MCP.<id> holds. It leaves the cell half of its time.
func (h *Host) lookup(ctx context.Context, id string, deadline time.Time) jsonrpc.Raw {
	if s := h.server(id); s != nil {
		return s.listSoon(ctx, time.Until(deadline)/2).scope
	}
	return nil
}
