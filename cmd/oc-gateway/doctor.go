package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/gateway"
	"ockit/lib/plugin/host"
	"ockit/lib/tools/kit"
	"ockit/lib/workspace"
)

type doctorCmd struct {
	Workspace string      `placeholder:"DIR" help:"The workspace, as for serve."`
	JSON      bool        `help:"Print a JSON array."`
	Gateway   clientFlags `embed:""`
}

func (*doctorCmd) Help() string {
	return `Checks the configuration, the state folder, the other programs of the kit, and the running gateway with its plugins.
It lists the keys that have no effect. It changes nothing, and exits 1 if a check fails.

Examples:

    oc-gateway doctor --config openclaw.json`
}

// finding is the outcome of one check.
type finding struct {
	Status string `json:"status"` // "ok", "note" or "fail"
	Check  string `json:"check"`
	Detail string `json:"detail"`
}

func found(check, detail string, err error) finding {
	if err != nil {
		return finding{"fail", check, err.Error()}
	}
	return finding{"ok", check, detail}
}

func (c *doctorCmd) Run() (err error) {
	findings := append(c.checkConfig(), c.checkState())
	for _, name := range []string{"oc-memory-worker", "oc-skills-worker", "oc-mcp-proxy", "oc-codemode"} {
		path, err := workspace.Sibling(name)
		findings = append(findings, found(name, path, err))
	}
	findings = append(findings, c.checkGateway()...)
	if c.JSON {
		err = printJSON(findings, true)
	} else {
		err = printFindings(findings)
	}
	if err == nil && slices.ContainsFunc(findings, func(f finding) bool { return f.Status == "fail" }) {
		return cli.Status(cli.ExitFailure)
	}
	return err
}

// checkConfig takes the steps of a start, short of listening.
func (c *doctorCmd) checkConfig() []finding {
	cfg, err := config.Load(c.Gateway.Config)
	if err != nil {
		return []finding{found("configuration", "", err)}
	}
	findings := []finding{
		found("configuration", cmp.Or(cfg.Path, "none, so the defaults apply"), gateway.Check(cfg)),
		found("workspace and tools", "ready to start", c.checkKit(cfg)),
	}
	for _, key := range gateway.UnusedKeys(cfg) {
		findings = append(findings, finding{"note", "unused key", key})
	}
	return findings
}

func (c *doctorCmd) checkKit(cfg *config.Config) error {
	state, err := cli.StateDir(c.Gateway.StateDir)
	if err != nil {
		return err
	}
	k, err := kit.New(cfg, kit.Options{Workspace: c.Workspace, StateDir: state})
	if err != nil {
		return err
	}
	return k.Close()
}

// checkState asks whether the state folder can be written, or else made.
func (c *doctorCmd) checkState() finding {
	state, err := cli.StateDir(c.Gateway.StateDir)
	if err != nil {
		return found("state folder", "", err)
	}
	dir := state
	for {
		err = unix.Access(dir+"/.", unix.W_OK)
		if err == nil {
			return found("state folder", state, nil)
		} else if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return found("state folder", "", fmt.Errorf("cannot write %s: %w", state, err))
		}
		dir = filepath.Dir(dir)
	}
}

func (c *doctorCmd) checkGateway() []finding {
	r, err := c.Gateway.connect()
	if errors.Is(err, syscall.ECONNREFUSED) && c.Gateway.URL == "" {
		return []finding{{"note", "gateway", "not running"}}
	} else if err != nil {
		return []finding{found("gateway", "", err)}
	}
	defer r.Close()
	return append([]finding{checkNodes(r)}, checkPlugins(r)...)
}

// checkPlugins returns those that the gateway has failed to load.
func checkPlugins(r *operator) (findings []finding) {
	var list gateway.PluginList
	if r.ask("plugins.status", struct{}{}, &list) != nil {
		return nil // OpenClaw's Gateway lacks the method, and checkNodes reports a broken connection
	}
	for _, s := range list.Plugins {
		if s.State == host.Failed {
			findings = append(findings, finding{"fail", "plugin " + s.ID, s.Error})
		}
	}
	return findings
}

func checkNodes(r *operator) finding {
	var list gateway.NodeList
	err := r.ask("node.list", struct{}{}, &list)
	connected := 0
	for _, n := range list.Nodes {
		if n.Connected {
			connected++
		}
	}
	return found("gateway", fmt.Sprintf("%s, version %s, %d of %s connected", r.url, r.Hello.Server.Version, connected, cli.Count(len(list.Nodes), "node")), err)
}

func printFindings(findings []finding) error {
	colors := map[string]cli.Color{"ok": cli.Green, "note": cli.Yellow, "fail": cli.Red}
	var rows [][]cli.Cell
	for _, f := range findings {
		rows = append(rows, []cli.Cell{{Text: f.Status, Color: colors[f.Status]}, {Text: f.Check}, {Text: f.Detail}})
	}
	out := cli.Stdout()
	out.Table([]string{"STATUS", "CHECK", "DETAIL"}, rows)
	return out.Flush()
}
