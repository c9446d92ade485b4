// Package requester gives each requester a connection of their own to an MCP server, at the address and with
// the headers that a plugin resolves for them. There is no shared connection to fall back on.
//
// The connections are made in this process, so that no credential is ever written to a file or an argument.
package requester

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools"
)

const (
	// maxSessions is for how many sessions a server's tools are remembered. Another asks again.
	maxSessions = 256
	// callLimit backs up the entry's requestTimeoutMs, which restarts with progress.
	callLimit = 24 * time.Hour
)

// Resolver is one call of api.registerMcpServerConnectionResolver.
type Resolver struct {
	Plugin, Server string
	// Resolve gets {requesterSenderId, agentAccountId?, messageChannel?}, and returns {url, headers?} or nothing.
	// It returns soon after ctx ends.
	Resolve func(ctx context.Context, scope jsonrpc.Raw) (jsonrpc.Raw, error)
}

// Resolvers is the resolvers in force. The zero value has none, and is safe for concurrent use.
type Resolvers struct {
	byServer atomic.Pointer[map[string]*Resolver]
}

// Set replaces them all, so every connection is resolved again before its next use. Of two for one server the first counts.
func (r *Resolvers) Set(all []Resolver) {
	byServer := map[string]*Resolver{}
	for _, one := range all {
		if byServer[one.Server] == nil {
			byServer[one.Server] = &one
		}
	}
	r.byServer.Store(&byServer)
}

func (r *Resolvers) of(server string) *Resolver {
	if byServer := r.byServer.Load(); byServer != nil {
		return (*byServer)[server]
	}
	return nil
}

// Server is an entry of mcp.servers, for as long as it has a resolver. It is safe for concurrent use.
type Server struct {
	name      string
	entry     jsonrpc.Raw
	resolvers *Resolvers
	changed   func()

	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu     sync.Mutex
	leases map[person]*lease
	specs  map[session][]*tools.Tool
}

type session struct{ key, id string }

// NewServer connects to nothing. It calls changed when a session has learned of the tools.
func NewServer(name string, entry jsonrpc.Raw, resolvers *Resolvers, changed func()) *Server {
	s := &Server{name: name, entry: entry, resolvers: resolvers, changed: changed, leases: map[person]*lease{}, specs: map[session][]*tools.Tool{}}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close ends every connection, and waits until they are gone.
func (s *Server) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.work.Wait()
}

// Over returns the source of the same server without a resolver, with this one in its place while there is one.
// The names of the tools are the same either way.
func (s *Server) Over(static tools.Source) tools.Source {
	source := static
	source.List = func(ctx context.Context) ([]*tools.Tool, error) {
		if s.resolvers.of(s.name) == nil {
			return static.List(ctx)
		}
		return s.list(ctx)
	}
	return source
}

// list returns the tools that the session first saw, whoever asks now, so that its prompt stays the same.
// A session has none until one of its requesters has connected.
func (s *Server) list(ctx context.Context) ([]*tools.Tool, error) {
	id := tools.IdentityOf(ctx)
	in := session{id.SessionKey, id.SessionID}
	s.mu.Lock()
	known, listed := s.specs[in]
	s.mu.Unlock()
	if listed {
		return known, nil
	}
	var described []mcp.Tool
	err := s.use(ctx, func(client *mcp.Client) (err error) {
		described, err = client.ListTools(ctx)
		return err
	})
	if errors.Is(err, errNotConnected) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, d := range described {
		known = append(known, &tools.Tool{Tool: d, Timeout: callLimit, Run: func(ctx context.Context, args jsonrpc.Raw) (tools.Result, error) {
			return s.call(ctx, d.Name, args)
		}})
	}
	if in.key == "" { // callers without a session share nothing
		return known, nil
	}
	defer s.changed()
	return s.remember(in, known), nil
}

func (s *Server) remember(in session, listed []*tools.Tool) []*tools.Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first, ok := s.specs[in]; ok {
		return first
	}
	for other := range s.specs {
		if len(s.specs) < maxSessions {
			break
		}
		delete(s.specs, other)
	}
	s.specs[in] = listed
	return listed
}

// call finds the connection from the identity of this very call. A tool holds none.
func (s *Server) call(ctx context.Context, name string, args jsonrpc.Raw) (tools.Result, error) {
	var result jsonrpc.Raw
	err := s.use(ctx, func(client *mcp.Client) (err error) {
		result, err = client.CallTool(ctx, name, args)
		return err
	})
	if errors.Is(err, errNotConnected) {
		return nil, &tools.Error{Type: tools.Unavailable, Message: fmt.Sprintf("MCP server %q is not connected for this requester", s.name)}
	}
	return tools.Result(result), err
}
