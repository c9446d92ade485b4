package openai_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"ockit/lib/agent/backend"
	"ockit/lib/agent/backend/backendtest"
	"ockit/lib/agent/modeltest"
	"ockit/lib/agent/openai"
	"ockit/lib/clitest"
	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
)

var has = backendtest.Has

type rig struct {
	*testing.T
	server  *modeltest.Server
	host    backendtest.Host
	attempt *backend.Attempt
}

func newRig(t *testing.T, answer func(*modeltest.Request) modeltest.Reply) *rig {
	t.Parallel()
	r := &rig{T: t, server: modeltest.Start(answer)}
	t.Cleanup(r.server.Close)
	r.attempt = r.host.Attempt("", "hello")
	return r
}

func (r *rig) answer(timeoutSeconds int) error {
	provider := config.Provider{BaseURL: r.server.URL, API: "ollama", APIKey: "a-long-secret", TimeoutSeconds: timeoutSeconds}
	model, err := openai.New(provider, config.Model{ID: "m"})
	clitest.Must(r, err)
	_, err = model.Answer(r.Context(), r.attempt)
	return err
}

// deltas returns a stream with these deltas, and no end.
func deltas(each ...string) string {
	return `data: {"choices":[{"delta":` + strings.Join(each, "}]}\r\n\r\n: ping\n\ndata:"+`{"choices":[{"delta":`) + "}]}\n\n"
}

const done = "data: [DONE]\n\n"

