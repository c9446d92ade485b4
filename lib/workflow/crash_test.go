package workflow_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/session"
	"ockit/lib/store"
)

// A plugin queues injections, and turns consume them, until the gateway is killed.
func TestKillsLoseAndRepeatNoInjection(t *testing.T) {
	kills := 200
	if clitest.Race() {
		kills = 15 // each takes seconds there
	}
	r := start(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Say("ok") })
	random := rand.New(rand.NewPCG(9, 4))
	acknowledged := map[string]bool{} // by text, of all that were offered
	var keys []string
	var pace time.Duration
	for round := range kills {
		if round%3 == 0 { // so that prompts stay short
			keys = append(keys, fmt.Sprint("s", round))
		}
		key, op := keys[len(keys)-1], r.op
		turns := make(chan struct{}, 1000)
		var working sync.WaitGroup
		working.Go(func() {
			for i := 0; ; i++ {
				text := fmt.Sprintf("<%d.%d>", round, i)
				answer, err := op.Try("plugins.sessionAction", callParams("remote", enqueue, fmt.Sprintf(`{"sessionKey": %q, "text": %q}`, key, text)))
				if acknowledged[text] = strings.Contains(answer, `"enqueued":true`); err != nil {
					return
				}
				time.Sleep(time.Millisecond)
			}
		})
		began := time.Now()
		working.Go(func() {
			defer close(turns)
			for converse(op, key) == nil {
				turns <- struct{}{}
			}
		})
		// The moment is a share of the time that a turn takes here, so it falls in any of its steps on any machine.
		for range 1 + random.IntN(2) {
			<-turns
			pace, began = time.Since(began), time.Now()
		}
		time.Sleep(time.Duration(random.Float64() * float64(pace)))
		r.Kill()
		working.Wait()
		r.launch()
	}
	var transcripts strings.Builder
	for _, key := range keys {
		clitest.Must(t, converse(r.op, key))
		transcripts.WriteString(r.op.Must("chat.history", fmt.Sprintf(`{"sessionKey": %q, "limit": 1000}`, key)))
	}
	var sure int
	for text, acked := range acknowledged {
		if count := strings.Count(transcripts.String(), text); count > 1 || acked && count == 0 {
			t.Errorf("%s, acknowledged: %t, is in the transcripts %d times", text, acked, count)
		} else if acked {
			sure++
		}
	}
	if t.Logf("%d kills, %d injections acknowledged, %d requests to the model", kills, sure, len(r.model.Requests())); sure < kills {
		t.Error("too few injections were acknowledged to prove anything")
	}
}

// converse runs one turn to its end.
func converse(op *gatewaytest.Client, key string) error {
	accepted, err := op.Try("agent", fmt.Sprintf(`{"sessionKey": %q, "message": "go on"}`, key))
	if err == nil {
		_, err = op.Try("agent.wait", fmt.Sprintf(`{"runId": %q}`, gatewaytest.Field(accepted, "runId")))
	}
	return err
}

// A reset that fails must leave the session its state and injections.
func TestResetIsOneTransaction(t *testing.T) {
	ctx, sessions := context.Background(), session.NewStore(t.TempDir())
	defer sessions.Close()
	first, second := session.New("key"), session.New("key")
	waiting := func() (count []int) {
		count, err := session.Select(ctx, sessions, func(n *int) []any { return []any{n} }, "SELECT count(*) FROM injections")
		clitest.Must(t, err)
		return count
	}
	clitest.Must(t, sessions.Write(ctx, store.Exec("INSERT INTO injections VALUES (1, 'key', 'p', 'id', 0, '{}')"), first.Save, first.Save))
	has(sessions.Write(ctx, second.Save, func(*sql.Tx) error { return errors.New("disk full") }), waiting())(t, "disk full [1]")
	has(sessions.Write(ctx, second.Save), waiting())(t, "<nil> [0]")
}
