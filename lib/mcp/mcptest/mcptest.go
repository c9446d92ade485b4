// Package mcptest is an MCP server for tests and benchmarks: quick, of the legacy era, and able to misbehave
// on request. A test binary becomes it by calling Main, and Argv is the command that runs it.
package mcptest

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

const marker = "mcp-fixture"

// Options of Argv.
const (
	Stubborn = "stubborn" // ignores the end of stdin, and SIGTERM
	Mute     = "mute"     // answers nothing
	Fragile  = "fragile"  // exits if anything comes before initialize
	Touchy   = "touchy"   // refuses initialize if anything has come before it
	Deaf     = "deaf"     // ignores anything that comes before initialize
)

// Argv returns the command that runs the server.
func Argv(options ...string) []string {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return append([]string{self, marker}, options...)
}

// Main runs the server and exits, if that is what this process was started for.
func Main() {
	if len(os.Args) > 1 && os.Args[1] == marker {
		Serve()
	}
}

// Serve runs the server on stdin and stdout, and exits.
func Serve() {
	s := &server{out: bufio.NewWriterSize(os.Stdout, 64<<10)}
	s.peer.Handle = s.slowTool
	s.peer.Send = func(m *jsonrpc.Message) { s.write(true, m.Raw, []byte("\n")) }
	if has(Stubborn) {
		signal.Ignore(syscall.SIGTERM, syscall.SIGPIPE)
	}
	s.serve()
	if has(Stubborn) {
		time.Sleep(10 * time.Minute)
	}
	syscall.Exit(0) // without the race detector's pause
}

func has(option string) bool { return slices.Contains(os.Args[1:], option) }

type server struct {
	peer mcp.Peer
	seen []jsonrpc.Raw // every message but the calls of tools
	hung []string      // the ids of the calls of "hang", which are never answered

	mu  sync.Mutex
	out *bufio.Writer
}

func (s *server) write(flush bool, parts ...[]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, part := range parts {
		_, _ = s.out.Write(part)
	}
	if flush {
		_ = s.out.Flush()
	}
}

func (s *server) serve() {
	in := bufio.NewReaderSize(os.Stdin, 64<<10)
	for begun := false; ; s.write(in.Buffered() == 0) {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		m, err := jsonrpc.Parse(bytes.TrimSpace(line))
		if err != nil {
			panic(err)
		}
		switch begun = begun || m.Method == mcp.MethodInitialize; {
		case !begun && has(Fragile):
			syscall.Exit(1)
		case has(Mute) || !begun && has(Deaf):
		case m.Method == mcp.MethodCallTool:
			s.tool(m)
		default:
			s.seen = append(s.seen, m.Raw)
			s.other(m)
		}
	}
}

// reply puts the id last, as the TypeScript SDK does.
func (s *server) reply(request *jsonrpc.Message, result ...[]byte) {
	s.write(false, slices.Concat([][]byte{[]byte(`{"result":`)}, result, [][]byte{[]byte(`,"jsonrpc":"2.0","id":`), request.ID, []byte("}\n")})...)
}

func (s *server) text(request *jsonrpc.Message, quoted []byte) {
	s.reply(request, []byte(`{"content":[{"type":"text","text":`), quoted, []byte(`}]}`))
}

// answers holds the fixed results, by method and cursor or URI.
var answers = map[string]string{
	"ping": `{}`, "logging/setLevel": `{}`, "resources/subscribe" + "note://a": `{}`, "resources/unsubscribe" + "note://a": `{}`,
	"tools/list": `{"tools":[{"name":"echo","description":"Returns its text.\nAnd nothing else.","inputSchema":{"type":"object","required":["text"],` +
		`"properties":{"text":{"type":"string"}}},"x-vendor":9007199254740993}],"nextCursor":"2"}`,
	"tools/list" + "2": `{"tools":[{"name":"mirror","inputSchema":{"type":"object","properties":{"s":{"type":"string"},"n":{"type":"integer"},` +
		`"o":{"anyOf":[{"type":"string"},{"type":"null"}]}}}},{"name":"exit","inputSchema":{"type":"object"}}]}`,
	"prompts/list":                `{"prompts":[{"name":"greet","description":"Greets.","arguments":[{"name":"who","required":true}]}]}`,
	"resources/list":              `{"resources":[{"uri":"note://a","name":"a"}]}`,
	"resources/templates/list":    `{"resourceTemplates":[{"uriTemplate":"note://{id}","name":"note"}]}`,
	"resources/read" + "note://a": `{"contents":[{"uri":"note://a","text":"first note"}]}`,
	"resources/read" + "note://b": `{"contents":[{"uri":"note://b","blob":"AAH/"}]}`,
}

