package servers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mcptest"
	"ockit/lib/mcp/servers"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	m.Run()
}

func load(t *testing.T, name string, files clitest.Files) (dir string, list []servers.Server) {
	t.Helper()
	dir = clitest.Tree(t, files)
	t.Setenv("HOME", dir)
	list, err := servers.Load(filepath.Join(dir, name))
	clitest.Must(t, err)
	return dir, list
}

func TestFormatsAgree(t *testing.T) {
	t.Setenv("TOKEN", "s3${cret}")
	want := []servers.Server{
		{Name: "local", Argv: []string{"npx", "-y", "8080"}, Env: []string{"KEY=s3${cret}"}},
		{Name: "web", URL: "https://example.com/mcp", Header: http.Header{"Authorization": {"Bearer s3${cret}"}}},
	}
	for name, files := range map[string]clitest.Files{
		"claude.json": {"claude.json": `{"mcpServers":{"web":{"type":"http","url":"https://${HOST_UNSET:-example.com}/mcp","headers":{"Authorization":"Bearer ${TOKEN}"}},
			"local":{"command":"npx","args":["-y","8080"],"env":{"KEY":"${TOKEN}"}},"off":{"command":"x","disabled":true}}}`},
		".vscode/mcp.json": {".env": "KEY=old\r\n", ".vscode/mcp.json": "\uFEFF{ // comment\r\n" + `"inputs":[],"servers":{
			"local":{"type":"stdio","command":"npx","args":["-y",8080,],"envFile":"${workspaceFolder}/.env","env":{"KEY":"${env:TOKEN}","GONE":null}},
			"web":{"url":"https://example.com/mcp","headers":{"authorization":"Bearer ${input:token}"}},},}`},
		"openclaw.json": {"openclaw.json": `{env:{vars:{FLAG:"-y"}},mcp:{$include:"./mcp.json5"}}`, "mcp.json5": `{servers:{off:{enabled:false},
			local:{command:'npx',args:['${FLAG}','8080'],env:{KEY:'${TOKEN}'}},
			web:{url:'https://example.com/mcp',transport:'streamable-http',headers:{Authorization:'Bearer ${TOKEN}'}}}}`},
	} {
		if _, got := load(t, name, files); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestEntryDetails(t *testing.T) {
	dir, list := load(t, "mcp.json", clitest.Files{"mcp.json": `{mcpServers:{a:{command:"~/bin/a",cwd:"${workspaceFolder}",
		args:["$${HOME}","${mine}","X:${OWN}"],env:{OWN:1},toolFilter:{include:["r*"],exclude:["rm"]},disabledTools:["rz"],requestTimeoutMs:1500}}}`})
	want := servers.Server{
		Name: "a", Argv: []string{dir + "/bin/a", "${HOME}", "${mine}", "X:${OWN}"}, Env: []string{"OWN=1"}, Dir: dir,
		Tools: mcp.Filter{Allow: []string{"r*"}, Deny: []string{"rm", "rz"}}, Timeout: 1500 * time.Millisecond,
	}
	if !reflect.DeepEqual(list[0], want) {
		t.Errorf(" got %+v\nwant %+v", list[0], want)
	}
}

func TestABadEntrySparesTheOthers(t *testing.T) {
	for entry, want := range map[string]string{
		`{command:"a",env:{K:"${NOT_SET}"}}`:                "${NOT_SET} needs the environment variable NOT_SET",
		`{command:"a",args:"secret"}`:                       "args has the wrong type",
		`{command:"a",toolFilter:{exclude:"rm"}}`:           "toolFilter.exclude has the wrong type",
		`{command:"a",toolFilter:{deny:["rm"]}}`:            `toolFilter has the unknown key "deny"`,
		`{url:"ws://secret"}`:                               "http:// or https://",
		`{url:"http://h",oauth:{identity:"per-requester"}}`: "per-requester",
		`{}`:       `neither "command" nor "url"`,
		`"secret"`: "the entry has the wrong type",
	} {
		_, list := load(t, "c.json", clitest.Files{"c.json": `{servers:{bad:` + entry + `,good:{command:"b"}}}`})
		if got := fmt.Sprint(list[0].Err); !strings.Contains(got, want) || strings.Contains(got, "secret") || list[1].Err != nil {
			t.Errorf("%s: got %s, want %s", entry, got, want)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{`{"other":1}`: `found no "mcpServers"`, `{"servers":[]}`: "must be an object", "{\n?": "line 2"} {
		if _, err := servers.Load(clitest.Tree(t, clitest.Files{"c": text}) + "/c"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestPool(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "web"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "echo"}, func(_ context.Context, _ *sdk.CallToolRequest, in struct {
		Text string `json:"text"`
	}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: in.Text}}}, nil, nil
	})
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	defer web.Close()
	pool := servers.NewPool([]servers.Server{
		{Name: "local", Argv: mcptest.Argv(), Tools: mcp.Filter{Deny: []string{"m*r"}}},
		{Name: "web", URL: web.URL},
		{Name: "missing", Argv: []string{"no-such-program"}},
	}, servers.Options{StateDir: t.TempDir()}, mcp.Implementation{Name: "test", Version: "1"})
	defer func() { clitest.Must(t, pool.Close()) }()
	client := func(name string) *mcp.Client {
		c, err := pool.Client(t.Context(), name)
		clitest.Must(t, err)
		return c
	}

	if _, err := pool.Client(t.Context(), "missing"); err == nil {
		t.Error("a missing program was started")
	}
	if tools, err := client("local").ListTools(t.Context()); err != nil || len(tools) != 2 || tools[0].Name != "echo" || tools[1].Name != "exit" {
		t.Errorf("listed %+v, %v", tools, err)
	}
	if _, err := client("local").CallTool(t.Context(), "mirror", nil); fmt.Sprint(err) != `unknown tool "mirror"` {
		t.Errorf("a hidden tool gave %v", err)
	}
	dying := client("local")
	_, err := dying.CallTool(t.Context(), "exit", jsonrpc.Raw(`{"n":3,"text":"bye"}`))
	if exit, ok := errors.AsType[*mcp.ExitError](err); !ok || exit.Exit.Code != 3 || exit.StderrTail != "bye" {
		t.Errorf("a dying server gave %v", err)
	}
	for _, name := range []string{"local", "web"} {
		result, err := client(name).CallTool(t.Context(), "echo", jsonrpc.Raw("{\n\"text\": \"hi\"}"))
		if want := `{"content":[{"type":"text","text":"hi"}]}`; err != nil || string(result) != want {
			t.Errorf("%s: got %s, %v", name, result, err)
		}
	}
}
