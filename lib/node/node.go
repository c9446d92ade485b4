// Package node is the node host: it pairs with an OpenClaw Gateway, stays connected, and serves the
// Gateway's invokes on some workspaces. It trusts the Gateway with those folders and nothing else.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/plugin/host/nodehost"
	"ockit/lib/safefs"
	"ockit/lib/wire"
	"ockit/lib/workspace"
)

// Config describes a node.
type Config struct {
	// URL is the Gateway's. Without it, that of SetupCode counts, and then the one Gateway that State knows.
	URL string
	// Fingerprint pins the Gateway's certificate. It is remembered with the pairing.
	Fingerprint string
	// SetupCode, Token and Password are ways to be admitted. None is needed once the node is paired.
	SetupCode, Token, Password string

	State auth.State
	Name  string // shown by the Gateway

	Workspaces   []string
	AllowRead    []string // other folders that may be read
	ReadOnly     bool
	AllowInstall bool

	Plugins      []string // the folders of those whose node-host commands it serves
	PluginConfig string   // an openclaw.json with their settings

	Verbose bool // log every invoke, not only those that fail
}

// node is a Config made ready. Its folders are real paths.
type node struct {
	Config
	device   auth.Device
	gateway  wire.Endpoint
	pairing  *auth.Pairing
	setup    auth.Setup
	refused  []wire.Auth // not shown again while we wait for approval: a Gateway locks out those who keep guessing
	commands map[string]command
	plugins  *nodehost.Plugins // nil without any
	offer    nodehost.Offer    // as last declared
	guide    guide
}

// Run serves until ctx ends, and then returns nil once every worker is gone. It outlasts any outage of the
// Gateway. An error is something that only the user can put right.
func Run(ctx context.Context, config Config) error {
	n := &node{Config: config}
	if err := n.findGateway(); err != nil {
		return err
	}
	workspaces, err := n.openWorkspaces()
	if err != nil {
		return err
	}
	defer func() {
		for _, w := range workspaces {
			w.Close()
		}
	}()
	if n.commands, err = n.commandsFor(workspaces); err != nil {
		return err
	}
	if err := n.openState(); err != nil {
		return err
	}
	defer n.pairing.Close()
	if err := n.openPlugins(); err != nil {
		return err
	}
	defer n.plugins.Close()
	n.offer = n.plugins.Offer(ctx)
	n.guide = guide{config: n.gatewayConfig()}
	log.Printf("node id %s", n.device.ID())
	if err = n.redeemSetup(ctx); err == nil {
		err = n.stayConnected(ctx)
	}
	if ctx.Err() != nil {
		return nil // being stopped is no failure
	}
	return err
}

func (n *node) findGateway() (err error) {
	if n.SetupCode != "" {
		if n.setup, err = auth.ParseSetup(n.SetupCode); err != nil {
			return cli.Usagef("--pair: %w", err)
		}
	}
	url := cmp.Or(n.URL, n.setup.URL)
	if url == "" {
		known, err := n.State.Gateways()
		if err != nil {
			return err
		}
		if len(known) != 1 {
			return cli.Usagef("expected --url or --pair, since this node is paired with %s", cli.Count(len(known), "Gateway"))
		}
		url = known[0]
	}
	n.gateway, err = wire.ParseEndpoint(url, cmp.Or(n.Fingerprint, n.setup.Fingerprint))
	if errors.Is(err, wire.ErrPlaintext) {
		return explain(err)
	} else if err != nil {
		return cli.Usagef("%w", err)
	}
	return nil
}

func (n *node) openWorkspaces() (workspaces []*workspace.Local, err error) {
	if len(n.Workspaces) == 0 {
		return nil, cli.Usagef("expected a --workspace")
	}
	if n.Workspaces, err = realFolders("--workspace", n.Workspaces); err != nil {
		return nil, err
	}
	if n.AllowRead, err = realFolders("--allow-read", n.AllowRead); err != nil {
		return nil, err
	}
	for _, dir := range n.Workspaces {
		w, err := workspace.Open(dir, n.AllowRead)
		if err != nil {
			return nil, err
		}
		workspaces = append(workspaces, w)
	}
	return workspaces, nil
}

func realFolders(flag string, paths []string) (folders []string, err error) {
	for _, given := range paths {
		path, err := safefs.RealPath(given)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		if info, err := safefs.Stat(path); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s: %s is not a folder", flag, given)
		}
		if !slices.Contains(folders, path) {
			folders = append(folders, path)
		}
	}
	return folders, nil
}

func (n *node) openState() (err error) {
	if n.device, err = n.State.Device(); err != nil {
		return err
	}
	if n.pairing, err = n.State.OpenPairing(n.gateway.URL); errors.Is(err, auth.ErrInUse) {
		return cli.Hint(err, "repeat --workspace in one node, or give each node its own --state-dir")
	} else if err == nil && n.gateway.Fingerprint == "" {
		n.gateway.Fingerprint = n.pairing.Fingerprint
	}
	return err
}

// redeemSetup lets a service restart with the command that paired it, though the code is spent by then.
func (n *node) redeemSetup(ctx context.Context) (err error) {
	n.setup.BootstrapToken, err = n.setup.Redeem(ctx, n.gateway)
	if err != nil && n.pairing.DeviceToken == "" {
		return explain(err)
	}
	return nil
}
