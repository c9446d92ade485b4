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

// EncodingError says that a text is saved in a form that an agent would misread.
type EncodingError struct {
	Line         int
	Problem, Fix string
}

func (e *EncodingError) Error() string { return e.Problem }

var (
	errUTF16   = &EncodingError{1, "it is UTF-16, and an agent reads only UTF-8", "convert it: iconv -f UTF-16 -t UTF-8"}
	errReturns = &EncodingError{1, "its lines end in CR alone, and an agent reads them as one", `convert it: tr '\r' '\n'`}
)

// CheckText reads r, whose first line has the number line, and returns an *EncodingError unless it is UTF-8.
func CheckText(r io.Reader, line int) error {
	in := bufio.NewReaderSize(r, 16)
	if head, _ := in.Peek(4); isUTF16(head) { // a read error comes again below
		return errUTF16
	}
	var counter lineCounter
	_, err := io.Copy(&counter, transform.NewReader(in, encoding.UTF8Validator))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		line += counter.ended
		return &EncodingError{line, fmt.Sprintf("line %d is not UTF-8, and an agent reads it garbled", line),
			"convert it from its encoding, for example: iconv -f WINDOWS-1252 -t UTF-8"}
	}
	return err
}

// CheckLineEnds returns an *EncodingError if the first line of a file ends as on the classic Mac OS.
func CheckLineEnds(file io.ReaderAt) error {
	head := make([]byte, 1024)
	n, _ := file.ReadAt(head, 0) // whoever reads the text meets the error
	if end := bytes.IndexAny(head[:n], "\r\n"); end >= 0 && end < n-1 && head[end] == '\r' && head[end+1] != '\n' {
		return errReturns
	}
	return nil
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
