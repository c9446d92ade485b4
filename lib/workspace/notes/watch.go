package notes

import (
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
	r := api.WatchRequest{Available: true}
	r.Settings.ExtraPaths, r.Settings.Sync.WatchDebounceMs = c.ExtraPaths, wireDebounceMs
	r.Settings.Multimodal.MaxFileBytes = new(0.0)
	request, err := jscompat.Stringify(r)
	if err != nil {
		return err
	}
	w := wireWatch{report: report}
	defer time.AfterFunc(wireStartup, func() { w.send(Ready) }).Stop()
	defer w.send(Unavailable) // which silences a timer that has just fired
	return c.Transport.Watch(ctx, workspace.Memory, string(request), w.line)
}

// wireWatch turns the lines of OpenClaw's form into events.
type wireWatch struct {
	mu     sync.Mutex
	report func(Event)
	known  bool // the watch has said whether it covers the notes
}

func (w *wireWatch) line(line []byte) error {
	var kind EventKind
	if err := parse(line, &kind); err != nil {
		return err
	} else if kind != Change && kind != Unavailable && kind != Available {
		return fmt.Errorf("the memory worker's watch sent %.100q", kind)
	}
	w.send(kind)
	return nil
}

func (w *wireWatch) send(kind EventKind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if kind == Ready && w.known {
		return
	}
	w.known = w.known || kind != Change
	w.report(Event{Kind: kind})
}
