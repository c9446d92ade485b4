// Package tools is the one path of every tool call, whichever door it came through: the policy, the hooks,
// the schema of the arguments, approval, the time limit and the result. Package kit supplies the tools.
package tools

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

const (
	// DefaultTimeout is the time limit of a tool that names none. It is OpenClaw's for memory_search.
	DefaultTimeout = 30 * time.Second
	// listPatience is how long a listing waits for a source that is starting.
	listPatience = 10 * time.Second
)

// Tool is something that can be called.
type Tool struct {
	mcp.Tool
	// Groups are the other names by which a policy allows or denies the tool. Bars are those that only deny it.
	Groups, Bars []string
	Timeout      time.Duration
	// Run gets arguments that have passed InputSchema, and returns soon after ctx ends.
	// A tool that ran and failed returns a Failure, not an error.
	Run func(ctx context.Context, args jsonrpc.Raw) (Result, error)
}

// Source is where some tools come from.
type Source struct {
	// Prefix comes before the name of each of its tools.
	Prefix string
	// Groups are those of each of its tools. With the prefix they let a policy rule a source out before it starts.
	Groups []string
	// Names, unless it is nil, has every name that List may give. No other call then needs to ask it.
	Names []string
	List  func(ctx context.Context) ([]*Tool, error)
}

// Fixed returns the source of tools that never change.
func Fixed(tools ...*Tool) Source {
	return Source{List: func(context.Context) ([]*Tool, error) { return tools, nil }}
}

// Set is the tools of some sources, under a policy. Of two with one name the first counts.
// It is safe for concurrent use.
type Set struct {
	Agent   string
	Policy  Policy
	Sources []Source
	// Gate may be nil. Latest must come with it, and returns the agent's tools under the configuration that is now in force.
	Gate   *Gate
	Latest func() *Set
}

// identity completes that of a context. A session's key is "agent:<id>:<name>", and may be given as the name.
func (s *Set) identity(ctx context.Context) Identity {
	id := IdentityOf(ctx)
	if id.AgentID = s.Agent; id.SessionKey != "" && !strings.HasPrefix(id.SessionKey, "agent:") {
		id.SessionKey = "agent:" + s.Agent + ":" + id.SessionKey
	}
	return id
}

// policy returns the Set's policy, as the caller's identity narrows it.
func (s *Set) policy(ctx context.Context) Policy {
	policy := slices.Clip(s.Policy)
	for _, only := range IdentityOf(ctx).Only {
		policy = append(policy, layer{allow: append([]string{}, lower(only)...)})
	}
	return policy
}

// List describes the tools that may be called. A source that fails or is slow is left out, and is in the error.
func (s *Set) List(ctx context.Context) (listed []mcp.Tool, err error) {
	ctx, cancel := context.WithTimeoutCause(WithIdentity(ctx, s.identity(ctx)), listPatience, errors.New("it is still starting"))
	defer cancel()
	policy := s.policy(ctx)
	found, failures := make([][]*Tool, len(s.Sources)), make([]error, len(s.Sources))
	var asking sync.WaitGroup
	for i, source := range s.Sources {
		if policy.reaches(source) {
			asking.Go(func() { found[i], failures[i] = source.List(ctx) })
		}
	}
	asking.Wait()
	taken := map[string]bool{}
	for i, source := range s.Sources {
		for _, t := range found[i] {
			described := t.Tool
			if described.Name = source.Prefix + t.Name; !taken[described.Name] && policy.allows(source, t) {
				listed, taken[described.Name] = append(listed, described), true
			}
		}
	}
	return listed, errors.Join(failures...)
}

// find starts no source but the one that may have the tool. To a caller, a denied tool does not exist.
func (s *Set) find(ctx context.Context, name string) (*Tool, error) {
	absent, policy := &Error{Type: NotFound, Message: "Tool not available: " + name}, s.policy(ctx)
	for _, source := range s.Sources {
		own, prefixed := strings.CutPrefix(name, source.Prefix)
		if !prefixed || source.Names != nil && !slices.Contains(source.Names, own) || !policy.reaches(source) {
			continue
		}
		tools, err := source.List(ctx)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(tools, func(t *Tool) bool { return t.Name == own }); i >= 0 && policy.allows(source, tools[i]) {
			return tools[i], nil
		} else if i >= 0 {
			return nil, Hint(absent, "the tool policy denies it: see tools.profile, tools.allow, tools.deny and gateway.tools.deny")
		}
	}
	return nil, absent
}

// Only returns the tools of one source under their own names. The policy still sees the full ones.
func (s *Set) Only(source Source) Caller {
	return part{s.Of(source), source.Prefix}
}

// Of returns the same Set with other sources.
func (s *Set) Of(sources ...Source) *Set {
	other := *s
	other.Sources = sources
	return &other
}

// Caller is a Set, or a part of one.
type Caller interface {
	List(ctx context.Context) ([]mcp.Tool, error)
	Call(ctx context.Context, name string, args jsonrpc.Raw) (Result, error)
}

type part struct {
	set    *Set
	prefix string
}

func (p part) List(ctx context.Context) ([]mcp.Tool, error) {
	listed, err := p.set.List(ctx)
	for i := range listed {
		listed[i].Name = strings.TrimPrefix(listed[i].Name, p.prefix)
	}
	return listed, err
}

func (p part) Call(ctx context.Context, name string, args jsonrpc.Raw) (Result, error) {
	return p.set.Call(ctx, p.prefix+name, args)
}
