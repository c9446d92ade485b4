package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"ockit/lib/cli"
	"ockit/lib/jscompat"
	"ockit/lib/node/files"
	"ockit/lib/node/workers"
	"ockit/lib/safefs"
	"ockit/lib/wire"
	"ockit/lib/workspace"
)

// command serves one invoke, and returns its payload.
type command func(ctx context.Context, params string, stream *wire.Stream) (any, error)

// commandsFor returns all that the node offers. A read-only node declares the writing commands too, and
// refuses them, so that changing the option needs no new approval. Installing skills does need one.
func (n *node) commandsFor(workspaces []*workspace.Local) (map[string]command, error) {
	f, err := n.fileService()
	if err == nil {
		err = n.checkReach(f, workspaces[0].Programs())
	}
	w := &workers.Service{Workspaces: workspaces, ReadOnly: n.ReadOnly, AllowInstall: n.AllowInstall}
	commands := map[string]command{
		"workspace.memory": typed(w.Memory),
		"workspace.skills": typed(w.Skills),
		"file.stat":        typed(f.Stat),
		"file.fetch":       typed(f.Fetch),
		"file.write":       typed(f.Write),
		"file.create":      typed(f.Create),
		"dir.list":         typed(f.List),
		"dir.fetch":        typed(f.FetchTree),
	}
	if n.AllowInstall {
		commands[workspace.ChangeCommand] = typed(skillChanger{workspaces, string(n.State)}.change)
	}
	return commands, err
}

func typed[P, R any](serve func(context.Context, P, *wire.Stream) (R, error)) command {
	return func(ctx context.Context, text string, stream *wire.Stream) (any, error) {
		var params P
		if err := jscompat.Parse([]byte(cmp.Or(text, "{}")), &params); err != nil {
			return nil, fmt.Errorf("invalid params: %w", err)
		}
		payload, err := serve(ctx, params, stream)
		if refusal, ok := errors.AsType[*files.Refusal](err); ok {
			return refusal, nil
		}
		return payload, err
	}
}

func (n *node) fileService() (s files.Service, err error) {
	s.ReadOnly = n.ReadOnly
	if s.Writable, err = safefs.Confine(n.Workspaces...); err == nil {
		s.Readable, err = safefs.Confine(slices.Concat(n.Workspaces, n.AllowRead)...)
	}
	return s, err
}

// checkReach refuses folders, such as a whole home, through which the Gateway could take the node's key
// or replace a program that the node runs.
func (n *node) checkReach(s files.Service, workers []string) error {
	if s.Readable.Check(string(n.State), safefs.Follow) == nil {
		return cli.Hint(fmt.Errorf("the Gateway could read this node's key in %s", n.State),
			"serve a smaller folder, or pass a --state-dir outside it")
	}
	self, err := os.Executable()
	if err != nil || n.ReadOnly {
		return err
	}
	for _, program := range append(workers, self) {
		if s.Writable.Check(program, safefs.Follow) == nil || s.Writable.Check(program, safefs.NoFollow) == nil {
			return cli.Hint(fmt.Errorf("the Gateway could replace %s, and so run any program", program),
				"serve a smaller folder, install ockit outside it, or pass --read-only")
		}
	}
	return nil
}
