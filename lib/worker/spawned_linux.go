package worker

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

// spawned returns a moment just before the caller started this process. It asks the kernel, because a busy
// machine may take any time to reach our code.
func spawned() time.Time {
	const startField = 19 // of those after the name, which may hold spaces
	stat, _ := os.ReadFile("/proc/self/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	now := time.Now()
	var uptime unix.Timespec
	if len(fields) <= startField || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return beforeInit
	}
	ticks, _ := strconv.ParseInt(string(fields[startField]), 10, 64)
	age := time.Duration(uptime.Nano()) - time.Duration(ticks)*tick
	return now.Add(-age - tick) // the clock that stamps files may be a tick behind
}
