package mcp

import (
	"os"
	"sync"
	"syscall"
	"time"
)

// outbox writes to a child's stdin without making the sender wait for the child, which may be stuck, or
// itself waiting for us to read. What the pipe takes at once goes straight in, and a goroutine sends the rest.
// Only a backlog over the limit blocks.
type outbox struct {
	pipe   *os.File
	raw    syscall.RawConn
	limit  int
	broken func() // runs on a goroutine of its own when a write first fails

	mu      sync.Mutex
	changed sync.Cond
	queue   []byte
	busy    chan struct{} // closed when the goroutine ends; nil while there is none
	closing bool
	err     error
}

func newOutbox(pipe *os.File, limit int, broken func()) *outbox {
	o := &outbox{pipe: pipe, limit: limit, broken: broken}
	o.raw, o.err = pipe.SyscallConn()
	o.changed.L = &o.mu
	return o
}

func (o *outbox) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > o.limit && o.err == nil {
		o.changed.Wait()
	}
	if o.closing {
		return len(data), nil
	}
	rest := data
	if o.busy == nil && o.err == nil {
		rest = rest[o.try(rest):]
	}
	if len(rest) > 0 && o.err == nil {
		if o.queue = append(o.queue, rest...); o.busy == nil {
			o.busy = make(chan struct{})
			go o.drain()
		}
	}
	return len(data), o.err
}

// try writes what fits in the pipe now. Any lasting error is left for drain to meet.
func (o *outbox) try(data []byte) (n int) {
	_ = o.raw.Write(func(fd uintptr) bool {
		n, _ = syscall.Write(int(fd), data)
		return true
	})
	return max(n, 0)
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 && o.err == nil {
		data := o.queue
		o.queue = nil
		o.changed.Broadcast()
		o.mu.Unlock()
		_, err := o.pipe.Write(data)
		o.mu.Lock()
		if o.err = err; err != nil && !o.closing {
			go o.broken()
		}
	}
	if o.closing {
		o.pipe.Close()
	}
	close(o.busy)
	o.queue, o.busy = nil, nil
	o.changed.Broadcast()
}

// close closes the pipe once the backlog is written. Later writes are dropped.
func (o *outbox) close() (busy <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closing = true; o.busy == nil {
		o.pipe.Close()
	}
	return o.busy
}

// flush is close, with a wait of at most limit.
func (o *outbox) flush(limit time.Duration) {
	if busy := o.close(); busy != nil {
		select {
		case <-busy:
		case <-time.After(limit):
		}
	}
}
