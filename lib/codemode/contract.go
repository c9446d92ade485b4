// Package codemode runs cells: model-written JavaScript that asks its host for tool calls.
//
// An [Executor] follows OpenClaw's contract for Code Mode executors, whose names these types keep.
// It runs each cell in a sandboxed child (package guest) until the cell ends or needs its host.
// The host is OpenClaw (package plugin) or our own (package host).
package codemode

import (
	"context"
	"slices"
	"time"

	"github.com/goccy/go-json/jsontext"
)

// Status says where a step has left a cell.
type Status string

// The statuses.
const (
	Completed Status = "completed"
	Failed    Status = "failed"
	Waiting   Status = "waiting"  // parked
	Boundary  Status = "boundary" // waiting for an inline host, and not parked yet
)

// Code classifies a failure.
type Code string

// The codes.
const (
	InvalidInput          Code = "invalid_input"
	InternalError         Code = "internal_error"
	Timeout               Code = "timeout"
	SnapshotLimitExceeded Code = "snapshot_limit_exceeded"
	OutputLimitExceeded   Code = "output_limit_exceeded"
	RuntimeUnavailable    Code = "runtime_unavailable"
	Aborted               Code = "aborted"
)

// Phase says who was at work when a cell failed.
type Phase string

// The phases.
const (
	PhaseInput  Phase = "input"
	PhaseGuest  Phase = "guest"
	PhaseBridge Phase = "bridge"
	PhaseHost   Phase = "host"
)

// A Failure is why a cell failed.
type Failure struct {
	Code    Code   `json:"code"`
	Phase   Phase  `json:"failurePhase"`
	Message string `json:"error"`
	// BridgeDispatchStarted says that a tool may have had effects. Only a host sets it.
	BridgeDispatchStarted bool `json:"bridgeDispatchStarted"`
}

func (f *Failure) Error() string { return f.Message }

// Failures whose text hosts and models match on.
var (
	ErrTimeout       = &Failure{Code: Timeout, Phase: PhaseGuest, Message: "code mode timeout exceeded"}
	ErrAborted       = &Failure{Code: Aborted, Phase: PhaseHost, Message: "code mode execution aborted"}
	ErrSnapshotLimit = &Failure{Code: SnapshotLimitExceeded, Phase: PhaseGuest, Message: "code mode snapshot limit exceeded"}
	ErrTooManyCells  = Invalid("too many suspended code mode runs.")
	ErrConsumed      = Unavailable("code mode continuation is already consumed, disposed or expired")
)

// Invalid returns a failure that the author of the cell must correct.
func Invalid(message string) *Failure {
	return &Failure{Code: InvalidInput, Phase: PhaseInput, Message: message}
}

// Internal returns a failure of a running cell.
func Internal(message string) *Failure {
	return &Failure{Code: InternalError, Phase: PhaseGuest, Message: message}
}

// Unavailable returns a failure of the executor itself.
func Unavailable(message string) *Failure {
	return &Failure{Code: RuntimeUnavailable, Phase: PhaseHost, Message: message}
}

// Globals is the data from which a controller builds a cell's API.
type Globals struct {
	Catalog      jsontext.Value `json:"catalog,omitzero"`
	Namespaces   jsontext.Value `json:"namespaces,omitzero"`
	APIFiles     jsontext.Value `json:"apiFiles,omitzero"`
	SwarmEnabled bool           `json:"swarmEnabled,omitzero"`
	// FullConsole lifts the size limits that our own controller puts on console output for a model's sake.
	FullConsole bool `json:"fullConsole,omitzero"`
}

func (g Globals) equal(o Globals) bool {
	return slices.Equal(g.Catalog, o.Catalog) && slices.Equal(g.Namespaces, o.Namespaces) &&
		slices.Equal(g.APIFiles, o.APIFiles) && g.SwarmEnabled == o.SwarmEnabled && g.FullConsole == o.FullConsole
}

// UserFile is what errors call a cell's source.
const UserFile = "openclaw-code-mode:user.js"

// Program is the code of a cell.
type Program struct {
	// Source is the body of an async function, and Prelude is put before it.
	Source     string `json:"source"`
	Prelude    string `json:"prelude,omitzero"`
	TypeScript bool   `json:"typescript,omitzero"`
	// Input becomes the global "input".
	Input jsontext.Value `json:"input,omitzero"`
	// RetainFinalValue lets an object or array exceed the output limit, for the host to save.
	RetainFinalValue bool `json:"retainFinalValue,omitzero"`
}

// Start describes a new cell.
type Start struct {
	Program
	Globals
	Config Limits `json:"config"`
	// ExecutionTimeoutMs, if set, is a second limit on the first step.
	ExecutionTimeoutMs float64 `json:"executionTimeoutMs,omitzero"`
	// Inline makes a cell stop at a Boundary, where a host that answers soon need not have it parked.
	Inline bool `json:"inline,omitzero"`
	// Controller is the script that defines the guest API. Empty means our own.
	Controller string `json:"-"`
	Lookup     Lookup `json:"-"`
}

// A Lookup returns the scope of a namespace entry of the kind "lazy", or nil. The cell stands still
// meanwhile, and its clock runs.
type Lookup func(ctx context.Context, name string, deadline time.Time) jsontext.Value

// A Request is something that a cell asks of its host.
type Request struct {
	ID     string         `json:"id"` // bridge:<method>:<n>
	Method string         `json:"method"`
	Args   jsontext.Value `json:"args"` // an array
}

// Settled is the host's reply to a Request. JSON is the value, or for a failure {message, code}.
type Settled struct {
	ID   string `json:"id"`
	OK   bool   `json:"ok"`
	JSON string `json:"json"`
}

// A Result is the outcome of one step.
type Result struct {
	Status  Status   `json:"status"`
	Output  Output   `json:"output,omitzero"` // what is new since the last step
	Value   *JSON    `json:"value,omitzero"`
	Failure *Failure `json:",embed"` //nolint:staticcheck // the v2 API knows the option
	*Park
	NetworkContentObserved bool `json:"networkContentObserved,omitzero"`
	// Continuation is set with Park. The caller must resume it or dispose of it.
	Continuation *Continuation `json:"-"`
}

// Fail returns the result for a failure with no output.
func Fail(f *Failure) Result { return Result{Status: Failed, Output: NoOutput, Failure: f} }

// Park says what a cell waits for.
type Park struct {
	PendingRequests    []Request      `json:"pendingRequests"`
	CanceledRequestIDs []string       `json:"canceledRequestIds"`
	SettlementMode     SettlementMode `json:"settlementMode"`
	RetainedBytes      int            `json:"retainedBytes"`
}

// SettlementMode says which replies a cell needs before it can go on.
type SettlementMode struct {
	Kind               string   `json:"kind"`
	RequiredRequestIDs []string `json:"requiredRequestIds,omitzero"`
}

// The kinds of SettlementMode.
const (
	Awaiting = "awaiting" // any one reply
	Draining = "draining" // all of them: the cell has returned, and left requests behind
)
