package hooks

import (
	"context"
	"log"
	"sync"
)

// maxPosted is how many events one handler may have unanswered. It bounds what a stuck plugin costs the others.
const maxPosted = 1024

// posts is the handlers that run in the background.
type posts struct {
	mu      sync.Mutex
	closed  bool
	ended   context.Context // made on first use
	end     context.CancelFunc
	running sync.WaitGroup
}

func (p *posts) start(ctx context.Context, h *handler, run func(context.Context)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || h.posted.Load() >= maxPosted {
		return
	}
	if h.posted.Add(1) == maxPosted {
		log.Printf("%s handler of plugin %s has %d events unanswered: it gets no more until it answers", h.Hook, h.plugin, maxPosted)
	}
	if p.ended == nil {
		p.ended, p.end = context.WithCancel(context.Background())
	}
	p.running.Go(func() {
		defer h.posted.Add(-1)
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(p.ended, cancel)()
		run(ctx)
	})
}

// Close waits for what was posted, and cancels it when ctx ends. Later posts are dropped.
func (r *Runner) Close(ctx context.Context) {
	p := &r.posts
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	if p.end != nil {
		defer context.AfterFunc(ctx, p.end)()
		p.running.Wait()
	}
}
