package hooktest

import (
	"fmt"
	"testing"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
)

func TestATurnsLimitsBindItsCellsIfTheOperatorGrantsThem(t *testing.T) {
	code := `{"code":"await MCP.ockit.echo({hook: 'tell'}); await memory_append({text: 'noted'})"}`
	var steps []modeltest.Reply
	for range 3 {
		steps = append(steps, modeltest.Call("exec", code), modeltest.Say("done"))
	}
	model := modeltest.Start(modeltest.Script(steps...))
	t.Cleanup(model.Close)
	s := start(t, "", nil)
	for i, c := range []struct{ grants, want string }{
		{"allowConversationAccess: true", "!noted"},
		{"allowConversationAccess: true, allowPromptInjection: false", "noted"},
		{"", "noted\nnoted"},
	} {
		s.Reconfigure(s.config(model.Config(100000, ""), c.grants))
		caller, id := s.device("operator.write")
		run := fmt.Sprintf("run%d", i)
		caller.Must("agent", fmt.Sprintf(`{"message":"go","idempotencyKey":%q}`, run))
		s.has(caller.Must("agent.wait", fmt.Sprintf(`{"runId":%q}`, run)), `"ok"`)
		s.AwaitLog(fmt.Sprintf(`"senderId":%q},"runId":%q`, id, run))
		s.has(fmt.Sprint(clitest.Read(t, s.Root+"/ws")), c.want)
	}
}

func TestACommandWaitsForItsObservers(t *testing.T) {
	model := modeltest.Start(modeltest.Echo)
	t.Cleanup(model.Close)
	s := start(t, "", nil)
	s.Stop()
	s.Write(clitest.Files{"openclaw.json": s.config(model.Config(100000, ""), "allowConversationAccess: true")})
	s.has(fmt.Sprintln(s.Run("agent", "hello", "--workspace", "ws")), "echo: ", "saved the conversation")
}
