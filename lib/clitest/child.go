package clitest

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It only turns a hang into a failure; no test measures speed.
const patience = 60 * time.Second

// Child is a running binary that a test talks to line by line. It is killed when the test ends.
type Child struct {
	Cmd    *exec.Cmd
	Stdin  io.WriteCloser
	Stdout io.Closer // closing it is what a reader that leaves does

	t      *testing.T
	lines  chan string
	exited chan struct{}
	mu     sync.Mutex
	stderr bytes.Buffer
}

// Start starts cmd with pipes on all three streams.
func Start(t *testing.T, cmd *exec.Cmd) *Child {
	t.Helper()
	c := &Child{Cmd: cmd, t: t, lines: make(chan string, 1<<14), exited: make(chan struct{})}
	stdout, theirs, err := os.Pipe()
	Must(t, err)
	defer theirs.Close()
	cmd.Stdout, cmd.Stderr, c.Stdout = theirs, (*stderrOf)(c), stdout
	c.Stdin, err = cmd.StdinPipe()
	Must(t, err)
	Must(t, cmd.Start())
	go func() {
		defer close(c.lines)
		for in := bufio.NewReader(stdout); ; {
			line, err := in.ReadString('\n')
			if line != "" {
				c.lines <- strings.TrimSuffix(line, "\n")
			}
			if err != nil {
				return
			}
		}
	}()
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // Wait reports the outcome
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may be gone already
		<-c.exited
		stdout.Close()
	})
	return c
}

type stderrOf Child

func (c *stderrOf) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stderr.Write(p)
}

// Stderr returns what the child has written there so far.
func (c *Child) Stderr() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stderr.String()
}

// Send writes one line.
func (c *Child) Send(line string) {
	c.t.Helper()
	_, err := io.WriteString(c.Stdin, line+"\n")
	Must(c.t, err)
}

// Line waits for the next line of output.
func (c *Child) Line() string {
	c.t.Helper()
	select {
	case line, ok := <-c.lines:
		if !ok {
			c.t.Fatalf("output ended; stderr: %s", c.Stderr())
		}
		return line
	case <-time.After(patience):
		c.t.Fatalf("no output; stderr: %s", c.Stderr())
		return ""
	}
}

// Expect fails unless the next lines are exactly these.
func (c *Child) Expect(lines ...string) {
	c.t.Helper()
	for _, want := range lines {
		if got := c.Line(); got != want {
			c.t.Fatalf("got line %s\nwant     %s\nstderr: %s", got, want, c.Stderr())
		}
	}
}

// Wait waits for the child to end, and returns how it did.
func (c *Child) Wait() syscall.WaitStatus {
	c.t.Helper()
	select {
	case <-c.exited:
	case <-time.After(patience):
		c.t.Fatalf("still running; stderr: %s", c.Stderr())
	}
	status, _ := c.Cmd.ProcessState.Sys().(syscall.WaitStatus)
	return status
}

// Eventually waits until done reports true.
func Eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
