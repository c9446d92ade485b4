package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/coder/websocket"

	"ockit/lib/jscompat"
)

const (
	// closeTimeout is how long the other end may take to return our goodbye.
	closeTimeout = time.Second
	// pieceSize splits a large frame, so that on a slow link a pong can pass between the pieces.
	pieceSize = 64 << 10
)

// socket carries frames for either end of a connection.
type socket struct {
	ws    *websocket.Conn
	other string // what errors call the other end
	// life bounds every read and write. The library closes the socket when the context of one ends,
	// so a caller's context must not reach it.
	life context.Context
	end  context.CancelCauseFunc
	// watchdog ends life when a read has had no byte for the span of patience.
	watchdog *time.Timer
	patience time.Duration
}

func newSocket(ws *websocket.Conn, other string) *socket {
	s := &socket{ws: ws, other: other, patience: handshakeTimeout}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.watchdog = time.AfterFunc(s.patience, func() { s.end(fmt.Errorf("%s has gone silent", other)) })
	return s
}

// send writes one message, and calls progress after each piece of a large one.
func (s *socket) send(data []byte, progress func()) error {
	if len(data) <= pieceSize {
		return s.ws.Write(s.life, websocket.MessageText, data)
	}
	w, err := s.ws.Writer(s.life, websocket.MessageText)
	if err != nil {
		return err
	}
	for piece := range slices.Chunk(data, pieceSize) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
		progress()
	}
	return w.Close()
}

// receive reads one message into frame.
func (s *socket) receive(frame any) error {
	s.watchdog.Reset(s.patience)
	defer s.watchdog.Stop()
	var text bytes.Buffer
	_, r, err := s.ws.Reader(s.life)
	for err == nil {
		if _, err = io.CopyN(&text, r, pieceSize); err == io.EOF { //nolint:errorlint // a wrapped EOF is the socket's
			if err = jscompat.Parse(text.Bytes(), frame); err != nil {
				err = fmt.Errorf("%s sent a malformed frame: %w", s.other, err)
			}
			return err
		}
		s.watchdog.Reset(s.patience)
	}
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		err = fmt.Errorf("closed by %s with code %d %q", s.other, closed.Code, closed.Reason)
	} else if errors.Is(err, io.EOF) {
		err = errors.New("the connection was cut")
	}
	return cmp.Or(context.Cause(s.life), err)
}

func (s *socket) close(status websocket.StatusCode, reason string) {
	impatient := time.AfterFunc(closeTimeout, func() { s.end(io.ErrClosedPipe) })
	_ = s.ws.Close(status, reason) // the other end may be gone already
	impatient.Stop()
	s.watchdog.Stop()
	s.end(io.ErrClosedPipe)
}
