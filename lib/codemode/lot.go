package codemode

import (
	"sync"
	"time"
)

// A Lot holds waiting cells by name, each until it is taken or expires. The zero Lot is empty.
// It is safe for concurrent use.
type Lot[T interface{ Dispose() error }] struct {
	mu    sync.Mutex
	slots map[string]*slot[T]
}

type slot[T any] struct {
	cell   T
	expiry *time.Timer
}

// Put stores cell, and disposes of it unless it is taken within ttl.
func (l *Lot[T]) Put(name string, cell T, ttl time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slots == nil {
		l.slots = map[string]*slot[T]{}
	}
	s := &slot[T]{cell: cell}
	s.expiry = time.AfterFunc(ttl, func() {
		if l.remove(name, s) {
			_ = cell.Dispose() // nobody is left to tell
		}
	})
	l.slots[name] = s
}

// Take removes a cell and returns it.
func (l *Lot[T]) Take(name string) (cell T, ok bool) {
	l.mu.Lock()
	s := l.slots[name]
	l.mu.Unlock()
	if s == nil || !l.remove(name, s) {
		return cell, false
	}
	s.expiry.Stop()
	return s.cell, true
}

// remove reports whether s still had that name.
func (l *Lot[T]) remove(name string, s *slot[T]) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slots[name] != s {
		return false
	}
	delete(l.slots, name)
	return true
}
