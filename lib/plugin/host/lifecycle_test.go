package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/plugin"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/hosttest"
)

// probeWith returns settings that give the probe a configuration.
func probeWith(config string) string {
	return `{"plugins": {"entries": {"probe": {"config": ` + config + `}}}}`
}

func pid(t *testing.T, h *host.Host, name string) (pid int) {
	t.Helper()
	clitest.Must(t, must(t, method(t, h, name)).Decode(&pid))
	return pid
}

func gone(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// states returns the id, state and error of each plugin.
func states(h *host.Host) string {
	var lines []string
	for _, s := range h.Status() {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(s.ID, " ", s.State, " ", s.Error)))
	}
	return strings.Join(lines, "; ")
}

func TestWhatLoads(t *testing.T) {
	t.Parallel()
	a, b := hosttest.Folder(t, "probe", `{"id": "a", "kind": "memory"}`), hosttest.Folder(t, "probe", `{"id": "b", "kind": "memory"}`)
	c := hosttest.Folder(t, "probe", `{"id": "c", "configSchema": {"properties": {"port": {"type": "integer"}, "name": {"pattern": "^[a-z]+$"}}}}`)
	const noSlot = `a disabled memory slot set to "memory-core"; b disabled memory slot set to "memory-core"; `
	for settings, want := range map[string]string{
		`{}`:                                   noSlot + "c idle",
		`{"enabled": false}`:                   "a disabled plugins disabled; b disabled plugins disabled; c disabled plugins disabled",
		`{"allow": ["c"], "deny": ["a", "C"]}`: "a disabled blocked by denylist; b disabled not in allowlist; c disabled blocked by denylist",
		`{"slots": {"memory": "b"}}`:           `a disabled memory slot set to "b"; b idle; c idle`,
		`{"entries": {"c": {"config": {"port": "80"}}}}`: noSlot + `c error invalid config: port must be of type "integer"`,
		`{"entries": {"c": {"config": {"name": "X"}}}}`:  noSlot + `c error invalid config: name must match "^[a-z]+$"`,
	} {
		h := newHost(t, host.Options{})
		if load(t, h, `{"plugins": `+settings+`}`, a, b, c); states(h) != want {
			t.Errorf("with %s:\n got %s\nwant %s", settings, states(h), want)
		}
	}
}

func TestDeniedPluginNeverRuns(t *testing.T) {
	t.Parallel()
	dir := hosttest.Folder(t, "probe", "")
	if load(t, newHost(t, host.Options{}), `{"plugins": {"deny": ["probe"]}}`, dir); notes(dir, "starts") != 0 {
		t.Error("it ran")
	}
}

func TestFailedRegistrationIsRolledBack(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]string{"exit": "status 1", "nameless hook": "hook registration missing name", "hang": "did not register within"} {
		opts := host.Options{}
		if fault == "hang" {
			opts.Patience = 100 * time.Millisecond
		}
		h := newHost(t, opts)
		load(t, h, probeWith(`{"service": true, "fault": "`+fault+`"}`), hosttest.Folder(t, "probe", ""))
		h.Start()
		if got := states(h); !strings.HasPrefix(got, "probe error") || !strings.Contains(got, want) || len(h.Registrations("registerGatewayMethod")) > 0 {
			t.Errorf("after %s: %s, with %d methods", fault, got, len(h.Registrations("registerGatewayMethod")))
		}
	}
}

func TestCachedPluginThatNoLongerRegistersKeepsItsPlace(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t, host.Options{}), hosttest.Folder(t, "probe", "")
	load(t, h, "", dir)
	clitest.Write(t, dir, clitest.Files{"fault": "nameless hook"})
	_, err := method(t, h, "probe.echo").Call(t.Context())
	wantError(t, err, "hook registration missing name")
	clitest.Must(t, os.Remove(filepath.Join(dir, "fault")))
	wantJSON(t, must(t, method(t, h, "probe.echo"), 1), "[1]")
}

