package tools

import (
	"errors"
	"net/http"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/workspace"
)

// Result is what a tool returned, as MCP's JSON: {content, structuredContent?, isError?}.
// That of a server keeps its bytes.
type Result jsonrpc.Raw

// JSON returns the result whose text and structure are both the object v.
func JSON(v any) Result {
	text := jsonrpc.Encode(v)
	result := mcp.TextResult(string(text))
	result.Structured = text
	return Result(jsonrpc.Encode(result))
}

// Failure is JSON for a tool that ran and failed.
func Failure(v any) Result {
	return Result(jsonrpc.Set(jsonrpc.Raw(JSON(v)), jsonrpc.Raw("true"), "isError"))
}

// OpenClaw returns the result as OpenClaw's clients know it: {content, details, isError?}.
func (r Result) OpenClaw() jsonrpc.Raw {
	details := jsonrpc.Get(jsonrpc.Raw(r), "structuredContent")
	if details == nil && jsonrpc.Get(jsonrpc.Raw(r), "details") != nil { // a plugin's result has the shape already
		return jsonrpc.Raw(r)
	} else if details == nil {
		details = jsonrpc.Raw("{}")
	}
	return jsonrpc.Set(jsonrpc.Set(jsonrpc.Raw(r), nil, "structuredContent"), details, "details")
}

// Type classes a call that has no result.
type Type string

// The types.
const (
	Invalid     Type = "invalid_request"
	NotFound    Type = "not_found"         // or denied
	Blocked     Type = "tool_call_blocked" // by a plugin, or for want of approval
	Unavailable Type = "unavailable"
	Timeout     Type = "timeout"
	Failed      Type = "tool_error"
)

// Error is why a call has no result. All of it may be shown to a model.
type Error struct {
	Type             Type   `json:"type"`
	Message          string `json:"message"`
	RequiresApproval bool   `json:"requiresApproval,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Status returns the HTTP status of the error.
func (e *Error) Status() int {
	switch e.Type {
	case Invalid:
		return http.StatusBadRequest
	case NotFound:
		return http.StatusNotFound
	case Blocked:
		return http.StatusForbidden
	case Unavailable:
		return http.StatusServiceUnavailable
	case Timeout:
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

// Classify returns err as a caller may see it, without any hint.
func Classify(err error) *Error {
	switch known, ok := errors.AsType[*Error](err); {
	case ok:
		return known
	case errors.Is(err, workspace.ErrUnavailable):
		return &Error{Type: Unavailable, Message: err.Error()}
	case errors.Is(err, workspace.ErrRefused):
		return &Error{Type: Invalid, Message: err.Error()}
	}
	return &Error{Type: Failed, Message: err.Error()}
}

type hinted struct {
	error
	hint string
}

func (h *hinted) Unwrap() error { return h.error }

// Hint attaches advice for the operator to a tool's error. It reaches the log, and never a caller.
func Hint(err error, hint string) error { return &hinted{err, hint} }

// OperatorHint returns the advice attached to err, or "".
func OperatorHint(err error) string {
	if h, ok := errors.AsType[*hinted](err); ok {
		return h.hint
	}
	return ""
}
