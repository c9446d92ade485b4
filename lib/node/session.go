package node

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"ockit/lib/cli"
	"ockit/lib/jscompat"
	"ockit/lib/resident"
	"ockit/lib/wire"
)

const (
	// maxInvokes bounds those under way at once. A Gateway keeps two watches open for each agent.
	maxInvokes = 256
	// resultTimeout is how long we wait to hear that a result was taken.
	resultTimeout = 30 * time.Second
)

var (
	errUnused    = errors.New("no invoke has come yet")
	errWithdrawn = errors.New("cancelled by the Gateway")
	errTimeout   = &wire.Error{Code: "TIMEOUT", Message: "the invoke's deadline has passed"}
	errBusy      = &wire.Error{Code: wire.CodeUnavailable, Message: fmt.Sprintf("this node already serves %d invokes", maxInvokes)}
)

// session is one connection and the invokes that came over it.
type session struct {
	*node
	conn     *wire.Conn
	unused   *time.Timer // ends the session of a node that has never served
	serving  sync.WaitGroup
	approved chan struct{} // gets an element when the operator has decided on the commands

	mu      sync.Mutex
	running map[string]*invoke
}

type invoke struct {
	stream *wire.Stream
	cancel context.CancelCauseFunc
}

// serve answers invokes until the connection or ctx ends, and returns the cause once all have stopped.
func (n *node) serve(ctx context.Context, conn *wire.Conn, redeclare time.Duration) error {
	ctx, end := context.WithCancelCause(ctx)
	s := &session{node: n, conn: conn, running: map[string]*invoke{}, approved: make(chan struct{}, 1)}
	resident.Worked()
	s.unused = time.AfterFunc(redeclare, func() { end(errUnused) })
	defer s.unused.Stop()
	if n.pairing.Served || slices.Contains(conn.Hello.Features.Capabilities, wire.CapLivePolicy) {
		s.unused.Stop()
	}
	if !n.pairing.Served {
		n.guide.commandsPending()
	}
	s.serving.Go(func() {
		<-ctx.Done()
		conn.Close()
	})
	if n.plugins != nil {
		s.serving.Go(func() { s.attendPlugins(ctx, end) })
	}
	end(conn.Listen(func(event string, payload []byte) {
		if err := s.handle(ctx, event, payload); err != nil {
			log.Printf("ignored a malformed %s: %v", event, err)
		}
	}))
	s.serving.Wait()
	return context.Cause(ctx)
}

// handle runs on the connection's reader, and never waits.
func (s *session) handle(ctx context.Context, event string, payload []byte) error {
	switch event {
	case wire.EventInvokeRequest:
		return on(payload, func(r wire.InvokeRequest) { s.begin(ctx, r) })
	case wire.EventInvokeInput:
		return on(payload, func(input wire.InvokeInput) {
			if i := s.find(input.ID); i != nil {
				if err := i.stream.Deliver(input); err != nil {
					i.cancel(err)
				}
			}
		})
	case wire.EventInvokeCancel:
		return on(payload, func(c wire.InvokeCancel) {
			if i := s.find(c.InvokeID); i != nil {
				i.cancel(errWithdrawn)
			}
		})
	case wire.EventPairResolved:
		select {
		case s.approved <- struct{}{}:
		default:
		}
		return on(payload, func(r wire.PairResolved) { log.Printf("the commands were %s", cli.Printable(r.Decision)) })
	}
	return nil
}

func on[T any](payload []byte, use func(T)) error {
	var event T
	err := jscompat.Parse(payload, &event)
	if err == nil {
		use(event)
	}
	return err
}

func (s *session) find(id string) *invoke {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[id]
}

func (s *session) begin(connected context.Context, r wire.InvokeRequest) {
	if !s.pairing.Served {
		s.unused.Stop()
		s.pairing.Served = true
		s.savePairing()
		log.Print("the Gateway is using this node")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[r.ID] != nil {
		return // a repeat, which the first one's result answers
	}
	ctx, cancel := context.WithCancelCause(connected)
	if len(s.running) >= maxInvokes {
		cancel(errBusy)
	}
	i := &invoke{s.conn.NewStream(r.ID, r.NodeID), cancel}
	s.running[r.ID] = i
	s.serving.Go(func() {
		defer resident.Worked()
		defer cancel(nil)
		began := time.Now()
		payload, err := s.run(ctx, r, i.stream)
		s.mu.Lock()
		delete(s.running, r.ID)
		s.mu.Unlock()
		if connected.Err() == nil && !errors.Is(context.Cause(ctx), errWithdrawn) {
			s.report(connected, r, payload, err)
		}
		if s.Verbose {
			log.Printf("%s took %v", cli.Printable(r.Command), time.Since(began).Round(10*time.Microsecond))
		}
	})
}

func (s *session) run(ctx context.Context, r wire.InvokeRequest, stream *wire.Stream) (string, error) {
	defer stream.Close()
	serve := s.commands[r.Command]
	if serve == nil {
		serve = s.pluginCommand(r)
	}
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case serve == nil:
		return "", &wire.Error{Code: wire.CodeUnavailable, Message: "command not supported"}
	case r.TimeoutMs > 0:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(r.TimeoutMs)*time.Millisecond, errTimeout)
		defer cancel()
	}
	payload, err := serve(ctx, r.ParamsJSON, stream)
	if err != nil {
		return "", err
	}
	text, err := jscompat.Stringify(payload)
	return string(text), err
}

// report sends the result of an invoke: its failure if there is one, and otherwise its payload.
func (s *session) report(connected context.Context, r wire.InvokeRequest, payload string, failure error) {
	result := wire.InvokeResult{ID: r.ID, NodeID: r.NodeID, OK: failure == nil, PayloadJSON: payload}
	if failure != nil {
		log.Print(cli.Printable(r.Command + ": " + failure.Error()))
		if result.Error, _ = errors.AsType[*wire.Error](failure); result.Error == nil {
			result.Error = &wire.Error{Code: wire.CodeInvalidRequest, Message: failure.Error()}
		}
	}
	ctx, cancel := context.WithTimeout(connected, resultTimeout)
	defer cancel()
	switch err := s.conn.Call(ctx, wire.MethodInvokeResult, &result); {
	case errors.Is(err, wire.ErrTooLarge) && failure == nil:
		s.report(connected, r, "", err)
	case err != nil && connected.Err() == nil:
		log.Print(cli.Printable(r.Command + ": the Gateway did not take the result: " + err.Error()))
	}
}