func TestLoserOfASlotDoesNotRunOn(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t, host.Options{}), hosttest.Folder(t, "probe", `{"kind": "memory"}`)
	load(t, h, `{"plugins": {"slots": {"memory": "probe"}, "entries": {"probe": {"config": {"service": true}}}}}`, dir)
	h.Start()
	first := pid(t, h, "probe.pid")
	load(t, h, probeWith(`{"service": true}`), dir)
	if !gone(first) || notes(dir, "service stops") != 1 || notes(dir, "service starts") != 1 {
		t.Errorf("gone: %v, with %d starts and %d stops", gone(first), notes(dir, "service starts"), notes(dir, "service stops"))
	}
}

func TestCrashAndBackoff(t *testing.T) {
	t.Parallel()
	h := newHost(t, host.Options{})
	load(t, h, "", hosttest.Folder(t, "probe", ""), hosttest.Folder(t, "probe", `{"id": "other"}`))
	other, orphan := pid(t, h, "other.pid"), pid(t, h, "probe.spawn")
	_, err := method(t, h, "probe.exit").Call(t.Context())
	if wantError(t, err, "the end"); !errors.Is(err, host.ErrUnavailable) || !gone(orphan) {
		t.Errorf("got %v; its child is gone: %v", err, gone(orphan))
	}
	_, err = method(t, h, "probe.shout").Call(t.Context())
	wantError(t, err, "a line of more than 32 MiB")
	clitest.Eventually(t, "it has to wait", func() bool {
		_, _ = method(t, h, "probe.exit").Call(t.Context())
		return h.Status()[0].State == host.Restarting
	})
	clitest.Eventually(t, "it is back", func() bool {
		_, err := method(t, h, "probe.pid").Call(t.Context())
		return err == nil
	})
	if pid(t, h, "other.pid") != other {
		t.Error("the other plugin was restarted")
	}
}

func TestStuckProcessIsReplaced(t *testing.T) {
	t.Parallel()
	h := newHost(t, host.Options{Patience: 5 * time.Second})
	load(t, h, "", hosttest.Folder(t, "probe", ""))
	first := pid(t, h, "probe.pid")
	clitest.Must(t, syscall.Kill(first, syscall.SIGSTOP))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := method(t, h, "probe.echo").Call(ctx, strings.Repeat("more than a pipe holds", 100_000))
	wantError(t, err, "deadline")
	clitest.Eventually(t, "it is ended", func() bool {
		return strings.Contains(states(h), "answered nothing") && h.Status()[0].State == host.Idle
	})
	if pid(t, h, "probe.pid") == first {
		t.Error("it is the same process")
	}
}

func TestServiceOutlivesACrash(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t, host.Options{}), hosttest.Folder(t, "probe", "")
	load(t, h, probeWith(`{"service": true}`), dir)
	h.Start()
	clitest.Must(t, syscall.Kill(pid(t, h, "probe.pid"), syscall.SIGKILL))
	clitest.Eventually(t, "it starts again unasked", func() bool { return notes(dir, "service starts") == 2 })
	last, child := pid(t, h, "probe.pid"), pid(t, h, "probe.spawn")
	if h.Close(); !gone(last) || !gone(child) || notes(dir, "service stops") != 1 {
		t.Errorf("gone: %v and %v, after %d stops", gone(last), gone(child), notes(dir, "service stops"))
	}
}

