package registrations

import (
	"os"
	"strings"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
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
		"site": site, "chat": chat,
	})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker")
}

// configured returns the files of a machine whose configuration has the keys of settings, and loads folders.
func configured(settings string, folders ...string) clitest.Files {
	whole := jsonrpc.Set(jsonrpc.Raw(settings), jsonrpc.Encode(folders), "plugins", "load", "paths")
	return clitest.Files{"openclaw.json": string(whole), "ws/MEMORY.md": "The backup runs on Friday.\n"}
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
