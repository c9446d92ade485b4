// Package sse reads server-sent events.
package sse

import (
	"bytes"
	"io"
	"strconv"
	"time"

	"ockit/lib/jsonl"
)

// ContentType is that of a stream of events.
const ContentType = "text/event-stream"

// Cursor is a place in a stream, which may span connections.
type Cursor struct {
	LastID string
	Retry  time.Duration // the pause that the server asks for before a new connection
}

// Read calls found for each event that has data, of at most limit bytes, and returns why the body ended.
func (at *Cursor) Read(body io.Reader, limit int, found func(name string, data []byte)) error {
	lines := jsonl.NewReader(body, limit+len("data: \r"))
	name, id := "", at.LastID
	var data []byte
	for {
		line, err := lines.Take()
		if err != nil {
			return err
		}
		line = bytes.TrimPrefix(bytes.TrimSuffix(line, []byte("\r")), []byte("\uFEFF"))
		if len(line) == 0 {
			if at.LastID = id; len(data) > 0 {
				found(name, data)
			}
			name, data = "", nil
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "event":
			name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				at.Retry = time.Duration(ms) * time.Millisecond
			}
		case "data":
			if data != nil {
				value = append(append(data, '\n'), value...)
			}
			if data = value; len(data) > limit {
				return jsonl.ErrTooLong
			}
		}
	}
}
