// Package gatewaytest runs the real "oc-gateway serve" on a scratch machine, and calls it through each door.
// The binaries must be on PATH: call clitest.Main from TestMain.
//
//	g := gatewaytest.Start(t, clitest.Files{"ws/MEMORY.md": "tea", "openclaw.json": `{tools: {deny: ["exec"]}}`})
//	status, body := g.Tool("memory_get", `{"path":"MEMORY.md"}`)
//	payload := g.Operator().Must("agents.files.list", `{}`)
package gatewaytest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/remote"
)

// patience only turns a hang into a failure.
const patience = time.Minute

// Gateway is a scratch machine, and the gateway that runs on it.
type Gateway struct {
	// Root holds the workspace "ws", "home", "state" and "openclaw.json". Commands run in it.
	Root string
	// Env is the whole environment of every command. It names the configuration and the state folder.
	Env []string

	// Launch sets the rest.
	Process *clitest.Child
	URL     string // http://127.0.0.1:PORT
	Token   string // the generated one; a test that configures another sets it

	t *testing.T
}

// New makes the machine, with files below its root. In their text, $ROOT stands for that folder.
func New(t *testing.T, files clitest.Files) *Gateway {
	t.Helper()
	root := clitest.Tree(t, clitest.Files{"ws/": "", "home/": "", "openclaw.json": "{}"})
	g := &Gateway{t: t, Root: root, Env: []string{
		"HOME=" + root + "/home", "XDG_STATE_HOME=" + root + "/state", "OPENCLAW_CONFIG_PATH=" + root + "/openclaw.json",
		"PATH=" + root + "/bin:" + os.Getenv("PATH"), "GORACE=" + os.Getenv("GORACE"),
		"OPENCLAW_GATEWAY_PORT=0", // so that no command can reach a gateway of the person who runs the tests
	}}
	g.Write(files)
	return g
}

// Start is New and Launch.
func Start(t *testing.T, files clitest.Files, args ...string) *Gateway {
	t.Helper()
	g := New(t, files)
	g.Launch(args...)
	return g
}

// Write adds or replaces files, as New takes them.
func (g *Gateway) Write(files clitest.Files) {
	g.t.Helper()
	for name, text := range files {
		clitest.Write(g.t, g.Root, clitest.Files{name: strings.ReplaceAll(text, "$ROOT", g.Root)})
	}
}

// Command returns oc-gateway with these arguments. Its operator's commands find the gateway unaided.
func (g *Gateway) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("oc-gateway", args...)
	cmd.Dir, cmd.Env = g.Root, g.Env
	return cmd
}

// Run runs a Command, and returns its exit status and all that it printed.
func (g *Gateway) Run(args ...string) (status int, output string) {
	g.t.Helper()
	cmd := g.Command(args...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		clitest.Must(g.t, err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

// Launch starts the gateway on a free port, or again after it has ended, and waits until it listens.
// It is stopped when the test ends, and a test that failed shows the log of its last one.
func (g *Gateway) Launch(args ...string) {
	g.t.Helper()
	process := clitest.Start(g.t, g.Command(append([]string{"serve", "--workspace", "ws", "--port", "0"}, args...)...))
	g.Process = process
	g.t.Cleanup(func() {
		if process.Cmd.Process.Signal(syscall.SIGTERM) == nil && process.Wait() != 0 {
			g.t.Error("the gateway did not stop cleanly")
		}
		if g.t.Failed() && process == g.Process || strings.Contains(process.Stderr(), "DATA RACE") {
			g.t.Errorf("the gateway's log:\n%s", process.Stderr())
		}
	})
	g.AwaitLog("The token is in")
	g.URL = "http" + regexp.MustCompile(`listening on ws(\S+)`).FindStringSubmatch(process.Stderr())[1]
	if token, err := os.ReadFile(g.Root + "/state/ockit/serve/token"); err == nil {
		g.Token = strings.TrimSpace(string(token))
	}
}

// Stop ends the gateway as a service manager does.
func (g *Gateway) Stop() {
	g.t.Helper()
	clitest.Must(g.t, g.Process.Cmd.Process.Signal(syscall.SIGTERM))
	if status := g.Process.Wait(); status != 0 {
		g.t.Fatalf("the gateway ended with the wait status %#x", status)
	}
}

// Kill is kill -9.
func (g *Gateway) Kill() {
	g.t.Helper()
	clitest.Must(g.t, g.Process.Cmd.Process.Kill())
	g.Process.Wait()
}

// AwaitLog waits until the gateway has logged text.
func (g *Gateway) AwaitLog(text string) {
	g.t.Helper()
	g.awaitLogs(text, 1)
}

func (g *Gateway) awaitLogs(text string, times int) {
	g.t.Helper()
	clitest.Eventually(g.t, "the gateway logs "+text, func() bool {
		if g.Process.Cmd.Process.Signal(syscall.Signal(0)) == nil {
			return strings.Count(g.Process.Stderr(), text) >= times
		}
		if g.Process.Wait(); strings.Count(g.Process.Stderr(), text) < times {
			g.t.Fatalf("the gateway ended without logging %q", text)
		}
		return true
	})
}

// Reconfigure replaces openclaw.json with a different, valid one, and waits until that is in force.
func (g *Gateway) Reconfigure(text string) {
	g.t.Helper()
	before := strings.Count(g.Process.Stderr(), "reloaded ")
	g.Write(clitest.Files{"openclaw.next": text})
	clitest.Must(g.t, os.Rename(g.Root+"/openclaw.next", g.Root+"/openclaw.json"))
	g.awaitLogs("reloaded ", before+1)
}

// HTTP sends a request with the token. headers are pairs of name and value; an empty value removes a header.
// A request that gets no answer has the status 0, and its error as the body.
func (g *Gateway) HTTP(method, path, body string, headers ...string) (status int, answer string) {
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, g.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Authorization", "Bearer "+g.Token)
	request.Header.Set("Content-Type", "application/json")
	for ; len(headers) > 1; headers = headers[2:] {
		if request.Header.Set(headers[0], headers[1]); headers[1] == "" {
			request.Header.Del(headers[0])
		}
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

// Tool calls a tool through POST /tools/invoke. args is JSON.
func (g *Gateway) Tool(name, args string) (status int, answer string) {
	return g.HTTP(http.MethodPost, "/tools/invoke", `{"tool":`+string(jsonrpc.Quote(name))+`,"args":`+args+`}`)
}

// MCP returns a client of /mcp, which is closed when the test ends.
func (g *Gateway) MCP() *mcp.Client {
	g.t.Helper()
	endpoint := remote.Endpoint{URL: g.URL + "/mcp", Transport: bearer(g.Token)}
	client, err := mcp.Connect(g.t.Context(), endpoint.Dial, mcp.Implementation{Name: "test", Version: "1"})
	clitest.Must(g.t, err)
	g.t.Cleanup(func() { client.Close() })
	return client
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	return remote.SendWith(http.DefaultTransport, r, http.Header{"Authorization": {"Bearer " + string(token)}})
}
