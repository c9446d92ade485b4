package registrations

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

// beacon logs the hints when it advertises, and again when it stops.
func beacon(api *goplugin.API) {
	advertise := fn(func(_ context.Context, a args) (any, error) {
		var hints jsonrpc.Raw
		err := a.Decode(&hints)
		log.Printf("advertise %s", hints)
		return object{"stop": fn(func(context.Context, args) (any, error) {
			log.Printf("stop %s", hints)
			return true, nil
		})}, err
	})
	api.Register("registerGatewayDiscoveryService", object{"id": "beacon", "advertise": advertise})
}

func TestAdvertisementFollowsTheMode(t *testing.T) {
	t.Parallel()
	folder := hosttest.Folder(t, "beacon", "{}")
	config := func(mode string) string {
		return fmt.Sprintf(`{plugins: {load: {paths: [%q]}}, discovery: {mdns: {%s}}}`, folder, mode)
	}
	g := gatewaytest.New(t, clitest.Files{"openclaw.json": config(`mode: "full"`), "ws/MEMORY.md": "tea"})
	g.Env = append(g.Env, "OPENCLAW_SSH_PORT=2222")
	g.Launch()
	name, _ := os.Hostname()
	hints := fmt.Sprintf(`{"gatewayPort":%s,"gatewayTlsEnabled":false,"gatewayDirectReachable":false,"machineDisplayName":%q`,
		strings.TrimPrefix(g.URL, "http://127.0.0.1:"), strings.TrimSuffix(name, ".local"))
	full, minimal := hints+`,"minimal":false,"sshPort":2222}`, hints+`,"minimal":true}`

	g.AwaitLog("advertise " + full)
	g.Write(clitest.Files{"openclaw.json": config(`mode: "of"`)})
	g.AwaitLog(`discovery.mdns.mode must be "off", "minimal" or "full"`)
	g.Reconfigure(config(""))
	g.AwaitLog("stop " + full)
	g.AwaitLog("advertise " + minimal)
	g.Stop()
	g.AwaitLog("stop " + minimal)
}
