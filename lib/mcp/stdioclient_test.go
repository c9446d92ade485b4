package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mcptest"
	"ockit/lib/proc"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	m.Run()
}

type driver struct {
	*mcp.StdioClient
	t *testing.T
}

func startDriver(t *testing.T, adjust func(*mcp.StdioParams)) driver {
	t.Helper()
	t.Parallel()
	params := mcp.StdioParams{
		Command:    proc.Command{Argv: mcptest.Argv(), Env: []string{"PATH=/usr/bin:/bin"}},
		ClientInfo: mcp.Implementation{Name: "test", Version: "1"}, ProtocolVersion: "2025-06-18",
		StartupTimeout: time.Minute, MaxPendingRequests: 2, MaxFrameBytes: 4096,
	}
	if adjust != nil {
		adjust(&params)
	}
	d := driver{mcp.NewStdioClient(params), t}
	t.Cleanup(func() { clitest.Must(t, d.Stop()) })
	return d
}

func (d driver) callWith(ctx context.Context, tool, arguments string, timeout time.Duration) (string, error) {
	result, err := d.Request(ctx, mcp.MethodCallTool, mcp.ToolCall{Name: tool, Arguments: jsonrpc.Raw(arguments)}, timeout)
	return mcptest.Text(result), err
}

func (d driver) call(tool, arguments string) (string, error) {
	return d.callWith(d.t.Context(), tool, arguments, time.Minute)
}

func (d driver) want(tool, arguments, text string) {
	d.t.Helper()
	if got, err := d.call(tool, arguments); err != nil || got != text || !d.IsAvailable() {
		d.t.Errorf("%s: got %s, %v\nwant %s", tool, got, err, text)
	}
}

func (d driver) wantError(err, class error, text string) {
	d.t.Helper()
	if !errors.Is(err, class) || errors.Is(err, mcp.ErrProtocol) == errors.Is(err, mcp.ErrUnavailable) || err.Error() != text {
		d.t.Errorf("got %.200v, want %v: %.200s", err, class, text)
	}
}

// wantFatal also checks that the error is kept for later calls.
func (d driver) wantFatal(err, class error, text string) {
	d.t.Helper()
	d.wantError(err, class, text)
	_, err = d.call("echo", "{}")
	if d.wantError(err, class, text); d.IsAvailable() {
		d.t.Error("still available")
	}
}

// hang starts a call that is never answered, and returns when the server has it.
func (d driver) hang(ctx context.Context) <-chan error {
	d.t.Helper()
	before, _ := d.call("hung", "{}")
	failed := make(chan error, 1)
	go func() {
		_, err := d.callWith(ctx, "hang", "{}", time.Minute)
		failed <- err
	}()
	clitest.Eventually(d.t, "the call has arrived", func() bool {
		now, _ := d.call("hung", "{}")
		return now != before
	})
	return failed
}

func TestChildGetsExactlyItsEnvironment(t *testing.T) {
	startDriver(t, func(p *mcp.StdioParams) { p.Command.Env = []string{"ONLY=this"} }).want("env", "{}", "ONLY=this")
}

