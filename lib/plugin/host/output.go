package host

import (
	"bytes"
	"errors"
	"log"
	"strings"
	"sync"
	"time"
	"unicode"
)

// What one process may print within one window. Further lines are dropped, and further junk on stdout ends it.
const (
	window       = 10 * time.Second
	maxLines     = 200
	maxLineBytes = 4 << 10
	maxJunkBytes = 1 << 20
)

// output puts what a process prints in our log, within limits.
type output struct {
	id string

	mu        sync.Mutex
	partial   []byte
	opened    time.Time // when the window began
	lines     int
	junkBytes int
}

// Write takes stderr.
func (o *output) Write(data []byte) (int, error) {
	if dropping := o.take(data); dropping {
		time.Sleep(time.Millisecond) // so that a flood costs the plugin time, and not us
	}
	return len(data), nil
}

func (o *output) take(data []byte) (dropping bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for part := range bytes.Lines(data) {
		o.partial = append(o.partial, part[:min(len(part), maxLineBytes-len(o.partial))]...)
		if part[len(part)-1] == '\n' {
			o.print(o.partial)
			o.partial = o.partial[:0]
		}
	}
	return o.lines > maxLines || len(o.partial) == maxLineBytes
}

// junk takes a line of stdout that is not a message.
func (o *output) junk(line []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.print(line[:min(len(line), maxLineBytes)])
	if o.junkBytes += len(line) + 1; o.junkBytes > maxJunkBytes {
		return errors.New("it flooded stdout with text that is not JSON-RPC")
	}
	return nil
}

func (o *output) print(line []byte) {
	if now := time.Now(); now.Sub(o.opened) > window {
		o.opened, o.lines, o.junkBytes = now, 0, 0
	}
	switch o.lines++; {
	case o.lines <= maxLines:
		log.Printf("plugin %s: %s", o.id, strings.Map(printable, strings.TrimRight(string(line), "\r\n")))
	case o.lines == maxLines+1:
		log.Printf("plugin %s: dropping its output, which is over %d lines in %v", o.id, maxLines, window)
	}
}

// printable keeps a plugin's text from steering the operator's terminal.
func printable(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}
