package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"

	json "github.com/goccy/go-json/v2"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/protocol"
)

// Value is something that a plugin has passed or returned.
type Value struct {
	JSON jsonrpc.Raw // nil for undefined
	from *origin
}

// Decode fills target as jscompat.Parse does, and leaves it alone for undefined. Where target has a [Func] it
// gets the plugin's function, if that is one; where it has a Value, that part is kept for later.
func (v Value) Decode(target any) error {
	if v.JSON == nil {
		return nil
	}
	return decoder.Decode(v.JSON, target, decodingRules, v.from)
}

var decoder protocol.Codec[*origin]

func decodingRules(from **origin) json.Options {
	return json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFunc(func(data []byte, f *Func) error {
			*f = Value{data, *from}.Func()
			return nil
		}),
		json.UnmarshalFunc(func(data []byte, part *Value) error {
			*part = Value{bytes.Clone(data), *from}
			return nil
		}),
	))
}

// Get returns the value at a path of keys.
func (v Value) Get(path ...string) Value { return Value{jsonrpc.Get(v.JSON, path...), v.from} }

// Func returns v as a function, which is undefined if v is none.
func (v Value) Func() Func {
	return Func{jsonrpc.Text(jsonrpc.Get(v.JSON, protocol.HandleKey)), v.from}
}

// Args are the arguments of a plugin's call.
type Args []Value

func newArgs(plain []jsonrpc.Raw, from *origin) Args {
	args := make(Args, len(plain))
	for i := range plain {
		args[i] = Value{plain[i], from}
	}
	return args
}

// At returns an argument, which is undefined if there are too few.
func (a Args) At(i int) Value {
	if i < len(a) {
		return a[i]
	}
	return Value{}
}

// Decode fills each target from the argument in its place. A nil target skips one.
func (a Args) Decode(targets ...any) error {
	for i, target := range targets {
		if target == nil {
			continue
		}
		if err := a.At(i).Decode(target); err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	return nil
}

// An origin is the message that some handles came in: a report, or a message of one process.
type origin struct {
	plugin  *Plugin
	report  *report
	process *process
}

// origin returns that of a message. The process is told to forget the group once no Value or Func has it.
func (pr *process) origin(group string) *origin {
	o := &origin{plugin: pr.plugin, process: pr}
	if group != "" {
		runtime.AddCleanup(o, func(conn *protocol.Conn) { conn.Notify(protocol.MethodRelease, protocol.Release{Group: group}) }, pr.conn)
	}
	return o
}

func hasHandle(plain jsonrpc.Raw) bool {
	return bytes.Contains(plain, []byte(`"`+protocol.HandleKey+`"`))
}

// Func is a function of a plugin. One from a Registration works as long as the plugin is loaded. Any other
// works as long as the process that made it, and then fails with ErrUnavailable.
type Func struct {
	handle string
	from   *origin
}

// Defined reports whether the plugin gave a function.
func (f Func) Defined() bool { return f.handle != "" }

// Call runs the function, and starts the plugin if need be. Arguments are encoded as JSON, and may hold a
// [Callback], a [Signal] or an [Adapted] at any depth. Call has no time limit but that of ctx, and returns
// as soon as ctx ends. What the function throws is a *jsonrpc.Error, with the error's name and code in Data.
func (f Func) Call(ctx context.Context, args ...any) (Value, error) {
	if !f.Defined() {
		return Value{}, errors.New("the plugin gave no such function")
	}
	defer runtime.KeepAlive(f.from)
	if f.from.process != nil {
		return f.from.process.call(ctx, f.handle, args)
	}
	pr, err := f.from.plugin.serving(ctx)
	if err != nil {
		return Value{}, err
	}
	handle, ok := pr.report.translate(f.from.report, f.handle)
	if !ok {
		return Value{}, f.from.plugin.unavailable(errors.New("it no longer registers this function"))
	}
	return pr.call(ctx, handle, args)
}