func TestHandshakeAndIDs(t *testing.T) {
	d := startDriver(t, nil)
	d.want("request", "{}", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"request","arguments":{}}}`)
	d.want("seen", "{}", `[{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},`+
		`"clientInfo":{"name":"test","version":"1"}}},{"jsonrpc":"2.0","method":"notifications/initialized","params":{}}]`)
}

func TestStartupFailures(t *testing.T) {
	for text, c := range map[string]struct {
		class  error
		adjust func(*mcp.StdioParams)
	}{
		"proxy failed to start":                           {mcp.ErrUnavailable, func(p *mcp.StdioParams) { p.Command.Argv = []string{"/no/such"} }},
		"proxy returned an incompatible protocol version": {mcp.ErrProtocol, func(p *mcp.StdioParams) { p.ProtocolVersion = "2020-01-01" }},
		"initialize timed out after 50ms": {mcp.ErrUnavailable, func(p *mcp.StdioParams) {
			p.Command.Argv, p.StartupTimeout = mcptest.Argv(mcptest.Mute), 50*time.Millisecond
		}},
	} {
		t.Run(text, func(t *testing.T) {
			d := startDriver(t, c.adjust)
			_, err := d.callWith(t.Context(), "echo", "{}", time.Nanosecond) // its timer never starts
			d.wantFatal(err, c.class, text)
		})
	}
}

func TestFramesThatAreSkipped(t *testing.T) {
	d := startDriver(t, nil)
	d.want("echo", mcptest.Printing("\n\n"+`{"jsonrpc":"2.0","method":"n"}`+"\n"+`{"jsonrpc":"2.0","id":99,"result":{}}`+"\r\n"), "ok")
}

func TestCharacterSplitAcrossReads(t *testing.T) {
	script := `read l; echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-06-18"}}'; read l; read l
		printf '{"jsonrpc":"2.0","id":1,"result":{"content":[{"text":"\303'; sleep 0.1; printf '\251"}]}}\n'; read l`
	startDriver(t, func(p *mcp.StdioParams) { p.Command.Argv = []string{"sh", "-c", script} }).want("echo", "{}", "é")
}

func TestFrameLimitIsPerMessageWithItsNewline(t *testing.T) {
	d := startDriver(t, nil)
	frame := func(size int) string {
		const empty = `{"jsonrpc":"2.0","method":""}` + "\n"
		return strings.Replace(empty, `""`, `"`+strings.Repeat("x", size-len(empty))+`"`, 1)
	}
	d.want("echo", mcptest.Printing(frame(2500)+frame(2500)+frame(4096)), "ok")
	_, err := d.call("echo", mcptest.Printing(frame(4097)))
	d.wantFatal(err, mcp.ErrProtocol, "response exceeded the line-size limit")
}

func TestMalformedFramesAreFatal(t *testing.T) {
	for line, text := range map[string]string{
		"a log line":       "invalid JSON",
		"\r":               "invalid JSON",
		`{"level":"info"}`: "an invalid JSON-RPC version",
		`[{"jsonrpc":"2.0","id":$ID,"result":{}}]`:                      "an invalid JSON-RPC version",
		`{"jsonrpc":"2.0","id":"$ID","result":{}}`:                      "an invalid response id",
		`{"jsonrpc":"2.0","id":9007199254740992,"result":{}}`:           "an invalid response id",
		`{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"no"}}`: "an invalid response id",
		`{"jsonrpc":"2.0","id":$ID,"result":{},"extra":1}`:              "an invalid JSON-RPC message",
		`{"jsonrpc":"2.0","id":$ID,"result":[]}`:                        "an invalid JSON-RPC message",
		`{"jsonrpc":"2.0","id":$ID,"error":{"code":1}}`:                 "an invalid JSON-RPC message",
		`{"jsonrpc":"2.0","method":"n","params":[]}`:                    "an invalid JSON-RPC message",
		`{"jsonrpc":"2.0"}`:                                             "an invalid JSON-RPC message",
	} {
		t.Run(line, func(t *testing.T) {
			d := startDriver(t, nil)
			_, err := d.call("echo", mcptest.Printing(line+"\n"))
			d.wantFatal(err, mcp.ErrProtocol, "proxy returned "+text)
		})
	}
}

func TestServerRequests(t *testing.T) {
	d := startDriver(t, nil)
	d.want("ask", `{"method":"ping"}`, "{}")
	_, err := d.call("ask", `{"method":"roots/list"}`) // the fixture passes our refusal on
	d.wantError(err, mcp.ErrProtocol, "request failed: MCP error -32601: Method not found")
}

func TestRefusalsHitOnlyTheirCall(t *testing.T) {
	d := startDriver(t, nil)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := d.callWith(ended, "echo", "{}", time.Minute)
	d.wantError(err, mcp.ErrUnavailable, "request was cancelled")
	_, err = d.call("none", "{}")
	d.wantError(err, mcp.ErrProtocol, `request failed: MCP error -32602: unknown tool "none"`)
	d.want("echo", `{"text":"ok"}`, "ok")

	failed := make(chan error, 3)
	for range cap(failed) {
		go func() {
			_, err := d.call("hang", "{}")
			failed <- err
		}()
	}
	if d.wantError(<-failed, mcp.ErrUnavailable, "proxy has too many pending requests"); !d.IsAvailable() {
		t.Error("a full table retired the connection")
	}
}

func TestTimeoutIsFatalForAll(t *testing.T) {
	d := startDriver(t, nil)
	other := d.hang(t.Context())
	_, err := d.callWith(t.Context(), "hang", "{}", 20*time.Millisecond)
	d.wantFatal(err, mcp.ErrUnavailable, "tools/call timed out after 20ms")
	d.wantFatal(<-other, mcp.ErrUnavailable, "tools/call timed out after 20ms")
}

func TestTimeoutCodeIsFatal(t *testing.T) {
	d := startDriver(t, nil)
	_, err := d.call("hang", mcptest.Printing(`{"jsonrpc":"2.0","id":$ID,"error":{"code":-32001,"message":"slow"}}`+"\n"))
	d.wantFatal(err, mcp.ErrUnavailable, "tools/call timed out after 60000ms")
}

func TestAbortIsFatalAndSendsNoCancellation(t *testing.T) {
	input := t.TempDir() + "/input"
	d := startDriver(t, func(p *mcp.StdioParams) {
		p.Command.Argv = append([]string{"sh", "-c", `trap "" TERM; tee "$0" | "$@"`, input}, p.Command.Argv...)
	})
	ctx, cancel := context.WithCancel(t.Context())
	failed := d.hang(ctx)
	cancel()
	d.wantFatal(<-failed, mcp.ErrUnavailable, "request was cancelled")
	clitest.Must(t, d.Stop())
	if sent, err := os.ReadFile(input); err != nil || !strings.Contains(string(sent), `"hang"`) || strings.Contains(string(sent), "cancelled") {
		t.Errorf("the server read %s, %v", sent, err)
	}
}

func TestUnexpectedExit(t *testing.T) {
	long := strings.Repeat("x", 40_000)
	for name, c := range map[string]struct{ arguments, text string }{
		"silent": {`{"n":0}`, "proxy exited (0)"},
		"tail":   {`{"n":3,"text":"` + long + `"}`, "proxy exited (3): " + long[:32767]},
	} {
		t.Run(name, func(t *testing.T) {
			d := startDriver(t, nil)
			_, err := d.call("exit", c.arguments)
			d.wantFatal(err, mcp.ErrUnavailable, c.text)
		})
	}
	t.Run("signal", func(t *testing.T) {
		d := startDriver(t, nil)
		failed := d.hang(t.Context())
		clitest.Must(t, syscall.Kill(d.tree(0)[0], syscall.SIGKILL))
		d.wantFatal(<-failed, mcp.ErrUnavailable, "proxy exited (SIGKILL)")
	})
}

func TestWriteFailure(t *testing.T) {
	script := `read l; exec <&-; echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-06-18"}}'; exec sleep 600`
	d := startDriver(t, func(p *mcp.StdioParams) { p.Command.Argv = []string{"sh", "-c", script} })
	_, err := d.call("echo", "{}")
	d.wantFatal(err, mcp.ErrUnavailable, "proxy write failed")
}

