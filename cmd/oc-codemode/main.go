// Oc-codemode runs model-written JavaScript against tools, in a sandbox.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"ockit/lib/cli"
	"ockit/lib/codemode"
	"ockit/lib/codemode/guest"
	"ockit/lib/codemode/plugin"
	"ockit/lib/sandbox"
)

const name = "oc-codemode"

const description = `Runs JavaScript against tools, in a sandbox.

Examples:

  oc-codemode run -e 'return 1 + 1'
  oc-codemode run --config mcp.json -e 'return await catalog.search("read a file")'
  oc-codemode run --tool 'lookup=./lookup.py' --input users.json report.ts
  oc-codemode serve --config mcp.json
  oc-codemode plugin ./oc-codemode-plugin`

type commands struct {
	Run      runCmd      `cmd:"" help:"Run one cell, and print its output and its value."`
	Serve    serveCmd    `cmd:"" help:"Be an MCP server on stdio, with exec and wait in front of other servers."`
	Executor executorCmd `cmd:"" help:"Run cells for another host, in JSON lines on stdio."`
	Plugin   pluginCmd   `cmd:"" help:"Write the plugin that makes this OpenClaw's quickjs executor."`
}

func main() {
	sandbox.Main(guest.Serve)
	// This process only passes messages on. With more threads, waking them would cost more than the work.
	runtime.GOMAXPROCS(1)
	cli.Program{Name: name, Description: description, Commands: &commands{}}.Main()
}

type sandboxFlag struct {
	NoSandbox bool `help:"Run cells without the sandbox, on a system that lacks it. Only for code that you trust."`
}

type executorCmd struct{ sandboxFlag }

func (c *executorCmd) Run() error {
	executor := codemode.NewExecutor(c.NoSandbox)
	err := withStdio(func(in io.Reader, out io.Writer) error {
		return plugin.Serve(context.Background(), executor, in, out)
	})
	return errors.Join(err, executor.Close())
}

type pluginCmd struct {
	Dir string `arg:"" help:"A new or empty folder, or the plugin's own."`
	sandboxFlag
}

func (c *pluginCmd) Run() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return err
	}
	command := []string{self, "executor"}
	if c.NoSandbox {
		command = append(command, "--no-sandbox")
	}
	if err := plugin.Write(dir, command, cli.Version); err != nil {
		return err
	}
	_, err = fmt.Fprintf(os.Stderr, `Wrote the plugin. To use it:

  openclaw plugins install %q --force --accept-capabilities
  openclaw plugins disable code-mode-quickjs
  openclaw config set tools.codeMode '{"enabled":true,"executor":"quickjs"}'
`, dir)
	return err
}
