// Oc-inspect tells what OpenClaw will do with a plugin, without Node and without trusting the plugin.
package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"ockit/lib/cli"
	"ockit/lib/jscompat"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/inspect"
	"ockit/lib/plugin/inspect/guest"
	"ockit/lib/safefs"
	"ockit/lib/sandbox"
)

const name = "oc-inspect"

const description = `Tells what OpenClaw will do with a plugin, and what is wrong with it. The plugin runs in a sandbox.

Examples:

  oc-inspect ./my-plugin
  oc-inspect my-plugin-1.0.0.tgz --json | jq .tools
  oc-inspect plugins/ --strict --format sarif --output plugins.sarif
  oc-inspect --config ~/.openclaw/openclaw.json --openclaw ./next/node_modules/openclaw`

type commands struct {
	Inspect inspectCmd `cmd:"" default:"withargs" help:"Inspect plugins. This is the default command."`
}

type inspectCmd struct {
	Paths []string `arg:"" optional:"" name:"path" help:"A plugin's folder or npm tarball, a folder of those, or the id of an installed plugin. The default is the current folder, or with --config all that it has."`

	Mode     plugin.Mode `enum:"full,discovery,tool-discovery,setup-runtime,setup-only,cli-metadata" default:"full" help:"The registration mode: ${enum}. A Gateway uses full, and openclaw plugins inspect uses tool-discovery."`
	Config   string      `placeholder:"FILE" help:"Judge plugins as this openclaw.json loads them, together."`
	OpenClaw string      `name:"openclaw" placeholder:"DIR" help:"Check against this installed openclaw package."`

	Format string `enum:"text,json,sarif,junit" default:"text" help:"One of: ${enum}."`
	JSON   bool   `help:"The same as --format json: a line for each plugin."`
	Output string `short:"o" placeholder:"FILE" help:"Write the format to this file, and print the report."`
	Strict bool   `help:"Exit 1 on a warning or an undetermined result too."`

	Baseline      string `placeholder:"FILE" xor:"baseline" help:"Fail if registrations differ from this file."`
	WriteBaseline string `placeholder:"FILE" xor:"baseline" help:"Record the registrations in this file."`

	Timeout   time.Duration `default:"10s" help:"How long each plugin may take to load."`
	NoSandbox bool          `help:"Run plugins without the sandbox, on a system that lacks it. Only for code that you trust."`
}

func main() {
	sandbox.Main(guest.Serve)
	cli.Program{Name: name, Description: description, Commands: &commands{}}.Main()
}

func (c *inspectCmd) Validate() error {
	if c.Timeout <= 0 {
		return errors.New("--timeout must be more than 0")
	}
	if c.JSON && c.Format != "text" && c.Format != "json" {
		return errors.New("--json and --format " + c.Format + " cannot be used together")
	}
	if c.JSON {
		c.Format = "json"
	}
	if len(c.Paths) == 0 && c.Config == "" {
		c.Paths = []string{"."}
	}
	return nil
}

func (c *inspectCmd) Run() error {
	reports, err := c.inspect()
	if err != nil {
		return err
	}
	shorten(reports)
	if err := c.print(reports); err != nil {
		return err
	}
	for _, r := range reports {
		if r.Count(c.failing()...) > 0 {
			return cli.Status(cli.ExitFailure)
		}
	}
	return nil
}

func (c *inspectCmd) failing() []finding.Severity {
	if c.Strict {
		return []finding.Severity{finding.Error, finding.Warning, finding.Undetermined}
	}
	return []finding.Severity{finding.Error}
}

func (c *inspectCmd) inspect() ([]*inspect.Report, error) {
	opts := inspect.Options{Mode: c.Mode, Timeout: c.Timeout, ConfigFile: c.Config, OpenClaw: c.OpenClaw, Unconfined: c.NoSandbox}
	reports, err := inspect.Run(context.Background(), opts, c.Paths)
	switch {
	case errors.Is(err, sandbox.ErrUnavailable):
		return nil, cli.Hint(err, "--no-sandbox runs plugins without it")
	case err != nil:
		return nil, err
	case len(reports) == 0:
		return nil, errors.New("no plugin found: the configuration has none")
	case c.WriteBaseline != "":
		return reports, c.writeBaseline(reports)
	case c.Baseline != "":
		baseline, err := inspect.ReadBaseline(c.Baseline, c.Mode)
		if err != nil {
			return nil, cli.Hint(err, "--write-baseline makes one")
		}
		return baseline.Compare(c.Baseline, reports), nil
	}
	return reports, nil
}

func (c *inspectCmd) writeBaseline(reports []*inspect.Report) error {
	if _, err := inspect.ReadBaseline(c.WriteBaseline, c.Mode); errors.Is(err, inspect.ErrNewerBaseline) {
		return err
	}
	data, err := jscompat.Indented(inspect.NewBaseline(c.Mode, reports))
	if err != nil {
		return err
	}
	return writeFile(c.WriteBaseline, data)
}

// shorten makes the paths below the current folder relative, as editors and code-scanning services want them.
func shorten(reports []*inspect.Report) {
	here, err := safefs.RealPath(".")
	for _, r := range reports {
		for _, f := range r.Findings {
			if err == nil && safefs.Within(here, f.File) {
				f.File, _ = filepath.Rel(here, f.File)
			}
		}
	}
}

// writeFile replaces a regular file in one step. Anything else, such as /dev/stdout, is just written to.
func writeFile(path string, data []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o666)
	}
	path, err := safefs.Resolve(path)
	if err != nil {
		return err
	}
	dir, err := (*safefs.Jail)(nil).MkdirAll(filepath.Dir(path), safefs.Follow, 0o777)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.WriteFile(filepath.Base(path), bytes.NewReader(data), safefs.WriteOptions{Perm: 0o666})
}
