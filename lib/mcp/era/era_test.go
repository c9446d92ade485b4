//nolint:staticcheck // the SDK calls sampling and roots deprecated, and they must still work
package era_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/era"
	"ockit/lib/mcp/mcptest"
	"ockit/lib/proc"
)

// The test binary is also a server of the official SDK that speaks one revision.
func TestMain(m *testing.M) {
	mcptest.Main()
	if version := os.Getenv("SERVE_REVISION"); version != "" {
		_ = official(version).Run(context.Background(), &sdk.StdioTransport{})
		syscall.Exit(0)
	}
	m.Run()
}

func official(version string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "official", Version: "1"}, &sdk.ServerOptions{
		SupportedProtocolVersions: []string{version},
		SubscribeHandler:          func(context.Context, *sdk.SubscribeRequest) error { return nil },
		UnsubscribeHandler:        func(context.Context, *sdk.UnsubscribeRequest) error { return nil },
	})
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, r sdk.Request) (sdk.Result, error) {
			if method == mcp.MethodInitialize && version == mcp.ModernVersion { // the SDK would still accept it
				return nil, errors.New("there are no sessions here")
			}
			return next(ctx, method, r)
		}
	})
	server.AddResource(&sdk.Resource{URI: "note://a", Name: "a"}, nil)
	object := jsonrpc.Raw(`{"type":"object"}`)
	server.AddTool(&sdk.Tool{Name: "interview", InputSchema: object}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if r.Params.InputResponses == nil {
			return &sdk.CallToolResult{RequestState: "asked", InputRequests: sdk.InputRequestMap{
				"name":  &sdk.ElicitParams{Mode: "form", Message: "Name?", RequestedSchema: jsonrpc.Raw(`{"type":"object","properties":{}}`)},
				"poem":  &sdk.CreateMessageParams{MaxTokens: 1, Messages: []*sdk.SamplingMessage{{Role: "user", Content: &sdk.TextContent{Text: "?"}}}},
				"roots": &sdk.ListRootsParams{},
			}}, nil
		}
		server.AddTool(&sdk.Tool{Name: "new", InputSchema: object}, nil)
		answers, _ := json.Marshal(r.Params.InputResponses)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: r.Params.RequestState + string(answers)}}},
			server.ResourceUpdated(ctx, &sdk.ResourceUpdatedNotificationParams{URI: "note://a"})
	})
	return server
}

func TestEveryPairOfEras(t *testing.T) {
	for _, ours := range []string{mcp.LegacyVersion, mcp.ModernVersion} {
		for _, theirs := range []string{mcp.LegacyVersion, mcp.ModernVersion} {
			t.Run(ours+" to "+theirs, func(t *testing.T) {
				changed, updated := make(chan bool, 99), make(chan bool, 99)
				client := sdk.NewClient(&sdk.Implementation{Name: "client", Version: "1"}, &sdk.ClientOptions{
					ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
						return &sdk.ElicitResult{Action: "decline"}, nil
					},
					CreateMessageHandler: func(context.Context, *sdk.CreateMessageRequest) (*sdk.CreateMessageResult, error) {
						return &sdk.CreateMessageResult{Role: "assistant", Model: "m", Content: &sdk.TextContent{Text: "a verse"}}, nil
					},
					ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- true },
					ResourceUpdatedHandler: func(context.Context, *sdk.ResourceUpdatedNotificationRequest) { updated <- true },
				})
				client.AddRoots(&sdk.Root{URI: "file:///project"})
				session, err := client.Connect(t.Context(), relay(t, theirs), &sdk.ClientSessionOptions{ProtocolVersion: ours})
				clitest.Must(t, err)
				defer session.Close()
				if got := session.InitializeResult(); got.ProtocolVersion != ours || got.ServerInfo.Name != "official" {
					t.Errorf("negotiated %+v", got)
				}
				clitest.Must(t, session.Subscribe(t.Context(), &sdk.SubscribeParams{URI: "note://a"}))
				clitest.Eventually(t, "both notifications have come", func() bool {
					result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "interview"})
					clitest.Must(t, err)
					for _, want := range []string{"asked", "decline", "a verse", "file:///project"} {
						if got := result.Content[0].(*sdk.TextContent).Text; !strings.Contains(got, want) {
							t.Fatalf("got %s, without %s", got, want)
						}
					}
					time.Sleep(20 * time.Millisecond) // the server holds a change back for as long as more follow
					return len(changed) > 0 && len(updated) > 0
				})
			})
		}
	}
}

