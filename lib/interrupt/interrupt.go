// Package interrupt decides when SIGINT, SIGTERM and SIGHUP end the process: at once, unless some work
// holds them off. Nothing is installed before the first call, so a process that only reads pays nothing.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

var state struct {
	sync.Mutex
	holds  int
	caught syscall.Signal // zero until one arrives
}

var listen = sync.OnceValue(func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	go func() {
		for sig := range signals {
			state.Lock()
			insisted := sig == syscall.SIGINT && state.caught == syscall.SIGINT
			state.caught, _ = sig.(syscall.Signal)
			if state.holds == 0 || insisted {
				die()
			}
			state.Unlock()
			cancel()
		}
	}()
	return ctx
})

// Hold keeps the process alive until release is called, and returns a context that a signal cancels.
// Once the last hold is released, the process dies by that signal. A second Ctrl-C does not wait.
// A server holds for good, and exits by itself when it has drained.
func Hold() (ctx context.Context, release func()) {
	ctx = listen()
	state.Lock()
	defer state.Unlock()
	state.holds++
	return ctx, func() {
		state.Lock()
		defer state.Unlock()
		if state.holds--; state.holds == 0 && state.caught != 0 {
			die()
		}
	}
}

// die raises the caught signal again, so that the parent sees the real cause. The caller has the lock,
// which keeps new work from starting.
func die() {
	signal.Reset(state.caught)
	if os.Getpid() != 1 && syscall.Kill(os.Getpid(), state.caught) == nil {
		select {} // the signal is on its way
	}
	os.Exit(128 + int(state.caught)) // the first process of a container cannot be signalled to death
}
