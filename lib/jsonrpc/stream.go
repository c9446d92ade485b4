package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"ockit/lib/jsonl"
)

// LineError is a line that is not a message. Reading may go on after it.
type LineError struct {
	Line []byte
	Err  *Error // ErrSyntax, ErrVersion or ErrShape
}

func (e *LineError) Error() string { return e.Err.Message }
func (e *LineError) Unwrap() error { return e.Err }

// Reader reads one message a line.
type Reader struct{ lines *jsonl.Reader }

// NewReader returns a Reader of messages of at most limit bytes, the LF included.
func NewReader(r io.Reader, limit int) *Reader { return &Reader{jsonl.NewReader(r, limit)} }

// Next returns the next message, skipping empty lines. It can go on after a *LineError and after
// jsonl.ErrTooLong; any other error is that of the stream.
func (r *Reader) Next() (*Message, error) {
	for {
		line, err := r.lines.Take()
		if err != nil {
			return nil, err
		}
		if len(line) == 0 {
			continue
		}
		m, err := Parse(line)
		if reason, bad := errors.AsType[*Error](err); bad {
			return nil, &LineError{line, reason}
		}
		return m, nil
	}
}

// Refused returns what the ends of the line that was just too long reveal: its id, or nil,
// and whether it is a response.
func (r *Reader) Refused() (id Raw, response bool) {
	head, tail := r.lines.Refused()
	start, _ := split(head)
	if id = start.ID; id == nil {
		// Some write the id last. Only a key of the outermost object makes the rest of the line an object.
		if i := bytes.LastIndex(tail, []byte(`"id"`)); i >= 0 {
			id = IDOf(append([]byte("{"), tail[i:]...))
		}
	}
	if !Valid(id) {
		id = nil
	}
	return id, start.IsResponse()
}

// maxGuesses bounds the work of Salvage on a line that is full of braces.
const maxGuesses = 8

// Salvage finds a message behind text that was printed without a newline. It returns nil if there is none.
func (e *LineError) Salvage() (text []byte, m *Message) {
	for i, guesses := 0, 0; guesses < maxGuesses; guesses++ {
		n := bytes.IndexByte(e.Line[i+1:], '{')
		if n < 0 {
			break
		}
		i += 1 + n
		if m, err := Parse(e.Line[i:]); err == nil {
			return e.Line[:i], m
		}
	}
	return e.Line, nil
}

// Garbled returns the error to deliver in place of a text that is meant as a response but failed to parse,
// such as one with NaN or a raw tab in it. Without that its call would wait. For any other text it returns nil.
func Garbled(data []byte, fault error) *Message {
	m, err := split(data)
	if errors.Is(err, ErrVersion) || m.Method != "" || m.Params != nil || !usableID(m.ID) {
		return nil
	}
	return Failure(m.ID, fmt.Errorf("the response was dropped: %s", fault.Error())) // its code would blame the request
}

// joinLimit is the size up to which copying a message is cheaper than a second write for its LF.
const joinLimit = 64 << 10

// Writer writes one message a line. It is safe for concurrent use, and it blocks while the other side is
// not reading, so a slow reader cannot grow our memory.
type Writer struct {
	mu   sync.Mutex
	out  io.Writer
	line []byte
}

// NewWriter returns a Writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{out: w} }

// Write writes m, which must hold no LF.
func (w *Writer) Write(m *Message) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	rest := m.Raw
	if len(rest) > joinLimit {
		if _, err := w.out.Write(rest); err != nil {
			return err
		}
		rest = nil
	}
	w.line = append(append(w.line[:0], rest...), '\n')
	_, err := w.out.Write(w.line)
	return err
}
