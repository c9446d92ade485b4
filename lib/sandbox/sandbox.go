// Package sandbox runs a part of this program in a child process that can compute and talk to its
// parent, and nothing else. The two exchange JSON lines.
//
// On Linux the child has a memory cap, a seccomp allow-list, and Landlock where the kernel has it.
// On macOS it runs under sandbox-exec.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/proc"
)

// Level names the isolation that a child has.
type Level string

// The levels.
const (
	SeccompLandlock Level = "seccomp+landlock"
	Seccomp         Level = "seccomp"
	SandboxExec     Level = "sandbox-exec"
	None            Level = "none" // a process of its own, with the user's rights
)

// ErrUnavailable is wrapped by the error for a child that could not be confined.
var ErrUnavailable = errors.New("the sandbox cannot be applied")

// Options describes a child.
type Options struct {
	// Memory is how many bytes of data the child may map. Only Linux enforces it.
	Memory int
	// MaxMessage is the size of the longest message, in either direction.
	MaxMessage int
	// Unconfined leaves out the sandbox, for systems that lack it.
	Unconfined bool
}

// hello is the child's first message.
type hello struct {
	Level Level  `json:"level"`
	Error string `json:"error,omitzero"`
}

// A Conn is one end of the connection between a parent and its child.
type Conn struct {
	in  *jsonl.Reader
	out *jsonl.Writer
}

func newConn(r, w *os.File, limit int) Conn {
	return Conn{jsonl.NewReader(Stream(r), limit), jsonl.NewWriter(Stream(w))}
}

// Send writes one message.
func (c Conn) Send(v any) error { return c.out.Encode(v) }

// Receive reads one message into v.
func (c Conn) Receive(v any) error {
	line, err := c.in.Next()
	if err != nil {
		return err
	}
	return jscompat.Parse(line, v)
}

// A Child is a sandboxed process. What it sends is not to be trusted.
type Child struct {
	proc  *proc.Process
	conn  Conn
	level Level
}

// Start runs this executable again as a child, where [Main] takes over. It does not wait for the child to be ready.
func Start(opts Options) (*Child, error) {
	argv, err := launcher(opts.Unconfined)
	if err != nil {
		return nil, err
	}
	// The program's name is there for ps.
	argv = append(argv, childArg, filepath.Base(os.Args[0]),
		strconv.Itoa(opts.Memory), strconv.Itoa(opts.MaxMessage), strconv.FormatBool(opts.Unconfined))
	p, err := proc.Start(proc.Command{Argv: argv, Env: append([]string{"TZ=UTC0", "GOMAXPROCS=1"}, runtimeEnv...)})
	if err != nil {
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	return &Child{proc: p, conn: newConn(p.Stdout, p.Stdin, opts.MaxMessage)}, nil
}

// Level returns the child's isolation. It is known after Ready or the first Call.
func (c *Child) Level() Level { return c.level }

// Ready waits until the child is confined. Its errors are those of Call.
func (c *Child) Ready(ctx context.Context, deadline time.Time) error {
	return c.guard(ctx, deadline, func() error { return nil })
}

// Call sends a request and reads the reply. After an error the child is gone. The error is the cause
// of ctx if that ended first, and wraps [os.ErrDeadlineExceeded] if the deadline did.
func (c *Child) Call(ctx context.Context, deadline time.Time, request, reply any) error {
	return c.guard(ctx, deadline, func() error {
		if err := c.conn.Send(request); err != nil {
			return err
		}
		return c.conn.Receive(reply)
	})
}

// guard runs talk once the child is confined, and kills the child unless that succeeds in time.
func (c *Child) guard(ctx context.Context, deadline time.Time, talk func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	err := errors.Join(c.proc.Stdin.SetWriteDeadline(deadline), c.proc.Stdout.SetReadDeadline(deadline))
	if err == nil && c.level == "" {
		err = c.greet()
	}
	if err == nil {
		err = talk()
	}
	if stop() && err == nil {
		return nil
	}
	_ = c.Close() // err says more
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, ErrUnavailable):
		return err
	}
	if said, _, _ := strings.Cut(c.proc.StderrTail(), "\n"); said != "" {
		return fmt.Errorf("the sandboxed process ended: %s", said)
	}
	return fmt.Errorf("the sandboxed process ended: %w", err)
}

func (c *Child) greet() error {
	var h hello
	if err := c.conn.Receive(&h); err != nil {
		return err
	}
	if h.Error != "" || h.Level == "" {
		return fmt.Errorf("%w: %s", ErrUnavailable, cmp.Or(h.Error, "the child names no isolation"))
	}
	c.level = h.Level
	return nil
}

// Exited reports whether the child has ended.
func (c *Child) Exited() bool {
	select {
	case <-c.proc.Done():
		return true
	default:
		return false
	}
}

// Close kills the child and waits for it. It may be called again, and while a Call is under way.
func (c *Child) Close() error {
	_, err := c.proc.Kill()
	c.proc.Stdout.Close()
	if c.Exited() {
		return nil
	}
	return err
}
