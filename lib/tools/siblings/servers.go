package siblings

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools"
)

const (
	// nested is set for every server's command. One that is a gateway, perhaps on the very same configuration,
	// then starts no servers, which would go on without end.
	nested = "OCKIT_UNDER_GATEWAY"
	// maxPrefix is OpenClaw's limit on the part of a tool's name that names its server.
	maxPrefix = 30
	// callLimit backs up the proxy's own limit, which is the entry's requestTimeoutMs and restarts with progress.
	callLimit = 24 * time.Hour
)

// Entry is an enabled entry of mcp.servers.
type Entry struct {
	Name   string
	Prefix string
	JSON   jsonrpc.Raw
}

// Entries returns the enabled servers of a configuration, in the order of their names.
// The servers of plugins join them, unless the configuration has the name.
func Entries(cfg *config.Config, ofPlugins map[string]jsonrpc.Raw) (entries []Entry, err error) {
	var keys struct {
		MCP struct {
			Servers map[string]map[string]jsonrpc.Raw `json:"servers"`
		} `json:"mcp"`
	}
	if err := cfg.Decode(&keys); err != nil || os.Getenv(nested) != "" {
		return nil, err
	}
	servers := map[string]map[string]jsonrpc.Raw{}
	for name, entry := range ofPlugins {
		servers[name] = maps.Collect(jsonrpc.Members(entry))
	}
	maps.Copy(servers, keys.MCP.Servers)
	taken := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		if entry := servers[name]; entry["enabled"].Kind() != 'f' && entry["disabled"].Kind() != 't' {
			entries = append(entries, Entry{name, prefix(name, taken), protect(cfg, jsonrpc.Encode(entry))})
		}
	}
	return entries, nil
}

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[A-Z_][A-Z0-9_]*\}`) })

// protect keeps the proxy from expanding a ${VAR} that the user escaped. One that is left for want of
// a value stays open, so that the proxy names it in an error.
func protect(cfg *config.Config, entry jsonrpc.Raw) jsonrpc.Raw {
	return reference().ReplaceAllFunc(entry, func(ref []byte) []byte {
		if cfg.Getenv(strings.Trim(string(ref), "${}")) == "" {
			return ref
		}
		return append([]byte("$"), ref...)
	})
}

// prefix follows OpenClaw's rule, because policies spell it.
func prefix(name string, taken map[string]bool) string {
	letter := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
	base := strings.Map(func(r rune) rune {
		if letter(r) || '0' <= r && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, strings.TrimSpace(name))
	if base == "" || !letter(rune(base[0])) {
		base = "mcp-" + base
	}
	for n, suffix := 2, ""; ; n, suffix = n+1, "-"+strconv.Itoa(n) {
		if safe := base[:min(len(base), maxPrefix-len(suffix))] + suffix; !taken[strings.ToLower(safe)] {
			taken[strings.ToLower(safe)] = true
			return safe + "__"
		}
	}
}

// Server is one MCP server, behind an oc-mcp-proxy of its own. It is safe for concurrent use.
type Server struct {
	*child
	Entry
	listed   atomic.Pointer[listing]
	revision atomic.Int64
	missed   atomic.Bool // a listing has had to leave the server out
}

type listing struct {
	client   *mcp.Client
	revision int64
	tools    []*tools.Tool
}

// NewServer returns a server that is not started. It calls changed when its tools have.
func NewServer(e Entry, stateDir string, changed func()) *Server {
	s := &Server{child: newChild(stateDir, "oc-mcp-proxy"), Entry: e}
	s.configure = func(context.Context) (jsonrpc.Raw, error) {
		return jsonrpc.Set(nil, jsonrpc.Set(e.JSON, jsonrpc.Quote("1"), "env", nested), "mcp", "servers", e.Name), nil
	}
	s.notify = func(m *jsonrpc.Message) {
		if m.Method == tools.ListChanged {
			s.revision.Add(1)
			changed()
		}
	}
	s.started = func() {
		if s.missed.Swap(false) {
			changed()
		}
	}
	return s
}

// Source returns the server's tools.
func (s *Server) Source() tools.Source {
	return tools.Source{Prefix: s.Prefix, Groups: []string{"bundle-mcp", "group:plugins"}, List: s.list}
}

func (s *Server) list(ctx context.Context) ([]*tools.Tool, error) {
	client, err := s.connect(ctx)
	if err != nil {
		s.missed.Store(true)
		return nil, s.blame(err)
	}
	l := &listing{client: client, revision: s.revision.Load()}
	if last := s.listed.Load(); last != nil && last.client == client && last.revision == l.revision {
		return last.tools, nil
	}
	described, err := client.ListTools(ctx)
	if err != nil {
		return nil, s.blame(err)
	}
	for _, d := range described {
		l.tools = append(l.tools, &tools.Tool{Tool: d, Timeout: callLimit, Run: func(ctx context.Context, args jsonrpc.Raw) (tools.Result, error) {
			result, err := client.CallTool(ctx, d.Name, args)
			if err == nil {
				return tools.Result(result), nil
			} else if exited(err) {
				client.Closed(err) // the proxy is about to follow, and the next call must not find it
			}
			return nil, s.blame(err)
		}})
	}
	s.listed.Store(l)
	return l.tools, nil
}

// blame keeps what a dying server printed, which may hold its secrets, for the operator.
func (s *Server) blame(err error) error {
	if exited(err) {
		return tools.Hint(&tools.Error{Type: tools.Unavailable, Message: fmt.Sprintf("MCP server %q has ended", s.Name)},
			fmt.Sprintf("check mcp.servers.%s: %v", s.Name, err))
	}
	err = fmt.Errorf("MCP server %q: %w", s.Name, err)
	if e, ok := errors.AsType[*jsonrpc.Error](err); ok && e.Code == mcp.CodeUnavailable && strings.Contains(e.Message, " timed out after ") {
		return &tools.Error{Type: tools.Timeout, Message: err.Error()}
	}
	return err
}

// exited reports the end of the proxy, or its word that the server has ended.
func exited(err error) bool {
	_, proxy := errors.AsType[*mcp.ExitError](err)
	return proxy || strings.HasPrefix(err.Error(), "server exited")
}