func (s *server) other(m *jsonrpc.Message) {
	answer, fixed := answers[m.Method+jsonrpc.Text(jsonrpc.Get(m.Params, "cursor"))+jsonrpc.Text(jsonrpc.Get(m.Params, "uri"))]
	switch {
	case !m.IsRequest():
		s.peer.Receive(m)
	case fixed:
		s.reply(m, []byte(answer))
	case m.Method == mcp.MethodInitialize && (len(s.seen) == 1 || !has(Touchy)):
		s.reply(m, fmt.Appendf(nil, `{"protocolVersion":%q,"serverInfo":{"name":"fixture","version":"1"},"capabilities":{"logging":{},`+
			`"tools":{"listChanged":true},"prompts":{},"resources":{"subscribe":true}}}`, mcp.Negotiate(m)))
	case m.Method == mcp.MethodGetPrompt:
		who := jsonrpc.Quote(fmt.Sprint(jsonrpc.Text(jsonrpc.Get(m.Params, "name")), " ", jsonrpc.Text(jsonrpc.Get(m.Params, "arguments", "who"))))
		s.reply(m, fmt.Appendf(nil, `{"messages":[{"role":"user","content":{"type":"text","text":%s}}]}`, who))
	case m.Method == mcp.MethodReadResource:
		s.peer.Send(jsonrpc.Failure(m.ID, jsonrpc.Errorf(mcp.CodeNoResource, "Resource not found")))
	default:
		s.peer.Send(jsonrpc.Failure(m.ID, mcp.NotFound()))
	}
}

// tool serves the tools that answer at once. Any of them first prints its argument "print", with $ID
// and $TOKEN replaced by the call's own.
func (s *server) tool(m *jsonrpc.Message) {
	args := jsonrpc.Get(m.Params, "arguments")
	number, _ := strconv.Atoi(string(jsonrpc.Get(args, "n")))
	if text := jsonrpc.Text(jsonrpc.Get(args, "print")); text != "" {
		s.write(true, []byte(strings.NewReplacer("$ID", string(m.ID), "$TOKEN", string(mcp.Meta(m, "progressToken"))).Replace(text)))
	}
	switch jsonrpc.Text(jsonrpc.Get(m.Params, "name")) {
	case "echo":
		s.text(m, jsonrpc.Quote(jsonrpc.Text(jsonrpc.Get(args, "text"))))
	case "mirror":
		s.reply(m, []byte(`{"content":[],"structuredContent":`), args, []byte("}"))
	case "request":
		s.text(m, jsonrpc.Quote(string(m.Raw)))
	case "seen":
		s.text(m, jsonrpc.Quote(string(jsonrpc.Array(s.seen))))
	case "big":
		s.text(m, fmt.Appendf(nil, `"%s"`, bytes.Repeat([]byte("x"), number)))
	case "env":
		s.text(m, jsonrpc.Quote(strings.Join(slices.Sorted(slices.Values(os.Environ())), " ")))
	case "tree":
		s.text(m, jsonrpc.Quote(spawn(number)))
	case "fail":
		s.reply(m, []byte(`{"content":[{"type":"text","text":"it failed"}],"isError":true}`))
	case "exit":
		fmt.Fprintln(os.Stderr, jsonrpc.Text(jsonrpc.Get(args, "text")))
		syscall.Exit(number)
	case "sleep":
		time.Sleep(10 * time.Minute)
	case "hang":
		s.hung = append(s.hung, string(m.ID))
	case "hung":
		s.text(m, jsonrpc.Quote(strings.Join(s.hung, " ")))
	default:
		s.peer.Receive(m)
	}
}

// slowTool serves "ask", which makes a request of the client and returns the answer as its text.
func (s *server) slowTool(ctx context.Context, m *jsonrpc.Message) (any, error) {
	if name := jsonrpc.Text(jsonrpc.Get(m.Params, "name")); name != "ask" {
		return nil, mcp.UnknownTool(name)
	}
	answer, err := s.peer.Call(ctx, jsonrpc.Text(jsonrpc.Get(m.Params, "arguments", "method")), jsonrpc.Get(m.Params, "arguments", "params"))
	return mcp.TextResult(string(answer)), err
}

// spawn starts n grandchildren, every second one in a session of its own. It returns our pid and theirs.
func spawn(n int) string {
	pids := []string{strconv.Itoa(os.Getpid())}
	for i := range n {
		cmd := exec.Command("sleep", "600")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: i%2 == 1 && runtime.GOOS == "linux"}
		if err := cmd.Start(); err != nil {
			panic(err)
		}
		pids = append(pids, strconv.Itoa(cmd.Process.Pid))
	}
	return strings.Join(pids, " ")
}
