// Package proc owns child processes: it starts them with an exact environment, stops them within a
// hard deadline, and says whether they are really gone. It signals nothing that it did not start.
//
// [Start] gives a child to talk to, and [Run] runs one to its end. Set [Command.Keeper] for any program
// that is not ours.
package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// DefaultGrace is how long each polite step of [Process.Stop] waits.
	DefaultGrace = 2 * time.Second
	// killLimit is how long a process may outlive SIGKILL before its cleanup counts as unconfirmed.
	killLimit = 5 * time.Second
	// drainLimit bounds the wait for stderr after the exit, since a stranger may hold the pipe.
	drainLimit = time.Second
)

// ErrUnconfirmed is wrapped by the error for a process, or a descendant, that may still be running.
var ErrUnconfirmed = errors.New("cleanup could not be confirmed")

// Command describes a child.
type Command struct {
	// Argv is the program and its arguments. A bare name is looked up in the PATH of Env,
	// or in ours if Env has none.
	Argv []string
	// Env is the whole environment, as NAME=value; of two with one name the last counts.
	// Nothing is inherited, so nil means empty.
	Env []string
	Dir string
	// Stderr, if set, gets a copy of the child's stderr.
	Stderr io.Writer
	// Grace replaces DefaultGrace.
	Grace time.Duration
	// Keeper puts a small process between us and the child. It ends every descendant when the child exits
	// or we die, even by SIGKILL; on macOS, every one that stayed in the process group. The child has no
	// terminal. Without a keeper only the child itself is ever signalled.
	Keeper bool
}

// Exit is how a process ended.
type Exit struct {
	Code   int            // -1 after a signal, or if unknown
	Signal syscall.Signal // zero unless one ended it
}

// Success reports an exit with code 0.
func (e Exit) Success() bool { return e.Code == 0 }

// String returns the signal's name, such as "SIGKILL", or else the code, or "unknown".
func (e Exit) String() string {
	switch {
	case e.Signal != 0:
		return cmp.Or(unix.SignalName(e.Signal), e.Signal.String())
	case e.Code < 0:
		return "unknown"
	}
	return fmt.Sprint(e.Code)
}

var unknownExit = Exit{Code: -1}

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{-1, status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// child is a started process, with or without a keeper.
type child interface {
	signal(syscall.Signal) error
	wait() (Exit, error)
}

// Process is a running child. Its methods are safe for concurrent use.
type Process struct {
	Pid int
	// Stdin is closed for you when the process is stopped or ends.
	Stdin *os.File
	// Stdout is yours to close, because output may be waiting in it after the exit.
	Stdout *os.File

	child child
	grace time.Duration
	tail  tail
	done  chan struct{}
	exit  Exit  // set before done is closed
	lost  error // likewise: why the cleanup is unconfirmed

	stopping sync.Once
	cleanup  Cleanup
	stopErr  error
}

// Start starts a child in a process group of its own, with pipes on all three streams.
func Start(cmd Command) (*Process, error) {
	if len(cmd.Argv) == 0 {
		return nil, errors.New("no command to start")
	}
	p, err := start(cmd)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Argv[0], err)
	}
	return p, nil
}

func start(cmd Command) (*Process, error) {
	launch, err := cmd.resolve()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := pipes()
	if err != nil {
		return nil, err
	}
	defer closeAll(theirs)
	p := &Process{Stdin: ours[0], Stdout: ours[1], grace: cmp.Or(cmd.Grace, DefaultGrace), done: make(chan struct{})}
	if cmd.Keeper {
		p.child, p.Pid, err = startKept(launch, theirs)
	} else {
		p.child, p.Pid, err = startDirect(launch, theirs)
	}
	if err != nil {
		closeAll(ours)
		return nil, err
	}
	p.tail.copy = cmd.Stderr
	running.Store(p, Child{p.Pid, cmd.Argv, time.Now()})
	go p.supervise(ours[2])
	return p, nil
}

// pipes makes stdin, stdout and stderr, in that order.
func pipes() (ours, theirs []*os.File, err error) {
	for fd := range 3 {
		r, w, err := os.Pipe()
		if err != nil {
			closeAll(append(ours, theirs...))
			return nil, nil, err
		}
		if fd == 0 {
			r, w = w, r
		}
		ours, theirs = append(ours, r), append(theirs, w)
	}
	return ours, theirs, nil
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

func (p *Process) supervise(stderr *os.File) {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		p.tail.drain(stderr)
	}()
	p.exit, p.lost = p.child.wait()
	running.Delete(p)
	p.Stdin.Close()
	closedWithin(drained, drainLimit)
	stderr.Close()
	close(p.done)
}

func closedWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}

// Done is closed once the child has exited, its keeper has finished and its stderr has been read.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done. The error, if any, wraps ErrUnconfirmed; a bad exit code is not an error.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	return p.exit, p.lost
}

// StderrTail returns the last TailBytes of stderr, without surrounding white space.
func (p *Process) StderrTail() string { return p.tail.String() }

// Cleanup records how a stop went.
type Cleanup struct {
	Exit     Exit
	Duration time.Duration
	// Signalled says that closing stdin was not enough.
	Signalled bool
	// Forced says that SIGKILL was needed, and ForcedAfter how long into the stop.
	Forced      bool
	ForcedAfter time.Duration
	// SignalErr is a failure to deliver a signal. The process may have ended all the same.
	SignalErr error
}

// Stop closes stdin, then sends SIGTERM, then SIGKILL, with the grace between the steps. It returns
// within two graces and five seconds; the error, if any, wraps ErrUnconfirmed. Of the calls to Stop,
// Terminate and Kill the first does the work, and all return its outcome.
func (p *Process) Stop() (Cleanup, error) { return p.stop(p.grace, p.grace) }

// Terminate is Stop with SIGTERM sent at once.
func (p *Process) Terminate() (Cleanup, error) { return p.stop(0, p.grace) }

// Kill is Stop with SIGKILL sent at once, even if a gentler stop is under way.
func (p *Process) Kill() (Cleanup, error) {
	_ = p.child.signal(syscall.SIGKILL) // stop tries again, and records a failure
	return p.stop(0, 0)
}

func (p *Process) stop(beforeTerm, beforeKill time.Duration) (Cleanup, error) {
	p.stopping.Do(func() {
		began, c := time.Now(), &p.cleanup
		defer func() { c.Duration = time.Since(began) }()
		p.Stdin.Close()
		if !closedWithin(p.done, beforeTerm) {
			c.Signalled, c.SignalErr = true, p.child.signal(syscall.SIGTERM)
		}
		if beforeKill == 0 || !closedWithin(p.done, beforeKill) {
			c.Forced, c.ForcedAfter = true, time.Since(began)
			c.SignalErr = cmp.Or(p.child.signal(syscall.SIGKILL), c.SignalErr)
		}
		if closedWithin(p.done, killLimit) {
			c.Exit, p.stopErr = p.exit, p.lost
		} else {
			c.Exit, p.stopErr = unknownExit, fmt.Errorf("%w: process %d or a descendant outlived SIGKILL", ErrUnconfirmed, p.Pid)
		}
	})
	return p.cleanup, p.stopErr
}
