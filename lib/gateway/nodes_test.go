package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/wire"
)

const allowEcho = `{gateway: {nodes: {commands: {allow: ["echo", "system.run"]}}}}`

func invocation(device auth.Device, command string) string {
	return fmt.Sprintf(`{"nodeId":%q,"command":%q,"params":{"n":1},"timeoutMs":0}`, device.ID(), command)
}

// puppet is an approved node whose every frame the test writes.
type puppet struct {
	*gatewaytest.Client
	device auth.Device
}

func newPuppet(t *testing.T, g *gatewaytest.Gateway, device auth.Device, commands ...string) puppet {
	t.Helper()
	admin := g.Operator()
	p := puppet{connectNode(t, g, device, commands...), device}
	admin.Must("node.pair.approve", admin.Event("node.pair.requested"))
	return p
}

// invoked starts an operator's invoke of "echo", and returns its id once it has arrived.
func (p puppet) invoked(operator *gatewaytest.Client) (id string, outcome <-chan string) {
	outcome = later(func() string { return said(operator.Try("node.invoke", invocation(p.device, "echo"))) })
	return field(p.Event(wire.EventInvokeRequest), "id"), outcome
}

func (p puppet) answer(id, payload string) string {
	return p.Must(wire.MethodInvokeResult, string(jsonrpc.Encode(wire.InvokeResult{ID: id, NodeID: p.device.ID(), OK: true, PayloadJSON: payload})))
}

func (p puppet) progress(id string, seq int, chunk string) {
	p.Must(wire.MethodInvokeProgress, string(jsonrpc.Encode(wire.InvokeProgress{InvokeID: id, NodeID: p.device.ID(), Seq: seq, Chunk: chunk})))
}

func TestInvoke(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": allowEcho})
	node, other := newPuppet(t, g, newDevice(t), "echo", "system.run", "unlisted"), newPuppet(t, g, newDevice(t), "echo")
	operator := g.Operator(auth.ScopeWrite)

	first, firstOutcome := node.invoked(operator)
	second, secondOutcome := node.invoked(operator)
	contains(t, other.answer(first, `"not its call"`), `"ignored":true`)
	contains(t, said(other.Try(wire.MethodInvokeResult, `{"id":"`+first+`","nodeId":"`+node.device.ID()+`","ok":true}`)), "nodeId mismatch")
	node.Must(wire.MethodInvokeResult, `{"id":"`+second+`","nodeId":"`+node.device.ID()+`","ok":false,"error":{"code":"BUSY","message":"later"}}`)
	contains(t, <-secondOutcome, "BUSY: later")
	node.answer(first, `{"big":12345678901234567890}`)
	contains(t, <-firstOutcome, `"ok":true`, `"payload":{"big":12345678901234567890}`)
	contains(t, node.answer(first, `1`), `"ignored":true`)

	contains(t, said(operator.Try("node.invoke", invocation(node.device, "unlisted"))), "COMMAND_NOT_ALLOWED")
	contains(t, said(operator.Try("node.invoke", invocation(node.device, "system.run"))), "missing scope: operator.admin")
	contains(t, said(operator.Try("node.invoke", invocation(newDevice(t), "echo"))), "NOT_CONNECTED")
	contains(t, said(operator.Try("node.invoke", `{"command":"echo"}`)), "nodeId and command are required")
}

func TestInvokeIsCancelled(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": allowEcho})
	node, operator := newPuppet(t, g, newDevice(t), "echo"), g.Operator()

	leaver := g.Operator()
	id, _ := node.invoked(leaver)
	leaver.Close()
	contains(t, node.Event(wire.EventInvokeCancel), id)

	id, outcome := node.invoked(operator)
	g.Reconfigure(`{gateway: {nodes: {commands: {allow: ["echo"], deny: ["echo"]}}}}`)
	contains(t, <-outcome, "COMMAND_NOT_ALLOWED")
	contains(t, node.Event(wire.EventInvokeCancel), id)

	g.Reconfigure(allowEcho)
	contains(t, said(operator.Try("node.invoke", strings.Replace(invocation(node.device, "echo"), `"timeoutMs":0`, `"timeoutMs":50`, 1))), "TIMEOUT")
}

// remotePuppet plays the node of a remote workspace.
func remotePuppet(t *testing.T, g *gatewaytest.Gateway) puppet {
	t.Helper()
	g.Reconfigure("{" + g.RemoteConfig() + "}")
	device, err := auth.State(g.Root + "/state/ockit").Device()
	clitest.Must(t, err)
	return newPuppet(t, g, device, "workspace.memory", "workspace.skills", "file.stat", "file.fetch", "file.write", "dir.list")
}

func TestBrokenDuplexFailsOneCall(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, nil)
	node := remotePuppet(t, g)
	for _, c := range []struct {
		seq   int
		chunk string
	}{
		{2, ""},
		{1, wire.ReadyFrame},
		{1, `{"v":1,"kind":"data","message":1,"index":0,"last":true,"data":""}`},
		{1, `{"v":1,"kind":"data","message":0,"index":0,"last":false,"data":"c2hvcnQ="}`},
	} {
		outcome := later(func() string {
			return said(g.Operator().Try("tools.invoke", `{"name":"memory_get","args":{"path":"MEMORY.md"}}`))
		})
		id := field(node.Event(wire.EventInvokeRequest), "id")
		node.progress(id, 0, wire.ReadyFrame)
		contains(t, field(node.Event(wire.EventInvokeInput), "payloadJSON"), `"data":"c3RhcnQ="`)
		node.progress(id, c.seq, c.chunk)
		contains(t, <-outcome, "broke the duplex protocol")
		contains(t, node.Event(wire.EventInvokeCancel), id)
	}
}

func TestFilesOfARealNode(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("记忆", 1500) // its reply takes several fragments
	g := gatewaytest.Start(t, clitest.Files{"remote/memory/long.md": long, "ws/private.txt": "x"})
	g.Reconfigure("{" + g.RemoteConfig() + "}")
	g.StartNode()
	contains(t, said(g.Tool("memory_get", `{"path":"memory/long.md"}`)), long)

	operator := g.Operator(auth.ScopeWrite)
	invoke := func(command, path string) string {
		return said(operator.Try("node.invoke", fmt.Sprintf(`{"nodeId":%q,"command":%q,"params":{"path":%q}}`, g.NodeID(), command, g.Root+path)))
	}
	contains(t, invoke("file.stat", "/remote/memory/long.md"), `"size":9000`)
	contains(t, invoke("dir.list", "/remote/memory"), `"name":"long.md"`)
	contains(t, invoke("file.fetch", "/ws/private.txt"), "POLICY_DENIED")
	contains(t, invoke("workspace.memory", "/remote"), "served only through a workspace")
}
