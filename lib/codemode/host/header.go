package host

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ockit/lib/codemode/dts"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

const resultTypes = `interface McpToolResult<T = unknown> {
  content: Array<{ type: string; text?: string; [key: string]: unknown }>;
  structuredContent?: T;
  /** A tool that fails sets this, and does not throw. */
  isError?: boolean;
}
interface McpApiHeader { header: string; tools: unknown[]; schemas?: Record<string, unknown> }
`

// An apiReply is what $api returns.
type apiReply struct {
	Kind    string           `json:"kind"`
	Scope   string           `json:"scope"` // "root", "server" or "tool"
	Server  *serverFacts     `json:"server,omitzero"`
	Header  string           `json:"header"`
	Servers []serverFacts    `json:"servers,omitzero"`
	Tools   []toolFacts      `json:"tools,omitzero"`
	Schemas *jscompat.Object `json:"schemas,omitzero"`
	Note    string           `json:"note"`
}

type serverFacts struct {
	Identifier string `json:"identifier"`
	ServerName string `json:"serverName"`
	ToolCount  *int   `json:"toolCount,omitzero"`
	Error      string `json:"error,omitzero"`
}

type toolFacts struct {
	Method      string   `json:"method"`
	Path        []string `json:"path"`
	MCPTool     string   `json:"mcpTool"`
	Operation   string   `json:"operation"`
	Description string   `json:"description"`
}

func (h *Host) indexHeader() string {
	var b strings.Builder
	for _, s := range h.servers {
		fmt.Fprintf(&b, "/// <reference path=\"./%s.d.ts\" />\n", s.id)
	}
	return b.String() + `
declare namespace MCP {
  /** Lists the servers. */
  function $api(): Promise<{ header: string; servers: unknown[] }>;
}
`
}

// rootAPI answers MCP.$api().
func (h *Host) rootAPI(ctx context.Context) jsonrpc.Raw {
	reply := apiReply{Kind: "mcp_api", Scope: "root", Header: h.indexHeader(), Note: "MCP.<server>.$api() declares a server's tools."}
	for s, a := range h.survey(ctx) {
		facts := serverFacts{Identifier: s.id, ServerName: s.Name}
		if a.err != nil {
			facts.Error = a.err.Error()
		} else {
			facts.ToolCount = new(len(a.tools))
		}
		reply.Servers = append(reply.Servers, facts)
	}
	return jsonrpc.Encode(reply)
}

// api answers MCP.<server>.$api(tool?, {schema}). A tool goes by its method, or else by its own name.
func (s *server) api(tools []*tool, args arguments) jsonrpc.Raw {
	if name := strings.TrimSpace(args.text(0)); name != "" {
		i := slices.IndexFunc(tools, func(t *tool) bool { return t.method() == name })
		if i < 0 {
			i = slices.IndexFunc(tools, func(t *tool) bool { return t.Name == name })
		}
		tools = tools[max(i, 0) : i+1]
	}
	reply := apiReply{
		Kind: "mcp_api", Scope: "server", Server: &serverFacts{Identifier: s.id, ServerName: s.Name},
		Header: s.header(tools), Tools: []toolFacts{}, Note: "Call a tool with one object argument.",
	}
	if len(tools) == 1 {
		reply.Scope = "tool"
	}
	if string(jsonrpc.Get(args.at(1), "schema")) == "true" {
		reply.Schemas = new(jscompat.Object)
	}
	for _, t := range tools {
		reply.Tools = append(reply.Tools, toolFacts{t.method(), t.Path[1:], t.Name, t.operation.name, t.Description})
		if reply.Schemas != nil {
			reply.Schemas.Set(t.method(), t.input)
		}
	}
	return jsonrpc.Encode(reply)
}

// header declares tools in TypeScript.
func (s *server) header(tools []*tool) string {
	body := []string{"function $api(tool?: string, options?: { schema?: boolean }): Promise<McpApiHeader>;\n"}
	for _, t := range tools {
		result := t.operation.result
		if t.output != nil {
			result += "<" + dts.Type(t.output) + ">"
		}
		declaration := dts.Function(t.Path[len(t.Path)-1], t.Description, t.input, result)
		if len(t.Path) > 2 {
			declaration = block("namespace "+t.Path[1], declaration)
		}
		body = append(body, declaration)
	}
	return resultTypes + "\n" + block("declare namespace MCP."+s.id, strings.Join(body, "\n"))
}

func block(head, body string) string {
	var b strings.Builder
	for line := range strings.Lines(body) {
		if line != "\n" {
			b.WriteString("  ")
		}
		b.WriteString(line)
	}
	return head + " {\n" + b.String() + "}\n"
}
