package worker

import (
	"context"
	"errors"
	"io"
	"log"
	"time"

	"ockit/lib/jsonl"
	"ockit/lib/watch"
)

// beforeInit is when this process was spawned, where the system does not say. The margin covers a usual start
// and the coarse clock that stamps files.
var beforeInit = time.Now().Add(-20 * time.Millisecond)

// WireWatch is the watch that OpenClaw subscribes to. Unless asked for more, it writes only "change" and
// "unavailable", because a 2026.9.6 Gateway ends the subscription on any other line.
type WireWatch struct {
	Scan     watch.Scan
	Debounce time.Duration
	// Announce writes a "change" as soon as the watches are in place. Otherwise one comes then only if
	// files changed while the process started, for a caller that cannot tell when watching began.
	Announce bool
	// Available writes "available" once the watches are in place, and again when an outage is over and what
	// changed meanwhile has been reported.
	Available bool
	// Paths writes an event that names the file for each change, in place of one "change" for them all.
	Paths bool
}

// Serve watches until in ends. The caller has read the request from it, and any further line is an error.
func (w WireWatch) Serve(in *jsonl.Reader, out io.Writer) error {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	go func() { stop(awaitEnd(in)) }()
	lines := jsonl.NewWriter(out)
	first, failing := true, false
	for update := range watch.Updates(ctx, w.Scan, watch.Options{Debounce: w.Debounce}) {
		if update.Err != nil && !failing {
			log.Print(update.Err)
			if err := lines.Encode("unavailable"); err != nil {
				return err
			}
		}
		if !first || w.Announce || !w.Available && update.Newest.After(spawned()) && w.settle(ctx) {
			if err := w.report(lines, update.Changes); err != nil {
				return err
			}
		}
		if w.Available && update.Err == nil && (first || failing) {
			if err := lines.Encode("available"); err != nil {
				return err
			}
		}
		first, failing = false, update.Err != nil
	}
	return failure(ctx)
}

func (w WireWatch) report(lines *jsonl.Writer, changes []watch.Change) error {
	if !w.Paths {
		return lines.Encode("change")
	}
	for _, change := range changes {
		if err := lines.Encode(event{Event: "change", Kind: change.Kind, Path: change.Path}); err != nil {
			return err
		}
	}
	return nil
}

// settle waits out the debounce, and reports whether the caller is still there. It waits long enough to
// notice one that closed stdin at once.
func (w WireWatch) settle(ctx context.Context) bool {
	select {
	case <-time.After(max(w.Debounce, 250*time.Millisecond)):
		return true
	case <-ctx.Done():
		return false
	}
}

func awaitEnd(in *jsonl.Reader) error {
	_, err := in.Next()
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return errors.New("a watch takes one request, and a second line came")
	}
	return err
}
