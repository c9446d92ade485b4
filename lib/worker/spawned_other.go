//go:build !linux

package worker

import "time"

func spawned() time.Time { return beforeInit }
