package acp_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"ockit/lib/agent/acp"
	"ockit/lib/agent/backend"
	"ockit/lib/agent/backend/backendtest"
	"ockit/lib/clitest"
	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
)

var has = backendtest.Has

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "agent" {
		fmt.Println("some chatter")
		a := &fakeAgent{loads: os.Args[2] == "loads", cancelled: make(chan struct{}), ready: make(chan struct{})}
		a.conn = sdk.NewAgentSideConnection(a, os.Stdout, os.Stdin)
		close(a.ready)
		<-a.conn.Done()
		return
	}
	m.Run()
}

// fakeAgent has the SDK's own types, so it checks ours. It obeys the last word of a prompt, and ends each answer
// with its pid and that prompt.
type fakeAgent struct {
	sdk.Agent
	conn             *sdk.AgentSideConnection
	loads            bool
	server           *sdk.McpServerHttpInline
	ready, cancelled chan struct{}
}

func (a *fakeAgent) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	<-a.ready
	abilities := sdk.AgentCapabilities{LoadSession: a.loads, McpCapabilities: sdk.McpCapabilities{Http: true}}
	return sdk.InitializeResponse{ProtocolVersion: sdk.ProtocolVersionNumber, AgentCapabilities: abilities}, nil
}

func (a *fakeAgent) NewSession(_ context.Context, r sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	a.server = r.McpServers[0].Http
	return sdk.NewSessionResponse{SessionId: sdk.SessionId(strconv.Itoa(os.Getpid()))}, nil
}

func (a *fakeAgent) LoadSession(ctx context.Context, r sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	for range 5000 {
		a.update(ctx, r.SessionId, sdk.UpdateAgentMessageText("replayed"))
	}
	return sdk.LoadSessionResponse{}, nil
}

func (a *fakeAgent) Cancel(context.Context, sdk.CancelNotification) error {
	close(a.cancelled)
	return nil
}

func (a *fakeAgent) update(ctx context.Context, id sdk.SessionId, u sdk.SessionUpdate) {
	_ = a.conn.SessionUpdate(ctx, sdk.SessionNotification{SessionId: id, Update: u}) // the test misses it
}

func (a *fakeAgent) Prompt(ctx context.Context, r sdk.PromptRequest) (sdk.PromptResponse, error) {
	text := r.Prompt[0].Text.Text
	say := func(text string) { a.update(ctx, r.SessionId, sdk.UpdateAgentMessageText(text)) }
	switch text[strings.LastIndexAny(text, " \n")+1:] {
	case "crash":
		fmt.Fprint(os.Stderr, "out of luck")
		os.Exit(3)
	case "wait":
		say("waiting")
		<-a.cancelled
		return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}, nil
	case "call":
		say(string(jsonrpc.Encode(r.Meta)))
		say(backendtest.CallEcho(a.server.Url, http.Header{a.server.Headers[0].Name: {a.server.Headers[0].Value}}))
	case "edit":
		say("let me see")
		a.update(ctx, r.SessionId, sdk.StartToolCall("c", "Edit a file"))
		answer, err := a.conn.RequestPermission(ctx, sdk.RequestPermissionRequest{
			SessionId: r.SessionId, ToolCall: sdk.ToolCallUpdate{ToolCallId: "c"}, Options: []sdk.PermissionOption{
				{OptionId: "ever", Kind: sdk.PermissionOptionKindAllowAlways}, {OptionId: "yes", Kind: sdk.PermissionOptionKindAllowOnce},
				{OptionId: "no", Kind: sdk.PermissionOptionKindRejectOnce},
			}})
		if err != nil {
			return sdk.PromptResponse{}, err
		}
		say("picked " + string(answer.Outcome.Selected.OptionId))
	}
	say(fmt.Sprintf(" pid %d %s", os.Getpid(), text))
	return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}, nil
}

type rig struct {
	*testing.T
	pool  acp.Pool
	host  backendtest.Host
	agent *acp.Agent
}

