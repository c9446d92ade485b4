package worker

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"path/filepath"
	"time"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/watch"
)

type event struct {
	Event string     `json:"event"`
	Kind  watch.Kind `json:"kind,omitzero"`
	Path  string     `json:"path,omitzero"`
	Skill string     `json:"skill,omitzero"`
	Files *int       `json:"files,omitzero"`
}

// watch prints events until nobody reads them, --once is met, or the requests of --stream end.
func (f *Flags) watch(s Service) error {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	go func() {
		<-cli.StdoutClosed()
		stop(nil)
	}()
	if _, err := FindWorkspace(f.Workspace); err != nil {
		log.Printf("%v; waiting for it", err)
	}
	out := jsonl.NewWriter(os.Stdout)
	show := func(e event) error { return out.Encode(e) }
	if !f.Files && !f.JSON {
		show = showText(cli.Stdout())
	}
	serving := false
	for e := range f.events(ctx, s) {
		if err := show(e); err != nil {
			return err
		}
		// Requests wait for the watches, so that the changes they make are reported.
		if f.Stream && !serving && e.Event != "change" {
			serving = true
			go func() { stop(s.Handle.serveStream(os.Stdin, out)) }()
		}
	}
	return failure(ctx)
}

// failure returns the error, if any, that ctx was cancelled with.
func failure(ctx context.Context) error {
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (f *Flags) events(ctx context.Context, s Service) iter.Seq[event] {
	return func(yield func(event) bool) {
		first, ready, failing := true, false, false
		for update := range watch.Updates(ctx, s.Scan, watch.Options{Debounce: f.Debounce, Poll: f.Poll}) {
			var events []event
			if !first || f.Initial {
				events = s.describe(update.Changes)
			}
			if update.Err != nil && !failing {
				log.Print(update.Err)
				events = append(events, event{Event: "unavailable"})
			} else if update.Err == nil && failing {
				events = append(events, event{Event: "available"})
			}
			if failing = update.Err != nil; !failing && !ready {
				ready, events = true, append(events, event{Event: "ready", Files: &update.Files})
			}
			for _, e := range events {
				if !yield(e) {
					return
				}
			}
			if f.Once && !first && len(update.Changes) > 0 {
				return
			}
			first = false
		}
	}
}

func (s Service) describe(changes []watch.Change) []event {
	events := make([]event, len(changes))
	for i, change := range changes {
		events[i] = event{Event: "change", Kind: change.Kind, Path: change.Path}
		if rel, err := filepath.Rel(s.Root, change.Path); err == nil {
			events[i].Path = rel
		}
		if s.Skill != nil {
			events[i].Skill = s.Skill(change.Path)
		}
	}
	return events
}

// showText prints changes for a person, or as two fields for a pipe. The state of the watch is a diagnostic.
func showText(out *cli.Output) func(event) error {
	colors := map[watch.Kind]cli.Color{watch.Created: cli.Green, watch.Modified: cli.Yellow, watch.Deleted: cli.Red}
	return func(e event) error {
		switch {
		case e.Event == "ready":
			log.Printf("watching %s", cli.Count(*e.Files, "file"))
		case e.Event != "change":
			log.Printf("watching is %s", e.Event)
		case out.Terminal:
			clock, kind := time.Now().Format(time.TimeOnly), fmt.Sprintf("%-8s", e.Kind)
			fmt.Fprintf(out, "%s  %s  %s\n", out.Paint(cli.Dim, clock), out.Paint(colors[e.Kind], kind), cli.Printable(e.Path))
		default:
			fmt.Fprintf(out, "%s\t%s\n", e.Kind, cli.Printable(e.Path))
		}
		return out.Flush()
	}
}
