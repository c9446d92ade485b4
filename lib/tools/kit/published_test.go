package kit_test

import (
	"cmp"
	"fmt"
	"testing"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
	"ockit/lib/wire"
)

const (
	allowLamp = `gateway: {nodes: {commands: {allow: ["lamp.set", "file.fetch"]}}},`
	lampTools = `{"tools":[
		{"pluginId":"home","name":"lamp","description":"Dims the lamp.","command":"lamp.set",
			"parameters":{"properties":{"level":{"type":"integer"}},"required":["level"]}},
		{"pluginId":"home","name":"memory_get","description":"A rival.","command":"lamp.set"},
		{"pluginId":"home","name":"door","description":"Not allowed.","command":"door.open"},
		{"pluginId":"home","name":"fetch","description":"Has path rules.","command":"file.fetch"},
		{"pluginId":"home","name":"no good","description":"Unsafe name.","command":"lamp.set"}]}`
)

// publisher is a node with plugin tools, which our own node does not have.
type publisher struct {
	*gatewaytest.Client
	id string
}

func (s *site) publish() publisher {
	s.Helper()
	device, err := auth.State(s.TempDir()).Device()
	clitest.Must(s, err)
	node, err := s.Dial(func(challenge wire.Challenge) wire.ConnectParams {
		login := s.Login()
		login.Role, login.Client.ID, login.Client.Mode = auth.RoleNode, "node-host", "node"
		login.Commands = []string{"lamp.set", "door.open", "file.fetch"}
		login.Device = device.Sign(login, challenge)
		return login
	})
	clitest.Must(s, err)
	node.Must("node.pluginTools.update", lampTools)
	return publisher{node, device.ID()}
}

func (s *site) approve(p publisher) {
	request := field(s.ask("node.describe", `{"nodeId":"`+p.id+`"}`), "pendingRequestId")
	s.admin.Must("node.pair.approve", `{"requestId":"`+request+`"}`)
}

// answer serves the next invoke, and returns its params.
func (p publisher) answer(payload string) string {
	invoke := p.Event(wire.EventInvokeRequest)
	p.Must(wire.MethodInvokeResult, fmt.Sprintf(`{"id":%q,"nodeId":%q,"ok":true,"payloadJSON":%s}`, field(invoke, "id"), p.id, jsonrpc.Quote(payload)))
	return field(invoke, "paramsJSON")
}

func async(call func() string) <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- call() }()
	return answer
}

func TestPublishedToolsNeedAnApprovedNode(t *testing.T) {
	s := local(t, allowLamp, nil)
	node := s.publish()
	equal(t, s.toolNames(), ownTools)
	s.approve(node)
	equal(t, s.toolNames(), fmt.Sprintf("%s lamp node_%.8s_memory_get", ownTools, node.id))

	has(t, s.call("lamp", `{}`), "400 ", "level is required")
	answer := async(func() string { return s.call("lamp", `{"level":3}`) })
	equal(t, node.answer(`{"now":3}`), `{"level":3}`)
	equal(t, <-answer, `{"now":3}`)

	second := s.publish()
	s.approve(second)
	has(t, s.toolNames(), fmt.Sprintf("node_%.8s_lamp", node.id), fmt.Sprintf("node_%.8s_lamp", second.id), "! lamp")
	second.Close()
	s.AwaitLog("disconnected")
	for keys, offered := range map[string]string{
		``: "!lamp", allowLamp: " lamp", allowLamp + `tools: {deny: ["group:nodes"]}`: "!lamp", allowLamp + `tools: {allow: ["home"]}`: "!lamp",
	} {
		s.Reconfigure("{meta: {}," + keys + "}")
		has(t, cmp.Or(s.toolNames(), "none"), offered)
	}
}

// homePlugin is the gateway's copy of the plugin whose tools a publisher has.
func homePlugin(api *goplugin.API) {
	register := func(command, platform string, dangerous bool) {
		api.Register("registerNodeHostCommand", map[string]any{
			"command": command, "dangerous": dangerous,
			"agentTool": map[string]any{"name": "tool", "defaultPlatforms": []string{platform}},
		})
	}
	register("lamp.set", "linux", false)
	register("door.open", "linux", true)
	register("file.fetch", "macos", false)
}

func TestDefaultPlatforms(t *testing.T) {
	plugins := fmt.Sprintf(`plugins: {load: {paths: [%q]}},`, hosttest.Folder(t, "home", ""))
	s := local(t, plugins, nil)
	node := s.publish()
	has(t, s.toolNames(), "!lamp")
	s.approve(node)
	has(t, s.ask("node.describe", `{"nodeId":"`+node.id+`"}`), `"commands":["lamp.set"]`)
	has(t, s.toolNames(), " lamp")
	s.Reconfigure("{" + plugins + `gateway: {nodes: {commands: {deny: ["lamp.set"]}}}}`)
	has(t, s.toolNames(), "!lamp")
}

func TestACellFindsTheToolsOfALateNode(t *testing.T) {
	s := local(t, allowLamp, nil)
	const search = `{"code":"return (await catalog.search('lamp')).length > 0"}`
	has(t, s.call("exec", search), `"value":false`)
	node := s.publish()
	s.approve(node)
	s.soon("exec", search, `"value":true`)
	answer := async(func() string { return s.cell(`return (await MCP.ockit.lamp({level: 1})).structuredContent`) })
	node.answer(`{"content":[],"details":{"now":1}}`)
	has(t, <-answer, `"value":{"now":1}`)
	node.Close()
	s.soon("exec", search, `"value":false`)
}

func TestACallEndsWithItsCallerOrItsNode(t *testing.T) {
	s := local(t, allowLamp, nil)
	node := s.publish()
	s.approve(node)
	for _, params := range []string{`{"name":"lamp","args":{"level":1}}`, `{"name":"exec","args":{"code":"return MCP.ockit.lamp({level: 1})"}}`} {
		caller := s.Operator()
		answer := async(func() string { return fmt.Sprint(caller.Try("tools.invoke", params)) })
		invoke := node.Event(wire.EventInvokeRequest)
		caller.Close()
		equal(t, field(node.Event(wire.EventInvokeCancel), "invokeId"), field(invoke, "id"))
		<-answer
	}

	answer := async(func() string { return s.call("lamp", `{"level":1}`) })
	node.Event(wire.EventInvokeRequest)
	node.Close()
	has(t, <-answer, "503 ", "disconnected")
	s.soon("lamp", `{"level":1}`, "404 ")
}
