package codemode_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/codemode"
	"ockit/lib/codemode/guest"
	"ockit/lib/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Main(guest.Serve)
	m.Run()
}

// patience is a timeout that no test meets by accident.
const patience = 2 * time.Minute

func newExecutor(t *testing.T) *codemode.Executor {
	t.Helper()
	t.Parallel()
	e := codemode.NewExecutor(false)
	t.Cleanup(func() { clitest.Must(t, e.Close()) })
	return e
}

func cell(source string) codemode.Start {
	s := codemode.Start{Program: codemode.Program{Source: source}, Config: codemode.Limits{TimeoutMs: float64(patience.Milliseconds())}}
	s.Catalog = []byte(`[{"callableName":"echo","name":"echo"}]`)
	return s
}

// summary puts a result in a line.
func summary(r codemode.Result) string {
	switch {
	case r.Failure != nil:
		return fmt.Sprintf("%s: %s", r.Failure.Code, r.Failure.Message)
	case r.Value != nil:
		return r.Value.Text
	}
	words := []string{string(r.Status), fmt.Sprint(r.SettlementMode.Kind, r.SettlementMode.RequiredRequestIDs)}
	for _, request := range r.PendingRequests {
		words = append(words, request.ID+string(request.Args))
	}
	return strings.Join(words, " ")
}

// expect checks the start of a result's summary.
func expect(t *testing.T, r codemode.Result, want string) codemode.Result {
	t.Helper()
	if got := summary(r); !strings.HasPrefix(got, want) {
		t.Fatalf("got  %.500s\nwant %s", got, want)
	}
	return r
}

func TestLimitsLeaveTheExecutorWorking(t *testing.T) {
	e := newExecutor(t)
	clitest.Must(t, e.Prepare(t.Context(), codemode.Limits{}))
	files, _ := filepath.Glob("../../cmd/oc-codemode/testdata/cells/limit-*.js")
	if len(files) == 0 {
		t.Fatal("no cells")
	}
	for _, file := range files {
		source, err := os.ReadFile(file)
		clitest.Must(t, err)
		start, want := cell(string(source)), "timeout: code mode timeout exceeded"
		switch filepath.Base(file) {
		case "limit-alloc.js":
			start.Config.MemoryLimitBytes, want = 8<<20, "internal_error: InternalError: out of memory"
		case "limit-recursion.js":
			want = `{"depth":`
		default:
			start.Config.TimeoutMs = 300
		}
		if r := expect(t, e.Execute(t.Context(), start), want); r.Value != nil && strings.Count(r.Value.Text, "stack overflow") != 7 {
			t.Errorf("not every recursion was caught: %s", r.Value.Text)
		}
		expect(t, e.Execute(t.Context(), cell("return 2")), "2")
	}
}

func TestFullHeapIsReportedAsSuch(t *testing.T) {
	e := newExecutor(t)
	for _, source := range []string{
		`let list; for (;;) list = { list };`,
		`globalThis.keep = new Map(); for (let i = 0; ; i++) keep.set(i, await "item" + i);`,
		`return "x".repeat(1e8)`,
		`const s = "x".repeat(1e6); return Array(20).fill(s)`,
		`const s = "x".repeat(1e6); json(Array(20).fill(s))`,
	} {
		start := cell(source)
		start.Config.MemoryLimitBytes = 2 << 20
		expect(t, e.Execute(t.Context(), start), "internal_error: InternalError: out of memory")
	}
}

