// Package modeltest is a scripted model behind OpenAI's /chat/completions, for tests and benchmarks.
//
//	model := modeltest.Start(modeltest.Script(modeltest.Call("memory_get", `{"path":"MEMORY.md"}`), modeltest.Say("done")))
//	defer model.Close()
//	config := `{` + model.Config(8000, "") + `}`
package modeltest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/sse"
)

// Request is what a model was sent.
type Request struct {
	Model    string    `json:"model"`
	Messages []Message `json:"messages"`
	Tools    []struct {
		Function struct {
			Name string `json:"name"`
		} `json:"function"`
	} `json:"tools"`

	Body   []byte      `json:"-"`
	Header http.Header `json:"-"`
	// Context ends when the client gives up.
	Context context.Context `json:"-"`
}

// Message is an entry of a request.
type Message struct {
	Role, Content string
}

// UnmarshalJSON joins a content that comes in parts.
func (m *Message) UnmarshalJSON(data []byte) error {
	content := jsonrpc.Get(data, "content")
	texts := []string{jsonrpc.Text(content)}
	for part := range jsonrpc.Elements(content) {
		texts = append(texts, jsonrpc.Text(jsonrpc.Get(part, "text")))
	}
	m.Role, m.Content = jsonrpc.Text(jsonrpc.Get(data, "role")), strings.Join(texts, "")
	return nil
}

// Last returns the content of the last message: the user's, or the result of a tool.
func (r *Request) Last() string { return r.Messages[len(r.Messages)-1].Content }

// ToolNames returns the tools on offer.
func (r *Request) ToolNames() (names []string) {
	for _, t := range r.Tools {
		names = append(names, t.Function.Name)
	}
	return names
}

// Reply is what a model sends.
type Reply struct {
	Text       string
	Tool, Args string
	// Tokens, if not zero, is reported as the size of the prompt.
	Tokens int
	// Status, if not zero, makes Text the message of an error.
	Status int
	Header http.Header
	// Stream, if not empty, is the whole body.
	Stream string
}

// Say returns a final answer.
func Say(text string) Reply { return Reply{Text: text} }

// Call returns the call of a tool.
func Call(tool, args string) Reply { return Reply{Tool: tool, Args: args} }

// Echo answers "echo: " and the last message.
func Echo(r *Request) Reply { return Say("echo: " + r.Last()) }

// Script gives the replies in order, and then acts as Echo.
func Script(replies ...Reply) func(*Request) Reply {
	var mu sync.Mutex
	return func(r *Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		if len(replies) == 0 {
			return Echo(r)
		}
		next := replies[0]
		replies = replies[1:]
		return next
	}
}

// Server is a model on a loopback port.
type Server struct {
	*httptest.Server
	answer func(*Request) Reply

	mu       sync.Mutex
	requests []*Request
}

// Start returns a server that calls answer for each request, perhaps for several at once. It must be closed.
func Start(answer func(*Request) Reply) *Server {
	s := &Server{answer: answer}
	s.Server = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

// Config returns the keys of an openclaw.json whose agents use "test/model", with room for so many tokens.
// defaults is more keys of agents.defaults, or "". The first of them may be another "model".
func (s *Server) Config(tokens int, defaults string) string {
	if !strings.HasPrefix(defaults, "model:") {
		defaults = `model: "test/model", ` + defaults
	}
	return fmt.Sprintf(`models: {providers: {test: {baseUrl: "%s/v1", api: "openai-completions", apiKey: "key-of-the-test", `+
		`models: [{id: "model", name: "Model", contextWindow: %d}]}}}, agents: {defaults: {%s}}`,
		s.URL, tokens, defaults)
}

// Requests returns all that have arrived.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, from *http.Request) {
	r := &Request{Header: from.Header, Context: from.Context()}
	r.Body, _ = io.ReadAll(from.Body) // a part does not parse
	if from.URL.Path != "/v1/chat/completions" || jscompat.Parse(r.Body, r) != nil || len(r.Messages) == 0 {
		http.Error(w, `{"error":{"message":"not a chat completion request"}}`, http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, r)
	number := len(s.requests)
	s.mu.Unlock()
	reply := s.answer(r)
	maps.Copy(w.Header(), reply.Header)
	if reply.Status != 0 {
		w.WriteHeader(reply.Status)
		fmt.Fprintf(w, `{"error":{"message":%s}}`, jsonrpc.Quote(reply.Text))
		return
	}
	w.Header().Set("Content-Type", sse.ContentType)
	reply.stream(w, number)
}

// stream sends the text a word at a time, and the arguments apart from their call.
func (r Reply) stream(w io.Writer, number int) {
	if r.Stream != "" {
		fmt.Fprint(w, r.Stream)
		return
	}
	event := func(rest string) {
		fmt.Fprintf(w, `data: {"id":"chatcmpl-%d","object":"chat.completion.chunk","created":1,"model":"model",%s}`+"\n\n", number, rest)
	}
	delta := func(format string, args ...any) {
		event(`"choices":[{"index":0,"finish_reason":null,"delta":` + fmt.Sprintf(format, args...) + `}]`)
	}
	delta(`{"role":"assistant","content":""}`)
	for word := range strings.SplitAfterSeq(r.Text, " ") {
		delta(`{"content":%s}`, jsonrpc.Quote(word))
	}
	reason := "stop"
	if r.Tool != "" {
		reason = "tool_calls"
		delta(`{"tool_calls":[{"index":0,"id":"call_%d","type":"function","function":{"name":%q,"arguments":""}}]}`, number, r.Tool)
		delta(`{"tool_calls":[{"index":0,"function":{"arguments":%s}}]}`, jsonrpc.Quote(r.Args))
	}
	event(`"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]`)
	if r.Tokens > 0 {
		event(fmt.Sprintf(`"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":1,"total_tokens":%d}`, r.Tokens, r.Tokens+1))
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}
