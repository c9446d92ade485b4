package nodes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"ockit/lib/wire"
	"ockit/lib/workspace/remote"
)

// idleTimeout ends a duplex invoke whose node has stopped beating.
const idleTimeout = 30 * time.Second

// Failures of an invoke that are not the node's own word.
var (
	ErrOffline = wire.Unavailable("node not connected").Because("NOT_CONNECTED")

	errGone     = wire.Unavailable("the node disconnected").Because("DISCONNECTED")
	errIdle     = wire.Unavailable("the node has made no progress for %v", idleTimeout).Because("IDLE_TIMEOUT")
	errNoDuplex = wire.Invalid("the command needs a duplex stream")
	errAnswered = errors.New("the invoke has ended")
)

func notAllowed(command string) error {
	refusal := wire.Invalid("node command not allowed: %q must be declared by the node, named in gateway.nodes.commands.allow, and approved", command)
	return refusal.Because("COMMAND_NOT_ALLOWED")
}

// invoke is a command under way, and the gateway's end of its duplex stream.
type invoke struct {
	id, command string
	session     *Session
	ctx         context.Context // its cause is errAnswered once result is set
	end         context.CancelCauseFunc
	ready       chan struct{}
	arrived     chan struct{}

	sent, inputSeq int // the caller's

	mu          sync.Mutex
	result      wire.InvokeResult
	progressSeq int
	assembler   wire.Assembler
	idle        *time.Timer // nil until the node is ready
	inbox       [][]byte
	unread      int // bytes
}

// Invoke runs a command on a node and returns its payload. It ends with ctx, whose deadline the node is told.
// talk, if not nil, runs once the node has opened a duplex stream. A failure on the node is a *wire.Error.
func (r *Registry) Invoke(ctx context.Context, nodeID, command string, params []byte, talk func(remote.Stream) error) ([]byte, error) {
	node, ok := (*r.online.Load())[nodeID]
	if !ok {
		return nil, ErrOffline
	}
	i := &invoke{
		id: rand.Text(), command: command, session: node.session, assembler: wire.Assembler{Limit: wire.MaxMessage},
		ready: make(chan struct{}), arrived: make(chan struct{}, 1),
	}
	i.ctx, i.end = context.WithCancelCause(ctx)
	i.session.invokes.Store(i.id, i)
	defer i.release()
	// Looking again after the store leaves no gap in which a revocation could miss this invoke.
	if i.check((*r.online.Load())[nodeID]); i.ctx.Err() != nil {
		return nil, context.Cause(i.ctx)
	}
	if err := i.request(params); err != nil {
		return nil, err
	}
	return i.finish(i.converse(talk))
}

// Refusal returns the error with which Invoke would now refuse a command, or nil.
func (r *Registry) Refusal(nodeID, command string) error {
	if node, ok := r.Node(nodeID); !ok {
		return ErrOffline
	} else if !slices.Contains(node.Commands, command) {
		return notAllowed(command)
	}
	return nil
}

// check ends the invoke unless node, as it is now, may still run it.
func (i *invoke) check(node usable) {
	if node.session != i.session {
		i.end(errGone)
	} else if !slices.Contains(node.Commands, i.command) {
		i.end(notAllowed(i.command))
	}
}

func (i *invoke) request(params []byte) error {
	if err := i.session.peer.Room(i.ctx); err != nil {
		return cmp.Or[error](context.Cause(i.ctx), errGone)
	}
	request := wire.InvokeRequest{ID: i.id, NodeID: i.session.nodeID(), Command: i.command, ParamsJSON: string(params), IdempotencyKey: i.id}
	if deadline, ok := i.ctx.Deadline(); ok {
		request.TimeoutMs = max(1, time.Until(deadline).Milliseconds())
	}
	return i.session.peer.Emit(wire.EventInvokeRequest, &request)
}

