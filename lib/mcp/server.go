package mcp

import (
	"context"
	"slices"

	"ockit/lib/jsonrpc"
)

// Server offers tools that run in this program. It speaks the legacy era; wrap Dial in era.Bridge to serve
// every client. The functions run concurrently, and their context ends if the client cancels or leaves.
type Server struct {
	Info         Implementation
	Instructions string
	Tools        func(ctx context.Context) ([]Tool, error)
	// Call returns the result, as a ToolResult or anything else that jsonrpc.Encode takes. An error becomes
	// an error response, as it should for UnknownTool; a tool that ran and failed sets IsError instead.
	Call func(ctx context.Context, call ToolCall) (result any, err error)
}

// ToolResult is a result of text.
type ToolResult struct {
	Content    []TextContent `json:"content"`
	Structured jsonrpc.Raw   `json:"structuredContent,omitzero"`
	IsError    bool          `json:"isError,omitzero"`
}

// TextContent is one block of a result.
type TextContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// TextResult returns a result with one block.
func TextResult(text string) ToolResult { return ToolResult{Content: []TextContent{{"text", text}}} }

// Dial is the Dialer of the server.
func (s Server) Dial(client Receiver) (Conn, error) {
	return (&Peer{Handle: s.handle}).Accept(client, nil), nil
}

func (s Server) handle(ctx context.Context, request *jsonrpc.Message) (any, error) {
	switch ctx = withCallerIn(ctx, request.Params); request.Method {
	case MethodInitialize:
		return Welcome{Negotiate(request), jsonrpc.Raw(`{"tools":{}}`), jsonrpc.Encode(s.Info), s.Instructions}, nil
	case MethodPing:
		return struct{}{}, nil
	case MethodListTools:
		tools, err := s.Tools(ctx)
		return jsonrpc.Set(nil, jsonrpc.Encode(tools), "tools"), err
	case MethodCallTool:
		return s.Call(ctx, ToolCall{jsonrpc.Text(jsonrpc.Get(request.Params, "name")), jsonrpc.Get(request.Params, "arguments")})
	}
	return nil, NotFound()
}

// Negotiate returns the revision with which to answer initialize: the client's, if we know it.
func Negotiate(initialize *jsonrpc.Message) string {
	if asked := jsonrpc.Text(jsonrpc.Get(initialize.Params, "protocolVersion")); slices.Contains(LegacyVersions, asked) {
		return asked
	}
	return LegacyVersion
}