func (d driver) tree(grandchildren int) []int {
	d.t.Helper()
	text, err := d.call("tree", fmt.Sprintf(`{"n":%d}`, grandchildren))
	clitest.Must(d.t, err)
	return mcptest.Pids(text)
}

func TestNotAvailableBeforeTheHandshake(t *testing.T) {
	if d := startDriver(t, func(p *mcp.StdioParams) { p.Command.Argv = mcptest.Argv(mcptest.Mute) }); d.IsAvailable() {
		t.Error("available")
	}
}

func TestOrdinaryStop(t *testing.T) {
	d := startDriver(t, func(p *mcp.StdioParams) { p.Command.Grace = time.Minute })
	pids, pending := d.tree(2), d.hang(t.Context())
	clitest.Must(t, d.Stop())
	d.wantFatal(<-pending, mcp.ErrUnavailable, "proxy is stopping")
	if left := mcptest.Alive(pids); left != nil || d.CleanupResult() != nil {
		t.Errorf("left %v, cleanup %+v", left, d.CleanupResult())
	}
}

func TestForcedStop(t *testing.T) {
	d := startDriver(t, func(p *mcp.StdioParams) {
		p.Command.Argv, p.Command.Grace = mcptest.Argv(mcptest.Stubborn), 20*time.Millisecond
	})
	pids := d.tree(2)
	clitest.Must(t, d.Stop())
	r := d.CleanupResult()
	if r.Reason != "forced-relay-exit" || r.SignalRequested != "SIGKILL" || r.Exit.Signal != syscall.SIGKILL ||
		r.EscalationAfter < 40*time.Millisecond || r.Duration < r.EscalationAfter || mcptest.Alive(pids) != nil {
		t.Errorf("cleanup %+v, left %v", r, mcptest.Alive(pids))
	}
}

func TestFatalErrorEndsTheChildWithoutStop(t *testing.T) {
	d := startDriver(t, func(p *mcp.StdioParams) { p.Command.Grace = time.Hour })
	pids := d.tree(0)
	_, _ = d.callWith(t.Context(), "sleep", "{}", time.Millisecond) // the server stops reading, so only a signal ends it
	clitest.Eventually(t, "the child is gone", func() bool { return mcptest.Alive(pids) == nil })
}

func TestUnconfirmedCleanup(t *testing.T) {
	keeper := t.TempDir() + "/pid"
	d := driver{t: t, StdioClient: mcp.NewStdioClient(mcp.StdioParams{
		Command:         proc.Command{Argv: append([]string{"sh", "-c", `echo $PPID >"$0"; exec "$@"`, keeper}, mcptest.Argv()...)},
		ProtocolVersion: mcp.LegacyVersion, StartupTimeout: time.Minute, MaxPendingRequests: 1, MaxFrameBytes: 4096,
	})}
	d.want("echo", `{"text":"ok"}`, "ok")
	pid, err := os.ReadFile(keeper)
	clitest.Must(t, err)
	clitest.Must(t, syscall.Kill(mcptest.Pids(string(pid))[0], syscall.SIGKILL))
	d.wantError(d.Stop(), mcp.ErrUnavailable, "proxy cleanup could not be confirmed")
}
