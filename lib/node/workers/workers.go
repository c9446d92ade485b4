// Package workers serves a node's workspace.memory and workspace.skills commands. It checks a request,
// has a confined worker answer it, and sends the reply through the invoke's duplex stream.
package workers

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"ockit/lib/safefs"
	"ockit/lib/wire"
	"ockit/lib/workspace"
)

var errLinked = errors.New("passes through a symbolic link")

// Service holds the workspaces and what the Gateway may do in them.
type Service struct {
	Workspaces   []*workspace.Local
	ReadOnly     bool
	AllowInstall bool

	policy atomic.Pointer[ReadPolicy] // the last that the Gateway sent
}

// Params is the params of both commands.
type Params struct {
	WorkspaceDir  string `json:"workspaceDir"`
	Request       string `json:"request"` // the worker's, as JSON text
	Watch         bool   `json:"watch"`
	MaxReplyBytes *int64 `json:"maxReplyBytes"`

	Operation  string      `json:"operation"` // skills only, as is the policy
	ReadPolicy *ReadPolicy `json:"resourceReadPolicy"`
}

// Done is the payload of both commands.
type Done struct {
	OK bool `json:"ok"`
}

func (s *Service) workspace(p Params) (*workspace.Local, error) {
	for _, w := range s.Workspaces {
		if w.Dir == filepath.Clean(p.WorkspaceDir) {
			return w, nil
		}
	}
	return nil, fmt.Errorf("workspace %q does not belong to this node: remoteRoot must be the real path of a --workspace", p.WorkspaceDir)
}

// answer waits for the Gateway's go-ahead, and sends it what produce returns.
func answer(ctx context.Context, p Params, stream *wire.Stream, produce func() ([]byte, error)) (Done, error) {
	if err := stream.Expect(ctx, "start"); err != nil {
		return Done{}, err
	}
	reply, err := produce()
	if err != nil {
		return Done{}, err
	}
	if p.MaxReplyBytes != nil && int64(len(reply)) > *p.MaxReplyBytes {
		return Done{}, fmt.Errorf("a reply of %d bytes is over the Gateway's maxBytes of %d", len(reply), *p.MaxReplyBytes)
	}
	return Done{true}, stream.Send(ctx, reply)
}

// watch relays a worker's change lines until the invoke is cancelled or the worker fails.
func watch(ctx context.Context, w *workspace.Local, kind workspace.Kind, p Params, stream *wire.Stream) error {
	if err := stream.Expect(ctx, "start"); err != nil {
		return err
	}
	return w.Watch(ctx, kind, p.Request, func(line []byte) error { return stream.Send(ctx, line) })
}

// checkPath admits a path that stays in the workspace's jail and passes through no link. The worker
// would hold the jail by itself. A link inside it, though, could lead to what the Gateway's policy denies.
func checkPath(w *workspace.Local, path string) error {
	if path == "" || strings.ContainsRune(path, 0) || slices.Contains(strings.Split(path, "/"), "..") {
		return fmt.Errorf(`path %q is empty, or holds a NUL or ".."`, path)
	}
	path = safefs.Join(w.Dir, path)
	switch resolved, err := safefs.Resolve(path); {
	case err != nil && w.Jail.Holds(path):
		return err
	case err != nil || !w.Jail.Holds(resolved):
		return fmt.Errorf("%s leads %w: see --allow-read", path, safefs.ErrOutside)
	case resolved != path:
		return fmt.Errorf("%s %w: its real path is %s", path, errLinked, resolved)
	}
	return nil
}
