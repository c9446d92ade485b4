package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"ockit/lib/agent"
	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/gateway"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
	"ockit/lib/tools/kit"
	"ockit/lib/workflow"
)

type pluginsCmd struct {
	List   pluginsListCmd   `cmd:"" default:"withargs" help:"Show each plugin's state, or all about one."`
	Reload pluginsReloadCmd `cmd:"" help:"Make the gateway load the plugins whose files have changed, or that have failed."`
}

func (*pluginsCmd) Help() string {
	return `It asks the running gateway. Without one it loads the plugins of plugins.load.paths itself, and starts no service.
It exits 1 if a plugin that it shows has failed.

Examples:

    oc-gateway plugins
    oc-gateway plugins memory-wiki
    oc-gateway plugins --json | jq -r '.[] | select(.state == "error") | .error'`
}

type pluginsListCmd struct {
	ID string `arg:"" optional:"" help:"List this plugin's registrations."`
	listFlags
}

func (c *pluginsListCmd) Run() error {
	list, err := askPlugins(c.Gateway, "plugins.status")
	if err != nil {
		return err
	}
	if c.ID != "" {
		if list = slices.DeleteFunc(list, func(s host.Status) bool { return !strings.EqualFold(s.ID, c.ID) }); len(list) == 0 {
			return cli.Hint(fmt.Errorf("there is no plugin %q", c.ID), `"oc-gateway plugins" lists them`)
		}
	}
	return showPlugins(list, c.JSON, c.ID != "")
}

// loadHere offers plugins what "oc-gateway agent" does without a gateway, since some use it as they register.
func loadHere(flags clientFlags, retry bool) ([]host.Status, error) {
	cfg, err := config.Load(flags.Config)
	if err != nil {
		return nil, err
	}
	state, err := cli.StateDir(flags.StateDir)
	if err != nil {
		return nil, err
	}
	k, err := kit.New(cfg, kit.Options{StateDir: state})
	if err != nil {
		return nil, err
	}
	log.SetOutput(io.Discard) // the listing has every problem
	defer log.SetOutput(os.Stderr)
	sessions := session.NewStore(state)
	defer sessions.Close()
	runner := agent.New(cfg, agent.Options{Kit: k, Sessions: sessions})
	flow := workflow.New(workflow.Options{Plugins: k.Plugins(), Hooks: k.Hooks(), Sessions: sessions, Runner: runner})
	if retry {
		k.Plugins().Retry()
	}
	err = k.LoadPlugins()
	runner.Close(0)
	flow.Close()
	err = errors.Join(err, k.Close())
	return k.Plugins().Status(), err
}

type pluginsReloadCmd struct{ listFlags }

func (c *pluginsReloadCmd) Run() error {
	list, err := askPlugins(c.Gateway, "plugins.reload")
	if err != nil {
		return err
	}
	return showPlugins(list, c.JSON, false)
}

func askPlugins(flags clientFlags, method string) ([]host.Status, error) {
	var list gateway.PluginList
	err := flags.use(func(r *operator) error { return r.ask(method, struct{}{}, &list) })
	if errors.Is(err, syscall.ECONNREFUSED) && flags.URL == "" {
		return loadHere(flags, method == "plugins.reload")
	}
	return list.Plugins, err
}

func showPlugins(list []host.Status, asJSON, inFull bool) (err error) {
	switch {
	case asJSON:
		err = printJSON(list, true)
	case len(list) == 0:
		log.Print("there are no plugins: name their folders in plugins.load.paths")
	default:
		err = printPlugins(list, inFull)
	}
	failed := slices.DeleteFunc(slices.Clone(list), func(s host.Status) bool { return s.State != host.Failed })
	if err == nil && len(failed) > 0 {
		err = fmt.Errorf("%s did not load", cli.Count(len(failed), "plugin"))
	}
	return err
}

func printPlugins(list []host.Status, inFull bool) error {
	colors := map[string]cli.Color{host.Running: cli.Green, host.Restarting: cli.Yellow, host.Failed: cli.Red, host.Disabled: cli.Dim}
	var rows [][]cli.Cell
	for _, s := range list {
		rows = append(rows, []cli.Cell{{Text: s.ID}, {Text: s.Version}, {Text: s.State, Color: colors[s.State]}, {Text: strconv.Itoa(len(s.Registrations))}})
	}
	out := cli.Stdout()
	out.Table([]string{"PLUGIN", "VERSION", "STATE", "REGISTRATIONS"}, rows)
	for _, s := range list {
		lines := pluginNotes(s)
		if inFull {
			lines = append(pluginDetails(s), lines...)
		}
		for _, line := range lines {
			fmt.Fprintln(out, cli.Printable(s.ID+": "+line))
		}
	}
	return out.Flush()
}

func pluginDetails(s host.Status) (lines []string) {
	for _, r := range s.Registrations {
		if !r.Consumed {
			r.Text += " (recorded only)"
		}
		lines = append(lines, r.Text)
	}
	for _, c := range s.Capabilities {
		lines = append(lines, "owns "+c.Kind+" "+strings.Join(c.IDs, ", "))
	}
	return lines
}

// pluginNotes returns what is wrong with a plugin, and what it offers in vain.
func pluginNotes(s host.Status) (lines []string) {
	if s.Error != "" {
		lines = append(lines, s.Error)
	}
	var idle []string
	for _, r := range s.Registrations {
		if !r.Consumed && !slices.Contains(idle, r.Method) {
			idle = append(idle, r.Method)
		}
	}
	if len(idle) > 0 {
		lines = append(lines, "nothing in oc-gateway consumes its "+strings.Join(idle, ", "))
	}
	return append(lines, s.Problems...)
}