func relay(t *testing.T, version string) sdk.Transport {
	child := mcp.Child{Command: proc.Command{Argv: mcptest.Argv()[:1], Env: []string{"SERVE_REVISION=" + version}}}
	in, toRelay := io.Pipe()
	fromRelay, out := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() { _ = mcp.Relay(t.Context(), in, out, era.Bridge(child.Dial), mcp.Policy{}) })
	t.Cleanup(running.Wait)
	return &sdk.IOTransport{Reader: fromRelay, Writer: toRelay}
}

// A legacy server's question must reach the one client whose call it serves, or nobody.
func TestQuestionsFindTheirCall(t *testing.T) {
	var clients mcp.Peer
	conn, err := clients.Dial(era.Bridge(mcp.Child{Command: proc.Command{Argv: mcptest.Argv()}}.Dial))
	clitest.Must(t, err)
	defer conn.Close()
	begin := func(tool, arguments, more string) <-chan *jsonrpc.Message {
		answer := make(chan *jsonrpc.Message, 1)
		clients.Begin(jsonrpc.Request(jsonrpc.Number(1), mcp.MethodCallTool, jsonrpc.Raw(fmt.Sprintf(`{"name":%q,"arguments":%s,%s"_meta":{%q:%q,%q:{"elicitation":{}}}}`,
			tool, arguments, more, mcp.MetaVersion, mcp.ModernVersion, mcp.MetaCapabilities))), func(m *jsonrpc.Message) { answer <- m })
		return answer
	}
	hang := func() (id string, answer <-chan *jsonrpc.Message) {
		before := mcptest.Text((<-begin("hung", "{}", "")).Raw)
		answer = begin("hang", "{}", "")
		clitest.Eventually(t, "the call has arrived", func() bool {
			id = strings.TrimSpace(strings.TrimPrefix(mcptest.Text((<-begin("hung", "{}", "")).Raw), before))
			return id != ""
		})
		return id, answer
	}
	const question = `{"jsonrpc":"2.0","id":"%s","method":"elicitation/create","params":{}}` + "\n"
	const result = `{"jsonrpc":"2.0","id":%s,"result":{}}` + "\n"

	// Of two calls, the one that ends is cleared.
	firstID, first := hang()
	secondID, second := hang()
	<-begin("echo", mcptest.Printing(fmt.Sprintf(question, "q")), "")
	<-begin("echo", mcptest.Printing(fmt.Sprintf(result, firstID)), "")
	if got := <-first; jsonrpc.Text(jsonrpc.Get(got.Result, "resultType")) != "complete" {
		t.Errorf("the call that ended got %s", got.Raw)
	}
	state := `"requestState":` + string(jsonrpc.Get((<-second).Result, "requestState")) + ","
	if got := <-begin("hang", "{}", `"requestState":"forged",`); got.Code() != jsonrpc.CodeInvalidParams {
		t.Errorf("a forged state got %s", got.Raw)
	}
	second = begin("hang", "{}", state+`"inputResponses":{"input":{"action":"accept"}},`)
	seen := func(text string) func() bool {
		return func() bool { return strings.Contains(mcptest.Text((<-begin("seen", "{}", "")).Raw), text) }
	}
	clitest.Eventually(t, "the server has its answer", seen(`"id":"q","result":{"action":"accept"}`))

	// Two questions from two calls cannot be told apart.
	thirdID, third := hang()
	<-begin("echo", mcptest.Printing(fmt.Sprintf(question+question, "r", "s")), "")
	clitest.Eventually(t, "one is refused", seen(`"id":"r","error"`))
	clitest.Eventually(t, "and the other", seen(`"id":"s","error"`))
	<-begin("echo", mcptest.Printing(fmt.Sprintf(result+result, secondID, thirdID)), "")
	for _, got := range []*jsonrpc.Message{<-second, <-third} {
		if jsonrpc.Text(jsonrpc.Get(got.Result, "resultType")) != "complete" {
			t.Errorf("got %s", got.Raw)
		}
	}
}
