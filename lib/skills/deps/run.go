package deps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/proc"
)

const (
	// maxOutputBytes is how much of the end of each stream a reply holds.
	maxOutputBytes = 1 << 20
	// timedOut is the code of a command that ran out of time, as with timeout(1).
	timedOut = 124
	// notFound is the stderr that the wire gives a program that is missing.
	notFound = "Command failed during launch or output capture (ENOENT)"
)

// OnPath reports whether a program can be run by this name.
func OnPath(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

func home() string {
	dir, _ := os.UserHomeDir() // without one, the command that needs it fails and says so
	return dir
}

// run runs one step with env added to our environment.
func (j job) run(argv []string, env ...string) Result {
	if j.Output != nil {
		fmt.Fprintln(j.Output, "+", strings.Join(argv, " "))
	}
	return execute(j.ctx, argv, env, j.timeout(), cmp.Or(j.Output, io.Discard))
}

// query runs a command whose output is parsed.
func (j job) query(argv ...string) Result {
	return execute(j.ctx, argv, []string{"LC_ALL=C"}, min(j.timeout(), queryTimeout), io.Discard)
}

func execute(ctx context.Context, argv, env []string, timeout time.Duration, live io.Writer) Result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stdout, stderr tail
	cmd := proc.Command{Argv: argv, Env: append(os.Environ(), env...), Stderr: io.MultiWriter(&stderr, live), Keeper: true}
	ran, err := proc.Run(ctx, cmd, io.MultiWriter(&stdout, live))
	result := Result{Stdout: stdout.String(), Stderr: stderr.String()}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		result.Code, result.Message = new(timedOut), fmt.Sprintf("%s did not finish in %v", argv[0], timeout)
	case errors.Is(err, exec.ErrNotFound):
		result.Message, result.Stderr = argv[0]+" is not on PATH", notFound
	case err != nil:
		result.Message, result.Stderr = err.Error(), cmp.Or(result.Stderr, err.Error())
	case ran.Exit.Success():
		result.OK, result.Code, result.Message = true, new(0), "Installed"
	default:
		if ran.Exit.Code >= 0 {
			result.Code = &ran.Exit.Code
		}
		result.Message = fmt.Sprintf("%s failed (exit %v)", argv[0], ran.Exit)
		if cause := likelyCause(cmp.Or(result.Stderr, result.Stdout)); cause != "" {
			result.Message += ": " + cause
		}
	}
	return result
}

// likelyCause picks the line of a failed command's output that best says why.
func likelyCause(output string) string {
	line := regexp.MustCompile(`(?im)^.*\b(error\b|err!|failed\b).*$`).FindString(output)
	line = cmp.Or(line, output[strings.LastIndexByte(output, '\n')+1:])
	return jscompat.Truncate(strings.Join(strings.Fields(line), " "), 200)
}

// tail keeps the last maxOutputBytes written to it.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	if len(t.data) > 2*maxOutputBytes {
		t.data = append(t.data[:0], t.last()...)
	}
	t.data = append(t.data, p...)
	return len(p), nil
}

func (t *tail) last() []byte { return t.data[max(0, len(t.data)-maxOutputBytes):] }

func (t *tail) String() string { return jscompat.Trim(jscompat.Decode(t.last())) }
