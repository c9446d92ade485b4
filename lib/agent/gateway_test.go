package agent_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
)

// machine returns a scratch machine with a scripted model. Its gateway is not started.
func machine(t *testing.T, answer func(*modeltest.Request) modeltest.Reply) (*gatewaytest.Gateway, *modeltest.Server) {
	t.Parallel()
	model := modeltest.Start(answer)
	t.Cleanup(model.Close)
	return gatewaytest.New(t, clitest.Files{"ws/MEMORY.md": "likes tea", "other/": "", "openclaw.json": "{" + model.Config(100_000, "") + "}"}), model
}

func prints(t *testing.T, g *gatewaytest.Gateway, status int, want string, args ...string) {
	t.Helper()
	got, output := g.Run(append([]string{"agent"}, args...)...)
	equal(t, got, status)
	has(t, output, want)
}

func TestCommandWithoutDaemon(t *testing.T) {
	g, model := machine(t, modeltest.Script(modeltest.Call("memory_get", `{"path":"MEMORY.md"}`)))
	prints(t, g, 0, "likes tea", "--workspace", "ws", "first secret")
	prints(t, g, 0, "echo: second\n", "--workspace", "ws", "second")
	has(t, model.Requests()[2].Body, "first secret")
	prints(t, g, 0, "echo: third\n", "--workspace", "other", "third")
	has(t, model.Requests()[3].Body, "!first secret")

	piped := g.Command("agent", "--json", "--session", "piped", "-")
	piped.Stdin = strings.NewReader("\ufefffrom stdin")
	out, err := piped.Output()
	clitest.Must(t, err)
	has(t, out, `"stream":"assistant"`, `"status":"ok","text":"echo: from stdin"`)

	prints(t, g, 1, "set models.providers.nowhere.baseUrl", "--model", "nowhere/x", "hi")
	prints(t, g, 2, "the message is empty", " ")
	prints(t, g, 2, `agent "nobody" not found`, "--agent", "nobody", "hi")
}

func TestTerminalSeesTheAnswerOnceAndNoControlCharacter(t *testing.T) {
	g, _ := machine(t, modeltest.Script(modeltest.Say("a \x1b[2J\"b\"\nc")))
	screen, terminal := clitest.Terminal(t)
	command := g.Command("agent", "hello")
	command.Stdout = terminal
	clitest.Must(t, command.Run())
	fmt.Fprint(terminal, "$")
	shown, err := bufio.NewReader(screen).ReadString('$')
	clitest.Must(t, err)
	equal(t, shown, "a \ufffd[2J\"b\"\r\nc\r\n$")
}

func TestCommandThroughGateway(t *testing.T) {
	g, model := machine(t, stall)
	g.Launch()
	if _, err := os.Stat(g.Root + "/state/ockit/sessions"); !os.IsNotExist(err) {
		t.Errorf("the store was touched before its first use: %v", err)
	}
	watcher := g.Operator()
	prints(t, g, 0, "echo: hello\n", "hello")
	has(t, watcher.Event("agent"), `"sessionKey":"agent:main:main"`, `"phase":"start"`)
	has(t, watcher.Must("chat.history", `{"sessionKey":"main"}`), `"text":"echo: hello"`)

	// Ctrl-C ends the turn in the gateway too.
	waiting := clitest.Start(t, g.Command("agent", "wait"))
	clitest.Eventually(t, "the model is asked", func() bool { return len(model.Requests()) == 2 })
	clitest.Must(t, waiting.Cmd.Process.Signal(syscall.SIGTERM))
	waiting.Wait()
	<-model.Requests()[1].Context.Done()

	g.Kill()
	prints(t, g, 0, "echo: alone\n", "alone")
}

func TestMethods(t *testing.T) {
	g, _ := machine(t, stall)
	g.Launch()
	op, writer := g.Operator(), g.Operator("operator.write")
	has(t, writer.Must("agent", `{"message":"wait","idempotencyKey":"a"}`), `"runId":"a"`, `"status":"accepted"`)
	has(t, op.Must("agent.wait", `{"runId":"a","timeoutMs":1}`), `"status":"timeout"`, "!endedAt")
	equal(t, op.Must("chat.abort", `{"sessionKey":"main"}`), `{"ok":true,"aborted":true,"runIds":["a"]}`)
	has(t, op.Must("agent.wait", `{"runId":"a"}`), `"status":"aborted"`)
	for params, want := range map[string]string{
		`{"message":"/new"}`:                        "operator.admin",
		`{"message":"hi","model":"test/other"}`:     "operator.admin",
		`{"message":"hi","attachments":[{}]}`:       "does not support",
		`{"message":""}`:                            "empty",
		`{"message":"hi","sessionKey":"agent:x:y"}`: "not found",
	} {
		_, err := writer.Try("agent", params)
		has(t, fmt.Sprint(err), want)
	}
	_, err := g.Operator("operator.read").Try("agent", `{"message":"hi"}`)
	has(t, fmt.Sprint(err), "operator.write")
}

func TestQueuedMessageOutlivesTheGateway(t *testing.T) {
	g, model := machine(t, stall)
	g.Launch()
	op := g.Operator()
	op.Must("agent", `{"message":"wait","idempotencyKey":"a"}`)
	op.Must("agent", `{"message":"queued","idempotencyKey":"b"}`)
	clitest.Eventually(t, "the model is asked", func() bool { return len(model.Requests()) == 1 })
	g.Kill()

	// The workspace is now on a node, which comes later than the gateway.
	g.Write(clitest.Files{"remote/AGENTS.md": "Remote rules.", "openclaw.json": "{" + g.RemoteConfig() + model.Config(100_000, "") + "}"})
	g.Launch()
	g.StartNode()
	op = g.Operator()
	has(t, op.Must("agent.wait", `{"runId":"b"}`), `"text":"echo: wait\n\nqueued"`)
	has(t, model.Requests()[1].Body, "Remote rules.")
	has(t, op.Must("agent.wait", `{"runId":"a"}`), "the gateway ended during this turn")
}
