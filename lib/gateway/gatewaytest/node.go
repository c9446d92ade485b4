package gatewaytest

import (
	"strings"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
)

// NodeID returns the id of the machine's own node, which a configuration needs before the node starts.
func (g *Gateway) NodeID() string {
	g.t.Helper()
	device, err := auth.State(g.Root + "/state/ockit").Device()
	clitest.Must(g.t, err)
	return device.ID()
}

// RemoteConfig returns the keys "gateway" and "plugins", without the braces around them, that put the
// default agent's workspace in the folder "remote" of the machine's own node.
func (g *Gateway) RemoteConfig() string {
	g.t.Helper()
	return strings.ReplaceAll(`
		gateway: {nodes: {commands: {allow: ["workspace.memory", "workspace.skills", "ockit.skills",
			"file.stat", "file.fetch", "file.write", "file.create", "dir.list"]}}},
		plugins: {entries: {"file-transfer": {enabled: true, config: {policyVersion: 2,
			workspaces: {main: {nodeId: "NODE", remoteRoot: "$ROOT/remote"}},
			nodes: {"NODE": {ask: "off", allowReadPaths: ["$ROOT/remote", "$ROOT/remote/**"], allowWritePaths: ["$ROOT/remote/**"]}},
		}}}},`, "NODE", g.NodeID())
}

// StartNode runs "oc-gateway node" on the folder "remote", approves its commands, and waits until it is usable.
func (g *Gateway) StartNode(args ...string) *clitest.Child {
	g.t.Helper()
	g.Write(clitest.Files{"remote/": ""})
	id := g.NodeID()
	cmd := g.Command(append([]string{"node", "--url", g.URL, "--workspace", "remote"}, args...)...)
	cmd.Env = append([]string{"OPENCLAW_GATEWAY_TOKEN=" + g.Token}, cmd.Env...)
	node := clitest.Start(g.t, cmd)
	admin := g.Operator()
	defer admin.Close()
	var info string
	clitest.Eventually(g.t, "the node connects", func() bool {
		info, _ = admin.Try("node.describe", `{"nodeId":"`+id+`"}`) // unknown until then
		return Field(info, "connected") == "true"
	})
	if request := Field(info, "pendingRequestId"); request != "" {
		admin.Must("node.pair.approve", `{"requestId":`+string(jsonrpc.Quote(request))+`}`)
	}
	return node
}
