package mcp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/proc"
)

// DefaultMaxFrame is the usual limit on one message, its LF included.
const DefaultMaxFrame = 64 << 20

const (
	// exitPatience is how long a child that has closed a pipe gets to exit, so that its status can be reported.
	exitPatience = 3 * time.Second
	// flushLimit is how long a child gets to read its backlog when the connection is closed.
	flushLimit = time.Second
)

// BaseEnv returns the little of our environment that a server gets unasked: enough to find programs,
// a home and a locale, and no secrets.
func BaseEnv() (env []string) {
	for _, name := range []string{"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Child is a server that runs as our process and speaks on its stdin and stdout.
// It always has a keeper. Text on its stdout that is no message goes to Command.Stderr.
type Child struct {
	Command  proc.Command
	MaxFrame int // zero means DefaultMaxFrame
	// Strict retires the connection on any line that is not exactly one well-formed message.
	Strict bool

	integerIDs bool // in strict mode, a response's id must be a safe integer
}

// ExitError says that a server exited while it was needed.
type ExitError struct {
	Exit       proc.Exit
	StderrTail string
}

func (e *ExitError) Error() string { return "server " + e.describe() }

func (e *ExitError) describe() string {
	return strings.TrimSuffix(fmt.Sprintf("exited (%v): %s", e.Exit, e.StderrTail), ": ")
}

// errWrite retires a connection whose server lives on without its stdin.
var errWrite = errors.New("the server has closed its stdin")

// Dial starts the server.
func (c Child) Dial(r Receiver) (Conn, error) {
	conn, err := c.start(r)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (c Child) start(r Receiver) (*childConn, error) {
	c.Command.Keeper, c.MaxFrame = true, cmp.Or(c.MaxFrame, DefaultMaxFrame)
	p, err := proc.Start(c.Command)
	if err != nil {
		return nil, err
	}
	conn := &childConn{Child: c, process: p, receiver: r}
	conn.pipe = newOutbox(p.Stdin, c.MaxFrame, func() { conn.retireUnlessExiting(errWrite) })
	conn.out = jsonrpc.NewWriter(conn.pipe)
	go conn.run()
	return conn, nil
}

type childConn struct {
	Child
	process  *proc.Process
	receiver Receiver
	pipe     *outbox
	out      *jsonrpc.Writer
	retired  atomic.Pointer[error] // the first reason of ours to end the connection
}

func (c *childConn) Send(m *jsonrpc.Message) { _ = c.out.Write(m) } // the outbox reports a failure

// closeWrite lets the server see the end of its input while we go on reading.
func (c *childConn) closeWrite() { c.pipe.close() }

func (c *childConn) Close() error {
	c.retired.CompareAndSwap(nil, &ErrClosed)
	c.pipe.flush(flushLimit)
	_, err := c.process.Stop()
	return err
}

// failure reports, after Close, a server that failed by itself.
func (c *childConn) failure() error {
	if done, err := c.process.Stop(); err == nil && !done.Signalled && !done.Exit.Success() {
		return &ExitError{done.Exit, c.process.StderrTail()}
	}
	return nil
}

// retire ends the connection for a fault, without the polite wait.
func (c *childConn) retire(reason error) {
	c.retired.CompareAndSwap(nil, &reason)
	c.process.Stdout.Close()
	go c.process.Terminate() //nolint:errcheck // Close waits for the same stop, and reports it
}

func (c *childConn) retireUnlessExiting(reason error) {
	select {
	case <-c.process.Done():
	case <-time.After(exitPatience):
		c.retire(reason)
	}
}

func (c *childConn) run() {
	go func() {
		if _, err := c.process.Wait(); err != nil {
			c.retire(err) // a survivor may hold stdout open
		}
	}()
	if err := c.read(); err != nil {
		c.retire(err)
	} else {
		c.retireUnlessExiting(errors.New("the server has closed its stdout"))
	}
	c.process.Stdout.Close()
	if reason := c.retired.Load(); reason != nil {
		c.receiver.Closed(*reason)
		return
	}
	exit, _ := c.process.Wait()
	c.receiver.Closed(&ExitError{exit, c.process.StderrTail()})
}

// read delivers messages until the end of stdout, or a fault that nothing can follow.
func (c *childConn) read() error {
	in := jsonrpc.NewReader(c.process.Stdout, c.MaxFrame)
	for {
		m, err := in.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case c.Strict:
			err = strictFault(m, err, c.integerIDs)
		case err != nil:
			m, err = c.tolerate(in, err)
		}
		if err != nil {
			return err
		}
		if m != nil {
			c.receiver.Receive(m)
		}
	}
}

// tolerate makes the best of a bad line. It returns the message to deliver in its place, if any.
func (c *childConn) tolerate(in *jsonrpc.Reader, fault error) (m *jsonrpc.Message, err error) {
	var text []byte
	if bad, ok := errors.AsType[*jsonrpc.LineError](fault); ok {
		switch text, m = bad.Salvage(); {
		case m == nil:
			m = jsonrpc.Garbled(bad.Line, bad)
		case !m.IsResponse() && bytes.ContainsAny(text[len(text)-1:], ": "):
			text, m = bad.Line, nil // "received: {...}" is a log line that quotes a request, not a request
		}
	} else if errors.Is(fault, jsonl.ErrTooLong) {
		tooLarge := TooLarge("the server's message", c.MaxFrame)
		switch id, response := in.Refused(); {
		case response && id == nil:
			return nil, tooLarge // some call would wait for ever
		case response:
			m = jsonrpc.Failure(id, tooLarge)
		case id != nil:
			c.Send(jsonrpc.Failure(id, tooLarge))
		}
		text = []byte("dropped a line: " + tooLarge.Error())
	} else {
		return nil, fault
	}
	if c.Command.Stderr != nil && len(bytes.Trim(text, "\r\uFEFF")) > 0 {
		_, _ = c.Command.Stderr.Write(append(slices.Clip(text), '\n'))
	}
	return m, nil
}

// TooLarge is the error for a message over the frame limit.
func TooLarge(what string, limit int) error {
	return jsonrpc.Errorf(CodeUnavailable, "%s is larger than the frame limit of %d bytes", what, limit)
}
