package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/hooks"
)

// keeper saves a note when it is asked to flush, summarizes, and takes "size N" as the tokens to report.
func keeper(r *modeltest.Request) modeltest.Reply {
	switch system := r.Messages[0].Content; {
	case strings.Contains(system, "notes. You do not") && len(r.Messages) == 2:
		return modeltest.Call("memory_append", `{"text":"saved by `+r.Model+`","path":"MEMORY.md"}`)
	case strings.Contains(system, "You summarize"):
		return modeltest.Say("the gist")
	case strings.HasSuffix(r.Last(), "overflow") && len(r.Messages) > 2:
		return modeltest.Reply{Status: 400, Text: "the request exceeds the available context size"}
	}
	reply := modeltest.Say("noted")
	_, _ = fmt.Sscanf(r.Last(), "size %d", &reply.Tokens)
	return reply
}

func (r *rig) notes() string { return fmt.Sprint(clitest.Read(r, r.root+"/ws")) }

func TestFlushAndThenCompaction(t *testing.T) {
	r := newRig(t, keeper, setup{defaults: `compaction: {keepRecentTokens: 20, memoryFlush: {model: "test/pinned"}}`})
	heard := r.spy(hooks.BeforeCompaction, hooks.AfterCompaction)
	r.say("size 70000 and an old fact")
	r.say("size 77000")
	has(t, r.notes(), "!saved")
	r.say("size 78000") // past the budget, less the reserve and the lead
	has(t, r.notes(), "memory/20", "saved by pinned", "!MEMORY.md")
	r.say("size 81000")
	equal(t, len(heard()), 0)

	r.say("next")
	equal(t, strings.Count(r.notes(), "saved by"), 1)
	has(t, r.lastRequest().Body, "the gist", "size 81000", "!old fact")
	has(t, r.transcript(), "old fact", "!memory_append", "!gist")
	has(t, strings.Join(heard(), "\n"), `"compactingCount":6`, `"compactedCount":6`)
	equal(t, fmt.Sprint(r.streamed("compaction", "phase"), r.streamed("tool", "phase")), "[start end] []")
}

func TestOverflowCompactsAndTriesAgain(t *testing.T) {
	r := newRig(t, keeper, setup{})
	r.say("old fact")
	equal(t, r.say("overflow"), "noted")
	has(t, r.notes(), "saved by model")
	has(t, r.lastRequest().Body, "the gist", "!old fact")
	equal(t, strings.Count(r.transcript(), "overflow"), 1)
}

func TestSummaryOfMoreThanTheBudgetMissesNothing(t *testing.T) {
	r := newRig(t, keeper, setup{tokens: 4000, defaults: "compaction: {memoryFlush: {enabled: false}}"})
	r.say(strings.Repeat("茶", 10_000))
	equal(t, r.say("/compact"), "A summary now stands for 2 messages.")
	var seen int
	for _, request := range r.model.Requests()[1:] {
		if seen += strings.Count(request.Last(), "茶"); len(request.Last()) > 4*4000 {
			t.Errorf("a request of %d bytes", len(request.Last()))
		}
	}
	equal(t, seen, 10_000)
	has(t, r.notes(), "!saved")
}

func TestFailedSummaryKeepsTheHistory(t *testing.T) {
	r := newRig(t, modeltest.Script(modeltest.Say("noted"), modeltest.Say(" ")), setup{defaults: "compaction: {memoryFlush: {enabled: false}}"})
	r.say("old fact")
	has(t, r.send("/compact").Error, "wrote no summary")
	r.say("again")
	has(t, r.lastRequest().Body, "old fact")
}
