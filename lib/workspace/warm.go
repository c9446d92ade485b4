package workspace

import (
	"slices"
	"sync"
	"time"
)

const (
	// linger is how long an idle worker waits for another request. Warmth pays while a Gateway indexes,
	// with three requests a note; a lone request can afford the few milliseconds of a start.
	linger = 2 * time.Second
	// bulky is the traffic of one request after which a worker is not kept, since its heap has grown.
	bulky = 1 << 20
)

// warmPool keeps idle memory workers, which answer in a fraction of the time that a start takes.
type warmPool struct {
	mu     sync.Mutex
	idle   []*idler // the most recently used is last, so those that a burst added run out
	idlers sync.WaitGroup
}

type idler struct {
	worker *worker
	wake   chan struct{} // closed by whoever takes it off the list
}

// take returns an idle worker, or nil.
func (p *warmPool) take() *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	close(last.wake)
	return last.worker
}

// put keeps w until it is taken, has lingered long enough, or dies.
func (p *warmPool) put(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := &idler{w, make(chan struct{})}
	p.idle = append(p.idle, i)
	p.idlers.Go(func() {
		select {
		case <-i.wake:
			return
		case <-time.After(linger):
		case <-w.process.Done():
		}
		if p.remove(i) {
			w.stop()
		}
	})
}

func (p *warmPool) remove(i *idler) (found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.Index(p.idle, i)
	if at >= 0 {
		p.idle = slices.Delete(p.idle, at, at+1)
	}
	return at >= 0
}

func (p *warmPool) close() {
	for w := p.take(); w != nil; w = p.take() {
		w.stop()
	}
	p.idlers.Wait()
}
