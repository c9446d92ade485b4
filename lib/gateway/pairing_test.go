package gateway_test

import (
	"os"
	"strings"
	"testing"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/wire"
)

const strictPairing = `{gateway: {nodes: {pairing: {autoApproveLocal: false}, commands: {allow: ["echo", "more", "system.run"]}}}}`

func nodeLogin(g *gatewaytest.Gateway, commands ...string) wire.ConnectParams {
	p := g.Login()
	p.Role, p.Commands, p.Client.DisplayName = auth.RoleNode, commands, "kitchen"
	return p
}

func connectNode(t *testing.T, g *gatewaytest.Gateway, device auth.Device, commands ...string) *gatewaytest.Client {
	t.Helper()
	node, err := dialAs(g, device, nodeLogin(g, commands...))
	clitest.Must(t, err)
	return node
}

// pairDevice takes a device through the first approval, and returns its connection.
func pairDevice(t *testing.T, g *gatewaytest.Gateway, device auth.Device, login wire.ConnectParams) *gatewaytest.Client {
	t.Helper()
	admin := g.Operator()
	_, err := dialAs(g, device, login)
	contains(t, err, "PAIRING_REQUIRED")
	admin.Must("device.pair.approve", admin.Event("device.pair.requested"))
	c, err := dialAs(g, device, login)
	clitest.Must(t, err)
	return c
}

func withToken(login wire.ConnectParams, holder *gatewaytest.Client) wire.ConnectParams {
	login.Auth = wire.Auth{DeviceToken: holder.Hello.Auth.DeviceToken}
	return login
}

func TestBothApprovals(t *testing.T) {
	t.Parallel()
	g, device := gatewaytest.Start(t, clitest.Files{"openclaw.json": strictPairing}), newDevice(t)
	admin, reader, ref := g.Operator(), g.Operator(auth.ScopeRead), `{"nodeId":"`+device.ID()+`"}`
	login := nodeLogin(g, "echo", "unlisted")

	_, err := dialAs(g, device, login)
	rejected := admin.Event("device.pair.requested")
	contains(t, err, "PAIRING_REQUIRED")
	_, _ = dialAs(g, device, login)
	contains(t, admin.Must("device.pair.list", `{}`), `{"pending":[{"requestId":"`+field(rejected, "requestId"), `}],"paired":[]`)
	admin.Must("device.pair.reject", rejected)
	contains(t, admin.Event("device.pair.resolved"), `"decision":"rejected"`)
	contains(t, said(admin.Try("device.pair.approve", rejected)), "unknown requestId")

	node := pairDevice(t, g, device, login)
	commands := admin.Event("node.pair.requested")
	contains(t, commands, `"commands":["echo"]`, `"requiredApproveScopes":["operator.pairing","operator.write"]`)
	contains(t, reader.Must("node.describe", ref), `"commands":[]`, `"connected":true`, `"pending-approval"`)
	contains(t, said(admin.Try("node.invoke", invocation(device, "echo"))), "NOT_CONNECTED")
	contains(t, said(g.Operator(auth.ScopePairing).Try("node.pair.approve", commands)), "missing scope: operator.write")
	admin.Must("node.pair.approve", commands)
	contains(t, node.Event("node.pair.resolved"), `"decision":"approved"`)
	contains(t, reader.Must("node.list", `{}`), `"displayName":"kitchen"`, `"commands":["echo"]`, `"approved"`)
	if heard := reader.Events("device.pair.requested"); len(heard) > 0 {
		t.Errorf("an operator without the scope heard %s", heard)
	}

	// Both survive a crash, and the device's own token is enough from then on.
	g.Kill()
	g.Launch()
	admin = g.Operator()
	contains(t, admin.Must("node.describe", ref), `"commands":["echo"]`, `"connected":false`)
	older, err := dialAs(g, device, withToken(login, node))
	clitest.Must(t, err)
	contains(t, admin.Must("node.pair.list", `{}`), `"pending":[]`, `"connected":true`)
	_, err = dialAs(g, newDevice(t), withToken(login, node))
	contains(t, err, "AUTH_DEVICE_TOKEN_MISMATCH")

	// More commands need the second approval again, and meanwhile the old ones stay.
	connectNode(t, g, device, "echo", "system.run")
	contains(t, older.Ended(), "replaced by a newer connection")
	commands = admin.Event("node.pair.requested")
	contains(t, said(g.Operator(auth.ScopePairing, auth.ScopeWrite).Try("node.pair.approve", commands)), "missing scope: operator.admin")
	admin.Must("node.pair.reject", commands)
	contains(t, admin.Must("node.describe", ref), `"commands":["echo"]`)
	if log := g.Process.Stderr(); strings.Contains(log, g.Token) || strings.Contains(log, node.Hello.Auth.DeviceToken) {
		t.Error("a token is in the log")
	}
}

func TestRevocation(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": strictPairing})
	for method, params := range map[string]string{
		"device.pair.remove": `{"deviceId":"ID"}`, "device.token.revoke": `{"deviceId":"ID","role":"node"}`, "node.pair.remove": `{"nodeId":"ID"}`,
	} {
		admin, device, login := g.Operator(), newDevice(t), nodeLogin(g, "echo")
		node := pairDevice(t, g, device, login)
		admin.Must("node.pair.approve", admin.Event("node.pair.requested"))
		outcome := later(func() string { return said(admin.Try("node.invoke", invocation(device, "echo"))) })
		node.Event(wire.EventInvokeRequest)

		params = strings.Replace(params, "ID", device.ID(), 1)
		admin.Must(method, params)
		contains(t, <-outcome, "DISCONNECTED")
		contains(t, node.Ended(), "1008", "device removed")
		contains(t, said(admin.Try(method, params)), "unknown device")
		_, err := dialAs(g, device, withToken(login, node))
		contains(t, err, "AUTH_DEVICE_TOKEN_MISMATCH")
		pairDevice(t, g, device, login)
		contains(t, admin.Must("node.describe", `{"nodeId":"`+device.ID()+`"}`), `"commands":[]`)
	}
}

func TestDeviceKeepsToItsScopes(t *testing.T) {
	t.Parallel()
	g, device := gatewaytest.Start(t, clitest.Files{"openclaw.json": strictPairing}), newDevice(t)
	first := pairDevice(t, g, device, g.Login(auth.ScopePairing))
	holder, err := dialAs(g, device, withToken(g.Login(auth.ScopePairing), first))
	clitest.Must(t, err)

	_, err = dialAs(g, device, withToken(g.Login(auth.ScopeAdmin), first))
	contains(t, err, "PAIRING_REQUIRED")
	contains(t, said(holder.Try("device.pair.approve", holder.Event("device.pair.requested"))), "missing scope: operator.admin")
	_, err = dialAs(g, device, withToken(nodeLogin(g), first))
	contains(t, err, "AUTH_DEVICE_TOKEN_MISMATCH")

	other := newDevice(t)
	pairDevice(t, g, other, nodeLogin(g))
	contains(t, said(holder.Try("device.pair.remove", `{"deviceId":"`+other.ID()+`"}`)), "missing scope: operator.admin")
}

func TestStateThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	const devices = "state/ockit/serve/devices.json"
	for text, want := range map[string]string{`{"version":2,"devices":{}}`: "from a later release", `{"version":1,"devi`: "is damaged"} {
		g := gatewaytest.New(t, clitest.Files{devices: text})
		contains(t, said(g.Run("serve", "--workspace", "ws")), "1 ", "devices.json", want)
		if kept, _ := os.ReadFile(g.Root + "/" + devices); string(kept) != text {
			t.Errorf("%s became %s", text, kept)
		}
	}
}
