package auth

import (
	"crypto/sha256"
	"maps"
	"net/netip"
	"sync"
	"time"
)

// maxSources bounds the addresses whose failures are counted apart. Further ones share one count.
const maxSources = 4096

// RateLimit is the key "gateway.auth.rateLimit".
type RateLimit struct {
	MaxAttempts    int   `json:"maxAttempts"`
	WindowMs       int64 `json:"windowMs"`
	LockoutMs      int64 `json:"lockoutMs"`
	ExemptLoopback bool  `json:"exemptLoopback"`
}

// Limiter slows the guessing of a secret. The zero Limiter is ready, and safe for concurrent use.
//
// After too many failures, an address is told to wait. Only after as many different wrong secrets does that
// hold for the right one too: a client that repeats a stale token learns nothing, and locks nobody out.
type Limiter struct {
	mu      sync.Mutex
	sources map[netip.Prefix]*failures
}

type failures struct {
	count   int
	guesses map[[sha256.Size]byte]bool
	until   time.Time // when they are forgotten
}

// Check reports whether given is the secret and may be used. If not, wait is zero for a plain failure.
func (l *Limiter) Check(limit RateLimit, from netip.Addr, given, secret string) (ok bool, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	source := l.sourceOf(from, now)
	f := l.sources[source]
	if f == nil || !now.Before(f.until) {
		f = &failures{until: now.Add(time.Duration(limit.WindowMs) * time.Millisecond)}
	}
	if len(f.guesses) >= limit.MaxAttempts {
		return false, f.until.Sub(now)
	}
	if Matches(given, secret) {
		return true, 0
	}
	if f.guesses == nil {
		f.guesses, l.sources[source] = map[[sha256.Size]byte]bool{}, f
	}
	f.count++
	if f.guesses[sha256.Sum256([]byte(given))] = true; len(f.guesses) == limit.MaxAttempts {
		f.until = now.Add(time.Duration(limit.LockoutMs) * time.Millisecond)
	}
	if f.count > limit.MaxAttempts {
		return false, f.until.Sub(now)
	}
	return false, 0
}

// sourceOf returns the key under which the failures of an address count. One machine commands a whole /64.
func (l *Limiter) sourceOf(from netip.Addr, now time.Time) netip.Prefix {
	if from = from.Unmap(); from.IsLoopback() {
		from = netip.IPv6Loopback()
	}
	source, _ := from.Prefix(min(from.BitLen(), 64)) // the length fits
	if l.sources == nil {
		l.sources = map[netip.Prefix]*failures{}
	}
	if l.sources[source] == nil && len(l.sources) >= maxSources {
		maps.DeleteFunc(l.sources, func(_ netip.Prefix, f *failures) bool { return !now.Before(f.until) })
		if len(l.sources) >= maxSources {
			return netip.Prefix{}
		}
	}
	return source
}
