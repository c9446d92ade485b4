package main

import (
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp/mcptest"
)

func twoServers(t *testing.T) string {
	return clitest.Tree(t, clitest.Files{"mcp.json": `{mcpServers: {a: {command: "fixture"}, b: {command: "fixture"}}}`}) + "/mcp.json"
}

func TestSeveralServersTalkWithOneClient(t *testing.T) {
	t.Parallel()
	c := stdio(t, "--config", twoServers(t))

	// Both servers number their first request 0.
	ids := map[string]string{}
	for _, name := range []string{"a", "b"} {
		question := jsonrpc.Raw(ask(c, mcptest.Call(`"`+name+`"`, name+"__ask", `{"method":"roots/list"}`)))
		ids[name] = string(jsonrpc.Get(question, "id"))
	}
	for name, id := range ids {
		reply := ask(c, `{"jsonrpc":"2.0","id":`+id+`,"result":{"for":"`+name+`"}}`)
		contains(t, reply, `"id":"`+name+`"`)
		equal(t, mcptest.Text(reply), `{"for":"`+name+`"}`)
	}

	equal(t, ask(c, withToken(mcptest.Call(1, "b__hang", mcptest.Printing(progress+"\n")), `"p"`)), strings.Replace(progress, "$TOKEN", `"p"`, 1))
	c.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	clitest.Eventually(t, "b hears of the cancellation", func() bool {
		return strings.Contains(ask(c, mcptest.Call(2, "b__seen", "{}")), "notifications/cancelled")
	})

	contains(t, ask(c, mcptest.Call(3, "a__exit", `{"n":3}`)), "server exited (3)")
	contains(t, mcptest.Text(ask(c, mcptest.Call(4, "a__seen", "{}"))), `"capabilities":{"sampling":{},"elicitation":{},"roots":{}}`)
}

func TestSeveralServersForAModernClient(t *testing.T) {
	t.Parallel()
	w := serve(t, "--config", twoServers(t))
	contains(t, w.modern("tools/list", "", "", "").next(), `"a__echo"`, `"b__exit"`, `"ttlMs":0`)
	equal(t, mcptest.Text(w.modern("tools/call", "b__echo", `"arguments":{"text":"ok"},`, "").next()), "ok")
}
