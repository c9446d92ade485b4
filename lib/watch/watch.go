// Package watch reports which files of a set were created, modified or deleted.
//
// The caller's own scan defines the set, so what is watched cannot drift from what is listed. Kernel events
// only say when to scan again; the report is the difference between two scans. Lost events, moved folders
// and roots that come and go therefore need no cases of their own, and polling is the same loop on a timer.
package watch

import (
	"context"
	"iter"
	"log"
	"runtime"
	"slices"
	"strings"
	"time"

	"ockit/lib/resident"
)

const (
	// interval is how often to poll, and to check for what the kernel does not report.
	interval = time.Second
	// maxDebounces bounds the wait for quiet, so that a file that is always being written is still reported.
	maxDebounces = 5
	// retryKernel is how long to poll before asking again for the watches that the kernel refused.
	retryKernel = time.Minute
	// tidyAfter is the rest after which a scan's garbage goes back to the system. A watcher at rest allocates
	// too little to start a collection. It exceeds interval, so polling does not pay for it.
	tidyAfter = 2 * time.Second
)

// Scan finds the files to watch and tells s of them. It should go on past a folder that it cannot read,
// and return the error at the end.
type Scan func(s *Set) error

// Options tunes a watch.
type Options struct {
	// Debounce is how long the files must be quiet before a change is reported.
	Debounce time.Duration
	// Poll does without kernel events, which network file systems do not send.
	Poll bool
}

// Kind says what happened to a file.
type Kind string

// The kinds of change.
const (
	Created  Kind = "created"
	Modified Kind = "modified"
	Deleted  Kind = "deleted"
)

// Change is one file's fate. Path is as the scan spelled it.
type Change struct {
	Kind Kind
	Path string
}

// Update is the outcome of one scan.
type Update struct {
	Changes []Change  // in path order
	Files   int       // how many files there now are
	Newest  time.Time // when a file or listed folder last changed
	// Err is the scan's error. While there is one, files may be out of sight, so deletions are held back.
	Err error
}

// Updates watches until ctx ends. The first Update always comes, once the watches are in place, and has every
// file as Created. Later ones come when files change, and when the scan starts or stops failing.
func Updates(ctx context.Context, scan Scan, opts Options) iter.Seq[Update] {
	// On macOS, kqueue would hold a descriptor for each file.
	opts.Poll = opts.Poll || runtime.GOOS != "linux"
	return func(yield func(Update) bool) {
		var old *Set
		var refused time.Time
		for old == nil || ctx.Err() == nil {
			set := newSet(!opts.Poll && time.Since(refused) > retryKernel)
			set.err = scan(set)
			if set.refusal != nil {
				if refused.IsZero() {
					log.Printf("checking for changes every %v, as the kernel refused a watch: %v", interval, set.refusal)
				}
				refused = time.Now()
			}
			update := set.since(old)
			news := old == nil || len(update.Changes) > 0 || (old.err == nil) != (set.err == nil)
			if news && !yield(update) {
				set.stop()
				return
			}
			tidy := time.AfterFunc(tidyAfter, resident.Release)
			set.wait(ctx, opts.Debounce)
			tidy.Stop()
			// Nothing is lost before the next watches: the scan places each one before it looks.
			set.stop()
			old = set
		}
	}
}

// since compares s with the scan before it.
func (s *Set) since(old *Set) Update {
	if old == nil {
		old = &Set{}
	}
	var changes []Change
	for path, now := range s.files {
		if was, ok := old.files[path]; !ok {
			changes = append(changes, Change{Created, path})
		} else if was != now {
			changes = append(changes, Change{Modified, path})
		}
	}
	for path, was := range old.files {
		if _, ok := s.files[path]; ok {
			continue
		}
		if s.err != nil {
			s.files[path] = was
		} else {
			changes = append(changes, Change{Deleted, path})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return Update{changes, len(s.files), time.Unix(0, s.newest), s.err}
}
