package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"ockit/lib/cli"
	"ockit/lib/interrupt"
	"ockit/lib/mcp"
)

type relayCmd struct{ source }

func (c relayCmd) Run() error {
	t, err := c.resolve(true)
	if err != nil {
		return err
	}
	dial := t.dialer()
	if len(c.argv) > 0 {
		dial = t.Servers[0].Transport(t.Options) // the two sides negotiate as if we were not there
	}
	ctx, release := interrupt.Hold()
	defer release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-cli.StdoutClosed()
		cancel()
	}()
	survivePipes()
	return mcp.Relay(ctx, os.Stdin, os.Stdout, dial, t.policy)
}

// survivePipes turns SIGPIPE into an error from write, so that a closed stderr does not end a session.
// Ignoring the signal would do so too, but children would inherit that.
func survivePipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

type connectCmd struct {
	URL string `arg:"" help:"The server: Streamable HTTP or HTTP+SSE."`
	policyFlags
	remoteFlags
}

func (c connectCmd) Run() error {
	return relayCmd{source{URL: c.URL, policyFlags: c.policyFlags, remoteFlags: c.remoteFlags}}.Run()
}
