package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/mcp/mcptest"
)

func TestAnyMessagePassesBothWays(t *testing.T) {
	t.Parallel()
	c := clitest.Start(t, proxy("--", "cat"))
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"x/new","params":[1.0],"trace":"a"}`,
		`{"jsonrpc":"2.0","id":1,"result":7}` + "\r",
		`{"jsonrpc":"2.0","id":"never asked","error":{"code":1,"message":"` + "\xff" + `"}}`,
		`[ {"jsonrpc":"2.0","id":2,"method":"a"}, {"jsonrpc":"2.0","method":"b"} ]`,
		`[{"jsonrpc":"2.0","id":2,"result":{}}]`,
	} {
		equal(t, ask(c, line), line)
	}
	c.Stdin.Close()
	equal(t, c.Wait().ExitStatus(), 0)
}

func TestBadInputIsAnswered(t *testing.T) {
	t.Parallel()
	c := stdio(t, fixture...)
	equal(t, ask(c, "\r\nnot json"), `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"invalid JSON"}}`)
	equal(t, ask(c, `{"id":4,"method":"ping"}`), `{"jsonrpc":"2.0","id":4,"error":{"code":-32600,"message":"invalid JSON-RPC version"}}`)
	equal(t, ask(c, "\uFEFF"+mcptest.Call(5, "echo", `{"text":"ok"}`)), mcptest.Reply(5, "ok"))
}

func TestPendingLimitAndCancellation(t *testing.T) {
	t.Parallel()
	c := stdio(t, "--max-pending", "1", "--", "fixture")
	c.Send(mcptest.Call(1, "hang", "{}"))
	contains(t, ask(c, mcptest.Call(2, "echo", "{}")), `"id":2,"error":{"code":-32000`, "too many pending requests")
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	c.Send(cancel)
	contains(t, mcptest.Text(ask(c, mcptest.Call(3, "seen", "{}"))), cancel)
}

func TestTimeoutCancelsOneCall(t *testing.T) {
	t.Parallel()
	c := stdio(t, "--timeout", "2s", "--", "fixture")
	equal(t, ask(c, mcptest.Call(1, "hang", "{}")), `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"tools/call timed out after 2s"}}`)
	late := mcptest.Printing(`{"jsonrpc":"2.0","id":1,"result":{}}` + "\n")
	equal(t, ask(c, mcptest.Call(2, "echo", late)), mcptest.Reply(2, "ok"))
	clitest.Eventually(t, "the server hears of it", func() bool {
		return strings.Contains(mcptest.Text(ask(c, mcptest.Call(3, "seen", "{}"))), `"requestId":1`)
	})
}

func TestProgressRestartsTheTimeout(t *testing.T) {
	t.Parallel()
	script := `read l; for i in $(seq 30); do sleep 0.1; echo '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"p"}}'; done
		echo '{"jsonrpc":"2.0","id":1,"result":{}}'; read l`
	c := clitest.Start(t, proxy("--timeout", "2s", "--", "sh", "-c", script))
	c.Send(`{"jsonrpc":"2.0","id":1,"method":"slow","params":{"_meta":{"progressToken":"p"}}}`)
	for range 30 {
		contains(t, c.Line(), "notifications/progress")
	}
	c.Expect(`{"jsonrpc":"2.0","id":1,"result":{}}`)
}

func TestWhatEndsTheRelay(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct{ args, lines []string }{
		"initialize timed out after 50ms":  {[]string{"--startup-timeout", "50ms", "--", "fixture", mcptest.Mute}, []string{mcptest.Hello}},
		"tools/call timed out after 50ms":  {[]string{"--strict", "--timeout", "50ms", "--", "fixture"}, []string{mcptest.Call(1, "hang", "{}")}},
		"server returned invalid JSON":     {[]string{"--strict", "--", "fixture"}, []string{mcptest.Call(1, "echo", mcptest.Printing("log\n"))}},
		"server exited (4): bye":           {fixture, []string{mcptest.Call(1, "hang", "{}"), mcptest.Call(2, "exit", `{"n":4,"text":"bye"}`)}},
		"the server has closed its stdout": {[]string{"--", "sh", "-c", "read l; exec sleep 600 >&-"}, []string{mcptest.Hello}},
	} {
		child := clitest.Start(t, proxy(c.args...))
		child.Send(strings.Join(c.lines, "\n"))
		for range c.lines {
			contains(t, child.Line(), `"error"`, want)
		}
		equal(t, child.Wait().ExitStatus(), 1)
		contains(t, child.Stderr(), "oc-mcp-proxy: "+want)
	}
}

func TestAServerThatDoesNotReadCannotBlockTheRelay(t *testing.T) {
	t.Parallel()
	c := stdio(t, "--timeout", "200ms", "--", "fixture")
	c.Send(mcptest.Call(1, "sleep", "{}"))
	c.Send(mcptest.Call(2, "echo", `{"text":"`+strings.Repeat("y", 1e6)+`"}`))
	c.Send(mcptest.Call(3, "echo", "{}"))
	for range 3 {
		contains(t, c.Line(), "timed out")
	}
}

func TestAClientThatLeavesEndsTheRelay(t *testing.T) {
	t.Parallel()
	c := stdio(t, fixture...)
	pids := mcptest.Pids(mcptest.Text(ask(c, mcptest.Call(1, "tree", `{"n":1}`))))
	c.Stdout.Close()
	equal(t, c.Wait().ExitStatus(), 0)
	equal(t, len(mcptest.Alive(pids)), 0)
}

func TestToolFilter(t *testing.T) {
	everyFront(t, []string{"--allow-tool", "e*,hung", "--deny-tool", "exit", "--", "fixture"}, func(t *testing.T, f front) {
		contains(t, f.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`), `"echo"`, `"x-vendor":9007199254740993}],"nextCursor":"2"`)
		equal(t, f.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"cursor":"2"}}`), `{"result":{"tools":[]},"jsonrpc":"2.0","id":1}`)
		for _, rest := range []string{
			`"method":"tools/call","params":{"name":"exit"}`,
			`"method":"tools\/call","params":{"name":"h\u0061ng"}`,
			`"method":"tools/call","params":{"name":"exit","name":"echo"}`,
			`"method":"tools/call","params":{"name":"echo","Name":"exit"}`,
			`"method":"tools/call","params":{"name":["exit"]}`,
			`"method":"ping","Method":"tools/call","params":{"name":"exit"}`,
		} {
			contains(t, f.ask(`{"jsonrpc":"2.0","id":2,`+rest+`}`), `"id":2,"error"`, `"code":-326`)
		}
		contains(t, f.ask(`[`+mcptest.Call(3, "hang", "{}")+`]`), `unknown tool \"hang\"`)
		equal(t, f.ask(mcptest.Call(4, "hung", "{}")), mcptest.Reply(4, ""))
	})
}

func TestTrace(t *testing.T) {
	t.Parallel()
	for _, bodies := range []bool{false, true} {
		file := t.TempDir() + "/trace"
		c := stdio(t, "--log", file, fmt.Sprint("--log-messages=", bodies), "--", "fixture")
		ask(c, mcptest.Call(1, "echo", `{"text":"secret"}`))
		data, err := os.ReadFile(file)
		info, _ := os.Stat(file)
		clitest.Must(t, err)
		contains(t, string(data), `"conn":1,"from":"client","kind":"request","id":1,"method":"tools/call","tool":"echo","bytes":101`,
			`"from":"server","kind":"result","id":1,"method":"tools/call","bytes":79,"ms":`)
		equal(t, strings.Contains(string(data), "secret"), bodies)
		equal(t, info.Mode().Perm(), 0o600)
	}
}
