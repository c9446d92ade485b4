package guest

import (
	"errors"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/codemode"
	"ockit/lib/quickjs"
)

// lastWords is the time that a failed cell has to hand over its output.
const lastWords = 50 * time.Millisecond

var (
	errStuck       = codemode.Internal("code mode promise is pending without host work")
	errOutOfMemory = codemode.Internal("InternalError: out of memory")
)

// cell is the state of the running cell that lies outside the VM.
type cell struct {
	limits  codemode.Limits
	retain  bool
	started time.Time
	origin  origin
	promise quickjs.Value // of the cell's value as JSON text
	pending map[string]bool
	network bool
	// lost is an error in a callback that could not throw it.
	lost error

	// What the next report will say.
	requests []codemode.Request
	canceled []string
}

// step calls enter, runs the cell until it can do no more, and reports.
func (c *child) step(deadline time.Time, enter func() error) codemode.Report {
	c.vm.SetDeadline(deadline)
	report := codemode.Report{Result: codemode.Result{Output: codemode.NoOutput}}
	err := enter()
	if err == nil {
		err = c.advance(&report.Result)
	}
	if err != nil {
		report.Status, report.Failure = codemode.Failed, c.failure(err)
		if report.Output.Count == 0 {
			c.vm.SetDeadline(time.Now().Add(lastWords))
			report.Output, _ = c.takeOutput() // the failure matters more
		}
	}
	report.NetworkContentObserved = c.cell.network
	// After a timeout or a full heap the engine has taken its rarest paths, so trust it no further.
	report.Spent = c.vm.OutOfMemory() || report.Failure != nil && report.Failure.Code == codemode.Timeout
	return report
}

// advance runs the jobs, and fills in r unless the cell has failed.
func (c *child) advance(r *codemode.Result) (err error) {
	if err := errors.Join(c.vm.RunJobs(), c.cell.lost); err != nil {
		return err
	}
	if refusal, err := c.callForText(c.hooks.admissionError); err != nil {
		return err
	} else if refusal != "" {
		return codemode.Invalid(refusal)
	}
	if _, err := c.callForText(c.hooks.drain); err != nil {
		return err
	}
	if r.Output, err = c.takeOutput(); err != nil {
		return err
	}
	switch {
	case c.vm.Expired():
		return quickjs.ErrDeadline
	case len(c.cell.pending) > 0:
		r.Status, r.Park = codemode.Boundary, c.wait()
		return nil
	case c.vm.Pending(c.cell.promise):
		return errStuck
	}
	if r.Value, err = c.finalValue(); err == nil {
		r.Status = codemode.Completed
	}
	return err
}

// wait describes a cell that has requests out.
func (c *child) wait() *codemode.Park {
	park := &codemode.Park{
		PendingRequests:    c.cell.requests,
		CanceledRequestIDs: c.cell.canceled,
		SettlementMode:     codemode.SettlementMode{Kind: codemode.Draining},
		RetainedBytes:      c.vm.HeapBytes(),
	}
	if c.vm.Pending(c.cell.promise) {
		park.SettlementMode.Kind = codemode.Awaiting
	}
	c.cell.requests, c.cell.canceled = nil, nil
	return park
}

func (c *child) park() codemode.Report {
	c.vm.Compact()
	if c.vm.HeapBytes() > c.cell.limits.MaxSnapshotBytes {
		return codemode.Report{Result: codemode.Fail(codemode.ErrSnapshotLimit), Spent: true}
	}
	return codemode.Report{Result: codemode.Result{
		Status: codemode.Waiting, Output: codemode.NoOutput, Park: c.wait(), NetworkContentObserved: c.cell.network,
	}}
}

// finalValue returns what the cell returned, unless it threw or left a rejection unhandled.
func (c *child) finalValue() (*codemode.JSON, error) {
	value, err := c.vm.Settled(c.cell.promise)
	if err != nil {
		return nil, err
	}
	rejected, err := c.vm.Call(c.hooks.unhandled)
	if err == nil {
		_, err = c.vm.Settled(rejected)
	}
	if err != nil {
		return nil, err
	}
	text, err := c.vm.Text(value)
	if err != nil {
		return nil, err
	}
	limit := c.cell.limits.MaxOutputBytes
	if c.cell.retain && (codemode.JSON{Text: text}).Structured() {
		limit = max(limit, c.cell.limits.DataBytes())
	}
	return new(codemode.Capture(text, len(text), limit)), nil
}

func (c *child) takeOutput() (codemode.Output, error) {
	text, err := c.callForText(c.hooks.takeOutput)
	if err != nil || text == "[]" || !strings.HasPrefix(text, "[") {
		return codemode.NoOutput, err
	}
	out := codemode.Output{Source: codemode.Capture(text, len(text), c.cell.limits.MaxOutputBytes)}
	entries := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowInvalidUTF8(true))
	for _, err = entries.ReadToken(); err == nil && entries.PeekKind() != ']'; out.Count++ {
		err = entries.SkipValue()
	}
	return out, err
}

// callForText calls a hook, and returns its result if that is a string.
func (c *child) callForText(hook quickjs.Value, args ...quickjs.Value) (string, error) {
	v, err := c.vm.Call(hook, args...)
	defer c.vm.Free(v)
	if !v.IsString() {
		return "", err
	}
	return c.vm.Text(v)
}

// settle hands the controller the host's replies.
func (c *child) settle(replies []codemode.Settled) error {
	for _, reply := range replies {
		delete(c.cell.pending, reply.ID)
		id, idErr := c.vm.String(reply.ID)
		payload, err := c.vm.String(reply.JSON)
		if err = errors.Join(idErr, err); err == nil {
			_, err = c.callForText(c.hooks.settle, id, quickjs.Bool(reply.OK), payload)
		}
		if err != nil {
			return err
		}
		c.vm.Free(id)
		c.vm.Free(payload)
	}
	return nil
}

// failure says why the cell failed.
func (c *child) failure(err error) *codemode.Failure {
	if c.vm.Expired() {
		return codemode.ErrTimeout
	}
	full := c.vm.OutOfMemory()
	c.vm.Overdraw()
	failure, ok := errors.AsType[*codemode.Failure](err)
	thrown, threw := errors.AsType[*quickjs.Exception](err)
	switch {
	case full && (failure == errStuck || threw && thrown.Value.IsNull()):
		return errOutOfMemory // there was no room even for the error
	case threw:
		failure = c.cell.origin.explain(c.vm.Describe(thrown.Value))
	case !ok:
		failure = codemode.Internal(err.Error())
	}
	bounded := *failure
	bounded.Message = codemode.BoundError(failure.Message, c.cell.limits.MaxOutputBytes)
	return &bounded
}
