package main

import (
	"errors"
	"io"
	"log"
	"os"

	"ockit/lib/codemode"
	"ockit/lib/codemode/host"
	"ockit/lib/interrupt"
	"ockit/lib/mcp"
	"ockit/lib/mcp/era"
)

type serveCmd struct{ hostFlags }

func (c *serveCmd) Run() error {
	opts, err := c.options()
	if err != nil {
		return err
	}
	opts.ServerOptions.Stderr = os.Stderr
	ctx, _ := interrupt.Hold()
	executor := codemode.NewExecutor(c.NoSandbox)
	h := host.New(executor, opts)
	if err = executor.Prepare(ctx, opts.Limits); err == nil {
		log.Printf("ready; isolation: %s", executor.Isolation())
		err = withStdio(func(in io.Reader, out io.Writer) error {
			return mcp.Relay(ctx, in, out, era.Bridge(h.MCPServer().Dial), mcp.Policy{})
		})
	}
	return errors.Join(err, executor.Close(), h.Close())
}