func TestToolCallsAsServersStreamThem(t *testing.T) {
	for name, c := range map[string]struct{ stream, calls string }{
		"interleaved": {deltas(
			`{"tool_calls":[{"index":0,"id":"a","function":{"name":"echo","arguments":"{\"n\""}},{"index":1,"id":"b","function":{"name":"echo"}}]}`,
			`{"content":null,"tool_calls":[{"index":1,"function":{"arguments":"{\"n\":2}"}},{"index":0,"id":"","function":{"arguments":":1}"}}]}`,
		), `call echo {"n":1}|call echo {"n":2}`},
		"all at index 0": {deltas(
			`{"tool_calls":[{"id":"a","function":{"name":"echo","arguments":"{\"n\":1}"}}]}`, `{"tool_calls":[{"id":"b","function":{"name":"echo","arguments":""}}]}`,
		), `call echo {"n":1}|call echo {}`},
		"no id, broken arguments": {deltas(`{"tool_calls":[{"function":{"name":"echo","arguments":"{\"n\":"}}]}`), `call echo "{\"n\":"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, modeltest.Script(modeltest.Reply{Stream: c.stream + done}, modeltest.Say("ok")))
			clitest.Must(t, r.answer(0))
			if got := r.host.Log(); got != c.calls+"|say ok" {
				t.Error(got)
			}
			has(t, r.server.Requests()[1].Body, `!"id":""`, `!"arguments":"{\"n\":"`, "!No result")
		})
	}
}

func TestReasoningGoesBackWithItsCall(t *testing.T) {
	stream := deltas(`{"reasoning_content":"hm"}`, `{"tool_calls":[{"id":"a","function":{"name":"echo"},"extra_content":{"signature":"s"}}]}`)
	r := newRig(t, modeltest.Script(modeltest.Reply{Stream: stream + done}))
	clitest.Must(t, r.answer(0))
	has(t, r.host.Log(), "think hm")
	has(t, r.server.Requests()[1].Body, `"reasoning_content":"hm"`, `"extra_content":{"signature":"s"}`)
}

func TestNameOutsideTheRules(t *testing.T) {
	r := newRig(t, func(q *modeltest.Request) modeltest.Reply {
		if q.Last() == "hello" {
			return modeltest.Call(q.ToolNames()[0], "{}")
		}
		return modeltest.Echo(q)
	})
	name := "files.read/" + strings.Repeat("x", 80)
	r.attempt.Tools[0].Name = name
	clitest.Must(t, r.answer(0))
	has(t, r.host.Log(), "call "+name)
	if sent := r.server.Requests()[0].ToolNames()[0]; len(sent) > 64 || strings.ContainsAny(sent, "./") {
		t.Error(sent)
	}
}

func TestHistoryOfAKilledTurnIsMended(t *testing.T) {
	r := newRig(t, modeltest.Echo)
	call, stray := session.NewMessage(session.Assistant, ""), session.NewMessage(session.ToolResult, "stray")
	call.Content = session.Content{{Type: session.ToolCall, ID: "a", Name: "echo", Arguments: jsonrpc.Raw("{}")}}
	r.attempt.History = []session.Message{stray, session.NewMessage(session.User, "first"), call}
	clitest.Must(t, r.answer(0))
	has(t, r.server.Requests()[0].Body, "!stray", `may or may not have taken effect.","tool_call_id":"a"},{"role":"user"`)
}

func TestRetryAfterIsObeyed(t *testing.T) {
	for name, header := range map[string]func() http.Header{
		"seconds": func() http.Header { return http.Header{"Retry-After": {"1"}} },
		"ms":      func() http.Header { return http.Header{"Retry-After-Ms": {"1000"}} },
		"date": func() http.Header {
			return http.Header{"Retry-After": {time.Now().Add(2 * time.Second).UTC().Format(http.TimeFormat)}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			times := make(chan time.Time, 2)
			r := newRig(t, func(q *modeltest.Request) modeltest.Reply {
				if times <- time.Now(); len(times) == 1 {
					return modeltest.Reply{Status: 429, Header: header()}
				}
				return modeltest.Echo(q)
			})
			clitest.Must(t, r.answer(0))
			if first := <-times; (<-times).Sub(first) < time.Second {
				t.Error("the second request came too soon")
			}
		})
	}
}

func TestFailures(t *testing.T) {
	soon := http.Header{"Retry-After-Ms": {"1"}}
	for want, c := range map[string]struct {
		reply    modeltest.Reply
		requests int
	}{
		"401 Unauthorized: wrong key ***": {modeltest.Reply{Status: 401, Text: "wrong key a-long-secret"}, 1},
		"503 Service Unavailable":         {modeltest.Reply{Status: 503, Header: soon}, 4},
		"asks for a pause of 1h0m0s":      {modeltest.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}, 1},
		"307 Temporary Redirect":          {modeltest.Reply{Status: 307, Header: http.Header{"Location": {"/elsewhere"}}}, 1},
		"context size":                    {modeltest.Reply{Status: 500, Text: "over the context size"}, 1},
		"ended before the answer":         {modeltest.Reply{Stream: deltas(`{"content":"half"}`)}, 1},
		"failed: out of memory":           {modeltest.Reply{Stream: `data: {"error":{"message":"out of memory"}}` + "\n\n" + done}, 1},
		`for the reason "length"`:         {modeltest.Reply{Stream: deltas(`{"reasoning":"hm"},"finish_reason":"length"`)}, 1},
		"not a chat completion chunk":     {modeltest.Reply{Stream: "data: <html>\n\n"}, 1},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, func(*modeltest.Request) modeltest.Reply { return c.reply })
			err := r.answer(0)
			has(t, err, want)
			if got := len(r.server.Requests()); got != c.requests || errors.Is(err, backend.ErrOverflow) != (want == "context size") {
				t.Errorf("%d requests, and then %v", got, err)
			}
		})
	}
}

func TestSilentServer(t *testing.T) {
	r := newRig(t, func(q *modeltest.Request) modeltest.Reply {
		<-q.Context.Done()
		return modeltest.Reply{}
	})
	err := r.answer(1)
	has(t, err, "said nothing for 1s")
}

func TestEndlessCallsAndLongResults(t *testing.T) {
	r := newRig(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Call("echo", `{"a":"0123456789"}`) })
	r.attempt.Budget = 8
	err := r.answer(0)
	has(t, err, "after 200 rounds")
	has(t, r.server.Requests()[1].Last(), "{\"a\":\"01\n[10 more bytes were cut")
}