func TestReload(t *testing.T) {
	t.Parallel()
	h, dir, otherDir := newHost(t, host.Options{}), hosttest.Folder(t, "probe", `{"configSchema": {"type": "object"}}`), hosttest.Folder(t, "probe", `{"id": "other"}`)
	load(t, h, probeWith(`{"service": true}`), dir, otherDir)
	h.Start()
	first, other := pid(t, h, "probe.pid"), pid(t, h, "other.pid")

	for _, broken := range []string{`{"fault": "exit"}`, `{"fault": "nameless hook"}`, `[]`} {
		load(t, h, probeWith(broken), dir, otherDir)
		if s := h.Status()[0]; pid(t, h, "probe.pid") != first || !strings.Contains(fmt.Sprint(s.Problems), "keeping its last good form") {
			t.Errorf("after %s: %+v", broken, s)
		}
	}
	manifest := filepath.Join(dir, plugin.ManifestName)
	good, err := os.ReadFile(manifest)
	clitest.Must(t, errors.Join(err, os.WriteFile(manifest, good[1:], 0o600)))
	if load(t, h, probeWith(`{"service": true}`), dir, otherDir); pid(t, h, "probe.pid") != first {
		t.Error("a slip in its manifest replaced it")
	}
	clitest.Must(t, os.WriteFile(manifest, good, 0o600))

	load(t, h, probeWith(`{"service": 2}`), dir, otherDir)
	if pid(t, h, "probe.pid") == first || !gone(first) || notes(dir, "service starts") != 2 || notes(dir, "service stops") != 1 {
		t.Errorf("after a change: %s, with %d starts and %d stops", states(h), notes(dir, "service starts"), notes(dir, "service stops"))
	}
	if pid(t, h, "other.pid") != other {
		t.Error("the other plugin was restarted")
	}
}

func TestCacheOfAPoorerHostIsNotUsed(t *testing.T) {
	t.Parallel()
	state, dir := t.TempDir(), hosttest.Folder(t, "probe", "")
	for _, rich := range []bool{false, true, false, true} {
		h := newHost(t, host.Options{StateDir: state})
		if rich {
			h.Serve("runtime.more", host.Method{})
		}
		load(t, h, "", dir)
	}
	if n := notes(dir, "starts"); n != 2 {
		t.Errorf("%d starts, want 2", n)
	}
}

func TestCacheOfAnotherWorkspaceIsNotUsed(t *testing.T) {
	t.Parallel()
	state, dir := t.TempDir(), hosttest.Folder(t, "probe", "")
	for _, workspace := range []string{"/a", "/a", "/b"} {
		load(t, newHost(t, host.Options{StateDir: state, Workspace: workspace}), "", dir)
	}
	if n := notes(dir, "starts"); n != 2 {
		t.Errorf("%d starts, want 2", n)
	}
}

func TestDamagedCacheIsReplaced(t *testing.T) {
	t.Parallel()
	state, dir := t.TempDir(), hosttest.Folder(t, "probe", "")
	load(t, newHost(t, host.Options{StateDir: state}), "", dir)
	clitest.Must(t, os.Truncate(filepath.Join(state, "plugins/cache-v1/probe.full.json"), 40))
	h := newHost(t, host.Options{StateDir: state})
	load(t, h, "", dir)
	wantJSON(t, must(t, method(t, h, "probe.echo"), 1), "[1]")
}

func TestPluginThatHangsDelaysOnlyOneLoad(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t, host.Options{Patience: time.Second}), hosttest.Folder(t, "probe", "")
	var errs []string
	for _, again := range []func(){func() {}, func() {}, h.Retry} {
		again()
		load(t, h, probeWith(`{"fault": "hang"}`), dir)
		errs = append(errs, h.Status()[0].Error)
	}
	if !strings.Contains(errs[1], "last time") || errs[0] != errs[2] || errs[0] == errs[1] {
		t.Errorf("got %q", errs)
	}
}

func TestPluginThatHungDelaysNoLaterStart(t *testing.T) {
	t.Parallel()
	state, dir := t.TempDir(), hosttest.Folder(t, "probe", "")
	start := func(patience time.Duration) *host.Host {
		h := newHost(t, host.Options{StateDir: state, Patience: patience})
		load(t, h, "", dir)
		return h
	}
	clitest.Write(t, dir, clitest.Files{"fault": "hang"})
	start(100 * time.Millisecond).Close()

	h := start(time.Hour) // neither Load nor Close may wait for it
	if h.Close(); !strings.Contains(states(h), "last time") {
		t.Errorf("got %s", states(h))
	}

	clitest.Must(t, os.Remove(filepath.Join(dir, "fault")))
	h = start(time.Hour)
	clitest.Eventually(t, "it joins unasked", func() bool { return states(h) == "probe idle" })
	wantJSON(t, must(t, method(t, h, "probe.echo"), 1), "[1]")
}
