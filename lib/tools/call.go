package tools

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools/schema"
)

// call is one call on its way.
type call struct {
	gate   *Gate
	id     Identity
	name   string
	args   jsonrpc.Raw
	began  time.Time
	record Record
}

// Call calls a tool with an object of arguments, or nil for none. Its error is an [*Error].
func (s *Set) Call(ctx context.Context, name string, args jsonrpc.Raw) (Result, error) {
	c := &call{gate: s.Gate, id: s.identity(ctx), name: name, args: args, began: time.Now()}
	if c.gate == nil {
		c.gate = &Gate{}
	}
	if c.id.ToolCallID == "" {
		c.id.ToolCallID = "call_" + rand.Text()
	}
	result, err := s.call(WithIdentity(ctx, c.id), c)
	c.gate.Recent.add(c.ended(result, err))
	if err == nil {
		return result, nil
	}
	if hint := OperatorHint(err); hint != "" {
		log.Printf("tool %q: %v; hint: %s", name, err, hint)
	}
	return nil, Classify(err)
}

func (s *Set) call(ctx context.Context, c *call) (result Result, err error) {
	t, err := s.find(ctx, c.name)
	if err != nil {
		return nil, err
	}
	if c.args == nil || c.args.Kind() == 'n' {
		c.args = jsonrpc.Raw("{}")
	}
	if c.args.Kind() != '{' || !jsonrpc.Valid(c.args) {
		return nil, &Error{Type: Invalid, Message: "the arguments of " + c.name + " must be a JSON object"}
	}
	c.args = jsonrpc.OneLine(c.args)
	defer func() { c.after(ctx, result, err) }()
	approvals, err := c.before(ctx)
	if err != nil {
		return nil, err
	}
	if err := schema.Check(t.InputSchema, c.args); err != nil {
		return nil, &Error{Type: Invalid, Message: fmt.Sprintf("invalid arguments for %s: %v", c.name, err)}
	}
	if len(approvals) > 0 {
		if err := c.approve(ctx, approvals); err != nil {
			return nil, err
		}
		// A person takes time, in which the configuration may have changed.
		if t, err = s.Latest().find(ctx, c.name); err != nil {
			return nil, err
		}
	}
	if result, err = c.run(ctx, t); err != nil || c.gate.Rewrite == nil {
		return result, err
	}
	return c.gate.Rewrite(ctx, c.name, c.args, result)
}

// run starts the tool's time only now, so that hooks and approvals use none of it.
func (c *call) run(ctx context.Context, t *Tool) (Result, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	limit := cmp.Or(t.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errLate)
	defer cancel()
	result, err := t.Run(ctx, c.args)
	if err != nil && errors.Is(context.Cause(ctx), errLate) {
		return nil, &Error{Type: Timeout, Message: fmt.Sprintf("%s did not finish within %v", c.name, limit)}
	}
	return result, err
}

var errLate = errors.New("the tool's time is up")

func (c *call) ended(result Result, err error) Record {
	r, id := c.record, c.id
	r.TS, r.Tool, r.Outcome = c.began.UnixMilli(), c.name, "ok"
	r.ToolCallID, r.AgentID, r.SessionKey, r.RunID, r.Door = id.ToolCallID, id.AgentID, id.SessionKey, id.RunID, id.Door
	if r.DurationMs.since(c.began); err != nil {
		r.Outcome = string(Classify(err).Type)
	} else if mcp.IsError(jsonrpc.Raw(result)) {
		r.Outcome = "failed"
	}
	return r
}
