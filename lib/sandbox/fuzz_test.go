package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/clitest"
	"ockit/lib/jsonl"
)

// over returns a Conn that reads a byte at a time, so that every message is split.
func over(r io.Reader, w io.Writer, limit int) Conn {
	return Conn{jsonl.NewReader(iotest.OneByteReader(r), limit), jsonl.NewWriter(w)}
}

// FuzzMessages reads whatever a child may write. Each line is one message or one error, as its size and
// encoding/json decide, and a message that is sent on stays one line.
func FuzzMessages(f *testing.F) {
	for _, stream := range []string{
		`{"level":"seccomp"}` + "\n" + `{"read":["a\nb","\ud800"]}` + "\n",
		"{\"error\":\r\"\xff\"}\r\n\n[1e400,{}] \n",
		`{"a":1}{"a":2}` + "\n" + `{"cut":`,
	} {
		f.Add([]byte(stream), uint8(200))
		f.Add([]byte(stream), uint8(20))
	}
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		var sent bytes.Buffer
		limit := int(size) + 1
		conn := over(bytes.NewReader(stream), &sent, limit)
		for line := range bytes.Lines(stream) {
			var message jsontext.Value
			err := conn.Receive(&message)
			tooLong := len(line) > limit
			if errors.Is(err, jsonl.ErrTooLong) != tooLong || !tooLong && (err == nil) != json.Valid(line) {
				t.Fatalf("%q within %d bytes: %v", line, limit, err)
			}
			if err != nil {
				continue
			}
			sent.Reset()
			clitest.Must(t, conn.Send(message))
			if !bytes.Equal(message, bytes.TrimSpace(line)) || !json.Valid(sent.Bytes()) || bytes.IndexByte(sent.Bytes(), '\n') != sent.Len()-1 {
				t.Fatalf("%q was read as %q, and sent as %q", line, message, &sent)
			}
		}
		if err := conn.Receive(new(jsontext.Value)); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last line: %v", err)
		}
	})
}

// FuzzHello requires that a child counts as ready only if it has named its isolation.
func FuzzHello(f *testing.F) {
	for _, line := range []string{`{"level":"seccomp"}`, `{"level":"none","error":"no"}`, `{}`, `null`, `{"level":1}`} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		child := Child{conn: over(bytes.NewBufferString(line), io.Discard, 200)}
		if err := child.greet(); (err == nil) != (child.Level() != "") {
			t.Fatalf("%q gives the level %q and the error %v", line, child.Level(), err)
		}
	})
}