func newRig(t *testing.T, kind, settings string) *rig {
	t.Parallel()
	self, err := os.Executable()
	clitest.Must(t, err)
	root := clitest.Tree(t, clitest.Files{"c.json": fmt.Sprintf(`{plugins: {entries: {acpx: {config: {agents: {fake: {command: %s, args: ["agent", %q]}}, %s}}}}}`,
		jsonrpc.Quote(self), kind, settings)})
	cfg, err := config.Load(root + "/c.json")
	clitest.Must(t, err)
	r := &rig{T: t}
	r.agent, err = r.pool.Agent(cfg, "fake", root)
	clitest.Must(t, err)
	t.Cleanup(r.pool.Close)
	return r
}

func (r *rig) attempt(prompt string) *backend.Attempt {
	return r.host.Attempt("", prompt, session.NewMessage(session.User, "old question"), session.NewMessage(session.Assistant, "old answer"))
}

// ask returns an answer, and the pid that gave it.
func (r *rig) ask(prompt string) (text string, pid int) {
	r.Helper()
	answer, err := r.agent.Answer(r.Context(), r.attempt(prompt))
	clitest.Must(r, err)
	_, rest, _ := strings.Cut(answer.Text(), "pid ")
	_, err = fmt.Sscan(rest, &pid)
	clitest.Must(r, err)
	return answer.Text(), pid
}

func TestConversationKeepsItsProgram(t *testing.T) {
	r := newRig(t, "forgets", "")
	text, first := r.ask("call")
	has(t, text, `{"from":"outside"}`, `"ockit/attemptId":"a1"`, "Be brief.", "old answer")
	has(t, r.host.Log(), `call echo {"from":"outside"}`)
	text, second := r.ask("/etc/hosts")
	if want := fmt.Sprintf("pid %d The user's message:\n\n/etc/hosts", first); text != want {
		t.Errorf("got %q, want %q", text, want)
	}
	r.pool.Close()
	if syscall.Kill(second, 0) == nil {
		t.Error("the program outlives the pool")
	}
	text, _ = r.ask("again")
	has(t, text, "old answer")
}

func TestSessionIsLoaded(t *testing.T) {
	r := newRig(t, "loads", "")
	r.ask("one")
	r.pool.Close()
	text, _ := r.ask("two")
	has(t, text+r.host.Log(), "!old answer", "!replayed")
}

func TestPermissions(t *testing.T) {
	for _, c := range []struct {
		mode     string
		approves bool
		want     []string
	}{
		{"", true, []string{"approve Edit a file", "picked yes"}},
		{"approve-reads", false, []string{"approve Edit a file", "picked no"}},
		{"approve-all", false, []string{"!approve", "picked yes"}},
		{"deny-all", true, []string{"!approve", "picked no"}},
	} {
		t.Run(c.mode, func(t *testing.T) {
			r := newRig(t, "forgets", fmt.Sprintf("permissionMode: %q", c.mode))
			r.host.Approves = c.approves
			text, _ := r.ask("edit")
			has(t, text, "!let me see")
			has(t, r.host.Log(), c.want...)
		})
	}
}

func TestCancelCrashAndRestriction(t *testing.T) {
	r := newRig(t, "forgets", "")
	ctx, cancel := context.WithCancel(t.Context())
	failure, waiting := make(chan error), r.attempt("wait")
	go func() {
		_, err := r.agent.Answer(ctx, waiting)
		failure <- err
	}()
	clitest.Eventually(t, "the agent is at work", func() bool { return r.host.Log() != "" })
	cancel()
	if <-failure == nil {
		t.Error("a cancelled prompt has an answer")
	}
	_, err := r.agent.Answer(t.Context(), r.attempt("crash"))
	has(t, err, "status 3: out of luck")
	r.ask("and now?")

	restricted := r.attempt("hello")
	restricted.Restricted = true
	_, err = r.agent.Answer(t.Context(), restricted)
	has(t, err, "no way to turn off")
}
