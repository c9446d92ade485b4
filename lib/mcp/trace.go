package mcp

import (
	"io"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
)

// Trace records the messages of guarded connections as JSON lines.
type Trace struct {
	out    *jsonl.Writer
	bodies bool
	conns  atomic.Int64
	warn   sync.Once
}

// NewTrace returns a Trace to w. The messages themselves, which may hold secrets, are recorded only with bodies.
func NewTrace(w io.Writer, bodies bool) *Trace {
	return &Trace{out: jsonl.NewWriter(w), bodies: bodies}
}

// Who made a message.
const (
	fromClient = "client"
	fromServer = "server"
	fromProxy  = "proxy"
)

type traceLine struct {
	Time    string      `json:"time"`
	Conn    int64       `json:"conn"`
	From    string      `json:"from"`
	Kind    string      `json:"kind"`
	ID      jsonrpc.Raw `json:"id,omitzero"`
	Method  string      `json:"method,omitzero"`
	Tool    string      `json:"tool,omitzero"`
	Bytes   int         `json:"bytes,omitzero"`
	Ms      *float64    `json:"ms,omitzero"`
	Code    int         `json:"code,omitzero"`
	Reason  string      `json:"reason,omitzero"`
	Message jsonrpc.Raw `json:"message,omitzero"`
}

// tracer records one connection. A nil one records nothing.
type tracer struct {
	*Trace
	conn int64
}

func (t *Trace) open() *tracer {
	if t == nil {
		return nil
	}
	return &tracer{t, t.conns.Add(1)}
}

// message records m, which answers the request a if that is not nil.
func (t *tracer) message(from string, m *jsonrpc.Message, a *admission) {
	if t == nil {
		return
	}
	line := traceLine{From: from, Kind: "notification", ID: m.ID, Method: m.Method, Bytes: len(m.Raw), Code: m.Code()}
	switch {
	case m.Error != nil:
		line.Kind = "error"
	case m.Result != nil:
		line.Kind = "result"
	case m.IsRequest():
		line.Kind = "request"
	}
	if m.Method == MethodCallTool {
		line.Tool = jsonrpc.Text(jsonrpc.Get(m.Params, "name"))
	}
	if a != nil {
		line.Method, line.Ms = a.method, new(float64(time.Since(a.began).Microseconds())/1000)
	}
	if t.bodies {
		line.Message = m.Raw
	}
	t.write(line)
}

func (t *tracer) closed(reason error) {
	if t != nil {
		t.write(traceLine{From: fromProxy, Kind: "closed", Reason: reason.Error()})
	}
}

func (t *tracer) write(line traceLine) {
	line.Time, line.Conn = time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"), t.conn
	if err := t.out.Encode(line); err != nil {
		t.warn.Do(func() { log.Printf("the trace is incomplete: %v", err) })
	}
}
