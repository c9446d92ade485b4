package node

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host/nodehost"
	"ockit/lib/safefs"
	"ockit/lib/wire"
	"ockit/lib/workspace"
)

// disconnectTimeout is the time that plugins have to let go of what a connection left behind.
const disconnectTimeout = 5 * time.Second

var errOffer = errors.New("what a plugin offers has changed")

// openPlugins loads the plugins that the operator has named, and no others.
func (n *node) openPlugins() error {
	if len(n.Plugins) == 0 {
		return nil
	}
	folders, err := realFolders("--plugin", n.Plugins)
	if err != nil {
		return err
	}
	if err := n.checkOutOfReach(folders); err != nil {
		return err
	}
	cfg := &config.Config{}
	if n.PluginConfig != "" {
		if cfg, err = config.Load(n.PluginConfig); err != nil {
			return fmt.Errorf("--plugin-config: %w", err)
		}
	}
	n.plugins, err = nodehost.Open(cfg, string(n.State), folders, append(n.declared(), workspace.ChangeCommand))
	return err
}

// checkOutOfReach refuses a plugin whose code or settings the Gateway could write.
func (n *node) checkOutOfReach(folders []string) error {
	if n.ReadOnly {
		return nil
	}
	guarded := folders
	if n.PluginConfig != "" {
		file, err := safefs.RealPath(n.PluginConfig)
		if err != nil {
			return fmt.Errorf("--plugin-config: %w", err)
		}
		guarded = append(slices.Clip(folders), file)
	}
	for _, path := range guarded {
		for _, dir := range n.Workspaces {
			if safefs.Within(dir, path) || safefs.Within(path, dir) {
				return cli.Hint(fmt.Errorf("the Gateway could change %s, and so run any program", path),
					"keep plugins and workspaces in separate folders, or pass --read-only")
			}
		}
	}
	return nil
}

// attendPlugins publishes the plugins' tools, and ends the session if they come to offer something else.
func (s *session) attendPlugins(ctx context.Context, end context.CancelCauseFunc) {
	for {
		if len(s.offer.Tools) > 0 {
			if err := s.conn.Call(ctx, "node.pluginTools.update", s.offer); err != nil && ctx.Err() == nil {
				log.Printf("the Gateway did not take the plugins' tools: %s", cli.Printable(err.Error()))
			}
		}
		select {
		case <-s.approved: // OpenClaw drops the tools of commands that were not yet approved
		case <-s.plugins.Changed():
			if !slices.Equal(s.plugins.Offer(ctx).Commands, s.offer.Commands) {
				end(errOffer)
			}
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// renewOffer follows the end of a connection.
func (n *node) renewOffer(ctx context.Context) {
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), disconnectTimeout)
	defer cancel()
	n.plugins.Disconnected(leaving)
	n.offer = n.plugins.Offer(ctx)
}

// declared returns the node's own commands, and then those of its plugins.
func (n *node) declared() []string {
	return append(slices.Sorted(maps.Keys(n.commands)), n.offer.Commands...)
}

// pluginCommand returns the command of a plugin for an invoke, or nil.
func (s *session) pluginCommand(r wire.InvokeRequest) command {
	if !slices.Contains(s.offer.Commands, r.Command) {
		return nil
	}
	return func(ctx context.Context, params string, _ *wire.Stream) (any, error) {
		return s.plugins.Invoke(ctx, nodehost.Invoke{Command: r.Command, Params: params, SessionKey: r.SessionKey, SendEvent: s.sendEvent})
	}
}

func (s *session) sendEvent(ctx context.Context, event string, payload jsonrpc.Raw) (jsonrpc.Raw, error) {
	return s.conn.Ask(ctx, "node.event", struct {
		Event   string `json:"event"`
		Payload string `json:"payloadJSON,omitzero"`
	}{event, string(payload)})
}
