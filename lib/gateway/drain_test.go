package gateway_test

import (
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/wire"
)

func TestDrain(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": allowEcho})
	node, operator := newPuppet(t, g, newDevice(t), "echo"), g.Operator()
	g.MCP() // its stream of notices must not hold up the drain
	id, outcome := node.invoked(operator)

	clitest.Must(t, g.Process.Cmd.Process.Signal(syscall.SIGTERM))
	clitest.Eventually(t, "it is not ready", func() bool { return strings.HasPrefix(said(g.HTTP("GET", "/readyz", "")), `503 {"ready":false`) })
	contains(t, post(g), "503 ")
	contains(t, said(operator.Try("health", `{}`)), "shutting down")
	contains(t, said(g.Run("call", "health")), "1 ", "shutting down")
	// The gateway may be gone before it has acknowledged this.
	_, _ = node.Try(wire.MethodInvokeResult, `{"id":"`+id+`","nodeId":"`+node.device.ID()+`","ok":true,"payload":"in time"}`)
	contains(t, <-outcome, "in time")
	operator.Event("shutdown")
	contains(t, operator.Ended(), "1001")
	if status := g.Process.Wait(); status != 0 || strings.Contains(g.Process.Stderr(), "cancelling") {
		t.Errorf("wait status %#x", status)
	}
}
