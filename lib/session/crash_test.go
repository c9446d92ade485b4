package session_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
)

func TestMain(m *testing.M) { clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker") }

// TestKillLosesNoAcknowledgedMessage kills the real gateway while it accepts messages, records them, calls a
// tool and answers. Each kill follows a random number of events, so the moments do not depend on the machine's speed.
func TestKillLosesNoAcknowledgedMessage(t *testing.T) {
	const kills, each, sessions = 200, 3, 10
	model := modeltest.Start(func(r *modeltest.Request) modeltest.Reply {
		if r.Messages[len(r.Messages)-1].Role == "user" {
			return modeltest.Call("absent", "{}")
		}
		return modeltest.Say("done")
	})
	defer model.Close()
	g := gatewaytest.New(t, clitest.Files{"openclaw.json": `{tools: {deny: ["*"]}, ` + model.Config(1_000_000, "") + "}"})
	random := rand.New(rand.NewPCG(1, 2))
	var acknowledged sync.Map // of run ids, which are the messages too
	for kill := range kills {
		g.Launch()
		op := g.Operator()
		var senders sync.WaitGroup
		for n := range each {
			senders.Go(func() {
				id := fmt.Sprintf("<%d.%d>", kill, n)
				if _, err := op.Try("agent", fmt.Sprintf(`{"message":%q,"idempotencyKey":%[1]q,"sessionKey":"%d"}`, id, kill%sessions)); err == nil {
					acknowledged.Store(id, nil)
				}
			})
		}
		for events, began := random.IntN(5*each), time.Now(); len(op.Events("agent")) < events; time.Sleep(50 * time.Microsecond) {
			if time.Since(began) > time.Minute {
				t.Fatal("the turns do not go on")
			}
		}
		time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond)
		g.Kill()
		senders.Wait()
	}

	g.Launch()
	op, statuses := g.Operator(), map[string]int{}
	for id := range acknowledged.Range {
		statuses[gatewaytest.Field(op.Must("agent.wait", fmt.Sprintf(`{"runId":%q}`, id)), "status")]++
	}
	var all strings.Builder
	for key := range sessions {
		all.WriteString(op.Must("chat.history", fmt.Sprintf(`{"sessionKey":"%d","limit":1000}`, key)))
	}
	for id := range acknowledged.Range {
		if count := strings.Count(all.String(), id.(string)); count != 1 {
			t.Errorf("the message %s is in the transcripts %d times", id, count)
		}
	}
	if t.Log("acknowledged runs:", statuses); statuses["ok"] == 0 || statuses["error"] == 0 || len(statuses) != 2 {
		t.Errorf("the kills should have ended some turns and not others: %v", statuses)
	}
}
