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

type relayCmd struct{}

func (relayCmd) Run(root *commands) error {
	t, err := root.resolve(true)
	if err != nil {
		return err
	}
	dial := t.dialer()
	if len(root.argv) > 0 {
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
}

func (c connectCmd) Run(root *commands) error {
	if root.URL != "" {
		return cli.Usagef("connect takes its URL once, without --url")
	}
	root.URL = c.URL
	return relayCmd{}.Run(root)
}
