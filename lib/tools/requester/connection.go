package requester

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/servers"
	"ockit/lib/tools"
)

// address is a resolver's answer.
type address struct {
	URL    string
	Header http.Header
}

func addressIn(answer jsonrpc.Raw) (to address, found bool) {
	to = address{strings.TrimSpace(jsonrpc.Text(jsonrpc.Get(answer, "url"))), http.Header{}}
	for name, value := range jsonrpc.Members(jsonrpc.Get(answer, "headers")) {
		if value.Kind() == '"' {
			to.Header.Set(name, jsonrpc.Text(value))
		}
	}
	return to, to.URL != ""
}

var digestKey = sync.OnceValue(rand.Text)

// digest tells whether an address has changed, and means nothing outside this process.
func (a address) digest() []byte {
	mac := hmac.New(sha256.New, []byte(digestKey()))
	mac.Write([]byte(a.URL + "\n"))
	_ = a.Header.Write(mac) // in order, and a hash takes all
	return mac.Sum(nil)
}

// minSecret keeps a header such as "X-Version: 2" from blotting out every 2.
const minSecret = 4

// redactor blots out the parts of the address that may be credentials.
func (a address) redactor() *strings.Replacer {
	secrets := []string{a.URL}
	for name := range a.Header {
		secrets = append(secrets, a.Header.Get(name))
		secrets = append(secrets, strings.Fields(a.Header.Get(name))...)
	}
	if u, err := url.Parse(a.URL); err == nil {
		password, _ := u.User.Password()
		secrets = append(secrets, password, u.RawQuery, u.Path)
		for _, values := range u.Query() {
			secrets = append(secrets, values...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			pairs = append(pairs, secret, "***")
		}
	}
	return strings.NewReplacer(pairs...)
}

// connection is one person's client. The methods that end it accept nil.
type connection struct {
	digest  []byte
	secrets *strings.Replacer
	stop    context.CancelFunc

	opened chan struct{} // closed once client and err are set
	client *mcp.Client
	err    error

	doubted  atomic.Bool
	lent     atomic.Int32
	replaced atomic.Bool
}

// connect returns at once. Its caller has a lease that is not retired, so Close is still waiting.
func (s *Server) connect(to address) *connection {
	ctx, stop := context.WithCancel(s.life)
	c := &connection{digest: to.digest(), secrets: to.redactor(), stop: stop, opened: make(chan struct{})}
	s.work.Go(func() {
		var server servers.Server
		if server, c.err = servers.Personal(s.entry, to.URL, to.Header); c.err == nil {
			c.client, c.err = mcp.Connect(ctx, server.Dialer(servers.Options{}), tools.Self())
		}
		if close(c.opened); c.err == nil {
			<-ctx.Done()
			_ = c.client.Close() // its text could name the address
		}
	})
	return c
}

func (c *connection) ready(ctx context.Context) (*mcp.Client, error) {
	select {
	case <-c.opened:
		return c.client, c.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *connection) broken() bool {
	select {
	case <-c.opened:
		return c.err != nil || c.client.Err() != nil
	default:
		return false
	}
}

// sound reports whether the connection can be used without asking the resolver.
func (c *connection) sound() bool { return !c.broken() && !c.doubted.Load() }

func (c *connection) reaches(to address) bool {
	return !c.broken() && hmac.Equal(c.digest, to.digest())
}

func (c *connection) lend() { c.lent.Add(1) }

func (c *connection) giveBack() {
	if c.lent.Add(-1) == 0 && c.replaced.Load() {
		c.stop()
	}
}

// end fails the calls under way.
func (c *connection) end() {
	if c != nil {
		c.stop()
	}
}

// endWhenFree lets the calls under way finish, unless they outlast another recheck.
func (c *connection) endWhenFree() {
	if c != nil {
		c.lend()
		c.replaced.Store(true)
		c.giveBack()
		time.AfterFunc(recheckEvery, c.stop)
	}
}

// refusalBody is what follows the status of a refusal. A server may quote a credential there, and be cut off within it.
var refusalBody = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)(HTTP \d{3}[^:]*):.*`) })

func (c *connection) redact(text string) string {
	return c.secrets.Replace(refusalBody().ReplaceAllString(text, "$1"))
}
