package main

import (
	"errors"
	"log"
	"os"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/interrupt"
	"ockit/lib/jsonl"
	"ockit/lib/plugin/host/plugincli"
)

type commandsCmd struct {
	kitFlags
	JSON bool     `help:"Print the list as a JSON array."`
	Args []string `arg:"" optional:"" passthrough:"partial" help:"A plugin's command, and its arguments."`
}

func (*commandsCmd) Help() string {
	return `A plugin's command also runs without the word "commands", which is needed only for these flags.

Examples:

    oc-gateway commands
    oc-gateway wiki status
    oc-gateway commands --config other.json wiki status`
}

func (c *commandsCmd) Run() error {
	found, err := c.run()
	if err == nil && !found {
		return cli.Usagef("no plugin has the command %q", strings.Join(c.Args, " "))
	}
	return err
}

// pluginCommand is given the arguments that no built-in command takes.
func pluginCommand(args []string) (handled bool, err error) {
	if handled, err = (&commandsCmd{Args: args}).run(); err != nil && !handled {
		log.Printf("look for a plugin's command: %v", err)
	}
	return handled, err
}

// run runs the command that Args select, or lists those of the group that they name.
func (c *commandsCmd) run() (found bool, err error) {
	if cfg, err := config.Load(c.Config); err != nil || !hasPlugins(cfg) && len(c.Args) > 0 {
		return false, err
	}
	ctx, release := interrupt.Hold()
	defer release()
	k, err := c.open("")
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	if err := k.LoadPlugins(); err != nil {
		return false, err
	}
	all := plugincli.List(k.Plugins())
	if command, ok := plugincli.Find(all, c.Args); ok {
		return true, command.Run(ctx, c.Args, k.Workspace())
	}
	group := slices.DeleteFunc(slices.Clone(c.Args), func(arg string) bool { return arg == "--help" || arg == "-h" })
	if below := plugincli.Below(all, group); len(below) > 0 || len(group) == 0 {
		return true, c.list(below)
	}
	return false, nil
}

func hasPlugins(cfg *config.Config) bool {
	_, named := cfg.Lookup("plugins.load.paths.0")
	return named
}

func (c *commandsCmd) list(commands []plugincli.Command) error {
	if c.JSON {
		return jsonl.NewWriter(os.Stdout).Encode(commands)
	} else if len(commands) == 0 {
		log.Print("no plugin in plugins.load.paths has a command")
		return nil
	}
	var rows [][]cli.Cell
	for _, command := range commands {
		rows = append(rows, []cli.Cell{{Text: strings.Join(command.Path, " ")}, {Text: command.Plugin}, {Text: command.Description}})
	}
	return printTable([]string{"COMMAND", "PLUGIN", "DESCRIPTION"}, rows)
}
