package host_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/hosttest"
)

func TestCalls(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t, host.Options{}), hosttest.Folder(t, "probe", "")
	h.Serve("runtime.math.double", host.Method{Run: func(_ context.Context, caller *host.Plugin, args host.Args) (any, error) {
		var n int
		err := args.Decode(&n)
		return object{caller.ID: 2 * n}, err
	}})
	load(t, h, "", dir)

	wantJSON(t, must(t, method(t, h, "probe.echo"), "a\n<", jsonrpc.Raw("{\n\"n\":12345678901234567890}"), nil), `["a\n<",{"n":12345678901234567890},null]`)
	wantJSON(t, must(t, method(t, h, "probe.ask"), "runtime.math.double"), `{"probe":40}`)
	_, err := method(t, h, "probe.ask").Call(t.Context(), "runtime.math.halve")
	wantError(t, err, "api.runtime.math.halve is not available")
	_, err = method(t, h, "probe.throw").Call(t.Context())
	wantError(t, err, "no luck")
}

func TestCancel(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t, host.Options{}), hosttest.Folder(t, "probe", "")
	load(t, h, "", dir)
	must(t, method(t, h, "probe.pid"))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := method(t, h, "probe.wait").Call(ctx)
	wantError(t, err, "deadline")
	clitest.Eventually(t, "the plugin hears of it", func() bool { return notes(dir, "cancelled") == 1 })
}

func TestCallbacksAndReturnedFunctions(t *testing.T) {
	t.Parallel()
	h := newHost(t, host.Options{})
	load(t, h, "", hosttest.Folder(t, "probe", ""))
	for _, until := range []context.Context{nil, t.Context()} {
		var result struct {
			First string    `json:"first"`
			Again host.Func `json:"again"`
		}
		echo := host.Callback{Until: until, Run: func(_ context.Context, args host.Args) (any, error) { return args.At(0), nil }}
		if err := must(t, method(t, h, "probe.callBack"), echo).Decode(&result); err != nil || result.First != "during" {
			t.Fatalf("got %+v, %v", result, err)
		}
		if later, err := result.Again.Call(t.Context()); until == nil {
			wantError(t, err, "no longer takes calls")
		} else {
			wantJSON(t, later, `"after"`)
		}
	}
}

func TestCachedPluginStartsOnFirstUse(t *testing.T) {
	t.Parallel()
	state, dir := t.TempDir(), hosttest.Folder(t, "probe", "")
	load(t, newHost(t, host.Options{StateDir: state}), "", dir)
	h, changes := newHost(t, host.Options{StateDir: state}), 0
	h.Watch(func() { changes++ })
	load(t, h, "", dir)
	h.Start()
	if n := notes(dir, "starts"); n != 1 {
		t.Fatalf("%d starts before the first call, want 1", n)
	}

	// It now registers one more function, ahead of the others, for a reason that the cache cannot see.
	if err := os.WriteFile(filepath.Join(dir, "extra"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	wantJSON(t, must(t, method(t, h, "probe.echo"), 1), "[1]")
	wantJSON(t, must(t, method(t, h, "probe.extra")), `"extra"`)
	if n := notes(dir, "starts"); n != 2 || changes != 2 {
		t.Errorf("%d starts and %d changes, want 2 and 2", n, changes)
	}
}
