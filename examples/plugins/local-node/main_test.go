package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "local-node" {
		main()
		return
	}
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker")
}

func TestLeaseIsANode(t *testing.T) {
	manifest, err := os.ReadFile("openclaw.plugin.json")
	clitest.Must(t, err)
	self, err := os.Executable()
	clitest.Must(t, err)
	g := gatewaytest.New(t, clitest.Files{
		"plugin/openclaw.plugin.json": string(manifest),
		"openclaw.json": `{plugins: {load: {paths: ["$ROOT/plugin"]}}, cloudWorkers: {profiles: {
			here: {provider: "local-node"}, lost: {provider: "local-node", settings: {stateDir: "$ROOT/nowhere"}}}}}`,
	})
	clitest.Must(t, os.Symlink(self, g.Root+"/plugin/local-node"))
	g.Launch()
	run := func(want int, args ...string) string {
		t.Helper()
		status, output := g.Run(append([]string{"lease"}, args...)...)
		if status != want {
			t.Fatalf("%v: %d %s", args, status, output)
		}
		return strings.TrimSpace(output)
	}
	if output := run(1, "create", "lost"); !strings.Contains(output, "state is failed") || !strings.Contains(output, "set stateDir") {
		t.Error(output)
	}

	id := run(0, "create", "here", "--key", "one")
	node := `{"nodeId":"` + gatewaytest.Field(run(0, "inspect", id), "worker", "nodeId") + `"}`
	awaitNode := func() *gatewaytest.Client {
		c := g.Operator()
		clitest.Eventually(t, "the node connects", func() bool {
			info, _ := c.Try("node.describe", node) // unknown until then
			return gatewaytest.Field(info, "connected") == "true"
		})
		return c
	}
	awaitNode()
	g.Kill()
	g.Launch()
	c := awaitNode()
	if again := run(0, "create", "here", "--key", "one"); again != id || !strings.Contains(run(0), id+"\there\tready") {
		t.Errorf("%s became %s", id, again)
	}

	folder := g.Root + "/state/ockit/plugins/data/local-node/" + gatewaytest.Field(run(0, "inspect", id), "worker", "leaseId")
	clitest.Must(t, os.WriteFile(folder+"/workspace/MEMORY.md", nil, 0o600))
	run(0, "destroy", id[len("worker:"):][:8])
	run(0, "destroy", id)
	if info, err := c.Try("node.describe", node); err == nil {
		t.Errorf("the node is still paired: %s", info)
	}
	if _, err := os.Stat(folder); err == nil {
		t.Error("the folder is still there")
	}
}
