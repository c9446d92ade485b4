package gateway_test

import (
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
)

func TestReloadKeepsTheLastGoodConfiguration(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, nil)
	contains(t, post(g), "200 ")
	g.Reconfigure(`{tools: {deny: ["memory_get"]}}`)
	contains(t, post(g), "404 ")

	kept := func(damage func()) {
		t.Helper()
		const notice = "keeping the last good configuration"
		before := strings.Count(g.Process.Stderr(), notice)
		damage()
		clitest.Eventually(t, "the fault is logged", func() bool { return strings.Count(g.Process.Stderr(), notice) > before })
		contains(t, post(g), "404 ")
	}
	for _, text := range []string{`{tools: {`, ``, `{tools: {deny: 7}}`, `{gateway: {auth: {token: "${UNSET}"}}}`, `{gateway: {roles: {}}}`} {
		kept(func() { g.Write(clitest.Files{"openclaw.json": text}) })
	}
	kept(func() { clitest.Must(t, os.Remove(g.Root+"/openclaw.json")) })

	g.Write(clitest.Files{"tools.json5": `{deny: ["exec"]}`})
	g.Reconfigure(`{tools: {$include: "./tools.json5"}}`)
	contains(t, post(g), "200 ")
	g.Write(clitest.Files{"tools.json5": `{deny: ["memory_get"]}`})
	clitest.Eventually(t, "the included file counts", func() bool { return strings.HasPrefix(post(g), "404 ") })
}

func TestNewTokenEndsWhatTheOldOneOpened(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, nil)
	operator, device := g.Operator(), newDevice(t)
	paired, err := dialAs(g, device, withToken(nodeLogin(g), connectNode(t, g, device)))
	clitest.Must(t, err)
	g.Reconfigure("{" + slowServer() + "}")
	outcome := hang(t, g, "slow__hang", `{}`)

	g.Reconfigure(`{gateway: {auth: {token: "new"}}, ` + slowServer() + "}")
	contains(t, operator.Ended(), "token has changed")
	if got := <-outcome; strings.HasPrefix(got, "200 ") || strings.HasPrefix(got, "0 ") {
		t.Errorf("the call under way came to %s", got)
	}
	contains(t, post(g), "401 ")
	contains(t, post(g, "Authorization", "Bearer new"), "200 ")
	contains(t, said(g.Run("call", "health")), `0 {"ok":true`)
	contains(t, paired.Must("health", `{}`), `"ok":true`)

	both := withToken(nodeLogin(g), paired)
	both.Auth.Token = g.Token // the old one
	_, err = dialAs(g, device, both)
	clitest.Must(t, err)
}

func TestBadStarts(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{gateway: `:                                                       "openclaw.json",
		`{gateway: {auth: {token: ""}}}`:                                   "gateway.auth.token is empty",
		`{gateway: {auth: {token: {source: "exec"}}}}`:                     `only to the source "env"`,
		`{gateway: {auth: {mode: "trusted-proxy"}}}`:                       "is not supported",
		`{gateway: {auth: {mode: "password"}}}`:                            "gateway.auth.password is empty",
		`{gateway: {auth: {tokn: "a"}}}`:                                   `unknown key "tokn"`,
		`{gateway: {auth: {rateLimit: {maxAttempts: 0}}}}`:                 "above zero",
		`{gateway: {nodes: {commands: {deny: "system.run"}}}}`:             "deny",
		`{gateway: {nodes: {denyCommands: []}}}`:                           "now spelled",
		`{agents: {defaults: {model: "a/b", heartbeat: {every: "soon"}}}}`: `"soon"`,
		`{gateway: {roles: {}}}`:                                           "cannot enforce",
		`{gateway: {tls: {enabled: true}}}`:                                "needs certPath",
		`{gateway: {bind: "tailnet"}}`:                                     `cannot bind "tailnet"`,
	} {
		g := gatewaytest.New(t, clitest.Files{"openclaw.json": text})
		contains(t, said(g.Run("serve")), "1 ", want)
		contains(t, said(g.Run("doctor")), "1 ", want)
	}
	g := gatewaytest.Start(t, nil)
	contains(t, said(g.Run("serve")), "1 ", "another gateway is using this state folder")
	contains(t, said(g.Run("serve", "--state-dir", "second", "--port", g.URL[strings.LastIndex(g.URL, ":")+1:])), "1 ", "choose another --port")
	contains(t, said(g.Run("serve", "--state-dir", "second", "--workspace", "typo")), "1 ", "typo")
	contains(t, said(g.Run("call", "health")), `0 {"ok":true`)
}
