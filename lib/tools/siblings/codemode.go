package siblings

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/streamable"
	"ockit/lib/memory/settings"
	"ockit/lib/tools"
)

// Own is the server under which a cell finds the tools that are not of an MCP server.
const Own = "ockit"

const (
	// stepLimit is well above the longest that tools.codeMode.timeoutMs lets a step take.
	stepLimit = 5 * time.Minute

	execSchema = `{"type":"object","properties":{` +
		`"code":{"type":"string","description":"The body of an async JavaScript function."},` +
		`"title":{"type":"string","description":"What the code is for, in a few words."}},"required":["code"]}`
	waitSchema = `{"type":"object","properties":{"runId":{"type":"string"}},"required":["runId"]}`

	execDescription = `Runs JavaScript in a sandbox, so that many tool calls and the work between them take one step. It is not a shell, and has no import, fetch or files.
The code is the body of an async function: await tools, filter what they give, and return a small value. If the status is "waiting", call wait with the runId.
await memory_search({ query }), and so memory_get, memory_append, skills_list and skills_read, return their JSON, or throw.
Every tool is also MCP.<server>.<camelCaseName>({ ... }), which returns { content, structuredContent?, isError? }. Find one with await catalog.search("what you need").
Servers: `

	// global defines one of our tools as a function of the cell, as it is in OpenClaw.
	global = `globalThis.%[1]s = async (input) => { const r = await MCP.` + Own + `?.%[2]s?.(input); ` +
		`if (!r) throw new Error("Tool not available: %[1]s"); if (r.isError) throw new Error(r.content[0].text); return r.structuredContent; }; `
)

// CodeModeSettings is what a configuration says about an agent's cells.
type CodeModeSettings struct {
	Off    string      // the setting that turns them off, or ""
	Limits jsonrpc.Raw // tools.codeMode, if it is an object
}

// CodeModeOf returns the settings of an agent, whose own keys override the global ones.
func CodeModeOf(cfg *config.Config, agentID string) (s CodeModeSettings, err error) {
	layers, err := settings.LayersOf[struct {
		Tools struct {
			CodeMode jsonrpc.Raw `json:"codeMode"`
		} `json:"tools"`
	}](cfg, agentID)
	s.Limits = jsonrpc.Raw("{}")
	for _, value := range []jsonrpc.Raw{layers.Top.Tools.CodeMode, layers.Agent.Tools.CodeMode} {
		if value != nil && value.Kind() != '{' {
			value = jsonrpc.Set(nil, value, "enabled")
		}
		for key, member := range jsonrpc.Members(value) {
			s.Limits = jsonrpc.Set(s.Limits, member, key)
		}
	}
	if jsonrpc.Get(s.Limits, "enabled").Kind() == 'f' {
		s.Off = "tools.codeMode"
	} else if cfg.PluginOff("code-mode-quickjs") {
		s.Off = "the settings of the plugin code-mode-quickjs"
	}
	return s, err
}

// CodeMode runs an agent's cells in oc-codemode. That reaches its tools as MCP servers of ours, on a loopback
// port and with a token that last as long as it does, so a cell's calls take the same path as any other.
type CodeMode struct {
	*child
	CodeModeSettings
	servers []string
	dial    func(server string) mcp.Dialer
}

// NewCodeMode returns an executor that is not started. Its cells have the named servers, which dial reaches.
func NewCodeMode(s CodeModeSettings, stateDir string, servers []string, dial func(server string) mcp.Dialer) *CodeMode {
	c := &CodeMode{newChild(stateDir, "oc-codemode", "serve"), s, servers, dial}
	c.configure = c.listen
	return c
}

