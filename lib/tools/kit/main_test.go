package kit_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp/mcptest"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	hosttest.Main(map[string]func(*goplugin.API){"home": homePlugin})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker", "oc-mcp-proxy", "oc-codemode")
}

var field = gatewaytest.Field

// site is a running gateway, its admin, and the folder of its workspace.
type site struct {
	*testing.T
	*gatewaytest.Gateway
	admin  *gatewaytest.Client
	folder string         // "ws", or "remote" on a node
	node   *clitest.Child // nil for a local workspace
}

// local starts a gateway with some keys of a configuration. In files, WS stands for the workspace's folder.
func local(t *testing.T, keys string, files clitest.Files) *site {
	t.Parallel()
	s := &site{T: t, Gateway: gatewaytest.New(t, clitest.Files{"openclaw.json": "{" + keys + "}"}), folder: "ws"}
	s.launch(files)
	return s
}

// declared is local for a workspace on a node that has not come yet. The gateway's own folder is a decoy.
func declared(t *testing.T, keys string, files clitest.Files) *site {
	t.Parallel()
	s := &site{T: t, folder: "remote", Gateway: gatewaytest.New(t, clitest.Files{
		"ws/MEMORY.md": "decoy tea", "ws/AGENTS.md": "decoy", "ws/skills/decoy/SKILL.md": skill("decoy", "decoy"),
	})}
	s.write(clitest.Files{"openclaw.json": "{" + s.RemoteConfig() + keys + "}"})
	s.launch(files)
	return s
}

func remote(t *testing.T, keys string, files clitest.Files) *site {
	s := declared(t, keys, files)
	s.node = s.StartNode("--allow-install")
	return s
}

// everywhere runs a test on a local workspace and on a remote one, which must not differ.
func everywhere(t *testing.T, keys string, files clitest.Files, test func(*site)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(local(t, keys, files)) })
	t.Run("remote", func(t *testing.T) { test(remote(t, keys, files)) })
}

func (s *site) launch(files clitest.Files) {
	noHub := httptest.NewServer(http.NotFoundHandler()) // so that no fault sends an install to the real one
	s.Cleanup(noHub.Close)
	s.Env = append(s.Env, "CLAWHUB_URL="+noHub.URL)
	s.write(files)
	s.Launch()
	s.admin = s.Operator()
}

// write makes the files in "bin" executable.
func (s *site) write(files clitest.Files) {
	s.Helper()
	for name, text := range files {
		s.Write(clitest.Files{strings.Replace(name, "WS", s.folder, 1): text})
		if strings.HasPrefix(name, "bin/") {
			clitest.Must(s, os.Chmod(s.path(name), 0o755))
		}
	}
}

func (s *site) path(name string) string {
	return s.Root + "/" + strings.Replace(name, "WS", s.folder, 1)
}

// read returns a file's text, or "absent".
func (s *site) read(name string) string {
	data, err := os.ReadFile(s.path(name))
	if err != nil {
		return "absent"
	}
	return string(data)
}

// call returns the details of a tool's result, else all of it, or the status and body of a failure.
func (s *site) call(tool, args string) string {
	status, body := s.Tool(tool, args)
	if details := field(body, "result", "details"); status == 200 && details != "{}" {
		return details
	}
	return cmp.Or(field(body, "result"), fmt.Sprint(status, " ", body))
}

// ask returns the payload of a method, or "refused: " and its error as JSON.
func (s *site) ask(method, params string) string {
	payload, err := s.admin.Try(method, strings.ReplaceAll(params, "$ROOT", s.Root))
	if err != nil {
		return "refused: " + string(jsonrpc.Encode(err))
	}
	return payload
}

// cell runs JavaScript with exec.
func (s *site) cell(code string) string {
	return s.call("exec", `{"code":`+string(jsonrpc.Quote(code))+`}`)
}

// toolNames returns what an MCP client is offered.
func (s *site) toolNames() string {
	s.Helper()
	client := s.MCP()
	defer client.Close()
	listed, err := client.ListTools(s.Context())
	clitest.Must(s, err)
	var names []string
	for _, tool := range listed {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// soon waits until a tool's answer meets a wish, as has takes it.
func (s *site) soon(tool, args, wish string) {
	s.Helper()
	clitest.Eventually(s.T, tool+" answers "+wish, func() bool { return meets(s.call(tool, args), wish) })
}

var has = clitest.Has

func meets(text, wish string) bool {
	part, negated := strings.CutPrefix(wish, "!")
	return strings.Contains(text, part) != negated
}

func equal(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %.3000q\nwant %.3000q", got, want)
	}
}

func skill(name, description string, header ...string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: %s\n%s\n---\nSteps of %[2]s.\n", name, description, strings.Join(header, "\n"))
}

// fixture returns the members of an entry of mcp.servers that runs the test server.
func fixture(options ...string) string {
	argv := mcptest.Argv(options...)
	return fmt.Sprintf("command: %s, args: %s", jsonrpc.Quote(argv[0]), jsonrpc.Encode(argv[1:]))
}
