package hooks

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/sdk"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)
	os.Exit(m.Run())
}

// says returns a handler with a fixed result. "" is undefined, "throw" fails and "hang" never answers.
func says(hook Name, result string) Handler {
	return Handler{Hook: hook, Run: func(ctx context.Context, _, _ raw) (raw, error) {
		switch result {
		case "":
			return nil, nil
		case "throw":
			return nil, errors.New("thrown")
		case "hang":
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return raw(result), nil
	}}
}

// runner gives each handler a plugin of its own: a, b, c and so on.
func runner(handlers ...Handler) *Runner {
	var plugins []Plugin
	for i, h := range handlers {
		plugins = append(plugins, Plugin{ID: string(rune('a' + i)), Handlers: []Handler{h}})
	}
	r := &Runner{}
	r.Set(plugins)
	return r
}

func TestTheTableHasOpenClawsHooks(t *testing.T) {
	for name := range rules() {
		if sdk.Embedded().IsHook(string(name)) == (name == TrustedToolPolicy) {
			t.Errorf("%s: IsHook is wrong", name)
		}
	}
	if n := len(rules()) - 1; n != 42 {
		t.Errorf("%d hooks", n)
	}
}

func TestResultsMerge(t *testing.T) {
	const invalid = `{"block":true,"reason":"before_agent_run returned an invalid decision"}`
	for _, c := range []struct {
		hook     Name
		results  []string
		want, by string
	}{
		{BeforeModelResolve, []string{`{"modelOverride":"m"}`, "throw", `{"modelOverride":"n","providerOverride":"p"}`}, `{"modelOverride":"m","providerOverride":"p"}`, ""},
		{AgentTurnPrepare, []string{`{"prependContext":"1"}`, `null`, `{"prependContext":""}`, `{"prependContext":"2","systemPrompt":"x"}`}, `{"prependContext":"1\n\n2"}`, ""},
		{BeforePromptBuild, []string{`{"toolsAllow":["a"]}`, "hang", `{"appendContext":7}`, `{"toolsAllow":"b"}`}, `{"toolsAllow":[["a"],[]]}`, ""},
		{MessageSending, []string{`{"content":"1","cancel":false}`, `{"content":"2"}`}, `{"content":"2"}`, ""},
		{MessageSending, []string{`{"cancel":true}`, `{"cancel":false,"content":"2"}`}, `{"cancel":true}`, "a"},
		{MessageSending, []string{`{"cancel":true,"cancelReason":7}`}, `{"cancel":true}`, "a"},
		{BeforeInstall, []string{`{"block":false,"findings":[1]}`, `{"findings":[2],"block":true}`, `{"findings":[3]}`}, `{"findings":[1,2],"block":true}`, "b"},
		{BeforeDispatch, []string{`{"handled":false,"text":"1"}`, "throw", `{"handled":true}`, `{"handled":true,"text":"4"}`}, `{"handled":true}`, "c"},
		{BeforeAgentRun, []string{"", `{"outcome":"pass"}`}, `{}`, ""},
		{BeforeAgentRun, []string{`{"outcome":"block","reason":"r"}`, `{"outcome":"pass"}`}, `{"reason":"r","block":true}`, "a"},
		{BeforeAgentRun, []string{`{"outcome":"pass","reason":"r"}`}, invalid, "a"},
		{BeforeAgentRun, []string{`null`}, invalid, "a"},
		{BeforeAgentFinalize, []string{`{"action":"revise","reason":"1"}`, `{"action":"continue"}`, `{"action":"revise","reason":"2","retry":{"instruction":" go "}}`}, `{"action":"revise","reason":"1\n\n2","retries":[{"instruction":"go"}]}`, ""},
		{BeforeAgentFinalize, []string{`{"action":"revise"}`, `{"action":"finalize"}`, `{"action":"revise"}`}, `{"action":"finalize"}`, ""},
		{ResolveExecEnv, []string{`{"A":"1","B":"1"}`, `{"A":"2"}`}, `{"A":"2","B":"1"}`, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var handlers []Handler
			for _, result := range c.results {
				handlers = append(handlers, says(c.hook, result))
			}
			var got raw
			if by, err := runner(handlers...).Run(t.Context(), c.hook, nil, nil, &got); string(got) != c.want || by != c.by || err != nil {
				t.Errorf("%s %v: got %s by %q, %v", c.hook, c.results, got, by, err)
			}
		})
	}
}

func TestGatesFailClosed(t *testing.T) {
	for _, hook := range []Name{BeforeAgentRun, BeforeInstall, BeforeToolCall, TrustedToolPolicy} {
		for _, result := range []string{"throw", "hang", `{"block":"yes"}`} {
			synctest.Test(t, func(t *testing.T) {
				var gate Gate
				_, err := runner(says(hook, result)).Run(t.Context(), hook, nil, nil, &gate)
				if _, failed := errors.AsType[*Failure](err); !failed && !gate.Block {
					t.Errorf("%s let %s through", hook, result)
				}
			})
		}
	}
}

func TestOrderAndFeeding(t *testing.T) {
	adds := func(priority float64, word string) Handler {
		return Handler{Hook: BeforeMessageWrite, Options: Options{Priority: priority}, Run: func(_ context.Context, event, _ raw) (raw, error) {
			return jsonrpc.Set(event, jsonrpc.Quote(jsonrpc.Text(jsonrpc.Get(event, "message", "text"))+word), "message", "text"), nil
		}}
	}
	var got Write
	_, err := runner(adds(0, "c"), adds(-1, "e"), adds(9, "b"), adds(0, "d")).Run(t.Context(), BeforeMessageWrite, raw(`{"message":{"text":"a"}}`), nil, &got)
	if string(got.Message) != `{"text":"abcde"}` || err != nil {
		t.Errorf("got %s, %v", got.Message, err)
	}
}

