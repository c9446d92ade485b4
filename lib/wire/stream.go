package wire

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"
)

const (
	// MaxMessage is the largest duplex message that a Gateway takes.
	MaxMessage = 100 << 20
	// FileMessage is the largest message of a file transfer, and so the largest that a node receives.
	FileMessage = 1 << 20

	// heartbeat keeps well within the 30 s after which a Gateway ends a silent invoke.
	heartbeat = 5 * time.Second
	// window is how many fragments may await their response. Without it each 8 KiB would cost a round
	// trip; past 128 the Gateway may drop some.
	window = 64
	// backlog is how many received messages may wait for the command. Every exchange awaits a reply to each.
	backlog = 8
)

// Stream is the node's end of the duplex channel of one invoke. The node speaks first: the first Receive
// tells the Gateway that we are ready, and from then on the stream beats. A command that never calls it
// is an ordinary invoke. One goroutine may Send and Receive while another calls Deliver.
type Stream struct {
	conn *Conn

	inbox     chan []byte
	assembler Assembler
	inputSeq  int

	stopBeating func() // nil until ready is sent
	sent        int    // messages
	sending     sync.Mutex
	progress    InvokeProgress // the next one
}

// NewStream returns the stream of an invoke. It must be closed before the result is sent.
func (c *Conn) NewStream(invokeID, nodeID string) *Stream {
	return &Stream{
		conn:      c,
		inbox:     make(chan []byte, backlog),
		assembler: Assembler{Limit: FileMessage},
		progress:  InvokeProgress{InvokeID: invokeID, NodeID: nodeID},
	}
}

// Deliver takes an input event without blocking. An error means that the Gateway broke the rules.
func (s *Stream) Deliver(input InvokeInput) error {
	if input.Seq != s.inputSeq {
		return fmt.Errorf("duplex input %d arrived in place of %d", input.Seq, s.inputSeq)
	}
	s.inputSeq++
	message, complete, err := s.assembler.Add(input.PayloadJSON)
	if !complete {
		return err
	}
	select {
	case s.inbox <- message:
		return nil
	default:
		return errors.New("too many duplex messages that nothing asked for")
	}
}

// Receive waits for the Gateway's next message.
func (s *Stream) Receive(ctx context.Context) ([]byte, error) {
	if s.stopBeating == nil {
		if err := s.send(ctx, slices.Values([]string{ReadyFrame})); err != nil {
			return nil, err
		}
		s.startBeating(ctx)
	}
	select {
	case message := <-s.inbox:
		return message, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Expect receives a message that must be the given control word.
func (s *Stream) Expect(ctx context.Context, word string) error {
	message, err := s.Receive(ctx)
	if err == nil && string(message) != word {
		return fmt.Errorf("expected the duplex message %q, got %.20q", word, message)
	}
	return err
}

// Send sends one message, and returns once the Gateway has acknowledged all of it.
func (s *Stream) Send(ctx context.Context, message []byte) error {
	s.sent++
	return s.send(ctx, Fragments(s.sent-1, message))
}

// Close ends the heartbeat.
func (s *Stream) Close() {
	if s.stopBeating != nil {
		s.stopBeating()
	}
}

func (s *Stream) startBeating(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	s.stopBeating = func() { cancel(); beating.Wait() }
	beating.Go(func() {
		for ticks := time.Tick(heartbeat); ; {
			select {
			case <-ticks:
				_ = s.send(ctx, slices.Values([]string{""})) // the command's own next step meets the same failure
			case <-ctx.Done():
				return
			}
		}
	})
}

func (s *Stream) send(ctx context.Context, chunks iter.Seq[string]) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	var unanswered []<-chan Frame
	drainTo := func(n int) error {
		for ; len(unanswered) > n; unanswered = unanswered[1:] {
			if _, err := s.conn.await(ctx, unanswered[0]); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	}
	for s.progress.Chunk = range chunks {
		if err := drainTo(window - 1); err != nil {
			return err
		}
		answer, err := s.conn.start(MethodInvokeProgress, &s.progress)
		if err != nil {
			return err
		}
		s.progress.Seq++
		unanswered = append(unanswered, answer)
	}
	return drainTo(0)
}
