package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/jsonrpc"
	"ockit/lib/wire"
	"ockit/lib/workspace"
)

// skillChanger serves ockit.skills, with which our own gateway installs and removes skills.
//
// The gateway first sends the archive, which may be empty, as file.create's content is sent. Then each
// "prepared" line of the worker goes to the gateway, and its decision comes back. The payload is the last line,
// or {"refused": REASON} if the request is at fault.
type skillChanger struct {
	workspaces []*workspace.Local
	stateDir   string
}

type changeParams struct {
	WorkspaceDir string `json:"workspaceDir"`
	workspace.Change
}

func (s skillChanger) change(ctx context.Context, p changeParams, stream *wire.Stream) (payload jsontext.Value, err error) {
	i := slices.IndexFunc(s.workspaces, func(w *workspace.Local) bool { return w.Dir == filepath.Clean(p.WorkspaceDir) })
	if i < 0 {
		return nil, fmt.Errorf("workspace %q does not belong to this node", p.WorkspaceDir)
	}
	if p.Archive, err = receiveArchive(ctx, stream); err != nil {
		return nil, err
	}
	access := workspace.LocalAccess{Local: s.workspaces[i], StateDir: s.stateDir}
	payload, err = access.Change(ctx, p.Change, func(prepared []byte) ([]byte, error) {
		if err := stream.Send(ctx, prepared); err != nil {
			return nil, err
		}
		return stream.Receive(ctx)
	})
	if errors.Is(err, workspace.ErrRefused) {
		return jsonrpc.Set(nil, jsonrpc.Quote(err.Error()), "refused"), nil
	}
	return payload, err
}

func receiveArchive(ctx context.Context, stream *wire.Stream) (archive []byte, err error) {
	for {
		part, err := stream.Receive(ctx)
		if err != nil || len(part) == 0 {
			return archive, err
		}
		if archive = append(archive, part...); len(archive) > workspace.MaxArchive {
			return nil, fmt.Errorf("the archive is over the limit of %d bytes", workspace.MaxArchive)
		}
		if err := stream.Send(ctx, []byte("ack")); err != nil {
			return nil, err
		}
	}
}