func TestBeforeTool(t *testing.T) {
	var seen []string
	notes := func(hook Name, result string, matcher ...string) []Handler {
		return []Handler{{Hook: hook, Options: Options{Matcher: matcher}, Run: func(_ context.Context, event, _ raw) (raw, error) {
			seen = append(seen, string(jsonrpc.Get(event, "params")))
			return raw(result), nil
		}}}
	}
	r := &Runner{}
	r.Set([]Plugin{
		{ID: "asks", Handlers: notes(BeforeToolCall, `{"params":{"c":3},"requireApproval":{"title":"1"}}`, "Deploy")},
		{ID: "late", Handlers: notes(BeforeToolCall, `{"params":{"c":4},"requireApproval":{"title":"2"},"block":false}`)},
		{ID: "other", Handlers: notes(BeforeToolCall, `{"block":true}`, "other")},
		{ID: "installed", Handlers: notes(TrustedToolPolicy, `{"params":{"b":2}}`)},
		{ID: "bundled", Bundled: true, Handlers: notes(TrustedToolPolicy, `{"params":{"a":1}}`)},
	})
	v, err := r.BeforeTool(t.Context(), raw(`{"toolName":"deploy","params":{}}`), nil)
	if want := []string{`{}`, `{"a":1}`, `{"b":2}`, `{"b":2}`}; !slices.Equal(seen, want) || err != nil {
		t.Errorf("saw %v, %v", seen, err)
	}
	if string(v.Params) != `{"b":2,"c":3}` || len(v.Approvals) != 1 || v.Approvals[0].Plugin != "asks" || v.BlockedBy != "" {
		t.Errorf("got %+v", v)
	}
	if v, _ := r.BeforeTool(t.Context(), raw(`{"toolName":"other","params":{}}`), nil); v.BlockedBy != "other" || v.Approvals != nil {
		t.Errorf("a later block gave %+v", v)
	}
	if v, _ := runner(says(TrustedToolPolicy, `{"allow":false}`)).BeforeTool(t.Context(), nil, nil); v.Reason != "blocked by a" {
		t.Errorf("allow: false gave %+v", v)
	}
}

func TestOptionsLimitAHandler(t *testing.T) {
	for _, c := range []struct {
		hook    Name
		options Options
		scope   string
		want    bool
	}{
		{BeforeAgentReply, Options{EligibleTriggers: []string{"cron"}}, `{"trigger":"cron"}`, true},
		{BeforeAgentReply, Options{EligibleTriggers: []string{"cron"}}, `{"trigger":"user"}`, false},
		{BeforeAgentReply, Options{EligibleTriggers: []string{"cron", "odd"}}, `{"trigger":"user"}`, true},
		{ReplyDispatch, Options{EligibleDispatchKinds: []string{"acp"}}, `{"dispatchKind":"agent"}`, false},
		{BeforePromptBuild, Options{RequiresToolAuthority: true}, `{}`, false},
		{BeforePromptBuild, Options{RequiresToolAuthority: true}, `{"toolAuthority":{}}`, true},
		{BeforePromptBuild, Options{}, `{"toolAuthority":{}}`, false},
	} {
		h := handler{Handler: Handler{Hook: c.hook, Options: c.options}}
		if h.wants(nil, raw(c.scope)) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestTheOperatorsTimeoutWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := says(BeforeInstall, "hang")
		h.TimeoutMs = 1000
		r := runner(h)
		for want, set := range map[time.Duration]budget{time.Second: {}, 2 * time.Second: {All: 2000}, 3 * time.Second: {2000, map[Name]float64{BeforeInstall: 3000}}} {
			r.SetTimeouts(Timeouts{"a": set})
			start := time.Now()
			if _, err := r.Run(t.Context(), BeforeInstall, nil, nil, &Install{}); time.Since(start) != want || !strings.Contains(err.Error(), "timed out") {
				t.Errorf("%v after %v, want %v", err, time.Since(start), want)
			}
		}
	})
}

func TestAStuckObserverCostsTheOthersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard atomic.Int32
		r := runner(says(AfterToolCall, "hang"), Handler{Hook: AfterToolCall, Run: func(context.Context, raw, raw) (raw, error) {
			heard.Add(1)
			return nil, nil
		}})
		for range 2 * maxPosted {
			r.Post(t.Context(), AfterToolCall, nil, nil)
			synctest.Wait()
		}
		if stuck := r.of(AfterToolCall)[0].posted.Load(); stuck != maxPosted || heard.Load() != 2*maxPosted {
			t.Errorf("%d stuck, %d heard", stuck, heard.Load())
		}
		start := time.Now()
		if r.Close(); time.Since(start) != shortGrace {
			t.Errorf("closed after %v", time.Since(start))
		}
	})
}

func TestAHookWithNoHandlerAllocatesNothing(t *testing.T) {
	r, ctx := runner(says(AgentEnd, "")), t.Context()
	unencodable, result := any(func() {}), &Prompt{}
	if n := testing.AllocsPerRun(10, func() {
		_, _ = r.Run(ctx, BeforePromptBuild, unencodable, nil, result)
		r.Post(ctx, LLMInput, unencodable, nil)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
