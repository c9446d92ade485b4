package gateway

import (
	"sync"
	"time"

	"ockit/lib/resident"
)

// calls counts the work that a drain waits for.
type calls struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // not nil once draining; closed when the last call ends
}

// begin reports whether a call may start. If so, end must follow.
func (c *calls) begin() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle == nil {
		c.running++
	}
	return c.idle == nil
}

func (c *calls) end() {
	resident.Worked()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running--; c.running == 0 && c.idle != nil {
		close(c.idle)
	}
}

func (c *calls) state() (running int, draining bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running, c.idle != nil
}

// drain refuses further calls, waits for the others, and returns how many outlasted patience.
func (c *calls) drain(patience time.Duration) int {
	c.mu.Lock()
	if c.idle = make(chan struct{}); c.running == 0 {
		close(c.idle)
	}
	c.mu.Unlock()
	select {
	case <-c.idle:
	case <-time.After(patience):
	}
	running, _ := c.state()
	return running
}
