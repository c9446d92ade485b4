// Package servers turns the MCP servers that a user has named into connections.
//
//	list, err := servers.Load("mcp.json")
//	pool := servers.NewPool(list, servers.Options{}, mcp.Implementation{Name: "me", Version: "1"})
//	defer pool.Close()
//	client, err := pool.Client(ctx, "files") // started on first use
//	tools, err := client.ListTools(ctx)      // only those that its filter allows
//	result, err := client.CallTool(ctx, "read_file", jsonrpc.Raw(`{"path":"a.txt"}`))
package servers

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"ockit/lib/mcp"
	"ockit/lib/mcp/era"
	"ockit/lib/mcp/oauth"
	"ockit/lib/mcp/remote"
	"ockit/lib/proc"
)

// Server is a command to run, or a URL to reach.
type Server struct {
	Name string
	// Err says why the entry cannot be used. It is the error of Dial, so one bad entry spares the others.
	Err error

	Argv []string
	Env  []string // NAME=value, on top of Options.Env
	Dir  string

	URL    string
	SSE    bool
	Header http.Header
	OAuth  oauth.Options
	TLS    TLS

	Tools mcp.Filter
	// Startup and Timeout, if set, replace those of Options.Policy.
	Startup, Timeout time.Duration

	personal bool // see Personal
}

// TLS holds the settings for a private endpoint.
type TLS struct {
	SkipVerify        bool
	CertFile, KeyFile string
}

// Options applies to every server. The zero Options has the default limits, drops the servers' stderr
// and opens no browser.
type Options struct {
	// Policy has the limits. Each server has its own filter in place of the one here.
	Policy mcp.Policy
	// Env is what every command gets. Nil means mcp.BaseEnv.
	Env    []string
	Stderr io.Writer
	// Header loads more headers for every URL. It runs again after a 401.
	Header func(context.Context) (http.Header, error)
	// Browse and StateDir are those of oauth.Options.
	Browse   func(url string)
	StateDir string
}

// Policy returns that of the options with the server's own filter and times in it.
func (s Server) Policy(o Options) mcp.Policy {
	p, startup := o.Policy, mcp.DefaultStartup
	if s.URL != "" && o.Browse != nil {
		startup += oauth.LoginLimit
	}
	p.Tools, p.Startup, p.Timeout = s.Tools, cmp.Or(s.Startup, p.Startup, startup), cmp.Or(s.Timeout, p.Timeout, mcp.DefaultTimeout)
	return p
}

// Dialer returns a Dialer for clients of any era, with the server's policy in force.
func (s Server) Dialer(o Options) mcp.Dialer { return mcp.Guard(s.Bridged(o), s.Policy(o)) }

// Bridged returns a Dialer for clients of any era, with no guard.
func (s Server) Bridged(o Options) mcp.Dialer {
	if s.URL != "" {
		return era.Bridge(s.Transport(o))
	}
	return era.BridgeWithin(s.Transport(o), s.Policy(o).Startup/2) // the other half is for initialize
}

// Transport returns a Dialer that only carries messages.
func (s Server) Transport(o Options) mcp.Dialer {
	if s.Err != nil {
		return failing(s.Err)
	}
	if s.URL == "" {
		return mcp.Child{Command: s.command(o), MaxFrame: o.Policy.MaxFrame, Strict: o.Policy.Strict}.Dial
	}
	transport, err := s.roundTripper(o)
	if err != nil {
		return failing(err)
	}
	return remote.Endpoint{URL: s.URL, Transport: transport, MaxFrame: o.Policy.MaxFrame, SSE: s.SSE, Quiet: s.personal}.Dial
}

func (s Server) command(o Options) proc.Command {
	if o.Env == nil {
		o.Env = mcp.BaseEnv()
	}
	return proc.Command{Argv: s.Argv, Env: slices.Concat(o.Env, s.Env), Dir: s.Dir, Stderr: o.Stderr}
}

// Check returns the error that is certain to come from dialling, if any. It starts nothing.
func (s Server) Check(o Options) error {
	if s.Err != nil || s.URL != "" {
		return s.Err
	}
	return s.command(o).Check()
}

func failing(err error) mcp.Dialer { return func(mcp.Receiver) (mcp.Conn, error) { return nil, err } }

const (
	// maxIdle keeps enough connections for a client's parallel calls; net/http's default is two.
	maxIdle = 64
	// idleLimit is under the five seconds after which Node's and Python's servers close a connection.
	// A call sent just as they do could not be told from one that ran.
	idleLimit = 4 * time.Second
	dialLimit = 30 * time.Second
)

func (s Server) roundTripper(o Options) (http.RoundTripper, error) {
	direct := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: maxIdle,
		DialContext:         (&net.Dialer{Timeout: dialLimit}).DialContext,
		TLSHandshakeTimeout: dialLimit, IdleConnTimeout: idleLimit,
	}
	private := direct.Clone()
	private.TLSClientConfig = &tls.Config{InsecureSkipVerify: s.TLS.SkipVerify}
	if s.TLS.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(s.TLS.CertFile, cmp.Or(s.TLS.KeyFile, s.TLS.CertFile))
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		private.TLSClientConfig.Certificates = []tls.Certificate{certificate}
	}
	s.OAuth.Browse, s.OAuth.StateDir = o.Browse, o.StateDir
	var authorised http.RoundTripper = private
	if !s.personal {
		authorised = &oauth.Transport{Options: s.OAuth, URL: s.URL, Server: private, Direct: byHost{s.URL, private, direct}}
	}
	return &remote.HeaderTransport{Base: authorised, Load: func(ctx context.Context) (header http.Header, err error) {
		header = http.Header{}
		maps.Copy(header, s.Header)
		if o.Header != nil {
			var more http.Header
			more, err = o.Header(ctx)
			maps.Copy(header, more)
		}
		return header, err
	}}, nil
}

// byHost keeps a server's TLS settings to its own host, where its authorization server may live too.
type byHost struct {
	url          string
	same, others http.RoundTripper
}

func (b byHost) RoundTrip(request *http.Request) (*http.Response, error) {
	if u, err := remote.ParseURL(b.url); err == nil && u.Host == request.URL.Host {
		return b.same.RoundTrip(request)
	}
	return b.others.RoundTrip(request)
}
