package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"ockit/lib/jsonl"
	"ockit/lib/proc"
)

// worker is a running worker. One goroutine uses it at a time, and at last stops it.
type worker struct {
	kind    Kind
	process *proc.Process
	lines   *jsonl.Reader
}

func start(kind Kind, command proc.Command) (*worker, error) {
	process, err := proc.Start(command)
	if err != nil {
		return nil, err
	}
	return &worker{kind, process, jsonl.NewReader(process.Stdout, MaxReply)}, nil
}

// stop returns once the worker is gone.
func (w *worker) stop() {
	if _, err := w.process.Terminate(); err != nil {
		log.Printf("%s: %v", w.kind.program(), err)
	}
	w.process.Stdout.Close()
}

// ask sends a request to a worker that serves a stream of them. After an error it takes no more.
func (w *worker) ask(ctx context.Context, request string) ([]byte, error) {
	disarm := context.AfterFunc(ctx, w.stop)
	w.sendLine(request)
	reply, err := w.lines.Next()
	if !disarm() || err != nil {
		return nil, w.failure(ctx, err)
	}
	return bytes.Clone(reply), nil
}

// askOnce sends the only request, and takes all of the output as the reply.
func (w *worker) askOnce(ctx context.Context, request string) ([]byte, error) {
	defer context.AfterFunc(ctx, w.stop)()
	w.sendLine(request)
	w.process.Stdin.Close()
	reply, err := jsonl.ReadAll(w.process.Stdout, MaxReply)
	if err == nil {
		if exit, _ := w.process.Wait(); exit.Success() {
			return reply, nil
		}
	}
	return nil, w.failure(ctx, err)
}

// subscribe sends the only request, and reports lines for as long as they come.
func (w *worker) subscribe(ctx context.Context, request string, report func([]byte) error) error {
	defer context.AfterFunc(ctx, w.stop)()
	w.sendLine(request)
	for {
		line, err := w.lines.Next()
		if err != nil {
			return w.failure(ctx, err)
		}
		if err := report(append(bytes.Clone(line), '\n')); err != nil {
			return err
		}
	}
}

// sendLine writes a JSON value as one line: an LF in it can only be white space.
// If the write fails the worker has ended, and the read that follows says why.
func (w *worker) sendLine(request string) {
	_, _ = w.process.Stdin.WriteString(strings.ReplaceAll(request, "\n", " ") + "\n")
}

// failure explains why the output ended with readErr and no reply.
func (w *worker) failure(ctx context.Context, readErr error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(readErr, jsonl.ErrTooLong):
		return fmt.Errorf("the reply of %s is over the limit of %d bytes", w.kind.program(), MaxReply)
	}
	cleanup, _ := w.process.Stop() // stop reports a survivor
	said := w.process.StderrTail()
	lastLine := said[strings.LastIndexByte(said, '\n')+1:]
	return fmt.Errorf("%s ended with status %v: %s", w.kind.program(), cleanup.Exit, cmp.Or(lastLine, "no message"))
}
