// Package wire speaks OpenClaw's gateway protocol: frames, both ends of a connection,
// and the duplex streams that travel inside an invoke.
package wire

import (
	"cmp"
	"fmt"

	"github.com/goccy/go-json/jsontext"
)

// Protocol is the version of the gateway protocol.
const Protocol = 4

// The values of Frame.Type. Only clients send requests; the server reaches a node through events.
const (
	TypeRequest  = "req"
	TypeResponse = "res"
	TypeEvent    = "event"
)

// Methods and events.
const (
	MethodConnect        = "connect"
	MethodInvokeResult   = "node.invoke.result"
	MethodInvokeProgress = "node.invoke.progress"

	EventChallenge     = "connect.challenge"
	EventInvokeRequest = "node.invoke.request"
	EventInvokeInput   = "node.invoke.input"
	EventInvokeCancel  = "node.invoke.cancel"
	EventPairResolved  = "node.pair.resolved"
	EventTick          = "tick"
)

// Frame is one WebSocket message. The Gateway refuses unknown keys and null arrays, here and in
// every params object, so whatever may be unset is tagged omitzero.
type Frame struct {
	Type    string         `json:"type"`
	ID      string         `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  any            `json:"params,omitzero"`
	OK      bool           `json:"ok,omitzero"`
	Error   *Error         `json:"error,omitzero"`
	Event   string         `json:"event,omitzero"`
	Payload jsontext.Value `json:"payload,omitzero"`
}

// err returns the failure that a response reports, if any.
func (f *Frame) err() error {
	if f.OK {
		return nil
	}
	return cmp.Or(f.Error, &Error{Code: CodeUnavailable, Message: "refused without a reason"})
}

// Values of Error.Code.
const (
	CodeInvalidRequest = "INVALID_REQUEST"
	CodeUnavailable    = "UNAVAILABLE"
	CodeNotPaired      = "NOT_PAIRED"
	CodeForbidden      = "FORBIDDEN"
)

// Error is a refused request or a failed invoke.
type Error struct {
	Code         string       `json:"code"`
	Message      string       `json:"message"`
	Details      ErrorDetails `json:"details,omitzero"`
	RetryAfterMs int64        `json:"retryAfterMs,omitzero"`
}

// ErrorDetails gives the finer reason for an Error.
type ErrorDetails struct {
	Code      string `json:"code,omitzero"`
	RequestID string `json:"requestId,omitzero"` // with PAIRING_REQUIRED: what the operator approves
	DeviceID  string `json:"deviceId,omitzero"`
	Reason    string `json:"reason,omitzero"`

	ExpectedProtocol int      `json:"expectedProtocol,omitzero"`
	MissingScope     string   `json:"missingScope,omitzero"`
	RequiredScopes   []string `json:"requiredScopes,omitzero"`
	NodeError        *Error   `json:"nodeError,omitzero"`
}

// Invalid returns the refusal of a request that is wrong in itself.
func Invalid(format string, args ...any) *Error {
	return &Error{Code: CodeInvalidRequest, Message: fmt.Sprintf(format, args...)}
}

// Unavailable returns the refusal of a request that may succeed later.
func Unavailable(format string, args ...any) *Error {
	return &Error{Code: CodeUnavailable, Message: fmt.Sprintf(format, args...)}
}

// Because gives e its finer reason, and returns it.
func (e *Error) Because(code string) *Error {
	e.Details.Code = code
	return e
}

func (e *Error) Error() string { return e.Message + " (" + cmp.Or(e.Details.Code, e.Code) + ")" }
