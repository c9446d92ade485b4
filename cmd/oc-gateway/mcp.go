package main

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/interrupt"
	"ockit/lib/mcp"
	"ockit/lib/tools/kit"
)

// kitFlags say which workspace and tools a command without a daemon has.
type kitFlags struct {
	Workspace string `placeholder:"DIR" help:"The workspace. The default is the configured one, or else the current folder."`
	Config    string `placeholder:"FILE" help:"The openclaw.json to read. By default, the one that OpenClaw would."`
	StateDir  string `placeholder:"DIR" help:"Where the index is kept. The default is $$XDG_STATE_HOME/ockit."`
}

// open gives --workspace to an agent. "" is the default one.
func (f kitFlags) open(agentID string) (*kit.Kit, error) {
	cfg, err := config.Load(f.Config)
	if err != nil {
		return nil, err
	}
	state, err := cli.StateDir(f.StateDir)
	if err != nil {
		return nil, err
	}
	return kit.New(cfg, kit.Options{Workspace: f.Workspace, WorkspaceOf: agentID, StateDir: state})
}

type mcpCmd struct{ kitFlags }

func (*mcpCmd) Help() string {
	return `An MCP client starts this command. It offers the workspace's memory and skills, the servers of mcp.servers, the tools of plugins, and Code Mode.

Example, for a client's configuration:

    {"mcpServers": {"notes": {"command": "oc-gateway", "args": ["mcp", "--workspace", "/srv/notes"]}}}`
}

func (c *mcpCmd) Run() error {
	// A client starts us without a shell, so nothing has expanded the "~" in its configuration.
	for _, path := range []*string{&c.Workspace, &c.Config, &c.StateDir} {
		if strings.HasPrefix(*path, "~") {
			*path = config.UserPath(*path)
		}
	}
	k, err := c.open("")
	if err != nil {
		return err
	}
	if err := k.LoadPlugins(); err != nil {
		return errors.Join(err, k.Close())
	}
	k.Plugins().Start()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a client that leaves lets us end our children
	ctx, _ := interrupt.Hold()
	return errors.Join(mcp.Relay(ctx, os.Stdin, os.Stdout, k.Dialer(), mcp.Policy{}), k.Close())
}
