package agent

import (
	"errors"
	"sync"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/session"
)

var (
	errAborted = errors.New("the turn was cancelled")
	errTimeout = errors.New("the turn took too long")
)

// Run is a turn that has been accepted. It is safe for concurrent use.
type Run struct {
	ID, SessionKey string

	cancel  func(error)
	outcome Outcome
	done    chan struct{}
	passed  chan struct{} // closed when this run and all that were ahead of it have ended

	mu        sync.Mutex // held while an event is sent
	seq       int
	listeners []func(Event) // nil once it has ended
}

// Cancel stops the run, whether it is waiting or at work.
func (r *Run) Cancel() { r.cancel(errAborted) }

// Done is closed when the run has ended.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait waits for the run to end.
func (r *Run) Wait() Outcome {
	<-r.done
	return r.outcome
}

// Status is how a run ended.
type Status string

// The statuses.
const (
	OK       Status = "ok"
	Failed   Status = "error"
	TimedOut Status = "timeout"
	Aborted  Status = "aborted"
)

// Outcome is what a run came to.
type Outcome struct {
	RunID  string `json:"runId"`
	Status Status `json:"status"`
	// Text is the reply. It is empty if the model kept silent, or if a hook cancelled it.
	Text  string `json:"text"`
	Error string `json:"error,omitzero"`

	SessionKey string `json:"sessionKey,omitzero"`
	SessionID  string `json:"sessionId,omitzero"`
	Provider   string `json:"provider,omitzero"`
	Model      string `json:"model,omitzero"`
	// Usage is the sum over the turn's requests.
	Usage     session.Usage `json:"usage,omitzero"`
	StartedAt int64         `json:"startedAt,omitzero"`
	EndedAt   int64         `json:"endedAt,omitzero"`
}

// The streams of a run's events, whose Data is a [Progress].
const (
	StreamLifecycle  = "lifecycle"  // the phases "start", and "end" or "error"
	StreamAssistant  = "assistant"  // a preview of the reply, which Outcome.Text overrules
	StreamThinking   = "thinking"   // the model's reasoning
	StreamTool       = "tool"       // the phases "start" and "result"
	StreamCompaction = "compaction" // the phases "start" and "end"
)

// Event is the payload of the gateway's event "agent".
type Event struct {
	RunID      string      `json:"runId"`
	SessionKey string      `json:"sessionKey"`
	Seq        int         `json:"seq"`
	Stream     string      `json:"stream"`
	TS         int64       `json:"ts"`
	Data       jsonrpc.Raw `json:"data"`
}

// Progress is the data of the events that a turn itself sends.
type Progress struct {
	Phase      string `json:"phase,omitzero"`
	Delta      string `json:"delta,omitzero"`
	Name       string `json:"name,omitzero"`
	ToolCallID string `json:"toolCallId,omitzero"`
	IsError    bool   `json:"isError,omitzero"`
	Error      string `json:"error,omitzero"`
}

// Emit adds an event to those of the run, unless that has ended. A listener must not call it.
func (r *Run) Emit(stream string, data any) (added bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seq++
	event := Event{r.ID, r.SessionKey, r.seq, stream, time.Now().UnixMilli(), jsonrpc.Encode(data)}
	for _, listen := range r.listeners {
		if listen != nil {
			listen(event)
		}
	}
	return r.listeners != nil
}

func (r *Run) end(outcome Outcome) {
	last := Progress{Phase: "end"}
	if r.outcome = outcome; outcome.Status != OK {
		last = Progress{Phase: "error", Error: outcome.Error}
	}
	r.Emit(StreamLifecycle, last)
	r.mu.Lock()
	r.listeners = nil
	r.mu.Unlock()
	close(r.done)
}
