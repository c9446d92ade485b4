package codemode

import (
	"time"

	"ockit/lib/quickjs"
)

// Limits is OpenClaw's setting tools.codeMode. A limit that is not positive has its default.
type Limits struct {
	// TimeoutMs is the wall time of one step. OpenClaw sends what is left of its budget, with a fraction.
	TimeoutMs           float64 `json:"timeoutMs"`
	MemoryLimitBytes    int     `json:"memoryLimitBytes"`
	MaxOutputBytes      int     `json:"maxOutputBytes"`
	MaxSnapshotBytes    int     `json:"maxSnapshotBytes"`
	MaxPendingToolCalls int     `json:"maxPendingToolCalls"`
	SnapshotTTLSeconds  int     `json:"snapshotTtlSeconds"`
	SearchDefaultLimit  int     `json:"searchDefaultLimit"`
	MaxSearchLimit      int     `json:"maxSearchLimit"`
}

// The ranges of the limits that a command line can set.
const (
	MinBytes    = 1 << 10 // of output, and of a snapshot
	MinMemory   = 1 << 20
	MaxMemory   = 1 << 30
	MaxSnapshot = 256 << 20
	MaxTimeout  = 24 * time.Hour
)

// MaxParked is how many cells may wait for their host at once. Each is a process.
const MaxParked = 64

// MaxSource is the size of the longest cell.
const MaxSource = 4 << 20

var errSourceTooLong = Invalid("the source is longer than 4 MiB.")

// Resolved returns l with its defaults filled in and each limit moved into its range.
func (l Limits) Resolved() Limits {
	l.TimeoutMs = within(l.TimeoutMs, 10_000, 0, float64(MaxTimeout.Milliseconds()))
	l.MemoryLimitBytes = within(l.MemoryLimitBytes, 64<<20, MinMemory, MaxMemory)
	l.MaxOutputBytes = within(l.MaxOutputBytes, 64<<10, MinBytes, MaxMemory)
	l.MaxSnapshotBytes = within(l.MaxSnapshotBytes, 10<<20, MinBytes, MaxSnapshot)
	l.MaxPendingToolCalls = within(l.MaxPendingToolCalls, 16, 1, 128)
	l.SnapshotTTLSeconds = within(l.SnapshotTTLSeconds, 900, 1, 86_400)
	l.MaxSearchLimit = within(l.MaxSearchLimit, 50, 1, 50)
	l.SearchDefaultLimit = within(l.SearchDefaultLimit, 8, 1, l.MaxSearchLimit)
	return l
}

// Configured is Resolved with the narrower ranges that OpenClaw allows in a configuration.
func (l Limits) Configured() Limits {
	l = l.Resolved()
	l.TimeoutMs = min(max(l.TimeoutMs, 100), 60_000)
	l.MaxOutputBytes = min(l.MaxOutputBytes, 10<<20)
	return l
}

func within[T int | float64](value, fallback, low, high T) T {
	if value <= 0 {
		value = fallback
	}
	return min(max(value, low), high)
}

// Timeout returns TimeoutMs as a duration.
func (l Limits) Timeout() time.Duration {
	return time.Duration(l.TimeoutMs * float64(time.Millisecond))
}

// TTL returns how long a parked cell is kept.
func (l Limits) TTL() time.Duration { return time.Duration(l.SnapshotTTLSeconds) * time.Second }

// DataBytes returns the allowance for a cell's undelivered replies, and that for saved results.
func (l Limits) DataBytes() int { return min(l.MemoryLimitBytes, l.MaxSnapshotBytes) }

// HeapBytes returns the engine's memory limit. Its values are twice as wide as those of OpenClaw's
// engine, and half as much memory again lets the same cells fit.
func (l Limits) HeapBytes() int { return l.MemoryLimitBytes * 3 / 2 }

// processBytes returns the memory cap of a child: the heap, copies of a message that fills it, and the Go runtime.
func (l Limits) processBytes() int {
	return quickjs.AddressSpace(l.HeapBytes()) + 4*l.HeapBytes() + 256<<20
}

// messageBytes returns the size of the longest message to or from a child. Escapes can double a text.
func (l Limits) messageBytes() int { return 2*l.MemoryLimitBytes + 16<<20 }
