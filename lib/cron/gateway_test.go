package cron_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ockit/lib/agent/modeltest"
	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/cron"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"planner": planner})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker")
}

var field, with = gatewaytest.Field, gatewaytest.With

const (
	hourly = `{"kind":"every","everyMs":3600000}`
	dbFile = "/state/ockit/cron.db"
)

func startModel(t *testing.T, answer func(*modeltest.Request) modeltest.Reply) *modeltest.Server {
	model := modeltest.Start(answer)
	t.Cleanup(model.Close)
	return model
}

func configOf(model *modeltest.Server, defaults, more string) string {
	return "{" + model.Config(100000, defaults) + "," + more + "}"
}

func start(t *testing.T, config string) (*gatewaytest.Gateway, *gatewaytest.Client) {
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": config})
	return g, g.Operator()
}

func in(d time.Duration) string { return string(jsonrpc.Encode(cron.Once(time.Now().Add(d)))) }

// turn returns the params of cron.add for a job whose name is its message.
func turn(message, schedule string) string {
	return fmt.Sprintf(`{"name":%q,"schedule":%s,"payload":{"kind":"agentTurn","message":%[1]q}}`, message, schedule)
}

func ref(job string) string { return `{"id":"` + field(job, "id") + `"}` }

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	clitest.Must(t, jscompat.Parse([]byte(text), &v))
	return v
}

// await returns the next event with an action.
func await(c *gatewaytest.Client, action string) string {
	for {
		if event := c.Event("cron"); field(event, "action") == action {
			return event
		}
	}
}

func TestOneShotRunsOnceAndLeavesARecord(t *testing.T) {
	t.Parallel()
	model := startModel(t, modeltest.Script(modeltest.Say("the tea is ready")))
	_, c := start(t, configOf(model, "", ""))
	job := c.Must("cron.add", turn("brew", in(0)))
	for _, want := range []string{"added", "started", "finished", "removed"} {
		if event := c.Event("cron"); field(event, "action") != want || field(event, "job", "name") != "brew" {
			t.Fatalf("want %s: %s", want, event)
		}
	}
	records := decode[cron.RunPage](t, c.Must("cron.runs", ref(job))).Entries
	if len(records) != 1 || records[0].Summary != "the tea is ready" || records[0].Completion != "succeeded" {
		t.Fatalf("%+v", records)
	}
	if history := c.Must("chat.history", `{"sessionKey":"`+records[0].SessionKey+`"}`); !strings.Contains(history, "brew") {
		t.Error(history)
	}
	for query, total := range map[string]string{`{"query":"TEA"}`: "1", `{"query":"%"}`: "0", `{"status":"ok"}`: "1", `{"statuses":["error"]}`: "0"} {
		if got := c.Must("cron.runs", query); field(got, "total") != total {
			t.Errorf("%s: %s", query, got)
		}
	}
}

func TestOldIsolatedSessionsAreDeleted(t *testing.T) {
	t.Parallel()
	_, c := start(t, configOf(startModel(t, modeltest.Echo), "", `cron: {sessionRetention: "1ms"}`))
	history := func(run string) string {
		return field(c.Must("chat.history", `{"sessionKey":"`+field(run, "sessionKey")+`"}`), "messages")
	}
	c.Must("cron.add", with(turn("kept", in(0)), `"session:cron:mine:run:1"`, "sessionTarget"))
	named := await(c, "finished")
	c.Must("cron.add", with(turn("old", `{"kind":"every","everyMs":1000}`), `[]`, "payload", "toolsAllow"))
	old := await(c, "finished")
	if await(c, "finished"); history(old) != "[]" || !strings.Contains(history(named), "kept") {
		t.Error(history(old), history(named))
	}
}

func TestRecurringJobNeverOverlapsItself(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	model := startModel(t, func(r *modeltest.Request) modeltest.Reply {
		select {
		case <-release:
		case <-r.Context.Done():
		}
		return modeltest.Say("done")
	})
	_, c := start(t, configOf(model, "", ""))
	job := c.Must("cron.add", with(turn("tick", `{"kind":"cron","expr":"* * * * * *"}`), `"session:log"`, "sessionTarget"))
	await(c, "started")
	if got := c.Must("cron.run", ref(job)); field(got, "reason") != "already-running" {
		t.Error(got)
	}
	close(release)
	first, second := await(c, "finished"), await(c, "finished")
	if field(first, "sessionKey") != "agent:main:log" || field(second, "runAtMs") < field(first, "nextRunAtMs") {
		t.Error(first, second)
	}
}

