// Package plugin lets another program be the host of cells. It holds the executor's JSON-lines protocol,
// and the OpenClaw plugin that speaks it.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/codemode"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/sandbox"
)

const (
	protocolVersion = 1
	// maxLine fits the most replies that a cell can be given at once, with every character escaped.
	maxLine = 2*codemode.MaxSnapshot + 1<<20
)

type greeting struct {
	Protocol  int           `json:"protocol"`
	Isolation sandbox.Level `json:"isolation"`
}

type request struct {
	ID jsontext.Value `json:"id"`
	Op string         `json:"op"`
	codemode.Start
	Script       string             `json:"controller"`
	Continuation string             `json:"continuation"`
	Settled      []codemode.Settled `json:"settledRequests"`
	Target       jsontext.Value     `json:"target"`
}

type reply struct {
	ID jsontext.Value `json:"id,omitzero"`
	codemode.Result
	Name string `json:"continuation,omitzero"`
}

// done is the result of an operation that runs no cell.
var done = codemode.Result{Status: "ok"}

// waiting is a cell that the client may go on with.
type waiting struct {
	*codemode.Continuation
	limits codemode.Limits
}

type session struct {
	executor   *codemode.Executor
	out        *jsonl.Writer
	controller string
	cells      codemode.Lot[waiting]
	serial     atomic.Int64
	running    sync.Map    // from a request's id to its context.CancelFunc
	jobs       chan func() // to a goroutine that has finished its last
	work       sync.WaitGroup
}

// Serve answers requests, which run side by side, until in ends and the last is answered.
func Serve(ctx context.Context, executor *codemode.Executor, in io.Reader, out io.Writer) error {
	if err := executor.Prepare(ctx, codemode.Limits{}); err != nil {
		return err
	}
	s := &session{executor: executor, out: jsonl.NewWriter(out), jobs: make(chan func())}
	defer s.work.Wait()
	defer close(s.jobs)
	err := s.out.Encode(greeting{protocolVersion, executor.Isolation()})
	for lines := jsonl.NewReader(in, maxLine); err == nil; {
		var line []byte
		if line, err = lines.Next(); errors.Is(err, jsonl.ErrTooLong) {
			err = s.refuse(nil, err)
		} else if len(line) > 0 && string(line) != "\r" {
			err = s.accept(ctx, line)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *session) refuse(id jsontext.Value, why error) error {
	return s.out.Encode(&reply{ID: id, Result: codemode.Fail(codemode.Invalid("bad request: " + why.Error()))})
}

// accept does at once what later requests depend on, and starts the rest.
func (s *session) accept(ctx context.Context, line []byte) error {
	r := new(request)
	if err := jscompat.Parse(line, r); err != nil {
		return s.refuse(jsonrpc.IDOf(line), err)
	}
	if r.Op == "execute" && r.Source == "" && jsonrpc.Get(line, "source").Kind() != '"' {
		return s.refuse(r.ID, errors.New("execute needs a source"))
	}
	switch r.Op {
	case "configure":
		s.controller = r.Script
	case "abort":
		if cancel, ok := s.running.Load(string(r.Target)); ok {
			defer cancel.(context.CancelFunc)() // after our reply, so that the two come in one order
		}
	case "execute", "resume", "park", "dispose":
		if r.Controller = s.controller; r.Op == "execute" {
			r.Continuation = ""
		}
		ctx, cancel := context.WithCancel(ctx)
		s.running.Store(string(r.ID), cancel)
		s.start(func() {
			answer := s.run(ctx, r)
			s.running.Delete(string(r.ID))
			cancel()
			_ = s.out.Encode(answer) // a client that no longer reads is about to close our input
		})
		return nil
	default:
		return s.refuse(r.ID, fmt.Errorf("unknown op %q", r.Op))
	}
	return s.out.Encode(&reply{ID: r.ID, Result: done})
}

// start runs job beside the others. It reuses goroutines, because growing a new one's stack takes a
// quarter of the time of a tool call.
func (s *session) start(job func()) {
	select {
	case s.jobs <- job:
	default:
		s.work.Go(func() {
			for more := true; more; job, more = <-s.jobs {
				job()
			}
		})
	}
}

func (s *session) run(ctx context.Context, r *request) *reply {
	answer := &reply{ID: r.ID}
	cell, found := s.cells.Take(r.Continuation)
	switch {
	case r.Op == "execute":
		cell.limits = r.Config.Resolved()
		answer.Result = s.executor.Execute(ctx, r.Start)
	case r.Op == "dispose":
		answer.Result = s.dispose(r.Continuation, cell, found)
	case !found:
		answer.Result = codemode.Fail(codemode.ErrConsumed)
	case r.Op == "park":
		answer.Result = cell.Park(ctx)
	case r.Config.TimeoutMs > 0:
		answer.Result = cell.Resume(ctx, r.Config.Resolved().Timeout(), r.Settled)
	default:
		answer.Result = cell.Resume(ctx, cell.limits.Timeout(), r.Settled)
	}
	if cell.Continuation = answer.Continuation; cell.Continuation != nil {
		answer.Name = "c" + strconv.FormatInt(s.serial.Add(1), 10)
		s.cells.Put(answer.Name, cell, cell.limits.TTL())
	}
	return answer
}

// dispose keeps a cell that it fails to end, for another try.
func (s *session) dispose(name string, cell waiting, found bool) codemode.Result {
	if !found {
		return done
	}
	if err := cell.Dispose(); err != nil {
		s.cells.Put(name, cell, cell.limits.TTL())
		return codemode.Fail(codemode.Unavailable(err.Error()))
	}
	return done
}