// Tools returns exec and wait.
func (c *CodeMode) Tools() []*tools.Tool {
	return []*tools.Tool{{
		Tool:   mcp.Tool{Name: "exec", Description: execDescription + strings.Join(c.servers, ", "), InputSchema: jsonrpc.Raw(execSchema)},
		Groups: []string{"group:runtime"}, Bars: []string{"bash"}, Timeout: stepLimit,
		Run: func(ctx context.Context, args jsonrpc.Raw) (tools.Result, error) {
			return c.call(ctx, "exec", withGlobals(args))
		},
	}, {
		Tool:   mcp.Tool{Name: "wait", Description: `Goes on with a cell of exec whose status is "waiting".`, InputSchema: jsonrpc.Raw(waitSchema)},
		Groups: []string{"group:runtime", "exec"}, Bars: []string{"bash"}, Timeout: stepLimit,
		Run: func(ctx context.Context, args jsonrpc.Raw) (tools.Result, error) { return c.call(ctx, "wait", args) },
	}}
}

// withGlobals defines the functions that the code mentions, on its first line so that the others keep their numbers.
func withGlobals(args jsonrpc.Raw) jsonrpc.Raw {
	code, prelude := jsonrpc.Text(jsonrpc.Get(args, "code")), ""
	for _, name := range []string{"memory_search", "memory_get", "memory_append", "skills_list", "skills_read"} {
		if noun, verb, _ := strings.Cut(name, "_"); strings.Contains(code, name) {
			prelude += fmt.Sprintf(global, name, noun+strings.ToUpper(verb[:1])+verb[1:])
		}
	}
	return jsonrpc.Set(jsonrpc.Set(args, jsonrpc.Quote(prelude+code), "code"), nil, "command")
}

func (c *CodeMode) call(ctx context.Context, name string, args jsonrpc.Raw) (tools.Result, error) {
	if c.Off != "" {
		log.Printf("tool %q: Code Mode is turned off by %s", name, c.Off)
		return unavailable("Code Mode is turned off"), nil
	}
	client, err := c.connect(ctx)
	if err == nil {
		var result jsonrpc.Raw
		if result, err = client.CallTool(onBehalf(ctx), name, args); err == nil {
			return tools.Result(result), nil
		}
	}
	if ctx.Err() != nil {
		return nil, err
	}
	log.Printf("tool %q: %v", name, err)
	return unavailable("the executor oc-codemode is missing, or has ended"), nil
}

// unavailable is a result of exec in OpenClaw's shape. No executor with less isolation stands in.
func unavailable(message string) tools.Result {
	return tools.Failure(jsonrpc.Set(jsonrpc.Raw(`{"status":"failed","code":"runtime_unavailable","failurePhase":"host","output":[]}`), jsonrpc.Quote(message), "error"))
}

// listen serves the cells' tools until ctx ends, and returns the configuration that names them.
func (c *CodeMode) listen(ctx context.Context) (jsonrpc.Raw, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	token, mux := rand.Text(), http.NewServeMux()
	document := jsonrpc.Set(nil, c.Limits, "tools", "codeMode")
	var handlers []*streamable.Handler
	for i, name := range c.servers {
		path := "/" + strconv.Itoa(i)
		handlers = append(handlers, streamable.New(streamable.Options{Dial: mcp.Guard(c.dial(name), mcp.Policy{Timeout: callLimit})}))
		mux.Handle(path, handlers[i])
		entry := jsonrpc.Set(nil, jsonrpc.Quote("http://"+listener.Addr().String()+path), "url")
		entry = jsonrpc.Set(entry, jsonrpc.Number(callLimit.Milliseconds()), "requestTimeoutMs") // the tool and its approval have their own
		document = jsonrpc.Set(document, jsonrpc.Set(entry, jsonrpc.Quote("Bearer "+token), "headers", "Authorization"), "mcp", "servers", name)
	}
	server := &http.Server{Handler: streamable.Access{Token: token}.Wrap(mux), ReadHeaderTimeout: time.Minute}
	c.runs.Go(func() { _ = server.Serve(listener) }) // it only ever says that it was closed
	c.runs.Go(func() {
		<-ctx.Done()
		err := server.Close()
		for _, handler := range handlers {
			err = errors.Join(err, handler.Close())
		}
		if err != nil {
			log.Printf("close the tools of Code Mode: %v", err)
		}
	})
	return document, nil
}
