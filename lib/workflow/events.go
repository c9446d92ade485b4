package workflow

import (
	"cmp"
	"context"
	"log"
	"slices"
	"strings"
	"time"

	"ockit/lib/agent"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

const (
	// handleLimit is how long one event holds up a plugin's next.
	handleLimit = 15 * time.Second
	// maxBacklog is how many events may wait for one plugin. Past it, it gets only those of the stream "lifecycle",
	// and past twice as many, none.
	maxBacklog = 8192
	// hostStreams are those that only a bundled plugin may emit on.
	hostStreams = "lifecycle tool assistant error item plan approval command_output patch compaction thinking model"
)

func (f *Flow) offerEvents() {
	f.Plugins.Serve("emitAgentEvent", host.Method{Style: host.Blocking, Run: f.emit})
	f.Plugins.Serve("runtime.events.onAgentEvent", host.Method{Style: host.Blocking, Run: f.listen})
	f.Plugins.Watch(f.readSubscriptions)
	f.Runner.Listeners = append(f.Runner.Listeners, f.observe)
}

// A subscriber is a registered subscription, or a listener that a process has added.
type subscriber struct {
	Streams []string  `json:"streams"` // none is all
	Handle  host.Func `json:"handle"`
	plugin  *host.Plugin
	life    context.Context
}

func (f *Flow) readSubscriptions() {
	var all []*subscriber
	for _, r := range f.Plugins.Registrations("registerAgentEventSubscription") {
		s := &subscriber{plugin: r.Plugin, life: r.Plugin.Life()}
		if err := r.Args.Decode(s); err != nil {
			log.Printf("plugin %s: its agent event subscription %s is malformed: %v", r.Plugin.ID, r.Name, err)
			continue
		}
		all = append(all, s)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscriptions = all
}

// listen is api.runtime.events.onAgentEvent. It returns the function that removes the listener.
func (f *Flow) listen(ctx context.Context, p *host.Plugin, args host.Args) (any, error) {
	life, remove := context.WithCancel(ctx)
	s := &subscriber{Handle: args.At(0).Func(), plugin: p, life: life}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listeners = append(slices.DeleteFunc(f.listeners, func(old *subscriber) bool { return old.life.Err() != nil }), s)
	return host.Callback{Style: host.Notice, Run: host.Void(func(host.Args) error {
		remove()
		return nil
	})}, nil
}

// A mailbox has the events that wait for one plugin. It exists while a goroutine empties it.
type mailbox struct {
	letters []letter
	lost    int
}

type letter struct {
	event agent.Event
	to    *subscriber
	run   *scratch // nil outside a run
}

// observe takes an event of a turn, and never waits for a plugin.
func (f *Flow) observe(e agent.Event) {
	var phase string
	if e.Stream == agent.StreamLifecycle {
		phase = jsonrpc.Text(jsonrpc.Get(e.Data, "phase"))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if phase == "start" && f.runs[e.RunID] == nil {
		f.runs[e.RunID] = &scratch{holds: 1}
	}
	run := f.post(e)
	if run != nil && !run.ended && (phase == "end" || phase == "error") {
		f.endRun(e.RunID, run)
	}
}

// post gives an event to its subscribers, and returns the scratch of its run. The caller holds mu.
func (f *Flow) post(e agent.Event) *scratch {
	run := f.runs[e.RunID]
	for _, s := range slices.Concat(f.subscriptions, f.listeners) {
		if f.closed || s.life.Err() != nil || len(s.Streams) > 0 && !slices.Contains(s.Streams, e.Stream) {
			continue
		}
		box := f.mailboxes[s.plugin.ID]
		if box == nil {
			box = &mailbox{}
			f.mailboxes[s.plugin.ID] = box
			f.mailing.Go(func() { f.empty(s.plugin.ID, box) })
		}
		if waiting := len(box.letters); waiting >= 2*maxBacklog || waiting >= maxBacklog && e.Stream != agent.StreamLifecycle {
			box.lost++
			continue
		}
		if box.letters = append(box.letters, letter{e, s, run}); run != nil {
			run.holds++
		}
	}
	return run
}

// empty hands a plugin its events, one at a time and in order.
func (f *Flow) empty(plugin string, box *mailbox) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(box.letters) > 0 {
		next := box.letters[0]
		box.letters = box.letters[1:]
		f.mu.Unlock()
		f.hand(next)
		f.mu.Lock()
		if next.run != nil {
			f.release(next.event.RunID, next.run)
		}
	}
	delete(f.mailboxes, plugin)
	if box.lost > 0 {
		log.Printf("plugin %s: it was too slow for %d agent events", plugin, box.lost)
	}
}

func (f *Flow) hand(l letter) {
	p := l.to.plugin
	if l.to.life.Err() != nil || f.closing.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(f.closing, handleLimit)
	defer cancel()
	if _, err := l.to.Handle.Call(ctx, l.event, f.runContextOf(p, l.event.RunID)); err != nil {
		log.Printf("plugin %s: handle an agent event: %v", p.ID, err)
	}
}

type emission struct {
	Emitted bool   `json:"emitted"`
	Stream  string `json:"stream,omitzero"`
	Reason  string `json:"reason,omitzero"`
}

// emit is api.emitAgentEvent. The event says which plugin it is from.
func (f *Flow) emit(_ context.Context, p *host.Plugin, args host.Args) (any, error) {
	var e agent.Event
	err := args.Decode(&e)
	switch {
	case err != nil || e.RunID == "" || e.Stream == "":
		return emission{Reason: "runId and stream are required"}, nil //nolint:nilerr // a refusal is a result
	case e.Data == nil || len(e.Data) > maxValue:
		return emission{Reason: "event data must be JSON-compatible"}, nil
	case p.Bundled:
	case slices.Contains(strings.Fields(hostStreams), e.Stream):
		return emission{Reason: "stream " + e.Stream + " is reserved for bundled plugins"}, nil
	case e.Stream != p.ID && !strings.HasPrefix(e.Stream, p.ID+"."):
		return emission{Reason: "stream " + e.Stream + " must be scoped to plugin " + p.ID}, nil
	}
	if e.Data.Kind() != '{' {
		e.Data = jsonrpc.Set(nil, e.Data, "value")
	}
	e.Data = jsonrpc.Set(e.Data, jsonrpc.Quote(p.ID), "pluginId")
	e.Data = jsonrpc.Set(e.Data, jsonrpc.Quote(cmp.Or(p.Manifest.Name, p.ID)), "pluginName")
	if run := f.Runner.AtWork(e.RunID); run == nil || !run.Emit(e.Stream, e.Data) {
		f.publish(e)
	}
	return emission{Emitted: true, Stream: e.Stream}, nil
}

// publish sends an event that belongs to no run at work, and so has no place in a sequence.
func (f *Flow) publish(e agent.Event) {
	e.Seq, e.TS = 0, time.Now().UnixMilli()
	if f.Broadcast != nil {
		f.Broadcast(e)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.post(e)
}
