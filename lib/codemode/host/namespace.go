package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// An operation is a kind of MCP request.
type operation struct{ name, method, result string }

var callTool = operation{"tool", mcp.MethodCallTool, "McpToolResult"}

// utilities are what a server offers besides its tools.
var utilities = []struct {
	operation
	group, verb, description, input string
}{
	{operation{"resources_list", "resources/list", "{ resources: unknown[]; nextCursor?: string }"},
		"resources", "list", "Lists the server's resources.", `{"properties":{"cursor":{"type":"string"}}}`},
	{operation{"resources_read", mcp.MethodReadResource, "{ contents: unknown[] }"},
		"resources", "read", "Reads a resource.", `{"properties":{"uri":{"type":"string"}},"required":["uri"]}`},
	{operation{"prompts_list", "prompts/list", "{ prompts: unknown[]; nextCursor?: string }"},
		"prompts", "list", "Lists the server's prompts.", `{"properties":{"cursor":{"type":"string"}}}`},
	{operation{"prompts_get", mcp.MethodGetPrompt, "{ messages: unknown[]; description?: string }"},
		"prompts", "get", "Gets a prompt.", `{"properties":{"name":{"type":"string"},"arguments":{"type":"object"}},"required":["name"]}`},
}

// bind names a server's tools, and adds its utilities.
func (s *server) bind(listed []mcp.Tool, client *mcp.Client) (tools []*tool) {
	add := func(name, description string, op operation, input, output jsonrpc.Raw, method ...string) {
		path := append([]string{s.id}, method...)
		if input == nil {
			input = jsonrpc.Raw("{}")
		}
		tools = append(tools, &tool{operation: op, input: input, output: output, binding: binding{
			CallableName: "MCP." + strings.Join(path, "."), Name: name, Description: description, Source: "mcp",
			NamespaceID: "mcp", Path: path, APIPath: s.apiPath(),
		}})
	}
	slices.SortFunc(listed, func(a, b mcp.Tool) int { return strings.Compare(a.Name, b.Name) })
	taken := names{"resources": true, "prompts": true}
	for _, t := range listed {
		add(t.Name, t.Description, callTool, t.InputSchema, t.OutputSchema, taken.member(t.Name, "tool"))
	}
	for _, u := range utilities {
		if client.Offers(u.group) {
			add(u.name, u.description, u.operation, jsonrpc.Raw(u.input), nil, u.group, u.verb)
		}
	}
	return tools
}

// scopeOf describes MCP.<server>.
func (s *server) scopeOf(tools []*tool) *scope {
	root := &scope{Kind: "object"}
	root.add("$serverName", &scope{Kind: "value", Value: s.Name})
	groups := map[string]*scope{}
	for _, t := range tools {
		parent := root
		if group := t.Path[1]; len(t.Path) > 2 {
			if groups[group] == nil {
				groups[group] = &scope{Kind: "object"}
				root.add(group, groups[group])
			}
			parent = groups[group]
		}
		parent.add(t.Path[len(t.Path)-1], function(t.Path...))
	}
	root.add("$api", function(s.id, "$api"))
	return root
}

// callNamespace calls the function at a path under MCP, and passes the outcome to reply.
func (h *Host) callNamespace(ctx context.Context, rawPath jsonrpc.Raw, args arguments, reply func(jsonrpc.Raw, error)) {
	var path []string
	for part := range jsonrpc.Elements(rawPath) {
		path = append(path, jsonrpc.Text(part))
	}
	if slices.Equal(path, []string{"$api"}) {
		h.spawn(func() { reply(h.rootAPI(ctx), nil) })
		return
	}
	if len(path) == 0 || h.server(path[0]) == nil {
		reply(nil, errors.New("no MCP server is at that path"))
		return
	}
	s := h.server(path[0])
	l := s.list(ctx)
	if l.finished() {
		s.call(ctx, l, path, args, reply) // at once, so that the server gets calls in the order of their making
		return
	}
	h.spawn(func() {
		select {
		case <-l.done:
			s.call(ctx, l, path, args, reply)
		case <-ctx.Done():
		}
	})
}

// call sends a request, and does not wait for the reply.
func (s *server) call(ctx context.Context, l *listing, path []string, args arguments, reply func(jsonrpc.Raw, error)) {
	if l.err == nil && slices.Equal(path[1:], []string{"$api"}) {
		s.host.describes.Add(1)
		reply(s.api(l.tools, args), nil)
		return
	}
	request, err := l.request(path, args)
	if err != nil {
		reply(nil, err)
		return
	}
	s.host.calls.Add(1)
	answered, done := context.WithCancel(ctx)
	withdraw := l.client.Begin(mcp.AskingFor(ctx).Sign(request), func(m *jsonrpc.Message) {
		if !m.IsResponse() {
			return
		}
		if err := m.Err(); err != nil {
			reply(nil, s.blame(err))
		} else {
			reply(jsonrpc.Set(m.Result, nil, "_meta"), nil)
		}
		done()
	})
	context.AfterFunc(answered, withdraw) // which does nothing once the reply has come
}

// request makes the MCP request for a call, with the schema's defaults filled in.
func (l *listing) request(path []string, args arguments) (*jsonrpc.Message, error) {
	if l.err != nil {
		return nil, l.err
	}
	i := slices.IndexFunc(l.tools, func(t *tool) bool { return slices.Equal(t.Path, path) })
	if i < 0 {
		return nil, fmt.Errorf("MCP.%s is not a tool; MCP.%s.$api() lists them", strings.Join(path, "."), path[0])
	}
	t, input := l.tools[i], args.at(0)
	if input.Kind() == 'n' {
		input = jsonrpc.Raw("{}")
	}
	if len(args) > 1 || input.Kind() != '{' {
		return nil, fmt.Errorf("%s takes one object argument", t.CallableName)
	}
	for name, property := range jsonrpc.Members(jsonrpc.Get(t.input, "properties")) {
		if fallback := jsonrpc.Get(property, "default"); fallback != nil && jsonrpc.Get(input, name) == nil {
			input = jsonrpc.Set(input, fallback, name)
		}
	}
	var missing []string
	for name := range jsonrpc.Elements(jsonrpc.Get(t.input, "required")) {
		if jsonrpc.Get(input, jsonrpc.Text(name)) == nil {
			missing = append(missing, jsonrpc.Text(name))
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("%s lacks required arguments: %s", t.CallableName, strings.Join(missing, ", "))
	}
	if t.operation == callTool {
		input = jsonrpc.Set(jsonrpc.Encode(mcp.ToolCall{Name: t.Name}), input, "arguments")
	}
	return jsonrpc.Request(jsonrpc.Number(0), t.operation.method, input), nil
}
