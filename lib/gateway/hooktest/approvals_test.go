package hooktest

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
	"time"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
)

const requested = "plugin.approval.requested"

func answer(c *gatewaytest.Client, request, decision string) string {
	return fmt.Sprint(c.Try("plugin.approval.resolve", fmt.Sprintf(`{"id":%q,"decision":%q}`, gatewaytest.Field(request, "id"), decision)))
}

func TestACallWaitsForEveryApproval(t *testing.T) {
	s := start(t, "", nil)
	reviewer, writer := s.Operator(auth.ScopeApprovals), s.Operator(auth.ScopeWrite)
	call := s.later(`{"policy":"ask","hook":"ask"}`)
	first := reviewer.Event(requested)
	s.has(first, "From the policy", `"pluginId":"guard"`, `"toolName":"echo"`, `"detail":"{\"policy\":\"ask\"`)
	s.has(answer(writer, first, "allow-once"), "missing scope: operator.approvals")
	s.has(answer(reviewer, first, "allow-always"), `"ok":true`)
	second := reviewer.Event(requested)
	s.has(second, "From the hook")
	s.has(s.Process.Stderr(), "!ran [")
	answer(reviewer, second, "allow-once")
	s.has(<-call, "200")
	s.AwaitLog(`policy resolved ["allow-always"]`)
	s.has(answer(reviewer, second, "deny"), "already resolved")
	s.has(writer.Must("tools.invoke", `{"name":"echo","args":{"hook":"ask"}}`), `"code":"requires_approval"`, "May I?")
	if heard := writer.Events(requested); len(heard) > 0 {
		t.Errorf("an operator without the scope heard %v", heard)
	}
}

func TestNoAnswerMeansNo(t *testing.T) {
	s := start(t, "", nil)
	s.has(s.echo(`{"hook":{"requireApproval":{"title":"t","description":"d","timeoutMs":20,"timeoutBehavior":"allow"}}}`), "403", "Approval timed out")

	reviewer, caller := s.Operator(), s.Operator()
	go caller.Try("tools.invoke", `{"name":"echo","confirm":true,"args":{"hook":"ask"}}`) //nolint:errcheck // it hangs up
	abandoned := reviewer.Event(requested)
	caller.Close()
	s.AwaitLog(`hook resolved ["cancelled"]`)
	s.has(answer(reviewer, abandoned, "allow-once"), "unknown or expired")

	call := s.later(`{"hook":"ask"}`)
	reviewer.Event(requested)
	s.Stop()
	s.has(<-call, "403", "Approval cancelled")
	s.has(s.Process.Stderr(), "!ran [", "!did not finish")
}

func TestThePolicyIsCheckedAgainAfterApproval(t *testing.T) {
	s := start(t, "", nil)
	reviewer, call := s.Operator(), s.later(`{"hook":"ask"}`)
	request := reviewer.Event(requested)
	s.Reconfigure(s.config(`tools: {deny: ["echo"]}`, ""))
	s.has(answer(reviewer, request, "allow-once"), `"ok":true`)
	s.has(<-call, "404")
}

func TestRequestAndWaitOnTwoConnections(t *testing.T) {
	s := start(t, "", nil)
	asker, other := s.Operator(), s.Operator()
	accepted := asker.Must("plugin.approval.request", `{"title":"t","description":"d","allowedDecisions":["allow-once"],"twoPhase":true}`)
	asker.Close()
	s.has(answer(other, accepted, "allow-always"), "allow-always is unavailable")
	answer(other, accepted, "deny")
	s.has(other.Must("plugin.approval.waitDecision", accepted), `"decision":"deny"`)
	s.has(other.Must("plugin.approval.request", `{"title":"t","description":"d","timeoutMs":1}`), `"decision":null`)
	s.has(fmt.Sprint(other.Try("plugin.approval.request", `{"description":"d","title":"`+strings.Repeat("t", 81)+`"}`)), "title must have")
}

func TestTheCommand(t *testing.T) {
	s := start(t, "", nil)
	reviewer := s.Operator()
	for verb, want := range map[string]string{"allow": "200", "deny": "Denied by user"} {
		call := s.later(`{"hook":"ask"}`)
		id := strings.TrimPrefix(gatewaytest.Field(reviewer.Event(requested), "id"), "plugin:")[:8]
		s.has(fmt.Sprintln(s.Run("approvals")), id+" (warning): From the hook", "May I?")
		s.has(fmt.Sprintln(s.Run("approvals", verb, "")), "1 ", "unknown or expired")
		s.has(fmt.Sprintln(s.Run("approvals", verb, id)), "0 \n")
		s.has(<-call, want)
	}
	s.has(fmt.Sprintln(s.Run("approvals", "--json")), "0 []")
	s.has(fmt.Sprintln(s.Run("approvals", "watch")), "2 ", "needs a terminal")
}

func TestAnsweringACellAtATerminal(t *testing.T) {
	s := start(t, "", nil)
	caller, outcome := s.Operator(), make(chan string, 1)
	go func() {
		outcome <- fmt.Sprint(caller.Try("tools.invoke", cell(`return await MCP.ockit.echo({hook: "ask", n: 7})`)))
	}()
	caller.Event(requested)

	screen, terminal := clitest.Terminal(t)
	watch := s.Command("approvals", "watch")
	watch.Stdin, watch.Stderr = terminal, terminal
	clitest.Must(t, watch.Start())
	terminal.Close()
	for lines := bufio.NewScanner(screen); lines.Scan() && !strings.Contains(lines.Text(), "expires"); {
		t.Log(lines.Text())
	}
	clitest.Eventually(t, "the answer counts", func() bool {
		fmt.Fprintln(screen, "y")
		time.Sleep(200 * time.Millisecond) // the first ones come too soon, and must not fill the screen
		return len(caller.Events("plugin.approval.resolved")) > 0
	})
	s.has(caller.Event("plugin.approval.resolved"), `"decision":"allow-once"`)
	s.AwaitLog(`ran [{"hook":"ask","n":7}]`)
	s.has(<-outcome, `"ok":true`)
	s.Stop()
	s.has(fmt.Sprint(watch.Wait()), "exit status 1")
}
