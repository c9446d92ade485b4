package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/mcp/mcptest"
)

func TestStatuses(t *testing.T) {
	t.Parallel()
	w := serve(t, fixture...)
	s, ping := w.session(), `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	for name, c := range map[string]struct {
		got  *reply
		want int
	}{
		"no session":      {w.post(ping), 400},
		"unknown session": {w.with("Mcp-Session-Id", "x").post(ping), 404},
		"bad version":     {s.with("Mcp-Protocol-Version", "1999-01-01").post(ping), 400},
		"bad JSON":        {s.post("{"), 400},
		"form":            {s.with("Content-Type", "text/plain").post(ping), 415},
		"accept":          {s.with("Accept", "text/html").post(ping), 406},
		"curl":            {s.with("Accept", "*/*").post(ping), 200},
		"PUT":             {s.do("PUT", ping), 405},
		"modern GET":      {w.with("Mcp-Protocol-Version", "2026-07-28").do("GET", ""), 405},
		"lost events":     {s.with("Last-Event-ID", "9-9").do("GET", ""), 400},
		"modern ping":     {w.modern("ping", "", "", ""), 404},
		"no Mcp-Name":     {w.modern("tools/call", "", `"name":"echo",`, ""), 400},
	} {
		if c.got.StatusCode != c.want {
			t.Errorf("%s: status %d, want %d: %s", name, c.got.StatusCode, c.want, c.got.next())
		}
	}
}

func TestBodies(t *testing.T) {
	t.Parallel()
	s := serve(t, fixture...).session()
	plain, echo := s.with("Accept", "application/json"), func(id int) string { return mcptest.Call(id, "echo", "{\r\n\"text\": \"ok\"\r\n}") }
	equal(t, plain.post("["+echo(1)+","+mcptest.Ready+","+echo(2)+"]").next(), "["+mcptest.Reply(1, "ok")+","+mcptest.Reply(2, "ok")+"]")
	events := s.with("Accept", "text/event-stream").post(echo(3))
	equal(t, events.Header.Get("Content-Type")+events.next()+events.next(), "text/event-stream"+mcptest.Reply(3, "ok"))
}

const progress = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":$TOKEN,"progress":1}}`

func withToken(call, token string) string {
	return strings.Replace(call, `"params":{`, `"params":{"_meta":{"progressToken":`+token+`},`, 1)
}

func TestProgressAndCancellation(t *testing.T) {
	t.Parallel()
	s := serve(t, fixture...).session()
	var calls []*reply
	for id := range 2 {
		token := fmt.Sprint(id + 10)
		calls = append(calls, s.post(withToken(mcptest.Call(id, "hang", mcptest.Printing(progress+"\n")), token)))
		equal(t, calls[id].next(), strings.Replace(progress, "$TOKEN", token, 1))
	}
	contains(t, s.post(mcptest.Call(1, "echo", "{}")).next(), "already in use")
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	equal(t, s.post(cancel).StatusCode, http.StatusAccepted)
	equal(t, calls[1].next(), "")
	calls[0].Body.Close() // in this era, no cancellation
	seen := mcptest.Text(s.post(mcptest.Call(2, "seen", "{}")).next())
	equal(t, strings.Count(seen, "cancelled"), 1)
}

func TestServerAsksItsOwnClient(t *testing.T) {
	t.Parallel()
	w := serve(t, fixture...)
	methods := []string{"sampling/createMessage", "elicitation/create", "roots/list"}
	var sessions []web
	var calls []*reply
	for i, method := range methods {
		sessions = append(sessions, w.session())
		calls = append(calls, sessions[i].post(mcptest.Call(1, "ask", `{"method":"`+method+`"}`)))
		equal(t, calls[i].next(), `{"jsonrpc":"2.0","id":0,"method":"`+method+`"}`)
	}
	for i, s := range sessions {
		answer := fmt.Sprintf(`{"n":%d}`, i)
		equal(t, s.post(`{"jsonrpc":"2.0","id":0,"result":`+answer+`}`).StatusCode, http.StatusAccepted)
		equal(t, mcptest.Text(calls[i].next()), answer)
	}
}

func TestResumption(t *testing.T) {
	t.Parallel()
	s := serve(t, fixture...).session()
	step := strings.Replace(progress, "$TOKEN", "7", 1)
	const changed, result = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`, `{"jsonrpc":"2.0","id":1,"result":{}}`
	call := s.post(withToken(mcptest.Call(1, "hang", mcptest.Printing(step+"\n")), "7"))
	equal(t, call.next(), step)
	call.Body.Close()
	equal(t, s.post(mcptest.Call(2, "echo", mcptest.Printing(step+"\n"+changed+"\n"+result+"\n"+changed+"\n"))).next(), mcptest.Reply(2, "ok"))
	for range 2 { // what has been written may not have arrived
		resumed := s.with("Last-Event-ID", call.lastID).do("GET", "")
		equal(t, resumed.next()+resumed.next()+resumed.next(), step+result)
	}

	standing := s.do("GET", "")
	equal(t, standing.next(), changed)
	again := s.with("Last-Event-ID", standing.lastID).do("GET", "")
	equal(t, again.next(), changed)
	equal(t, s.do("DELETE", "").StatusCode, http.StatusNoContent)
	equal(t, again.next(), "")
}

func TestSessionsAreCappedAndEnd(t *testing.T) {
	t.Parallel()
	w := serve(t, "--max-sessions", "1", "--", "fixture")
	first := w.session()
	pids := mcptest.Pids(mcptest.Text(first.post(mcptest.Call(1, "tree", `{"n":2}`)).next()))
	equal(t, w.post(mcptest.Hello).StatusCode, http.StatusServiceUnavailable)
	first.do("DELETE", "")
	equal(t, len(mcptest.Alive(pids)), 0)
	equal(t, first.post(mcptest.Ready).StatusCode, http.StatusNotFound)
	w.session()
}

func TestIdleSessionsExpire(t *testing.T) {
	t.Parallel()
	w := serve(t, "--idle-timeout", "2s", "--", "fixture")
	listening := w.session()
	listening.do("GET", "")
	idle := w.session()
	waitGone(t, mcptest.Pids(mcptest.Text(idle.post(mcptest.Call(1, "tree", "{}")).next())))
	equal(t, idle.post(mcptest.Ready).StatusCode, http.StatusNotFound)
	equal(t, listening.post(mcptest.Ready).StatusCode, http.StatusAccepted)
}

func TestTokenAndTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1, and a client that trusts it
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	clitest.Must(t, err)
	dir := clitest.Tree(t, clitest.Files{
		"token": "\uFEFFs3cret\r\n",
		"cert":  string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
		"key":   string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	w := serve(t, "--token-file", dir+"/token", "--tls-cert", dir+"/cert", "--tls-key", dir+"/key", "--", "fixture")
	w.client = donor.Client()
	s := w.with("Authorization", "Bearer s3cret").session()
	for _, wrong := range []string{"", "Bearer s3cre", "Basic s3cret"} {
		r := s.with("Authorization", wrong).post(mcptest.Ready)
		equal(t, fmt.Sprint(r.StatusCode, r.Header.Get("WWW-Authenticate")), "401Bearer")
	}
	contains(t, w.url, "https://")
	w.url = strings.Replace(w.url, "/mcp", "/healthz", 1)
	equal(t, w.do("GET", "").next(), "ok\n")
}

func TestStoppingAnswersPendingCalls(t *testing.T) {
	t.Parallel()
	s := serve(t, fixture...).session()
	pending := s.post(mcptest.Call(1, "hang", "{}"))
	clitest.Must(t, s.Cmd.Process.Signal(syscall.SIGTERM))
	contains(t, pending.next(), `"id":1,"error"`)
	equal(t, s.Wait().ExitStatus(), 0)
}

func TestModernClientOfALegacyServer(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{fixture, {"--", "fixture", mcptest.Fragile}, {"--", "fixture", mcptest.Touchy}, {"--startup-timeout", "8s", "--", "fixture", mcptest.Deaf}} {
		w := serve(t, args...)
		contains(t, w.modern("server/discover", "", "", "").next(), `"supportedVersions":["2026-07-28"`, `"resultType":"complete"`, `"name":"fixture"`)
		sent := mcptest.Text(w.modern("tools/call", "request", `"arguments":{"n":9007199254740993},`, "").next())
		contains(t, sent, `"params":{"name":"request","arguments":{"n":9007199254740993}}`)
		contains(t, w.modern("tools/call", "exit", `"arguments":{"n":3},`, "").next(), `"id":"m"`, "server exited (3)")
		clitest.Eventually(t, "a new server answers", func() bool {
			return mcptest.Text(w.modern("tools/call", "echo", `"arguments":{"text":"ok"},`, "").next()) == "ok"
		})
	}
}

func TestModernStreams(t *testing.T) {
	t.Parallel()
	w := serve(t, fixture...)
	tools := w.modern("subscriptions/listen", "", `"notifications":{"toolsListChanged":true,"promptsListChanged":true},`, "")
	contains(t, tools.next(), `acknowledged","params":{"notifications":{"toolsListChanged":true},`)
	note := w.modern("subscriptions/listen", "", `"notifications":{"resourceSubscriptions":["note://a"]},`, "")
	contains(t, note.next(), "acknowledged")

	const logged = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"%s"}}` + "\n"
	printed := progress + "\n" + fmt.Sprintf(logged+logged, "debug", "error") + `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}` + "\n" +
		`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"note://a"}}` + "\n"
	call := w.modern("tools/call", "hang", `"arguments":`+mcptest.Printing(printed)+",", `"progressToken":"mine","io.modelcontextprotocol/logLevel":"info",`)
	contains(t, call.next(), `"progressToken":"mine"`)
	contains(t, call.next(), `"level":"error"`)
	contains(t, tools.next(), "tools/list_changed", `subscriptionId":"m"`)
	contains(t, note.next(), "resources/updated", `subscriptionId":"m"`)

	call.Body.Close()
	note.Body.Close()
	clitest.Eventually(t, "leaving has cancelled both", func() bool {
		seen := mcptest.Text(w.modern("tools/call", "seen", `"arguments":{},`, "").next())
		return strings.Contains(seen, "notifications/cancelled") && strings.Contains(seen, "resources/unsubscribe")
	})
}
