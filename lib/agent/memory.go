package agent

import (
	"context"
	"strings"

	"ockit/lib/plugin/host/memory"
)

// describeMemory adds what plugins say of the agent's memory. It runs once, so every request of the turn has the same lines.
func (t *Turn) describeMemory(ctx context.Context) {
	setting, _ := t.Config.Lookup("memory.citations")
	citations, _ := setting.(string)
	scope := memory.Scope{AgentID: t.AgentID, SessionKey: t.Session.Key}
	t.AddSection(strings.TrimSpace(strings.Join(memory.Prompt(ctx, t.runner.opts.Kit.Plugins(), scope, t.callable(t.Tools), citations), "\n")))
}
