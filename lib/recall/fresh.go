package recall

import (
	"context"
	"log"
	"sync"
	"time"

	"ockit/lib/store"
	"ockit/lib/workspace/notes"
)

// These apply only with Options.Watch.
const (
	// watchPatience is how long an update waits for a new watch, which saves checking every note twice.
	watchPatience = 500 * time.Millisecond
	// rewatchAfter is the least time between the starts of two watches.
	rewatchAfter = 5 * time.Second
	// patience is for how long after it was asked for an update holds up searches, if there is a previous index.
	// The same goes for embedding.
	patience = 3 * time.Second
)

// update is one pass over the notes that may have changed. What asks for one while another runs shares the next.
type update struct {
	all     bool // any note may have changed
	rebuild bool // unchanged notes are indexed again too
	paths   map[string]bool
	asked   time.Time

	done       chan struct{} // closed once the keyword index is up to date, and the fields below are set
	err        error
	incomplete bool // a note kept changing, and is indexed as it was before
}

// freshness schedules the updates.
type freshness struct {
	mu      sync.Mutex
	next    *update // not started yet
	current *update
	working bool // a goroutine is running the updates
	built   bool // the last one succeeded
	unsure  bool // one has failed, or the index was lost, since the last one began

	watchedAt time.Time
	watching  chan struct{} // nil without a watch, and closed once it has said something
	covered   bool          // the watch reports every change
}

// Changed says that these notes were just written, so that the next search sees them without waiting for the watch.
func (x *Index) Changed(paths ...string) {
	x.fresh.mu.Lock()
	defer x.fresh.mu.Unlock()
	if x.fresh.watchedAt.IsZero() {
		return // the next search checks every note anyway
	}
	u := x.schedule()
	for _, path := range paths {
		u.paths[x.opts.Notes.Rel(path)] = true
	}
}

// Rebuild indexes every note again, changed or not. Searches go on meanwhile, and cached vectors are kept.
func (x *Index) Rebuild(ctx context.Context) error {
	if x.opts.Settings.Disabled {
		return ErrDisabled
	}
	x.fresh.mu.Lock()
	u := x.schedule()
	u.all, u.rebuild = true, true
	x.fresh.mu.Unlock()
	if _, err := x.wait(ctx, u.done, nil); err != nil || store.Damaged(u.err) {
		return err // a damaged index is gone, and the next search builds it
	}
	return u.err
}

// refresh waits until the index reflects the notes, or reports it stale if that takes too long.
func (x *Index) refresh(ctx context.Context) (stale bool, err error) {
	x.dropIfDeleted()
	u, built := x.needed()
	if u == nil {
		return false, nil
	}
	var giveUp <-chan time.Time
	if built {
		giveUp = x.impatient(u.asked)
	}
	if done, err := x.wait(ctx, u.done, giveUp); !done {
		return true, err
	}
	return u.incomplete, u.err
}

// impatient returns when a search stops waiting for work that was asked for at the given time.
func (x *Index) impatient(asked time.Time) <-chan time.Time {
	if !x.opts.Watch {
		return nil
	}
	return time.After(patience - time.Since(asked))
}

// wait reports whether done was closed before giveUp, which may be nil.
func (x *Index) wait(ctx context.Context, done <-chan struct{}, giveUp <-chan time.Time) (bool, error) {
	select {
	case <-done:
	case <-giveUp:
	case <-ctx.Done():
		return false, context.Cause(ctx)
	case <-x.ctx.Done():
		return false, ErrClosed
	}
	return closed(done), nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// needed returns the update that a search must wait for, if any, and whether there is a previous index.
func (x *Index) needed() (u *update, built bool) {
	f := &x.fresh
	f.mu.Lock()
	defer f.mu.Unlock()
	if x.opts.Watch && f.watching == nil && time.Since(f.watchedAt) > rewatchAfter {
		f.watching, f.watchedAt = make(chan struct{}), time.Now()
		x.spawn(x.watch)
	}
	if !f.covered || f.unsure {
		x.schedule().all = true
	}
	if f.next != nil {
		return f.next, f.built
	}
	return f.current, f.built
}

// schedule returns the next update, and sees that it will run. The caller holds fresh.mu.
func (x *Index) schedule() *update {
	f := &x.fresh
	if f.next == nil {
		f.next = &update{paths: map[string]bool{}, asked: time.Now(), done: make(chan struct{})}
	}
	if !f.working {
		f.working = true
		watching := f.watching
		x.spawn(func() { x.work(watching) })
	}
	return f.next
}

// work runs updates until none is left.
func (x *Index) work(watching <-chan struct{}) {
	if watching != nil {
		_, _ = x.wait(x.ctx, watching, time.After(watchPatience))
	}
	for u := x.fresh.take(); u != nil; u = x.fresh.take() {
		u.err = x.withDB(func(db *store.DB) error { return x.sync(x.ctx, db, u) })
		x.fresh.record(u.err == nil)
		if u.err == nil {
			x.embedding(true)
		}
		close(u.done)
	}
}

// take starts the next update. If there is none, the work is over.
func (f *freshness) take() *update {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current, f.next = f.next, nil
	if f.working = f.current != nil; f.working && f.unsure {
		f.current.all, f.unsure = true, false
	}
	return f.current
}

// record says whether the index is good. If not, the next search waits for a check of every note.
func (f *freshness) record(good bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.built, f.unsure = good, f.unsure || !good
}

// watch follows the notes until the watch fails. A later search starts another.
func (x *Index) watch() {
	f := &x.fresh
	err := x.opts.Notes.Watch(x.ctx, x.notice)
	if x.ctx.Err() == nil {
		log.Printf("the watch of %s ended: %v", x.opts.Notes.Dir, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watching, f.covered = nil, false
}

func (x *Index) notice(e notes.Event) {
	f := &x.fresh
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case e.Kind == notes.Unavailable:
		f.covered = false
	case e.Kind != notes.Change:
		f.covered, x.schedule().all = true, true
	case e.Path == "":
		x.schedule().all = true
	default:
		x.schedule().paths[e.Path] = true
	}
	if !closed(f.watching) {
		close(f.watching)
	}
}
