package registrations

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/gateway"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

type (
	object = map[string]any
	fn     = goplugin.Func
	args   = goplugin.Args
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){
		"beacon": beacon, "site": site, "chat": chat, "tool": tool, "shelf": shelf, "vault": vault, "vectors": vectors, "lamp": lamp, "bell": bell,
		"faraway": faraway,
	})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker")
}

// configured returns the files of a machine whose configuration has the keys of settings, and loads folders.
func configured(settings string, folders ...string) clitest.Files {
	whole := jsonrpc.Set(jsonrpc.Raw(settings), jsonrpc.Encode(folders), "plugins", "load", "paths")
	return clitest.Files{"openclaw.json": string(whole), "ws/MEMORY.md": "The backup runs on Friday.\n"}
}

func returning(value any) fn {
	return func(context.Context, args) (any, error) { return value, nil }
}

func text(value jsonrpc.Raw, path ...string) string { return gatewaytest.Field(string(value), path...) }

// awaitFile is how a test lets a plugin go on.
func awaitFile(path string) {
	for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
		time.Sleep(5 * time.Millisecond)
	}
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in %.2000s", part, got)
		}
	}
}

// killPlugin ends the process of the gateway's one plugin, and waits until the gateway knows.
func killPlugin(t *testing.T, g *gatewaytest.Gateway) {
	t.Helper()
	admin := g.Operator()
	pid := func() int {
		var list gateway.PluginList
		clitest.Must(t, jscompat.Parse([]byte(admin.Must("plugins.status", `{}`)), &list))
		return list.Plugins[0].Pid
	}
	victim := pid()
	if victim == 0 {
		t.Fatal("the plugin does not run")
	}
	clitest.Must(t, syscall.Kill(victim, syscall.SIGKILL))
	clitest.Eventually(t, "the plugin is gone", func() bool { return pid() != victim })
}
