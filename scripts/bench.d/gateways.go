package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"ockit/lib/auth"
	"ockit/lib/proc"
	"ockit/lib/wire"
)

// One gateway runs at a time, so all have the same address and token.
const (
	gatewayPort  = "18795"
	gatewayURL   = "http://127.0.0.1:" + gatewayPort
	gatewayToken = "bench"
	// gatewayPatience bounds a start, and the warming of an index.
	gatewayPatience = 5 * time.Minute
)

// ourGateway and realGateway both read HOME/.openclaw/openclaw.json, which names the workspace.
func ourGateway() []string { return []string{"oc-gateway", "serve", "--port", gatewayPort} }

func realGateway() []string {
	return node("openclaw/openclaw.mjs", "gateway", "run", "--port", gatewayPort)
}

// gatewayEnv is what either gateway, and each client of it, adds to our environment.
func gatewayEnv(home string) []string {
	return []string{"HOME=" + home, "OPENCLAW_GATEWAY_TOKEN=" + gatewayToken, "OPENCLAW_SKIP_CHANNELS=1", "OPENCLAW_SKIP_CRON=1"}
}

// gateway is a running gateway: ours, or the real one.
type gateway struct {
	pid   int
	ready time.Duration // from its start until /readyz said so
	ended <-chan struct{}
	web   *http.Client
}

// withGateway starts a gateway, runs work once it is ready, and stops it.
func withGateway(argv []string, home string, work func(*gateway) error) error {
	g := &gateway{web: &http.Client{Timeout: gatewayPatience, Transport: &http.Transport{MaxIdleConnsPerHost: loadCallers}}}
	began := time.Now()
	p, err := proc.Start(proc.Command{Argv: argv, Env: append(os.Environ(), gatewayEnv(home)...)})
	if err != nil {
		return err
	}
	defer p.Terminate() //nolint:errcheck // how it ends is not measured here
	defer p.Stdout.Close()
	defer g.web.CloseIdleConnections()
	go io.Copy(io.Discard, p.Stdout) //nolint:errcheck // the real Gateway logs there
	g.pid, g.ended = p.Pid, p.Done()
	err = g.await(func() error {
		_, err := g.request(http.MethodGet, "/readyz", "", `"ready":true`)
		return err
	})
	if g.ready = time.Since(began); err == nil {
		err = work(g)
	}
	if err != nil {
		return fmt.Errorf("%v: %w\n%s", argv, err, p.StderrTail())
	}
	return nil
}

// await repeats attempt until it succeeds. The pauses grow with the wait, so they add about 1% to it.
func (g *gateway) await(attempt func() error) error {
	for began := time.Now(); ; {
		err := attempt()
		if err == nil || time.Since(began) > gatewayPatience {
			return err
		}
		select {
		case <-time.After(time.Millisecond/4 + time.Since(began)/100):
		case <-g.ended:
			return fmt.Errorf("it has ended: %w", err)
		}
	}
}

// request returns the body of an answer, which must hold want. headers are pairs of name and value.
func (g *gateway) request(method, path, body, want string, headers ...string) ([]byte, error) {
	request, err := http.NewRequest(method, gatewayURL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + gatewayToken}, "Content-Type": {"application/json"}}
	for ; len(headers) > 1; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := g.web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !bytes.Contains(answer, []byte(want))) {
		err = fmt.Errorf("%s answered %s without %q: %.500s", path, response.Status, want, answer)
	}
	return answer, err
}

// tool calls a tool over HTTP. args is JSON.
func (g *gateway) tool(name, args, want string) ([]byte, error) {
	return g.request(http.MethodPost, "/tools/invoke", fmt.Sprintf(`{"tool":%q,"args":%s}`, name, args), want)
}

// operator connects as an admin. onEvent may be nil. The connection must be closed.
func (*gateway) operator(onEvent func(event string, payload []byte)) (*wire.Conn, error) {
	endpoint, err := wire.ParseEndpoint(gatewayURL, "")
	if err != nil {
		return nil, err
	}
	conn, err := wire.Dial(context.Background(), endpoint, func(wire.Challenge) wire.ConnectParams {
		return wire.ConnectParams{
			MinProtocol: wire.Protocol, MaxProtocol: wire.Protocol, Role: auth.RoleOperator, Scopes: []string{auth.ScopeAdmin},
			Client: wire.Client{ID: "cli", Mode: "cli", Version: "1", Platform: "linux"}, Auth: wire.Auth{Token: gatewayToken},
		}
	})
	if err != nil {
		return nil, err
	}
	if onEvent == nil {
		onEvent = func(string, []byte) {}
	}
	go conn.Listen(onEvent) //nolint:errcheck // a call reports the cause
	return conn, nil
}

// ask calls a method, whose payload must hold want.
func ask(conn *wire.Conn, method string, params any, want string) error {
	ctx, cancel := context.WithTimeout(context.Background(), gatewayPatience)
	defer cancel()
	payload, err := conn.Ask(ctx, method, params)
	if err == nil && !bytes.Contains(payload, []byte(want)) {
		err = errors.New("no " + want + " in the answer")
	}
	if err != nil {
		return fmt.Errorf("%s: %w: %.500s", method, err, payload)
	}
	return nil
}

// weighTree sums the resident memory of a process and all below it.
func weighTree(state string, root int) footprint {
	f := footprint{state: state}
	for _, pid := range descendants(root) {
		if rss := resident(pid); rss > 0 {
			f.rss, f.processes = f.rss+rss, f.processes+1
		}
	}
	return f
}

// medianOf times call as often as the budget allows. Each run gets its number.
func medianOf(call func(run int) error) (time.Duration, error) {
	var walls []time.Duration
	for begin := time.Now(); len(walls) < minRuns || len(walls) < maxRuns && time.Since(begin) < budget; {
		began := time.Now()
		if err := call(len(walls)); err != nil {
			return 0, err
		}
		walls = append(walls, time.Since(began))
	}
	return median(walls), nil
}
