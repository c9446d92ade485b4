package main

import (
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/gateway"
	"ockit/lib/interrupt"
	"ockit/lib/plugin/host"
)

type serveCmd struct {
	Workspace string `placeholder:"DIR" help:"The workspace. The default is the configuration's, or the current folder."`
	Config    string `placeholder:"FILE" help:"The openclaw.json to read. By default, the one that OpenClaw would."`
	StateDir  string `placeholder:"DIR" help:"Where the token, pairings and index are kept. The default is $$XDG_STATE_HOME/ockit."`

	Bind    string `group:"Listening" placeholder:"ADDR" help:"An IP address, \"loopback\" (the default) or \"lan\"."`
	Port    *int   `group:"Listening" placeholder:"PORT" help:"The default is 18789. 0 takes any free one."`
	TLSCert string `group:"Listening" and:"tls" placeholder:"FILE" help:"Serve TLS with this PEM certificate."`
	TLSKey  string `group:"Listening" and:"tls" placeholder:"FILE" help:"The certificate's key."`
}

func (*serveCmd) Help() string {
	return `One port carries OpenClaw's gateway protocol, POST /tools/invoke and MCP at /mcp. Each needs the token:
that of OPENCLAW_GATEWAY_TOKEN or the configuration, or else one that is generated.

Examples:

    oc-gateway serve --workspace ~/notes
    oc-gateway serve --bind lan --tls-cert cert.pem --tls-key key.pem`
}

func (c *serveCmd) Run() error {
	state, err := cli.StateDir(c.StateDir)
	if err != nil {
		return err
	}
	surviveLogReader()
	ctx, _ := interrupt.Hold()
	g, err := gateway.Open(gateway.Options{
		Workspace: c.Workspace, Config: c.Config, State: auth.State(state),
		Bind: c.Bind, Port: c.Port, TLSCert: c.TLSCert, TLSKey: c.TLSKey,
	})
	switch {
	case errors.Is(err, host.ErrInterrupted):
		return nil // like any other stop
	case errors.Is(err, auth.ErrServing):
		return cli.Hint(err, "stop it, or give this one its own --state-dir and --port")
	case errors.Is(err, syscall.EADDRINUSE):
		return cli.Hint(err, "choose another --port")
	case err != nil:
		return err
	}
	welcome(g)
	return g.Serve(ctx)
}

// surviveLogReader makes a log reader that has left an error to ignore, and not our death.
func surviveLogReader() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

const welcomeText = `listening on %[1]s
The token is in %[2]s.

    oc-gateway dashboard
    oc-gateway call health
    curl %[3]s/tools/invoke -H "Authorization: Bearer %[4]s" \
        -d '{"tool":"memory_search","args":{"query":"hello"}}'

For an MCP client:

    {"mcpServers": {"ockit": {"type": "http", "url": "%[3]s/mcp", "headers": {"Authorization": "Bearer TOKEN"}}}}

`

// welcome says how to get in. It never shows the token.
func welcome(g *gateway.Gateway) {
	from, token := g.SecretFrom(), "TOKEN"
	if g.Address.Generated {
		token = "$(cat '" + strings.ReplaceAll(from, "'", `'\''`) + "')"
	} else if strings.HasPrefix(from, "OPENCLAW_") {
		token = "$" + from
	}
	log.Printf(welcomeText, g.Address.URL, from, strings.Replace(g.Address.URL, "ws", "http", 1), token)
	if g.Address.Fingerprint != "" {
		log.Printf("the certificate's fingerprint is %s", g.Address.Fingerprint)
	}
	if !g.Bound.Addr().IsLoopback() {
		log.Print(exposure(g.Bound, g.Address.Fingerprint != ""))
	}
}

func exposure(bound netip.AddrPort, secure bool) string {
	text := fmt.Sprintf("other machines can connect to %s", bound)
	if !secure {
		text += ", and without --tls-cert their traffic and the token are not encrypted"
	}
	return text
}
