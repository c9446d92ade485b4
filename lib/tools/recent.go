package tools

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	maxRecent = 256
	// maxLabel bounds the words of a record that a caller chose.
	maxLabel = 200
)

// Record is a call that has ended. It has no arguments, result or message, which may all be private.
type Record struct {
	Seq        int64  `json:"seq"`
	TS         int64  `json:"ts"` // of its start
	Tool       string `json:"toolName"`
	ToolCallID string `json:"toolCallId"`
	AgentID    string `json:"agentId"`
	SessionKey string `json:"sessionKey,omitzero"`
	RunID      string `json:"runId,omitzero"`
	Door       string `json:"door,omitzero"`
	// Outcome is "ok", "failed" for a result that is an error, or else the Type of the call's error.
	Outcome   string `json:"outcome"`
	BlockedBy string `json:"blockedBy,omitzero"`
	// DurationMs includes the other two.
	DurationMs Millis `json:"durationMs"`
	HooksMs    Millis `json:"hooksMs,omitzero"`
	ApprovalMs Millis `json:"approvalMs,omitzero"`
}

// Millis is a time in milliseconds, to the microsecond.
type Millis float64

func (m *Millis) since(start time.Time) { *m = Millis(time.Since(start).Microseconds()) / 1000 }

// Recent is the last few calls. The zero value is ready, and safe for concurrent use.
type Recent struct {
	// Announce, if set before the first call, gets each record in order. It must not block.
	Announce func(Record)

	mu   sync.Mutex
	ring []Record
	seq  int64
}

func (r *Recent) add(record Record) {
	for _, label := range []*string{&record.Tool, &record.SessionKey, &record.RunID, &record.ToolCallID} {
		if len(*label) > maxLabel {
			*label = fmt.Sprintf("%.*s", maxLabel, *label)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if record.Seq = r.seq + 1; len(r.ring) < maxRecent {
		r.ring = append(r.ring, record)
	} else {
		r.ring[r.seq%maxRecent] = record
	}
	if r.seq++; r.Announce != nil {
		r.Announce(record)
	}
}

// After returns the records that are kept and whose Seq is above seq, in the order in which the calls ended.
func (r *Recent) After(seq int64) []Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	oldest := r.seq % int64(max(len(r.ring), 1))
	return slices.DeleteFunc(slices.Concat(r.ring[oldest:], r.ring[:oldest]), func(record Record) bool { return record.Seq <= seq })
}
