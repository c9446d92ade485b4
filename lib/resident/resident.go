// Package resident keeps the resident memory of a program that runs for long close to what it still uses.
package resident

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// quietTime without work is when memory goes back to the system. The runtime alone would hold what one large
// transfer took for minutes.
const quietTime = 2 * time.Second

var timer = sync.OnceValue(func() *time.Timer {
	var first sync.Once
	return time.AfterFunc(quietTime, func() {
		runtime.GC() // pooled buffers outlive one collection
		debug.FreeOSMemory()
		first.Do(unmapCode)
	})
})

// Worked says that the start, or some work, has ended. Memory is released once no more has followed for a while.
func Worked() { timer().Reset(quietTime) }
