package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"time"
)

// Result is what a finished command left.
type Result struct {
	Exit       Exit
	StderrTail string
}

// Run runs cmd with an empty stdin and copies its output to stdout, which may be nil. If ctx ends first,
// or stdout fails, the child is terminated and that cause is the error. A bad exit code is not an error.
func Run(ctx context.Context, cmd Command, stdout io.Writer) (Result, error) {
	return Feed(ctx, cmd, nil, stdout)
}

// Feed is [Run] with input for the child, which need not read it.
func Feed(ctx context.Context, cmd Command, stdin []byte, stdout io.Writer) (Result, error) {
	if ctx.Err() != nil {
		return Result{Exit: unknownExit}, context.Cause(ctx)
	}
	p, err := Start(cmd)
	if err != nil {
		return Result{Exit: unknownExit}, err
	}
	defer p.Stdout.Close()
	go func() {
		_, _ = p.Stdin.Write(stdin) // it ends, at the latest, when the child's end closes the pipe
		p.Stdin.Close()
	}()
	if stdout == nil {
		stdout = io.Discard
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		if _, err := io.Copy(stdout, p.Stdout); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			fail(err)
		}
	}()
	select {
	case <-p.Done():
	case <-ctx.Done():
	}
	cleanup, err := p.Terminate()
	if err != nil || !cmd.Keeper {
		_ = p.Stdout.SetReadDeadline(time.Now().Add(drainLimit)) // a survivor may hold the pipe
	}
	<-copied
	if err == nil {
		err = context.Cause(ctx)
	}
	return Result{cleanup.Exit, p.StderrTail()}, err
}
