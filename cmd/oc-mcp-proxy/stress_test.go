package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/mcp/mcptest"
)

// front is an initialised way to the fixture. owner is the process whose child the fixture is.
type front struct {
	owner *clitest.Child
	ask   func(line string) string
}

// everyFront runs a test through the relay, through serve, and through connect and serve together.
func everyFront(t *testing.T, args []string, test func(*testing.T, front)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) front{
		"relay": func(t *testing.T) front {
			c := stdio(t, args...)
			return front{c, func(line string) string { return ask(c, line) }}
		},
		"serve": func(t *testing.T) front {
			w := serve(t, args...).session()
			return front{w.Child, func(line string) string { return w.post(line).next() }}
		},
		"connect": func(t *testing.T) front {
			w := serve(t, args...)
			c := stdio(t, "connect", w.url)
			return front{w.Child, func(line string) string { return ask(c, line) }}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

var (
	fixture  = []string{"--", "fixture"}
	stubborn = []string{"--", "fixture", mcptest.Stubborn}
)

// signalEndsTree checks the server and two grandchildren, of which one has called setsid.
func signalEndsTree(sig syscall.Signal) func(*testing.T, front) {
	return func(t *testing.T, f front) {
		pids := mcptest.Pids(mcptest.Text(f.ask(mcptest.Call(1, "tree", `{"n":2}`))))
		equal(t, len(mcptest.Alive(pids)), 3)
		clitest.Must(t, f.owner.Cmd.Process.Signal(sig))
		if f.owner.Wait(); sig == syscall.SIGTERM {
			equal(t, len(mcptest.Alive(pids)), 0) // a proxy that can wait for them does
		}
		waitGone(t, pids)
	}
}

func TestKilledProxyLeavesNothing(t *testing.T) {
	everyFront(t, fixture, signalEndsTree(syscall.SIGKILL))
}

func TestKilledProxyEndsAServerThatIgnoresEOF(t *testing.T) {
	everyFront(t, stubborn, signalEndsTree(syscall.SIGKILL))
}

func TestTerminatedProxyLeavesNothing(t *testing.T) {
	everyFront(t, stubborn, signalEndsTree(syscall.SIGTERM))
}

func TestKilledCallLeavesNothing(t *testing.T) {
	t.Parallel()
	c := clitest.Start(t, proxy(append([]string{"call", "tree", "n:=2"}, stubborn...)...))
	pids := mcptest.Pids(c.Line())
	clitest.Must(t, c.Cmd.Process.Kill())
	waitGone(t, pids)
}

func TestStrayOutputGoesToStderr(t *testing.T) {
	everyFront(t, fixture, func(t *testing.T, f front) {
		quoted := `received: {"jsonrpc":"2.0","id":5,"method":"tools/call"}`
		logged := `{"level":"error","id":1,"error":"a log line"}`
		for _, stray := range []string{"a log line\n", `{"level":"info"}` + "\n", logged + "\n", quoted + "\n", "no newline {before} the reply... "} {
			equal(t, f.ask(mcptest.Call(1, "echo", mcptest.Printing(stray))), mcptest.Reply(1, "ok"))
			clitest.Eventually(t, "stderr has "+stray, func() bool { return strings.Contains(f.owner.Stderr(), stray) })
		}
	})
}

func TestGarbledResponseFailsOnlyItsCall(t *testing.T) {
	everyFront(t, fixture, func(t *testing.T, f front) {
		for line, fault := range map[string]string{
			`{"jsonrpc":"2.0","id":$ID,"result":{"mean":NaN}}`:              "invalid JSON",
			`{"result":{"text":"a` + "\t" + `b"},"jsonrpc":"2.0","id":$ID}`: "invalid JSON",
			`{"jsonrpc":"2.0","id":$ID,"result":{"text":"cut`:               "invalid JSON",
			`{"jsonrpc":"2.0","id":$ID}`:                                    "invalid JSON-RPC message",
		} {
			equal(t, f.ask(mcptest.Call(1, "hang", mcptest.Printing(line+"\n"))),
				`{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"the response was dropped: `+fault+`"}}`)
		}
		equal(t, f.ask(mcptest.Call(2, "echo", `{"text":"ok"}`)), mcptest.Reply(2, "ok"))
	})
}

func TestLargeMessages(t *testing.T) {
	everyFront(t, fixture, func(t *testing.T, f front) {
		for _, size := range []int{8e6, 50e6} {
			got, empty := f.ask(mcptest.Call(1, "big", fmt.Sprintf(`{"n":%d}`, size))), mcptest.Reply(1, "")
			equal(t, len(got), len(empty)+size)
			equal(t, strings.Count(got, "x"), strings.Count(empty, "x")+size)
		}
		text := strings.Repeat("y", 1e6)
		equal(t, f.ask(mcptest.Call(2, "echo", `{"text":"`+text+`"}`)), mcptest.Reply(2, text))
	})
}

func TestOversizedMessageFailsOnlyItsCall(t *testing.T) {
	everyFront(t, []string{"--max-frame", "100KiB", "--", "fixture"}, func(t *testing.T, f front) {
		contains(t, f.ask(mcptest.Call(1, "big", `{"n":300000}`)), `"id":1,"error"`, "frame limit of 102400 bytes")
		contains(t, f.ask(mcptest.Call(2, "echo", `{"text":"`+strings.Repeat("y", 110_000)+`"}`)), `"error"`, "frame limit of 102400 bytes")
		equal(t, f.ask(mcptest.Call(3, "echo", `{"text":"ok"}`)), mcptest.Reply(3, "ok"))
	})
}

func TestBytesAreKept(t *testing.T) {
	everyFront(t, fixture, func(t *testing.T, f front) {
		const odd = `{"z": 9007199254740993, "a":1.10e+400, "s":"\u00e9\ud800<\/é"}`
		request := `{ "x-unknown":true, "method":"tools/call","params":{"name":"request","arguments":` + odd + `},"id":9007199254740993,"jsonrpc":"2.0"}`
		equal(t, f.ask(request), mcptest.Reply(9007199254740993, request))
		equal(t, f.ask(mcptest.Call(`"é"`, "mirror", odd)), `{"result":{"content":[],"structuredContent":`+odd+`},"jsonrpc":"2.0","id":"é"}`)
		equal(t, f.ask(`{"jsonrpc":"2.0","id":3,"method":"x/unknown"}`), `{"jsonrpc":"2.0","id":3,"error":{"code":-32601,"message":"Method not found"}}`)
		// A JavaScript server rounds such an id, and the call is still answered.
		rounded := mcptest.Printing(`{"jsonrpc":"2.0","id":9007199254740992,"result":{}}` + "\n")
		equal(t, f.ask(mcptest.Call(9007199254740993, "hang", rounded)), `{"jsonrpc":"2.0","id":9007199254740993,"result":{}}`)
	})
}

func TestServerExitsMidCall(t *testing.T) {
	everyFront(t, fixture, func(t *testing.T, f front) {
		equal(t, f.ask(mcptest.Call(1, "exit", `{"n":3,"text":"out of cheese"}`)),
			`{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"server exited (3): out of cheese"}}`)
	})
}

func TestABadSessionSparesTheOthers(t *testing.T) {
	t.Parallel()
	w := serve(t, fixture...)
	bad, good := w.session(), w.session()
	pending := bad.post(mcptest.Call(1, "hang", "{}"))
	contains(t, bad.post(mcptest.Call(2, "exit", `{"n":3}`)).next(), "server exited (3)")
	contains(t, pending.next(), `"id":1`, "server exited (3)")
	equal(t, bad.post(mcptest.Call(3, "echo", "{}")).StatusCode, http.StatusNotFound)
	for _, s := range []web{good, w.session()} {
		equal(t, s.post(mcptest.Call(1, "echo", `{"text":"ok"}`)).next(), mcptest.Reply(1, "ok"))
	}
}

func TestCallersWithTheSameID(t *testing.T) {
	t.Parallel()
	w := serve(t, fixture...)
	var callers sync.WaitGroup
	for i, s := range []web{w.session(), w.session(), w, w, w} {
		callers.Go(func() {
			for n := range 50 {
				text := fmt.Sprint(i, "-", n)
				var r *reply
				if s.header == nil {
					r = s.modern("tools/call", "echo", `"arguments":{"text":"`+text+`"},`, "")
				} else {
					r = s.post(mcptest.Call(1, "echo", `{"text":"`+text+`"}`))
				}
				if got := r.next(); mcptest.Text(got) != text {
					t.Errorf("sent %s, got %s", text, got)
				}
			}
		})
	}
	callers.Wait()
}

func TestForeignOriginAndHost(t *testing.T) {
	t.Parallel()
	w := serve(t, "--allow-origin", "https://app.example", "--allow-host", "mcp.example", "--", "fixture").session()
	for header, want := range map[[2]string]int{
		{"Origin", "https://other.example"}: 403, {"Origin", "null"}: 403, {"Origin", "http://localhost.other.example"}: 403,
		{"Origin", "http://app.example"}: 403, {"Host", "other.example"}: 403, {"Host", "127.0.0.1.other.example:80"}: 403,
		{"Origin", "https://app.example"}: 202, {"Origin", "http://localhost:3000"}: 202, {"Host", "[::1]:1"}: 202, {"Host", "mcp.example:443"}: 202,
	} {
		r := w.with(header[:]...).post(mcptest.Ready)
		if cors := r.Header.Get("Access-Control-Allow-Origin") != ""; r.StatusCode != want || cors != (header[1] == "https://app.example") {
			t.Errorf("%v: status %d, CORS %v", header, r.StatusCode, cors)
		}
	}
}

// The reader starts only when the server has gone, by when a proxy that does not wait for it would have too.
func TestSlowReaderGetsEverything(t *testing.T) {
	t.Parallel()
	pidFile := t.TempDir() + "/pid"
	cmd := proxy("--", "sh", "-c", `echo $$ >"$0"; exec fixture`, pidFile)
	cmd.Stdin = strings.NewReader(mcptest.Call(1, "big", `{"n":1000000}`) + "\n")
	out, err := cmd.StdoutPipe()
	clitest.Must(t, cmp.Or(err, cmd.Start()))
	clitest.Eventually(t, "the server has come and gone", func() bool {
		pid, _ := os.ReadFile(pidFile)
		return bytes.HasSuffix(pid, []byte("\n")) && mcptest.Alive(mcptest.Pids(string(pid))) == nil
	})
	got, err := io.ReadAll(out)
	clitest.Must(t, cmp.Or(err, cmd.Wait()))
	equal(t, string(got), mcptest.Reply(1, strings.Repeat("x", 1e6))+"\n")

	late := exec.Command("sh", "-c", `oc-mcp-proxy call big n:=1000000 -- fixture | (sleep 1; wc -c)`)
	count, err := late.Output()
	clitest.Must(t, err)
	equal(t, strings.TrimSpace(string(count)), "1000001")
}
