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

var timer = sync.OnceValue(func() *time.Timer { return time.AfterFunc(quietTime, Release) })

// Worked says that the start, or some work, has ended. Release follows once there has been no more for a while.
func Worked() { timer().Reset(quietTime) }

// Release returns free memory to the system.
func Release() {
	runtime.GC() // pooled buffers outlive one collection
	debug.FreeOSMemory()
}
