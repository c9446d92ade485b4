package proc

import (
	"slices"
	"sync"
	"time"
)

// Child describes a running process that Start has started.
type Child struct {
	Pid     int
	Argv    []string
	Started time.Time
}

// running has a Child for each *Process that is not yet done.
var running sync.Map

// Children returns this program's children, the oldest first.
func Children() (list []Child) {
	for _, child := range running.Range {
		list = append(list, child.(Child))
	}
	slices.SortFunc(list, func(a, b Child) int { return a.Started.Compare(b.Started) })
	return list
}
