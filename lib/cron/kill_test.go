package cron_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/cron"
	"ockit/lib/gateway/gatewaytest"
)

// Each life of the gateway is given a job that is due at once, and then jobs for later, until it is killed.
func TestKillLosesNoJobAndRepeatsNoRun(t *testing.T) {
	t.Parallel()
	model := startModel(t, modeltest.Echo)
	g := gatewaytest.New(t, clitest.Files{"openclaw.json": configOf(model, "", "")})
	random := rand.New(rand.NewPCG(1, 2))
	var acknowledged []string
	for life := range 200 {
		g.Launch()
		c, done := g.Operator(), make(chan struct{})
		go func() {
			defer close(done)
			for i, schedule := range []string{in(0), hourly, hourly, hourly} {
				job, err := c.Try("cron.add", turn(fmt.Sprintf("job-%d-%d", life, i), schedule))
				if err != nil {
					return
				}
				acknowledged = append(acknowledged, job)
			}
		}()
		if life%2 == 1 { // so that a slow machine is not always killed before it has answered
			<-done
		}
		time.Sleep(time.Duration(random.Int64N(1 << (20 + life%6)))) // up to 1 ms, or 2, and so on to 33
		g.Kill()
		<-done
		c.Close()
	}

	g.Launch()
	c, once := g.Operator(), 0
	for _, job := range acknowledged {
		if field(job, "schedule", "kind") != cron.At {
			c.Must("cron.get", ref(job))
			continue
		}
		once++
		clitest.Eventually(t, "a record of "+job, func() bool { return field(c.Must("cron.runs", ref(job)), "total") != "0" })
		records := decode[cron.RunPage](t, c.Must("cron.runs", ref(job))).Entries
		for i, record := range records {
			if record.Status == cron.OK && i > 0 || record.Status != cron.OK && !strings.Contains(record.Error, "gateway ended") {
				t.Errorf("%+v", records)
			}
		}
		if records[0].Status != cron.OK { // it waits for another try, or has had one
			if _, err := c.Try("cron.get", ref(job)); err != nil && field(c.Must("cron.runs", with(ref(job), `"ok"`, "status")), "total") != "1" {
				t.Errorf("a job that never succeeded is gone: %s", job)
			}
		}
	}
	asked := map[string]int{}
	for _, request := range model.Requests() {
		if _, name, found := strings.Cut(request.Last(), "job-"); found {
			asked["job-"+strings.Fields(name)[0]]++
		}
	}
	for name, times := range asked {
		clitest.Eventually(t, "a record for each time that the model was asked for "+name, func() bool {
			return decode[cron.RunPage](t, c.Must("cron.runs", `{"query":"`+name+`"}`)).Total >= times
		})
	}
	t.Logf("%d jobs were acknowledged, %d of them due at once; the model was asked for %d", len(acknowledged), once, len(asked))
}