// converse returns when the invoke has ended, with the failure of talk if it had one.
func (i *invoke) converse(talk func(remote.Stream) error) (err error) {
	select {
	case <-i.ready:
	case <-i.ctx.Done():
	}
	select {
	case <-i.ready: // even if the result has followed it, there may be messages to take
		if err = errNoDuplex; talk != nil {
			err = talk(i)
		}
	default:
	}
	if err != nil {
		i.end(err)
	}
	<-i.ctx.Done()
	return err
}

func (i *invoke) finish(talkErr error) ([]byte, error) {
	if cause := context.Cause(i.ctx); !errors.Is(cause, errAnswered) {
		_ = i.session.peer.Emit(wire.EventInvokeCancel, wire.InvokeCancel{InvokeID: i.id, NodeID: i.session.nodeID()})
		return nil, cause
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.result.OK { // the node's reason explains whatever talk made of the early end
		failure := cmp.Or(i.result.Error, &wire.Error{})
		return nil, &wire.Error{Code: cmp.Or(failure.Code, wire.CodeUnavailable), Message: cmp.Or(failure.Message, "node invoke failed")}
	}
	return []byte(i.result.PayloadJSON), talkErr
}

func (i *invoke) release() {
	i.session.invokes.Delete(i.id)
	i.end(nil)
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.idle != nil {
		i.idle.Stop()
	}
}

// Send sends one message, as fast as the node reads.
func (i *invoke) Send(ctx context.Context, message []byte) error {
	defer context.AfterFunc(ctx, func() { i.end(context.Cause(ctx)) })() // half a message cannot be taken back
	i.sent++
	for frame := range wire.Fragments(i.sent-1, message) {
		if err := i.session.peer.Room(i.ctx); err != nil || i.ctx.Err() != nil {
			return cmp.Or[error](context.Cause(i.ctx), errGone)
		}
		input := wire.InvokeInput{ID: i.id, NodeID: i.session.nodeID(), Seq: i.inputSeq, PayloadJSON: frame}
		if err := i.session.peer.Emit(wire.EventInvokeInput, &input); err != nil {
			return err
		}
		i.inputSeq++
	}
	return nil
}

// Receive waits for the next message. After the last one of an invoke that has its result, it returns io.EOF.
func (i *invoke) Receive(ctx context.Context) ([]byte, error) {
	for {
		cause := context.Cause(i.ctx) // before the inbox, since messages precede the result
		if cause != nil && !errors.Is(cause, errAnswered) {
			return nil, cause
		} else if message, ok := i.next(); ok {
			return message, nil
		} else if cause != nil {
			return nil, io.EOF
		}
		select {
		case <-i.arrived:
		case <-i.ctx.Done():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// messageCost is what an unread message counts for beside its bytes, so that empty ones are bounded too.
const messageCost = 64

func (i *invoke) next() (message []byte, ok bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.inbox) == 0 {
		return nil, false
	}
	message, i.inbox[0], i.inbox = i.inbox[0], nil, i.inbox[1:]
	i.unread -= len(message) + messageCost
	return message, true
}

// deliver takes a progress report without blocking. An error means that the node broke the rules.
func (i *invoke) deliver(p wire.InvokeProgress) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if p.Seq != i.progressSeq {
		return fmt.Errorf("progress %d arrived in place of %d", p.Seq, i.progressSeq)
	}
	i.progressSeq++
	if i.idle == nil { // until ready, progress is text for people
		if p.Chunk == wire.ReadyFrame {
			i.idle = time.AfterFunc(idleTimeout, func() { i.end(errIdle) })
			close(i.ready)
		}
		return nil
	}
	if i.idle.Reset(idleTimeout); p.Chunk == "" {
		return nil
	}
	message, complete, err := i.assembler.Add(p.Chunk)
	if !complete {
		return err
	}
	if i.unread > wire.MaxMessage {
		return errors.New("too many duplex messages that nothing asked for")
	}
	i.inbox, i.unread = append(i.inbox, message), i.unread+len(message)+messageCost
	select {
	case i.arrived <- struct{}{}:
	default:
	}
	return nil
}
