package hooks

import (
	"cmp"
	"context"
	"log"
	"sync"
	"time"
)

const (
	// maxPosted is how many events one handler may have unanswered. It bounds what a stuck plugin costs the others.
	maxPosted = 1024
	// After Close a handler has its own time limit but at most maxGrace, or shortGrace if it has none.
	shortGrace, maxGrace = 5 * time.Second, 30 * time.Second
)

// posts is the handlers that run in the background.
type posts struct {
	mu      sync.Mutex
	closing context.Context // made on first use
	close   context.CancelFunc
	running sync.WaitGroup
}

// lock makes the zero value ready.
func (p *posts) lock() {
	p.mu.Lock()
	if p.closing == nil {
		p.closing, p.close = context.WithCancel(context.Background())
	}
}

// background runs something of h's with the values of ctx, and without its end.
func (r *Runner) background(ctx context.Context, h *handler, run func(context.Context)) {
	p := &r.posts
	p.lock()
	defer p.mu.Unlock()
	if p.closing.Err() != nil || h.posted.Load() >= maxPosted {
		return
	}
	if h.posted.Add(1) == maxPosted {
		log.Printf("%s handler of plugin %s has %d events unanswered: it gets no more until it answers", h.Hook, h.plugin, maxPosted)
	}
	p.running.Go(func() {
		defer h.posted.Add(-1)
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(p.closing, func() { time.AfterFunc(min(cmp.Or(r.timeout(h), shortGrace), maxGrace), cancel) })()
		run(ctx)
	})
}

// Close waits for what was posted, so that a plugin that saves a conversation at its end is not cut off.
// Later posts are dropped. Run and Notify still work.
func (r *Runner) Close() {
	p := &r.posts
	p.lock()
	p.close()
	p.mu.Unlock()
	p.running.Wait()
}
