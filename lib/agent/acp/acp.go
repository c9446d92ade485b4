// Package acp answers through a program that speaks the Agent Client Protocol. A conversation keeps its
// program running between turns, until it has been idle for a while.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/agent/backend"
	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
)

const (
	// A program is stopped after idleLimit without a turn, or when more than maxIdle others have had one since.
	idleLimit = 5 * time.Minute
	maxIdle   = 4
)

// Agent is a configured program.
type Agent struct {
	Argv           []string
	Dir            string // "" is the workspace
	PermissionMode string
	pool           *Pool
}

// Pool is the programs that wait for their conversation's next turn. The zero value is ready, and safe for
// concurrent use.
type Pool struct {
	mu       sync.Mutex
	idle     []*process // the oldest first
	stopping sync.WaitGroup
}

// Agent returns the program of an id, from the keys that OpenClaw's plugin acpx reads.
func (p *Pool) Agent(cfg *config.Config, id, dir string) (*Agent, error) {
	var file struct {
		ACP struct {
			Enabled       *bool    `json:"enabled"`
			AllowedAgents []string `json:"allowedAgents"`
		} `json:"acp"`
		Plugins struct {
			Entries struct {
				ACPX struct {
					Config struct {
						PermissionMode string `json:"permissionMode"`
						Agents         map[string]struct {
							Command string   `json:"command"`
							Args    []string `json:"args"`
						} `json:"agents"`
					} `json:"config"`
				} `json:"acpx"`
			} `json:"entries"`
		} `json:"plugins"`
	}
	err := cfg.Decode(&file)
	keys := file.Plugins.Entries.ACPX.Config
	switch entry := keys.Agents[id]; {
	case err != nil:
		return nil, err
	case !*cmp.Or(file.ACP.Enabled, new(true)) || cfg.PluginOff("acpx"):
		return nil, errors.New("ACP agents are turned off, by acp.enabled or for the plugin acpx")
	case len(file.ACP.AllowedAgents) > 0 && !slices.Contains(file.ACP.AllowedAgents, id):
		return nil, errors.New("acp.allowedAgents does not name the agent")
	case !slices.Contains([]string{"", approveAll, approveReads, denyAll}, keys.PermissionMode):
		return nil, fmt.Errorf("the permissionMode %q is not one of %s, %s and %s", keys.PermissionMode, approveAll, approveReads, denyAll)
	case entry.Command == "":
		known := strings.Join(slices.Sorted(maps.Keys(keys.Agents)), ", ")
		return nil, fmt.Errorf("set plugins.entries.acpx.config.agents.%s.command (configured: %s)", id, cmp.Or(known, "none"))
	default:
		return &Agent{append([]string{entry.Command}, entry.Args...), dir, keys.PermissionMode, p}, nil
	}
}

// Traits implements [backend.Backend].
func (*Agent) Traits() backend.Traits { return backend.Traits{Surface: backend.ACP, Compacts: true} }

// Answer prompts the conversation's program, which it starts if need be.
func (agent *Agent) Answer(ctx context.Context, a *backend.Attempt) (answer session.Message, err error) {
	if a.Restricted {
		return answer, errors.New("this turn's tools are restricted, and ACP has no way to turn off an agent's own")
	}
	dir := cmp.Or(agent.Dir, a.Workspace)
	// A program has listed its tools once, so other tools need another program.
	recipe := jscompat.Hash(jsonrpc.Encode([]any{agent, dir, a.SessionID, a.Tools}))
	p := agent.pool.take(recipe, a.Binding)
	if p == nil {
		if p, err = start(ctx, agent, dir, a); err != nil {
			return answer, err
		}
		p.recipe = recipe
	}
	answer, err = p.prompt(ctx, a)
	agent.pool.put(p)
	return answer, err
}

// take returns the idle program that has a session, or nil.
func (p *Pool) take(recipe, sessionID string) (found *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.idle, func(one *process) bool { return one.recipe == recipe && one.sessionID == sessionID && one.alive() })
	if i >= 0 {
		found = p.idle[i]
		found.expiry.Stop()
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	return found
}

func (p *Pool) put(one *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, one)
	one.expiry = time.AfterFunc(idleLimit, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.retire(func(other *process) bool { return other == one })
	})
	oldest, crowded := p.idle[0], len(p.idle) > maxIdle
	p.retire(func(other *process) bool {
		return !other.alive() || crowded && other == oldest || other != one && other.sessionID == one.sessionID
	})
}

// retire stops the idle programs that picked chooses. The caller holds mu.
func (p *Pool) retire(picked func(*process) bool) {
	p.idle = slices.DeleteFunc(p.idle, func(one *process) bool {
		if !picked(one) {
			return false
		}
		one.expiry.Stop()
		p.stopping.Go(one.stop)
		return true
	})
}

// Close stops every program, and waits until they are gone. No turn may be under way.
func (p *Pool) Close() {
	p.mu.Lock()
	p.retire(func(*process) bool { return true })
	p.mu.Unlock()
	p.stopping.Wait()
}