func TestFailedJobIsKeptAndAForcedRunKeepsTheSchedule(t *testing.T) {
	t.Parallel()
	model := startModel(t, modeltest.Script(modeltest.Reply{Status: 400, Text: "no such model"}))
	_, c := start(t, configOf(model, "", ""))
	job := c.Must("cron.add", turn("try", in(0)))
	retry := await(c, "scheduled")
	if field(retry, "job", "state", "consecutiveErrors") != "1" || !strings.Contains(field(retry, "job", "state", "lastError"), "no such model") {
		t.Fatal(retry)
	}
	job = c.Must("cron.update", with(ref(job), `{"schedule":`+in(time.Hour)+`}`, "patch"))
	if got := c.Must("cron.run", with(ref(job), `"due"`, "mode")); field(got, "reason") != "not-due" {
		t.Error(got)
	}
	c.Must("cron.run", ref(job))
	await(c, "finished")
	if now := c.Must("cron.get", ref(job)); field(now, "state", "lastRunStatus") != "ok" || field(now, "state", "nextRunAtMs") != field(job, "state", "nextRunAtMs") {
		t.Error(now)
	}
}

func TestEditsAndRefusals(t *testing.T) {
	t.Parallel()
	g, c := start(t, "{}")
	good := turn("brief", hourly)
	schedule := func(text string) string { return with(good, text, "schedule") }
	for params, want := range map[string]string{
		`[]`:                                    "must be a JSON object",
		with(good, `""`, "name"):                "needs a name",
		with(good, `{"script":"x"}`, "trigger"): "does not support a job's /trigger",
		with(good, `{"kind":"command"}`, "payload"):                    "kind must be",
		with(good, `"heartbeat"`, "payload", "kind"):                   "follows the configuration",
		with(good, `7`, "payload", "message"):                          "/payload/message has the wrong type",
		with(good, `"nobody"`, "agentId"):                              "not found",
		with(good, `{"mode":"webhook","to":"x"}`, "delivery"):          "mode must be",
		with(good, `"`+strings.Repeat("x", 70_000)+`"`, "description"): "over the limit",
		schedule(in(-time.Hour)):                                       "in the past",
		schedule(`{"kind":"every","everyMs":60}`):                      "at least 1000",
		schedule(`{"kind":"every","everyMs":60000,"tz":"UTC"}`):        "another kind",
		schedule(`{"kind":"cron","expr":"0 0 31 2 *"}`):                "no time left",
		schedule(`{"kind":"cron","expr":"0 9 * *"}`):                   "needs 5 fields",
		schedule(`{"kind":"cron","expr":"61 9 * * *"}`):                "61",
		schedule(`{"kind":"cron","expr":"0 9 * * *","tz":"Mars/Hub"}`): "unknown time zone",
	} {
		if _, err := c.Try("cron.add", params); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s: %v, want %q", params, err, want)
		}
	}
	if _, err := g.Operator(auth.ScopeWrite).Try("cron.add", good); err == nil {
		t.Error("a job was added without operator.admin")
	}
	c.Must("cron.list", `{}`)
	c.Must("cron.runs", `{}`)
	if files, _ := filepath.Glob(g.Root + dbFile + "*"); files != nil {
		t.Errorf("without a job there is %v", files)
	}

	job := c.Must("cron.add", with(good, `"test/small"`, "payload", "model"))
	edited := c.Must("cron.update", with(ref(job), `{"description":"daily","payload":{"kind":"agentTurn","model":null,"toolsAllow":[]}}`, "patch"))
	if field(edited, "payload") != `{"kind":"agentTurn","message":"brief","toolsAllow":[]}` || field(edited, "state") != field(job, "state") {
		t.Error(edited)
	}
	stale := with(with(ref(job), `{"name":"late"}`, "patch"), `"`+field(job, "configRevision")+`"`, "expectedConfigRevision")
	if _, err := c.Try("cron.update", stale); err == nil {
		t.Error("a stale edit was taken")
	}

	declared := with(good, `"mine"`, "declarationKey")
	first, again := c.Must("cron.add", with(declared, "false", "enabled")), c.Must("cron.add", with(declared, `"renamed"`, "name"))
	if field(again, "job", "id") != field(first, "job", "id") || field(again, "updated") != "true" || field(again, "job", "enabled") != "false" {
		t.Error(first, again)
	}
	if page := c.Must("cron.list", `{"includeDisabled":true,"limit":1}`); field(page, "nextOffset") != "1" || field(c.Must("cron.list", `{}`), "total") != "1" {
		t.Error(page)
	}
}

