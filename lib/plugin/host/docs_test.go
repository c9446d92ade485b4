package host_test

import (
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/sdk"
)

// The manual and `oc-gateway plugins` must say the same of each method.
func TestManualHasEveryMethodAndHook(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/plugin-api.md")
	clitest.Must(t, err)
	statuses := map[string]string{}
	for line := range strings.Lines(string(page)) {
		if cells := strings.Split(line, "|"); len(cells) > 3 {
			statuses[strings.Trim(cells[1], " `")] = strings.TrimSpace(cells[2])
		}
	}
	for _, name := range append(sdk.Embedded().Methods(), sdk.Embedded().Hooks()...) {
		registers := sdk.Embedded().IsMethod(name) && (strings.HasPrefix(name, "register") || strings.HasPrefix(name, "on"))
		if status := statuses[name]; status == "" || registers && host.Consumes(name) != (status == "works") {
			t.Errorf("%s has the status %q, and is consumed: %v", name, status, host.Consumes(name))
		}
	}
}
