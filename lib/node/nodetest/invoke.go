package nodetest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"ockit/lib/wire"
)

// Invoke is a command under way on a node.
type Invoke struct {
	ID string

	node           *Node
	events         chan Event
	inputs, sent   int // frames and messages to the node
	progressSeq    int
	assembler      wire.Assembler
	heardReadiness bool
}

// Event is the next thing that a node did in an invoke. One field is set.
type Event struct {
	Ready     bool
	Heartbeat bool
	Message   []byte
	Result    *wire.InvokeResult

	fault error // the node broke the duplex rules
}

// Invoke starts a command. A timeout of zero is none.
func (n *Node) Invoke(command string, params any, timeout time.Duration) *Invoke {
	i := &Invoke{ID: rand.Text(), node: n, events: make(chan Event, 256), assembler: wire.Assembler{Limit: wire.MaxMessage}}
	n.invokes.Store(i.ID, i)
	n.Emit(wire.EventInvokeRequest, wire.InvokeRequest{
		ID: i.ID, NodeID: n.Params.Device.ID, Command: command, ParamsJSON: string(encode(params)), TimeoutMs: timeout.Milliseconds(),
	})
	return i
}

func (i *Invoke) progress(seq int, chunk string) {
	var e Event
	switch i.progressSeq++; {
	case seq != i.progressSeq-1:
		e.fault = fmt.Errorf("progress %d arrived in place of %d", seq, i.progressSeq-1)
	case chunk == "":
		e.Heartbeat = true
	case !i.heardReadiness:
		if i.heardReadiness, e.Ready = true, true; chunk != `{"v":1,"kind":"ready"}` {
			e.fault = fmt.Errorf("%.80s came before ready", chunk)
		}
	default:
		var complete bool
		if e.Message, complete, e.fault = i.assembler.Add(chunk); !complete && e.fault == nil {
			return
		}
	}
	i.events <- e
}

// NextOrHeartbeat waits for the next event.
func (i *Invoke) NextOrHeartbeat() (Event, error) {
	e, err := await(i.events, "the node to answer")
	return e, errors.Join(err, e.fault)
}

// Next waits for the next event that is not a heartbeat.
func (i *Invoke) Next() (Event, error) {
	for began := time.Now(); time.Since(began) < patience; {
		if e, err := i.NextOrHeartbeat(); err != nil || !e.Heartbeat {
			return e, err
		}
	}
	return Event{}, errors.New("the node sends nothing but heartbeats")
}

// Unread returns how many events have come and not been taken.
func (i *Invoke) Unread() int { return len(i.events) }

// Send sends one duplex message.
func (i *Invoke) Send(message []byte) {
	for frame := range wire.Fragments(i.sent, message) {
		i.SendFrame(frame)
	}
	i.sent++
}

// SendFrame sends one duplex frame as it is.
func (i *Invoke) SendFrame(frame string) {
	i.node.Emit(wire.EventInvokeInput, wire.InvokeInput{ID: i.ID, NodeID: i.node.Params.Device.ID, Seq: i.inputs, PayloadJSON: frame})
	i.inputs++
}

// Cancel withdraws the invoke.
func (i *Invoke) Cancel() {
	i.node.Emit(wire.EventInvokeCancel, wire.InvokeCancel{InvokeID: i.ID, NodeID: i.node.Params.Device.ID})
}

// Start waits until the node is ready, and tells it to start.
func (i *Invoke) Start() error {
	e, err := i.Next()
	if err == nil && !e.Ready {
		return fmt.Errorf("the invoke ended before it was ready: %s", encode(e.Result))
	}
	i.Send([]byte("start"))
	return err
}

// Finish takes the invoke to its end, and starts it if the node says that it is ready. It returns the
// messages, joined, and the payload. A failed invoke is a *wire.Error.
func (i *Invoke) Finish() (output []byte, payload string, err error) {
	for {
		switch e, err := i.Next(); {
		case err != nil:
			return nil, "", err
		case e.Ready:
			i.Send([]byte("start"))
		case e.Result == nil:
			output = append(output, e.Message...)
		case !e.Result.OK:
			return output, "", e.Result.Error
		default:
			return output, e.Result.PayloadJSON, nil
		}
	}
}
