// Package guest is the sandboxed side of Code Mode: it holds the engine, and drives the controller,
// the script that defines a cell's API. The controller is ours or the one in OpenClaw's SDK.
package guest

import (
	_ "embed"
	"errors"
	"time"

	"ockit/lib/codemode"
	"ockit/lib/quickjs"
	"ockit/lib/sandbox"
)

var (
	//go:embed js/bridge.js
	bridgeJS string
	//go:embed js/output.js
	outputJS string
	//go:embed js/api.js
	apiJS string
)

const controllerFile = "openclaw-code-mode:controller.js"

// A child runs one cell after another. It sets a VM up once, and starts each cell from an image of it.
type child struct {
	conn sandbox.Conn
	vm   *quickjs.VM

	compiled *quickjs.Image // with the built-ins, and the controller as script
	script   quickjs.Value
	ours     bool

	ready      *quickjs.Image // after the controller has run
	globals    codemode.Globals
	maxPending int
	hooks      hooks

	cell cell
}

// hooks are the functions through which a controller is driven.
type hooks struct {
	settle, drain, admissionError, takeOutput, track, unhandled quickjs.Value
}

// Serve answers the commands of a codemode.Executor until the connection ends.
func Serve(conn sandbox.Conn) error {
	c := &child{conn: conn}
	for {
		var cmd codemode.Command
		if err := conn.Receive(&cmd); err != nil {
			return err
		}
		report := c.handle(&cmd)
		if err := conn.Send(&report); err != nil {
			return err
		}
		if report.Park == nil && !report.Spent {
			c.cell = cell{}
			c.vm.Restore(c.ready)
		}
	}
}

func (c *child) handle(cmd *codemode.Command) codemode.Report {
	deadline := time.Now().Add(time.Duration(cmd.TimeoutNs))
	switch {
	case cmd.Park:
		return c.park()
	case cmd.Program == nil:
		return c.step(deadline, func() error { return c.settle(cmd.Settled) })
	}
	c.cell = cell{limits: cmd.Limits, retain: cmd.Program.RetainFinalValue, started: time.Now(), pending: map[string]bool{}}
	if err := c.prepare(cmd, deadline); err != nil {
		if c.vm == nil {
			return codemode.Report{Result: codemode.Fail(codemode.Unavailable(err.Error())), Spent: true}
		}
		return codemode.Report{Result: codemode.Fail(c.failure(err)), Spent: true}
	}
	return c.step(deadline, func() error { return c.launch(cmd.Program) })
}

// prepare brings the images up to date.
func (c *child) prepare(cmd *codemode.Command, deadline time.Time) error {
	switch {
	case cmd.Controller != nil:
		if err := c.compile(*cmd.Controller); err != nil {
			return err
		}
	case cmd.Globals != nil || c.maxPending != cmd.Limits.MaxPendingToolCalls:
		c.vm.Restore(c.compiled)
	default:
		return nil
	}
	if cmd.Globals != nil {
		c.globals = *cmd.Globals
	}
	c.maxPending = cmd.Limits.MaxPendingToolCalls
	c.vm.SetDeadline(deadline)
	return c.runController()
}

// compile starts a VM for a controller.
func (c *child) compile(controller string) (err error) {
	if c.vm != nil {
		if err := c.vm.Close(); err != nil {
			return err
		}
	}
	if c.vm, err = quickjs.New(c.cell.limits.HeapBytes()); err != nil {
		return err
	}
	if err := c.addBuiltins(); err != nil {
		return err
	}
	if c.ours = controller == ""; c.ours {
		controller = apiJS + "(" + bridgeJS + "()," + outputJS + "())" // each file is one function
	}
	if c.script, err = c.vm.Compile(controller, controllerFile); err != nil {
		return err
	}
	c.compiled = c.vm.Snapshot()
	return nil
}

// runController gives the controller its data and its host, runs it, and picks up its hooks.
func (c *child) runController() error {
	vm, g := c.vm, c.globals
	err := errors.Join(
		c.setJSON("__openclawCatalog", string(g.Catalog)),
		c.setJSON("__openclawNamespaces", string(g.Namespaces)),
		c.setJSON("__openclawApiFiles", string(g.APIFiles)),
		vm.Set(vm.Global(), "__openclawSwarmEnabled", quickjs.Bool(g.SwarmEnabled)),
		vm.Set(vm.Global(), "__openclawMaxPendingToolCalls", quickjs.Number(float64(c.maxPending))),
		c.setFunc("__openclawHostRequest", 4, c.request),
		c.setFunc("__openclawHostCancelRequest", 1, c.cancel),
		c.setFunc("__openclawHostObserveNetworkContent", 0, c.observeNetwork),
	)
	if c.ours {
		err = errors.Join(err,
			vm.Set(vm.Global(), "__openclawFullConsole", quickjs.Bool(g.FullConsole)),
			c.setFunc("__openclawHostLocate", 1, func(args []quickjs.Value) (quickjs.Value, error) { return c.locate(args[0]) }),
			c.setFunc("__openclawHostStackKey", 0, func([]quickjs.Value) (quickjs.Value, error) { return vm.StackKey(), nil }),
			c.setFunc("__openclawHostLookup", 1, c.lookup),
		)
	}
	if err == nil {
		_, err = vm.Run(c.script)
	}
	for name, hook := range map[string]*quickjs.Value{
		"__openclawSettleBridge":        &c.hooks.settle,
		"__openclawDrainQueuedRequests": &c.hooks.drain,
		"__openclawAdmissionError":      &c.hooks.admissionError,
		"__openclawTakeOutputJson":      &c.hooks.takeOutput,
		"__openclawTrackRejection":      &c.hooks.track,
		"__openclawUnhandledRejection":  &c.hooks.unhandled,
	} {
		if err == nil {
			*hook, err = vm.Get(vm.Global(), name)
		}
	}
	if err != nil {
		return err
	}
	vm.OnRejection(c.trackRejection)
	c.ready = vm.Snapshot()
	return nil
}

// setJSON defines a global from JSON text, unless that is empty.
func (c *child) setJSON(name, text string) error {
	if text == "" {
		return nil
	}
	v, err := c.vm.ParseJSON(text)
	if err != nil {
		return err
	}
	return c.vm.Set(c.vm.Global(), name, v)
}

func (c *child) setFunc(name string, arity int, fn quickjs.Func) error {
	v, err := c.vm.Function(arity, fn)
	if err != nil {
		return err
	}
	return c.vm.Set(c.vm.Global(), name, v)
}