func TestNothingPassesBetweenCells(t *testing.T) {
	e := newExecutor(t)
	const probe = `const seen = [typeof leak, [].leak, Symbol.for("s").leak, JSON.leak, typeof input, RegExp.$1, setTimeout(() => {})];
		clearTimeout(1);
		globalThis.leak = Array.prototype.leak = Symbol.prototype.leak = JSON.leak = 1; /(secret)/.test("secret");
		console.log("x".repeat(500));
		return seen`
	first := cell(probe + `; Promise.reject()`)
	first.Input = []byte(`1`)
	expect(t, e.Execute(t.Context(), first), `["undefined",null,null,null,"number",null,1]`)
	expect(t, e.Execute(t.Context(), cell(`Promise.reject(1); (async () => { await 0; globalThis.leak = 1 })(); throw 2`)), "internal_error: 2")
	for range 40 { // more than one cell's console would hold
		if r := expect(t, e.Execute(t.Context(), cell(probe)), `["undefined",null,null,null,"undefined",null,1]`); r.Output.Source.Size() < 500 {
			t.Fatalf("output: %s", r.Output.Source.Text)
		}
	}
	other := cell("return typeof echo")
	other.Catalog = nil
	expect(t, e.Execute(t.Context(), other), `"undefined"`)
}

func TestContinuation(t *testing.T) {
	e, ctx := newExecutor(t), t.Context()
	first := expect(t, e.Execute(ctx, cell(`text("a"); const [x, y] = [echo(1), echo(2)]; text(await y); return "done"`)),
		`waiting awaiting[] bridge:callValue:1["echo",1] bridge:callValue:2["echo",2]`)
	if first.Output.Count != 1 || first.RetainedBytes < 100<<10 || first.RetainedBytes > 1<<20 {
		t.Errorf("output %v, %d bytes retained", first.Output, first.RetainedBytes)
	}
	second := expect(t, first.Continuation.Resume(ctx, patience, []codemode.Settled{{ID: "bridge:callValue:2", OK: true, JSON: `"b"`}}),
		`waiting draining[bridge:callValue:1] bridge:callValue:1["echo",1]`)
	if second.Output.Source.Text != `[{"type":"text","text":"b"}]` {
		t.Errorf("output %v", second.Output)
	}
	expect(t, first.Continuation.Resume(ctx, patience, nil), "runtime_unavailable")
	clitest.Must(t, first.Continuation.Dispose()) // it must not touch the cell that has gone on
	expect(t, second.Continuation.Resume(ctx, patience, []codemode.Settled{{ID: "bridge:callValue:1", OK: true, JSON: "1"}}), `"done"`)

	dropped := e.Execute(ctx, cell(`await echo()`)).Continuation
	clitest.Must(t, dropped.Dispose())
	clitest.Must(t, dropped.Dispose())
	expect(t, dropped.Resume(ctx, patience, nil), "runtime_unavailable")
}

func TestSnapshotLimitAppliesOnlyToParking(t *testing.T) {
	e := newExecutor(t)
	start := cell(`const big = new ArrayBuffer(12 << 20); await echo(); return big.byteLength`)
	expect(t, e.Execute(t.Context(), start), "snapshot_limit_exceeded")
	start.Inline = true
	expect(t, expect(t, e.Execute(t.Context(), start), "boundary").Continuation.Park(t.Context()), "snapshot_limit_exceeded")
	expect(t, e.Execute(t.Context(), cell(`(() => { const garbage = [new ArrayBuffer(12 << 20)]; garbage.push(garbage) })(); await echo()`)), "waiting")
}

func TestParkedCellsHaveACap(t *testing.T) {
	e := newExecutor(t)
	results := make([]codemode.Result, codemode.MaxParked)
	var all sync.WaitGroup
	for i := range 2 {
		all.Go(func() {
			for ; i < len(results); i += 2 {
				results[i] = e.Execute(t.Context(), cell("await echo()"))
			}
		})
	}
	all.Wait()
	for _, r := range results {
		expect(t, r, "waiting")
	}
	expect(t, e.Execute(t.Context(), cell("await echo()")), "invalid_input: too many suspended")
	expect(t, e.Execute(t.Context(), cell("return 1")), "1")
	clitest.Must(t, results[0].Continuation.Dispose())
	expect(t, e.Execute(t.Context(), cell("await echo()")), "waiting")
}

