package gateway

import (
	"log"
	"sync"

	"ockit/lib/wire"
)

// audience is the operators that are connected.
type audience struct {
	mu      sync.RWMutex
	clients map[*client]bool
}

// join runs greet and adds c in one step, so that c misses no event after its hello, and gets none before.
func (a *audience) join(c *client, greet func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	greet()
	if a.clients == nil {
		a.clients = map[*client]bool{}
	}
	a.clients[c] = true
}

func (a *audience) leave(c *client) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.clients, c)
}

// broadcast sends an event to every operator that has the scope which its feature gives it. It waits for none.
func (g *Gateway) broadcast(event string, payload any) {
	g.broadcastTo(func(*client) bool { return true }, event, payload)
}

// broadcastTo is broadcast to those that wanted picks. wanted must not block.
func (g *Gateway) broadcastTo(wanted func(*client) bool, event string, payload any) {
	notice, err := wire.NewNotice(event, payload)
	if err != nil {
		log.Printf("drop the event %s: %v", event, err)
		return
	}
	g.audience.mu.RLock()
	defer g.audience.mu.RUnlock()
	for c := range g.audience.clients {
		if c.scopes.Has(g.events[event]) && wanted(c) { // an event that no feature lists is for admins
			c.peer.Notify(notice)
		}
	}
}
