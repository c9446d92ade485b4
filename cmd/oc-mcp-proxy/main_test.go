package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/mcp/mcptest"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	dir, err := os.MkdirTemp("", "fixture")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", strings.Join(mcptest.Argv(), "' '"))
	if err := os.WriteFile(filepath.Join(dir, "fixture"), []byte(script), 0o755); err != nil {
		panic(err)
	}
	os.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	os.Setenv("XDG_STATE_HOME", dir)
	os.Setenv("BROWSER", "false")
	clitest.Main(m, "oc-mcp-proxy")
}

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func proxy(args ...string) *exec.Cmd { return exec.Command("oc-mcp-proxy", args...) }

// stdio starts the proxy and initialises its server.
func stdio(t *testing.T, args ...string) *clitest.Child {
	t.Helper()
	return greet(t, clitest.Start(t, proxy(args...)))
}

func greet(t *testing.T, c *clitest.Child) *clitest.Child {
	t.Helper()
	c.Send(mcptest.Hello)
	contains(t, c.Line(), `"serverInfo"`)
	c.Send(mcptest.Ready)
	return c
}

func ask(c *clitest.Child, line string) string {
	c.Send(line)
	return c.Line()
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("got %.600s\nwant it to hold %s", got, want)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %.600s\nwant %.600s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func waitGone(t *testing.T, pids []int) {
	t.Helper()
	clitest.Eventually(t, fmt.Sprint(pids, " are gone"), func() bool { return mcptest.Alive(pids) == nil })
}

// web is a client of a running "serve".
type web struct {
	*clitest.Child
	t      *testing.T
	url    string
	client *http.Client
	header []string // names and values for every request
}

func serve(t *testing.T, args ...string) web {
	t.Helper()
	w := web{Child: clitest.Start(t, proxy(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)), t: t, client: http.DefaultClient}
	clitest.Eventually(t, "it listens", func() bool {
		w.url = regexp.MustCompile(`http\S+/mcp`).FindString(w.Stderr())
		return w.url != ""
	})
	return w
}

func (w web) with(header ...string) web {
	w.header = slices.Concat(w.header, header)
	return w
}

// reply is a response whose body is still to be read.
type reply struct {
	*http.Response
	t      *testing.T
	in     *bufio.Reader
	lastID string
}

func (w web) do(method, body string) *reply {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.url, strings.NewReader(body))
	clitest.Must(w.t, err)
	for pair := range slices.Chunk(slices.Concat([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, w.header), 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := w.client.Do(request)
	clitest.Must(w.t, err)
	w.t.Cleanup(func() { response.Body.Close() })
	return &reply{Response: response, t: w.t, in: bufio.NewReader(response.Body)}
}

func (w web) post(body string) *reply { return w.do(http.MethodPost, body) }

// next returns the next message, in either form of body, or "" at the end.
func (r *reply) next() string {
	r.t.Helper()
	if r.Header.Get("Content-Type") != "text/event-stream" {
		body, err := io.ReadAll(r.in)
		clitest.Must(r.t, err)
		return string(body)
	}
	for {
		line, err := r.in.ReadString('\n')
		if err != nil {
			return ""
		}
		if id, ok := strings.CutPrefix(line, "id: "); ok {
			r.lastID = strings.TrimSpace(id)
		} else if data, ok := strings.CutPrefix(line, "data: "); ok && data != "\n" {
			return strings.TrimSuffix(data, "\n")
		}
	}
}

// session begins a legacy session.
func (w web) session() web {
	w.t.Helper()
	r := w.post(mcptest.Hello)
	contains(w.t, r.next(), `"serverInfo"`)
	w = w.with("Mcp-Session-Id", r.Header.Get("Mcp-Session-Id"))
	equal(w.t, w.post(mcptest.Ready).StatusCode, http.StatusAccepted)
	return w
}

// modern makes a request of the modern era. params and meta are members to add, each with its comma.
func (w web) modern(method, name, params, meta string) *reply {
	w.t.Helper()
	if name != "" {
		w, params = w.with("Mcp-Name", name), fmt.Sprintf(`"name":%q,%s`, name, params)
	}
	return w.with("Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method).post(fmt.Sprintf(`{"jsonrpc":"2.0","id":"m","method":%q,"params":{%s"_meta":{`+
		`"io.modelcontextprotocol/clientCapabilities":{},%s"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`, method, params, meta))
}
