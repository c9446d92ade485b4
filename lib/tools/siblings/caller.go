package siblings

import (
	"context"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools"
)

// passport is a whole identity as JSON. It goes to oc-codemode with a cell and comes back with each of the
// cell's requests, out of the reach of the cell's code.
type passport struct {
	tools.Identity
	Only       [][]string `json:"only"`
	Unattended bool       `json:"unattended"`
}

// onBehalf returns a context whose exec or wait is made for the identity of ctx. A cell keeps the identity
// of its exec, and only a later call of the same session, requester and tools can wait for it.
func onBehalf(ctx context.Context) context.Context {
	id := tools.IdentityOf(ctx)
	whole := passport{id, id.Only, id.Unattended}
	lasting := whole
	lasting.RunID, lasting.ToolCallID, lasting.Unattended = "", "", false
	return mcp.For(ctx, mcp.Caller{Scope: jscompat.Hash(jsonrpc.Encode(lasting)), Identity: jsonrpc.Encode(whole)})
}

// InCell returns the tools as a CodeMode must offer them: each request is made as the caller of its cell.
// No other client may reach the result, since it could name any caller.
func InCell(offered tools.Caller) tools.Caller {
	return tools.As(offered, func(ctx context.Context) tools.Identity {
		var p passport
		if jscompat.Parse(mcp.CallerOf(ctx).Identity, &p) != nil {
			return tools.Identity{Door: "cell", Only: [][]string{nil}} // nobody, who may call nothing
		}
		id := p.Identity
		id.Door, id.ToolCallID, id.Only, id.Unattended = "cell", "", p.Only, p.Unattended
		return id
	})
}
