package guest

import (
	"errors"
	"slices"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/codemode"
	"ockit/lib/quickjs"
)

// The functions that a controller calls. They only take notes: the parent checks each request.

// request records (method, argsJSON, id, stack), and returns the stack as the cell's author should see it.
func (c *child) request(args []quickjs.Value) (quickjs.Value, error) {
	var texts [3]string
	for i := range texts {
		var err error
		if texts[i], err = c.vm.Text(args[i]); err != nil {
			return quickjs.Undefined, err
		}
	}
	r := codemode.Request{Method: texts[0], Args: jsontext.Value(texts[1]), ID: texts[2]}
	if r.Args.Kind() != '[' {
		return quickjs.Undefined, errors.New("invalid code mode bridge arguments: expected an array")
	}
	c.cell.requests = append(c.cell.requests, r)
	c.cell.pending[r.ID] = true
	return c.locate(args[3])
}

// locate rewrites a stack trace in terms of the cell's source.
func (c *child) locate(stack quickjs.Value) (quickjs.Value, error) {
	if !stack.IsString() {
		return quickjs.Undefined, nil
	}
	text, err := c.vm.Text(stack)
	if err != nil {
		return quickjs.Undefined, err
	}
	return c.vm.String(c.cell.origin.rewrite(text))
}

// cancel withdraws the request with the given id.
func (c *child) cancel(args []quickjs.Value) (quickjs.Value, error) {
	id, err := c.vm.Text(args[0])
	if c.cell.pending[id] {
		delete(c.cell.pending, id)
		c.cell.requests = slices.DeleteFunc(c.cell.requests, func(r codemode.Request) bool { return r.ID == id })
		c.cell.canceled = append(c.cell.canceled, id)
	}
	return quickjs.Undefined, err
}

func (c *child) observeNetwork([]quickjs.Value) (quickjs.Value, error) {
	c.cell.network = true
	return quickjs.Undefined, nil
}

// lookup asks the parent for the scope of a lazy namespace entry, and waits for it.
func (c *child) lookup(args []quickjs.Value) (quickjs.Value, error) {
	name, err := c.vm.Text(args[0])
	if err == nil {
		err = c.conn.Send(&codemode.Report{Lookup: name})
	}
	var answer codemode.Command
	if err == nil {
		err = c.conn.Receive(&answer)
	}
	if err != nil || answer.Scope == nil {
		return quickjs.Undefined, err
	}
	return c.vm.ParseJSON(string(answer.Scope))
}

func (c *child) trackRejection(promise, reason quickjs.Value, handled bool) {
	if _, err := c.callForText(c.hooks.track, promise, reason, quickjs.Bool(handled)); err != nil {
		c.cell.lost = err
	}
}
