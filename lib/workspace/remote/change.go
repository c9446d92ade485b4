package remote

import (
	"context"
	"errors"
	"slices"

	"ockit/lib/jsonrpc"
	"ockit/lib/workspace"
)

// Change has the node install or remove a skill. Only our own node can, and only under --allow-install.
func (w *Workspace) Change(ctx context.Context, c workspace.Change, decide workspace.Decide) ([]byte, error) {
	if node, err := w.node(); err == nil && !slices.Contains(node.Commands, workspace.ChangeCommand) {
		return nil, workspace.Refuse("node %.12s cannot install or remove skills: that takes oc-gateway node --allow-install, "+
			"and its command %s approved and in gateway.nodes.commands.allow", w.NodeID, workspace.ChangeCommand)
	}
	paths := []string{"skills"}
	if slug := jsonrpc.Text(jsonrpc.Get(jsonrpc.Raw(c.Request), "slug")); slug != "" {
		paths = append(paths, "skills/"+slug)
	}
	if _, err := w.admit(workspace.ChangeCommand, touched{paths, true}); err != nil {
		return nil, err
	}
	params := jsonrpc.Set(jsonrpc.Encode(c), jsonrpc.Quote(w.root), "workspaceDir")
	reply, err := w.invoke(ctx, workspace.ChangeCommand, params, func(s Stream) error {
		if err := upload(ctx, s, c.Archive); err != nil {
			return err
		}
		return drain(ctx, s, func(prepared []byte) error {
			if decide == nil {
				return errors.New("the node asked for a decision where none is due")
			}
			decision, err := decide(prepared)
			if err != nil {
				return err
			}
			return s.Send(ctx, decision)
		})
	})
	if jsonrpc.Valid(reply) && jsonrpc.Get(reply, "refused") != nil {
		return nil, workspace.Refuse("%s", jsonrpc.Text(jsonrpc.Get(reply, "refused")))
	}
	return reply, err
}
