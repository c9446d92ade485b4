package codemode

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/sandbox"
)

// killGrace is how long after its deadline a child may still report the timeout itself.
const killGrace = 100 * time.Millisecond

// A Command is a message to a child. Each gets one Report.
type Command struct {
	TimeoutNs int64 `json:"timeoutNs,omitzero"`
	// Program starts a cell with these Limits. Controller and Globals come along if they have changed.
	Program    *Program `json:"program,omitzero"`
	Limits     Limits   `json:"limits,omitzero"`
	Controller *string  `json:"controller,omitzero"`
	Globals    *Globals `json:"globals,omitzero"`
	// Settled resumes the cell.
	Settled []Settled `json:"settled,omitzero"`
	// Park asks the cell to shrink, for a long wait.
	Park bool `json:"park,omitzero"`
	// Scope answers a Lookup.
	Scope jsontext.Value `json:"scope,omitzero"`
}

// A Report is a message from a child. Its PendingRequests are only the new ones.
type Report struct {
	Result
	// Lookup, in place of a result, asks for the scope of a lazy namespace entry.
	Lookup string `json:"lookup,omitzero"`
	// Spent asks that the child get no further cell.
	Spent bool `json:"spent,omitzero"`
}

// A worker is a child, with what it remembers from its last cell.
type worker struct {
	*sandbox.Child
	memory     int
	primed     bool
	controller string
	globals    Globals
}

// begin returns the command that starts a cell, without what the child has already.
func (w *worker) begin(s *Start) Command {
	cmd := Command{Program: &s.Program, Limits: s.Config}
	if !w.primed || w.controller != s.Controller {
		cmd.Controller = &s.Controller
	}
	if cmd.Controller != nil || !w.globals.equal(s.Globals) {
		cmd.Globals = &s.Globals
	}
	w.primed, w.controller, w.globals = true, s.Controller, s.Globals
	return cmd
}

// exchange sends cmd, answers lookups, and returns the report. If the child gives none, it is killed.
func (w *worker) exchange(ctx context.Context, deadline time.Time, cmd Command, lookup Lookup) Report {
	for {
		var report Report
		cmd.TimeoutNs = int64(time.Until(deadline))
		if err := w.Call(ctx, deadline.Add(killGrace), &cmd, &report); err != nil {
			return Report{Result: Fail(failureOf(ctx, err)), Spent: true}
		}
		if report.Lookup == "" {
			return report
		}
		if cmd = (Command{}); lookup != nil {
			cmd.Scope = lookup(ctx, report.Lookup, deadline)
		}
	}
}

// failureOf classifies the loss of a child.
func failureOf(ctx context.Context, err error) *Failure {
	switch {
	case ctx.Err() != nil:
		return ErrAborted
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ErrTimeout
	case errors.Is(err, sandbox.ErrUnavailable):
		return Unavailable(err.Error() + "; --no-sandbox runs cells without it")
	}
	return Unavailable(err.Error())
}
