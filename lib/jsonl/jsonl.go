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

// Reader splits a stream into lines.
type Reader struct {
	in       *bufio.Reader
	limit    int
	skipping bool // the rest of a refused line is still to come
}

// NewReader returns a Reader of lines of at most limit bytes, the LF included.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(r, 64<<10), limit: limit}
}

// Next returns the next line without its LF, valid until the next call. The last line needs no LF;
// after it comes io.EOF. A line fails with ErrTooLong as soon as it passes the limit, and the next
// call goes on after it.
func (r *Reader) Next() ([]byte, error) {
	var line []byte
	for {
		chunk, err := r.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case r.skipping && (more || err == nil):
			r.skipping = more
			continue
		case r.skipping:
			return nil, err
		case len(line)+len(chunk) > r.limit:
			r.skipping = more
			return nil, tooLong(r.limit)
		case more || line != nil:
			line = append(line, chunk...)
		default:
			line = chunk // the usual case needs no copy
		}
		if err == nil || errors.Is(err, io.EOF) && len(line) > 0 {
			return bytes.TrimSuffix(line, []byte("\n")), nil
		}
		if !more {
			return nil, err
		}
	}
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
