package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"ockit/lib/cli"
	"ockit/lib/interrupt"
	"ockit/lib/mcp"
	"ockit/lib/mcp/streamable"
)

const (
	tokenVariable = "OCKIT_MCP_TOKEN"
	headerLimit   = 30 * time.Second // to send a request's headers
	idleLimit     = 5 * time.Minute  // between two requests on a connection
	flushLimit    = 2 * time.Second  // to read the last responses, when we stop
)

type serveCmd struct {
	Listen      string        `placeholder:"ADDR" default:"127.0.0.1:8080" help:"Where to listen (127.0.0.1:8080). Port 0 picks one. Any address but loopback needs a token."`
	TokenFile   string        `placeholder:"FILE" help:"Require the bearer token in this file, in place of the one in OCKIT_MCP_TOKEN."`
	TLSCert     string        `placeholder:"FILE" and:"tls" help:"Serve HTTPS with this PEM certificate."`
	TLSKey      string        `placeholder:"FILE" and:"tls" help:"Its key."`
	AllowHost   []string      `placeholder:"NAME" help:"Accept this Host header too, as behind a reverse proxy. Repeatable."`
	AllowOrigin []string      `placeholder:"ORIGIN" help:"Let this web page call the server. Repeatable."`
	MaxSessions uint16        `placeholder:"N" help:"The most sessions at once, each with its own process (100)."`
	IdleTimeout time.Duration `placeholder:"TIME" help:"End a session that has been idle this long (30m)."`
}

func (c serveCmd) Run(root *commands) error {
	if c.IdleTimeout < 0 {
		return cli.Usagef("a timeout cannot be negative")
	}
	t, err := root.resolve(cli.IsTerminal(os.Stderr))
	if err == nil && !t.several {
		err = t.Servers[0].Check(t.Options) // now, and not at the first request
	}
	if err != nil {
		return err
	}
	access, err := c.access()
	if err != nil {
		return err
	}
	listener, err := c.listen()
	if err != nil {
		return err
	}
	endpoint := streamable.New(streamable.Options{
		Dial: mcp.Guard(t.dialer(), t.policy), MaxFrame: t.policy.MaxFrame, MaxSessions: int(c.MaxSessions), Idle: c.IdleTimeout,
	})
	routes := http.NewServeMux()
	routes.Handle("/mcp", access.Wrap(endpoint))
	routes.Handle("/mcp/{$}", access.Wrap(endpoint))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	server := &http.Server{Handler: routes, ReadHeaderTimeout: headerLimit, IdleTimeout: idleLimit}

	ctx, _ := interrupt.Hold()
	survivePipes()
	scheme := "http"
	if c.TLSCert != "" {
		scheme = "https"
	}
	log.Printf("listening on %s://%s/mcp", scheme, listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	err = errors.Join(err, endpoint.Close())
	ctx, cancel := context.WithTimeout(context.Background(), flushLimit)
	defer cancel()
	_ = server.Shutdown(ctx) // whoever is still connected is cut off by our exit
	return err
}

// address reads --listen, in which a bare port means loopback.
func (c serveCmd) address() string {
	if !strings.Contains(c.Listen, ":") {
		return "127.0.0.1:" + c.Listen
	}
	return c.Listen
}

func (c serveCmd) access() (a streamable.Access, err error) {
	token, given := os.LookupEnv(tokenVariable)
	if c.TokenFile != "" {
		if token, err = readSecret(c.TokenFile); err != nil {
			return a, fmt.Errorf("--token-file: %w", err)
		}
	}
	a = streamable.Access{Token: strings.TrimSpace(token), Hosts: c.AllowHost, Origins: c.AllowOrigin}
	if (given || c.TokenFile != "") && (a.Token == "" || strings.ContainsAny(a.Token, "\r\n")) {
		return a, fmt.Errorf("%s must hold one line, the token", cmp.Or(c.TokenFile, tokenVariable))
	}
	switch host, _, err := net.SplitHostPort(c.address()); {
	case err != nil:
		return a, cli.Usagef("--listen: %v", err)
	case streamable.IsLoopback(host):
	case a.Token == "":
		return a, cli.Usagef("--listen %s is open to other machines: set %s or --token-file", c.Listen, tokenVariable)
	case a.Hosts == nil:
		a.Hosts = []string{"*"} // its names are unknown, and a page that borrows one has no token
	}
	return a, nil
}

func (c serveCmd) listen() (net.Listener, error) {
	if c.TLSCert == "" {
		return net.Listen("tcp", c.address())
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return tls.Listen("tcp", c.address(), &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}})
}