func TestAbort(t *testing.T) {
	e := newExecutor(t)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	expect(t, e.Execute(ctx, cell("for (;;);")), "aborted")
}

// The parent must not take a controller's word for anything.
func TestBadRequestsAreRefused(t *testing.T) {
	e := newExecutor(t)
	for source, want := range map[string]string{
		`send("format", "[]", "bridge:format:1")`:                                      "internal_error: invalid code mode bridge request",
		`send("sleep", "[]", "bridge:yield:1")`:                                        "internal_error: invalid code mode bridge request",
		`send("sleep", "{}", "bridge:sleep:1")`:                                        "internal_error: Error: invalid code mode bridge arguments",
		`for (const n of [1, 1]) send("sleep", "[]", "bridge:sleep:" + n)`:             "internal_error: invalid code mode bridge request",
		`for (let n = 0; n < 17; n++) send("sleep", "[]", "bridge:sleep:" + n)`:        "invalid_input: too many pending",
		`send("sleep", "[]", "bridge:sleep:1"); __openclawHostObserveNetworkContent()`: "waiting draining",
	} {
		start := cell(source)
		start.Controller = `var send = __openclawHostRequest, __openclawRunCell = (cell) => cell();
			for (const name of ["DrainQueuedRequests", "AdmissionError", "TakeOutputJson", "TrackRejection", "UnhandledRejection"])
				globalThis["__openclaw" + name] = () => {}`
		if r := expect(t, e.Execute(t.Context(), start), want); r.NetworkContentObserved != (r.Park != nil) {
			t.Errorf("%s: network content: %v", source, r.NetworkContentObserved)
		}
	}
}

func TestErrorsPointAtTheSource(t *testing.T) {
	e := newExecutor(t)
	const at = "openclaw-code-mode:user.js:"
	for _, c := range []struct {
		program codemode.Program
		want    string
	}{
		{codemode.Program{Source: `"é😀"; nope`}, "(" + at + "1:7)"},
		{codemode.Program{Source: "1;\r\n\r\n  nope", Prelude: "let a;\nlet b;"}, "(" + at + "3:3)"},
		{codemode.Program{Source: "1;\nconst = 2"}, "SyntaxError at " + at + "2:7: "},
		{codemode.Program{Source: "if (1) {\n  2"}, "SyntaxError at " + at + "2:4: unexpected end of input"},
		{codemode.Program{Source: "interface A {\n  a: 1\n}\nenum E { X }\nconst n: number = nope", TypeScript: true}, "(" + at + "5:19)"},
		{codemode.Program{Source: "type A = 1\nlet x: = 1", TypeScript: true}, "SyntaxError at " + at + "2:8: "},
		{codemode.Program{Source: "using a = null;\n\nnope"}, "(" + at + "3:1)"},
		{codemode.Program{Source: strings.Repeat(" ", codemode.MaxSource+1)}, "invalid_input: the source is longer"},
	} {
		start := cell("")
		start.Program = c.program
		if got := summary(e.Execute(t.Context(), start)); !strings.Contains(got, c.want) {
			t.Errorf("%.80q: got %s, want %s", c.program.Source, got, c.want)
		}
	}
}

type disposable struct{ disposed *atomic.Int32 }

func (d disposable) Dispose() error {
	d.disposed.Add(1)
	return nil
}

func TestLotExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lot codemode.Lot[disposable]
		cell := disposable{new(atomic.Int32)}
		lot.Put("a", cell, time.Minute)
		time.Sleep(59 * time.Second)
		if _, ok := lot.Take("a"); !ok {
			t.Fatal("it expired early")
		}
		lot.Put("a", cell, time.Minute)
		time.Sleep(59 * time.Second)
		if synctest.Wait(); cell.disposed.Load() != 0 {
			t.Fatal("the first expiry still counted")
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if _, ok := lot.Take("a"); ok || cell.disposed.Load() != 1 {
			t.Errorf("still there: %v, disposed of %d times", ok, cell.disposed.Load())
		}
	})
}
