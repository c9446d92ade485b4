package interrupt

import (
	"context"
	"time"
)

// Sleep waits for d, or until ctx ends. It reports whether the whole time has passed.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