func TestMissedRuns(t *testing.T) {
	t.Parallel()
	for skip, want := range map[bool][]string{false: {"once", "soon"}, true: {"once"}} {
		model := startModel(t, modeltest.Echo)
		g, c := start(t, configOf(model, "", "cron: {enabled: false}"))
		due := time.Now().Add(2 * time.Second)
		c.Must("cron.add", turn("soon", with(hourly, fmt.Sprint(due.UnixMilli()), "anchorMs")))
		c.Must("cron.add", turn("once", string(jsonrpc.Encode(cron.Once(due.Add(time.Millisecond))))))
		added := time.Now()
		time.Sleep(time.Until(due) + 10*time.Millisecond)
		g.Stop()
		if len(model.Requests()) > 0 {
			t.Fatal("a disabled scheduler ran a job")
		}
		g.Write(clitest.Files{"openclaw.json": configOf(model, "", fmt.Sprintf("cron: {skipMissedJobs: %v}", skip))})
		g.Launch()
		c = g.Operator()
		clitest.Eventually(t, "all has run", func() bool {
			jobs := decode[cron.JobPage](t, c.Must("cron.list", `{}`)).Jobs
			return len(jobs) == 1 && jobs[0].State.NextRunAtMs > time.Now().UnixMilli()
		})
		var ran []string
		for _, record := range decode[cron.RunPage](t, c.Must("cron.runs", `{}`)).Entries {
			ran = append(ran, record.JobName)
		}
		if slices.Sort(ran); !slices.Equal(ran, want) && added.Before(due) { // else nothing was missed
			t.Errorf("skipMissedJobs %v ran %v", skip, ran)
		}
	}
}

func TestHeartbeatNeedsAModelAndCarriesSystemEvents(t *testing.T) {
	t.Parallel()
	model := startModel(t, modeltest.Script(modeltest.Say("HEARTBEAT_OK")))
	g, c := start(t, `{agents: {defaults: {heartbeat: {every: "1s"}}}}`)
	g.Reconfigure(configOf(model, "", ""))
	if _, err := os.Stat(g.Root + dbFile); err == nil {
		t.Fatal("a heartbeat was scheduled without both a model and a heartbeat block")
	}
	c.Must("cron.add", `{"name":"n","wakeMode":"next-heartbeat","schedule":`+in(0)+`,"payload":{"kind":"systemEvent","text":"the disk is full"}}`)
	await(c, "removed")
	g.Reconfigure(configOf(model, `heartbeat: {every: "1s", prompt: "anything new?"}`, ""))
	beat := await(c, "finished")
	if field(beat, "status") != "ok" || field(beat, "summary") != "" || field(beat, "sessionKey") != "agent:main:main" {
		t.Fatal(beat)
	}
	if asked := model.Requests()[0]; !strings.Contains(asked.Last(), "anything new?") || !bytes.Contains(asked.Body, []byte("the disk is full")) {
		t.Error(asked.Last())
	}
	if _, err := c.Try("cron.remove", ref(field(beat, "job"))); err == nil {
		t.Error("the heartbeat was removed")
	}
	g.Reconfigure(configOf(model, `heartbeat: {every: "1s", activeHours: {start: "08:00", end: "08:00"}}`, ""))
	clitest.Eventually(t, "a heartbeat is skipped", func() bool { return field(await(c, "finished"), "error") == "quiet-hours" })
	g.Reconfigure(configOf(model, `heartbeat: {every: "0m"}`, ""))
	if status := c.Must("cron.status", `{}`); field(status, "jobs") != "0" {
		t.Error(status)
	}
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	g, _ := start(t, configOf(startModel(t, modeltest.Script(modeltest.Say("all\nquiet"))), "", ""))
	for _, step := range []struct {
		args   string
		status int
		want   string
	}{
		{"add brief Report --every 1d", 0, "its first run is at"},
		{"add tea Brew --at 2099-07-01T09:00 --tz Europe/Berlin --session main", 0, ""},
		{"add tea Brew --every soon", 2, "not a length of time"},
		{"add tea Brew", 2, "--at"},
		{"disable brief", 0, ""},
		{"list", 0, "brief\tevery 24h0m0s\tdisabled"},
		{"list", 0, "at 2099-07-01T07:00:00.000Z"},
		{"run brief", 0, "all\nquiet\n"},
		{"runs brief", 0, "all quiet"},
		{"remove brief", 0, ""},
		{"enable brief", 1, "not found"},
	} {
		if status, output := g.Run(strings.Fields("cron " + step.args)...); status != step.status || !strings.Contains(output, step.want) {
			t.Errorf("%s: %d %s", step.args, status, output)
		}
	}
}

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	gatewaytest.RefusesNewerStore(t, dbFile)
}
