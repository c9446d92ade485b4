package main

import (
	"os"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/mcp/mcptest"
)

func TestHeaderSources(t *testing.T) {
	t.Parallel()
	dir := clitest.Tree(t, clitest.Files{"token": "s3cret", "headers": "X-Other: 1\r\nAuthorization: Bearer s3cret\r\n"})
	w := serve(t, "--token-file", dir+"/token", "--", "fixture")
	for _, c := range []struct{ flag, value, want string }{
		{"--header", "Authorization: Bearer ${TOKEN}", "ok\n"},
		{"--header-file", dir + "/headers", "ok\n"},
		{"--header-command", `echo "Authorization: Bearer $TOKEN"`, "ok\n"},
		{"--header", "Authorization: Bearer ${NOT_SET}", "NOT_SET, which is not set"},
		{"--header", "Authorization: Bearer wrong", "HTTP 401"},
		{"--header", "X-Other: 1", "wants a token, or a log-in"},
		{"--header-file", dir + "/token", `--header-file: line 1 is not of the form "Name: value"`},
		{"--header-command", "exit 3", "--header-command: it exited (3)"},
	} {
		cmd := proxy("call", "echo", "text=ok", "--url", w.url, c.flag, c.value)
		cmd.Env = append(os.Environ(), "TOKEN=s3cret")
		out, err := cmd.CombinedOutput()
		contains(t, string(out), c.want)
		equal(t, err == nil, c.want == "ok\n")
	}
}

func TestConnectOutlivesItsSession(t *testing.T) {
	t.Parallel()
	w := serve(t, "--max-sessions", "2", "--", "fixture")
	c := stdio(t, "connect", w.url)
	equal(t, ask(c, mcptest.Call(1, "ask", `{"method":"roots/list"}`)), `{"jsonrpc":"2.0","id":0,"method":"roots/list"}`)
	equal(t, mcptest.Text(ask(c, `{"jsonrpc":"2.0","id":0,"result":{"roots":[]}}`)), `{"roots":[]}`)
	contains(t, ask(c, mcptest.Call(2, "exit", `{"n":3}`)), "server exited (3)")
	pids := mcptest.Pids(mcptest.Text(ask(c, mcptest.Call(3, "tree", "{}"))))

	// Its input ends with a call pending: it is answered, and then the session is ended.
	c.Send(mcptest.Call(4, "echo", `{"text":"last"}`))
	c.Stdin.Close()
	c.Expect(mcptest.Reply(4, "last"))
	equal(t, c.Wait().ExitStatus(), 0)
	waitGone(t, pids)
}
