package main

import (
	"fmt"
	"log"
	"strings"
	"time"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/gateway"
	"ockit/lib/wire"
)

type dashboardCmd struct {
	Scopes  []string      `placeholder:"SCOPE" help:"Give the browser only these scopes, and operator.read. The default is all."`
	For     time.Duration `default:"24h" help:"How long the browser stays signed in."`
	SignOut bool          `help:"Make no link: sign every browser out, and withdraw the links that were not used."`

	Gateway clientFlags `embed:""`
}

func (*dashboardCmd) Help() string {
	return `The link works once, and does not hold the gateway's token.

Examples:

    oc-gateway dashboard
    xdg-open "$(oc-gateway dashboard)"
    oc-gateway dashboard --scopes operator.approvals --for 8h`
}

func (c *dashboardCmd) Run() error {
	if c.For < time.Second {
		return cli.Usagef("--for must be at least 1s")
	}
	r, err := c.Gateway.connect()
	if err != nil {
		return err
	}
	defer r.Close()
	if c.SignOut {
		var out gateway.SignedOut
		if err := r.ask("dashboard.revoke", struct{}{}, &out); err != nil {
			return err
		}
		log.Printf("browsers signed out: %d", out.Browsers)
		return nil
	}
	var link gateway.Link
	if err := r.ask("dashboard.link", gateway.LinkParams{Scopes: auth.Scopes(c.Scopes), StayMs: c.For.Milliseconds()}, &link); err != nil {
		return err
	}
	address := link.Origin
	if address == "" || c.Gateway.URL != "" {
		endpoint, _ := wire.ParseEndpoint(r.url, "") // we are connected to it
		address = strings.Replace(endpoint.URL, "ws", "http", 1)
	}
	log.Printf("open this link within %d minutes; it works once", link.ExpiresInMs/time.Minute.Milliseconds())
	// A browser sends no fragment, so the code reaches no log of a proxy.
	_, err = fmt.Println(cli.Printable(strings.TrimSuffix(address, "/") + "/#link=" + link.Code))
	return err
}
