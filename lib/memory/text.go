package memory

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

// EncodingError says that a note is not UTF-8, which is all that an agent can read.
type EncodingError struct {
	Line  int // of the first bad byte
	UTF16 bool
}

func (e *EncodingError) Error() string {
	if e.UTF16 {
		return "it is UTF-16, not UTF-8"
	}
	return fmt.Sprintf("line %d is not UTF-8", e.Line)
}

// Fix says how to convert the note.
func (e *EncodingError) Fix() string {
	if e.UTF16 {
		return "convert it: iconv -f UTF-16 -t UTF-8"
	}
	return "convert it from its encoding, for example: iconv -f WINDOWS-1252 -t UTF-8"
}

// CheckText reads r, whose first line has the number line, and returns an *EncodingError unless it is UTF-8.
func CheckText(r io.Reader, line int) error {
	in := bufio.NewReaderSize(r, 16)
	if head, _ := in.Peek(4); isUTF16(head) { // a read error comes again below
		return &EncodingError{line, true}
	}
	var counter lineCounter
	_, err := io.Copy(&counter, transform.NewReader(in, encoding.UTF8Validator))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return &EncodingError{Line: line + counter.ended}
	}
	return err
}

// isUTF16 knows a text by its byte order mark, or by the zero halves of its first two letters.
func isUTF16(head []byte) bool {
	marked := bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
	return marked || len(head) == 4 && (head[0]|head[2] == 0) != (head[1]|head[3] == 0)
}

// lineCounter counts the lines written to it.
type lineCounter struct {
	ended int  // lines with an LF
	open  bool // one without has begun
}

func (c *lineCounter) Write(p []byte) (int, error) {
	if len(p) > 0 {
		c.ended, c.open = c.ended+bytes.Count(p, []byte("\n")), p[len(p)-1] != '\n'
	}
	return len(p), nil
}

func (c *lineCounter) lines() int {
	if c.open {
		return c.ended + 1
	}
	return c.ended
}
