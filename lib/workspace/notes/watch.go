package notes

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
	"ockit/lib/workspace"
)

const (
	// wireDebounceMs is short of OpenClaw's 1,500, because searches miss an edit for that long.
	wireDebounceMs = 250
	// wireStartup is when OpenClaw's watch is taken to be in place, since it never says so.
	wireStartup = 5 * time.Second
)

// EventKind is the kind of an Event.
type EventKind string

// The kinds of event. Every change is reported from Ready or Available until Unavailable.
const (
	Ready       EventKind = "ready"
	Change      EventKind = "change"
	Unavailable EventKind = "unavailable"
	Available   EventKind = "available"
)

// Event is a report of a watch.
type Event struct {
	Kind EventKind `json:"event"`
	// Path is the file of a Change, which need not be a note. "" stands for any number of unknown files.
	Path string `json:"path"`
}

// Watch reports events, one at a time, until ctx ends or the watch fails. It returns the cause.
func (c *Client) Watch(ctx context.Context, report func(Event)) error {
	if c.Streams != nil {
		return c.Streams.watch(ctx, c.ExtraPaths, report)
	}
	r := api.WatchRequest{Available: true, Paths: true}
	r.Settings.ExtraPaths, r.Settings.Sync.WatchDebounceMs = c.ExtraPaths, wireDebounceMs
	r.Settings.Multimodal.MaxFileBytes = new(0.0)
	request, err := jscompat.Stringify(r)
	if err != nil {
		return err
	}
	w := wireWatch{client: c, report: report}
	defer time.AfterFunc(wireStartup, func() { w.send(Event{Kind: Ready}) }).Stop()
	defer w.send(Event{Kind: Unavailable}) // which silences a timer that has just fired
	return c.Transport.Watch(ctx, workspace.Memory, string(request), w.line)
}

// wireWatch turns the lines of the wire form into events. OpenClaw's worker writes only their kinds.
type wireWatch struct {
	client *Client
	mu     sync.Mutex
	report func(Event)
	known  bool // the watch has said whether it covers the notes
}

func (w *wireWatch) line(line []byte) error {
	var e Event
	var target any = &e.Kind
	if bytes.HasPrefix(line, []byte("{")) {
		target = &e
	}
	if err := parse(line, target); err != nil {
		return err
	} else if e.Kind != Change && e.Kind != Unavailable && e.Kind != Available {
		return fmt.Errorf("the memory worker's watch sent %.100q", e.Kind)
	}
	if e.Path != "" {
		e.Path = w.client.Rel(e.Path)
	}
	w.send(e)
	return nil
}

func (w *wireWatch) send(e Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e.Kind == Ready && w.known {
		return
	}
	w.known = w.known || e.Kind != Change
	w.report(e)
}
