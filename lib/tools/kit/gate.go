package kit

import (
	"context"

	"ockit/lib/hooks"
	"ockit/lib/tools"
	"ockit/lib/tools/approval"
	"ockit/lib/tools/requester"
	"ockit/lib/tools/siblings"
)

// Hooks returns the handlers in force, which outlast a reload.
func (k *Kit) Hooks() *hooks.Runner { return &k.gate.Hooks }

// Approvals returns the desk where calls wait for a person. It refuses them until it is attended.
func (k *Kit) Approvals() *approval.Desk { return &k.gate.Approvals }

// Recent returns the record of the last calls.
func (k *Kit) Recent() *tools.Recent { return &k.gate.Recent }

// SetResolvers makes the servers that they name requester-scoped, and every other static.
func (k *Kit) SetResolvers(all []requester.Resolver) {
	k.resolvers.Set(all)
	k.clients.Changed()
}

// sourceOf returns the tools of a server, whichever of the two it is at the time.
func (b *assembler) sourceOf(static *siblings.Server) tools.Source {
	k := b.Kit
	scoped, _ := keep(b, []any{"scoped", static.Entry}, func() (*requester.Server, error) {
		return requester.NewServer(static.Name, static.JSON, &k.resolvers, k.clients.Changed), nil
	})
	return scoped.Over(static.Source())
}

// Workspace returns the folder of the default agent.
func (k *Kit) Workspace() string { return k.now.Load().main.access.Root() }

// newSet returns an agent's tools, as yet with no policy and no source.
func (k *Kit) newSet(agentID string) *tools.Set {
	return &tools.Set{Agent: agentID, Gate: &k.gate, Latest: func() *tools.Set {
		if a := k.now.Load().agents[agentID]; a != nil {
			return a.tools
		}
		return k.newSet(agentID)
	}}
}

// asOwner is the identity of an MCP client, which has the gateway's token or has started the process.
func asOwner(context.Context) tools.Identity {
	return tools.Identity{Door: "mcp", Requester: tools.Requester{IsOwner: true}}
}
