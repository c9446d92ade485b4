package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"ockit/lib/codemode"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

const (
	execSchema = `{"type":"object","properties":{` +
		`"code":{"type":"string","description":"The body of an async JavaScript function. Use return to give a value."},` +
		`"title":{"type":"string","maxLength":120,"description":"A few words on what the code is for."}},"required":["code"]}`
	waitSchema = `{"type":"object","properties":{` +
		`"runId":{"type":"string","description":"The runId of a result whose status is \"waiting\"."}},"required":["runId"]}`
)

// MCPServer returns the MCP server whose tools are exec and wait.
func (h *Host) MCPServer() mcp.Server {
	tools := []mcp.Tool{
		{Name: "exec", Description: h.execDescription(), InputSchema: jsonrpc.Raw(execSchema)},
		{Name: "wait", Description: `Goes on with a cell whose result had the status "waiting".`, InputSchema: jsonrpc.Raw(waitSchema)},
	}
	return mcp.Server{
		Info:  h.self,
		Tools: func(context.Context) ([]mcp.Tool, error) { return tools, nil },
		Call:  h.callTool,
	}
}

// toolInput is the arguments of exec and of wait, with OpenClaw's aliases.
type toolInput struct {
	Code        string      `json:"code"`
	Command     string      `json:"command"`
	RestartSafe bool        `json:"restartSafe"`
	Language    jsonrpc.Raw `json:"language"`
	Typecheck   jsonrpc.Raw `json:"typecheck"`
	RunID       string      `json:"runId"`
	RunIDAlias  string      `json:"run_id"`
}

func (h *Host) callTool(ctx context.Context, call mcp.ToolCall) (any, error) {
	if call.Name != "exec" && call.Name != "wait" {
		return nil, mcp.UnknownTool(call.Name)
	}
	result, err := h.perform(mcp.For(ctx, mcp.CallerOf(ctx)), call)
	if err != nil {
		refusal := mcp.TextResult(err.Error()) // as a result, so that the model sees it
		refusal.IsError = true
		return refusal, nil
	}
	text := jsonrpc.Encode(result)
	answer := mcp.TextResult(string(text))
	answer.Structured, answer.IsError = text, result.Status == codemode.Failed
	return answer, nil
}

func (h *Host) perform(ctx context.Context, call mcp.ToolCall) (Result, error) {
	var in toolInput
	if call.Arguments != nil && jscompat.Parse(call.Arguments, &in) != nil {
		return Result{}, errors.New("code and runId must be strings, and restartSafe a boolean")
	}
	code, runID := cmp.Or(in.Code, in.Command), strings.TrimSpace(cmp.Or(in.RunID, in.RunIDAlias))
	switch {
	case call.Name == "wait" && runID == "":
		return Result{}, errors.New("runId must be a non-empty string")
	case call.Name == "wait":
		return h.Wait(ctx, runID)
	case strings.TrimSpace(code) == "":
		return Result{}, errors.New("code must be a non-empty string")
	case in.Command != "" && in.Command != code:
		return Result{}, errors.New("code and command must match when both are provided")
	case in.Language != nil || in.Typecheck != nil:
		return Result{}, errors.New("exec takes JavaScript only: remove language and typecheck")
	}
	return h.Exec(ctx, codemode.Program{Source: code}, in.RestartSafe), nil
}

// execDescription is all that a model knows at first. It starts no server.
func (h *Host) execDescription() string {
	var b strings.Builder
	fmt.Fprintf(&b, `Runs JavaScript that calls tools, so that many calls and the work between them take one step.
The code is the body of an async function: await tools, and return the value you want to see. text(value), json(value) and console.log add output.
There is no require, import, fetch, file system or shell. Variables do not outlive a call: keep data with results.save(value) and results.load(id).
Run up to 100 independent calls at once with Promise.all. Output and value share %d bytes, so filter before you return.
Computing may take %v. If tools take longer, the status is "waiting": call wait with its runId.
`, h.limits.MaxOutputBytes, h.limits.Timeout())
	if len(h.servers) > 0 {
		b.WriteString("\nMCP servers:")
		for _, s := range h.servers {
			b.WriteString(" MCP." + s.id)
			if s.id != s.Name {
				fmt.Fprintf(&b, " (%q)", s.Name)
			}
		}
		fmt.Fprintf(&b, `
Find their tools first:
  return await catalog.search("what you need")   // the best matches; each is callable, and has describe()
  return (await API.read(%q)).content   // one server's tools, as TypeScript
Then call one by its camelCase name with one object: await MCP.%s.toolName({ ... }).
It returns { content, structuredContent?, isError? }, and does not throw for isError.
`, h.servers[0].apiPath(), h.servers[0].id)
	}
	if len(h.commands) > 0 {
		b.WriteString("\nAsync functions that take and return JSON:")
		for _, t := range h.commands {
			b.WriteString(" " + t.CallableName + "(input)")
		}
		b.WriteString("\n")
	}
	if len(h.skills) > 0 {
		b.WriteString("\nawait skills.list() names instructions for particular tasks, and await skills.read(name) returns one.\n")
	}
	return b.String()
}
