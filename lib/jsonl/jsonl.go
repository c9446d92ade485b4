// Package jsonl reads and writes streams of one JSON value a line, within a size limit.
package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"ockit/lib/jscompat"
)

// ErrTooLong is wrapped by the error for input over its limit.
var ErrTooLong = errors.New("input is too long")

func tooLong(limit int) error {
	return fmt.Errorf("%w: the limit is %d bytes", ErrTooLong, limit)
}

// ReadAll reads r to its end, or fails with ErrTooLong past limit bytes.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLong(limit)
	}
	return data, err
}

// endBytes is how much of each end of a refused line is remembered.
const endBytes = 1 << 10

// Reader splits a stream into lines.
type Reader struct {
	in         *bufio.Reader
	limit      int
	borrowed   bool   // the last line lies in the buffer of in
	skipping   bool   // the rest of a refused line is still to come
	head, tail []byte // the ends of that line
}

// NewReader returns a Reader of lines of at most limit bytes, the LF included.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(r, 64<<10), limit: limit}
}

// Next returns the next line without its LF, valid until the next call. The last line needs no LF;
// after it comes io.EOF. A line fails with ErrTooLong as soon as it passes the limit, and the next
// call goes on after it.
func (r *Reader) Next() ([]byte, error) {
	if err := r.skip(); err != nil {
		return nil, err
	}
	var parts [][]byte // joined once, since growing one slice would copy a long line many times
	for size := 0; ; {
		line, err := r.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		switch size += len(line); {
		case size > r.limit:
			r.refuse(append(parts, line), more)
			return nil, tooLong(r.limit)
		case more:
			parts = append(parts, bytes.Clone(line))
			continue
		case err != nil && (size == 0 || !errors.Is(err, io.EOF)):
			return nil, err
		}
		if r.borrowed = parts == nil; !r.borrowed {
			line = bytes.Join(append(parts, line), nil)
		}
		return bytes.TrimSuffix(line, []byte("\n")), nil
	}
}

// Take is Next for a line that the caller keeps.
func (r *Reader) Take() ([]byte, error) {
	line, err := r.Next()
	if r.borrowed {
		line = bytes.Clone(line)
	}
	return line, err
}

// Refused reads to the end of the line that has just failed with ErrTooLong, and returns a little of
// its start and of its end, from which a caller may learn whom to tell.
func (r *Reader) Refused() (head, tail []byte) {
	_ = r.skip() // the next call meets the error again
	return r.head, r.tail
}

func (r *Reader) refuse(parts [][]byte, more bool) {
	r.skipping, r.head, r.tail = more, bytes.Clone(parts[0][:min(len(parts[0]), endBytes)]), nil
	for _, part := range parts {
		r.remember(part)
	}
}

func (r *Reader) remember(part []byte) {
	r.tail = append(r.tail, part[max(0, len(part)-endBytes):]...)
	r.tail = r.tail[max(0, len(r.tail)-endBytes):]
}

func (r *Reader) skip() error {
	for r.skipping {
		part, err := r.in.ReadSlice('\n')
		r.remember(part)
		if r.skipping = errors.Is(err, bufio.ErrBufferFull); !r.skipping {
			return err
		}
	}
	return nil
}

// Writer writes whole lines. It is safe for concurrent use, and it buffers nothing,
// so a slow reader blocks the caller and cannot grow our memory.
type Writer struct {
	mu  sync.Mutex
	out io.Writer
}

// NewWriter returns a Writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{out: w} }

// Encode writes v as one line.
func (w *Writer) Encode(v any) error {
	data, err := jscompat.Stringify(v)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err = w.out.Write(append(data, '\n'))
	return err
}
