// Package goplugin writes a plugin in Go. Its main is one call:
//
//	goplugin.Main(func(api *goplugin.API) {
//		api.Register("on", "before_tool_call", goplugin.Func(guard))
//	})
//
// Methods and arguments are those of OpenClaw's api, with a [Func] wherever JavaScript has a function.
package goplugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"sync"

	json "github.com/goccy/go-json/v2"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/protocol"
)

// Func is a function that the host may call, several times at once. Its ctx ends when the host gives up.
// A nil result is undefined. A result may hold further Funcs.
type Func func(ctx context.Context, args Args) (any, error)

// Args are the arguments of a call.
type Args []jsonrpc.Raw

// Decode fills each target from the argument in its place. A nil target skips one.
func (a Args) Decode(targets ...any) error {
	for i, target := range targets[:min(len(targets), len(a))] {
		if target == nil {
			continue
		}
		if err := jscompat.Parse(a[i], target); err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	return nil
}

// Callback is a function of the host's, as found among Args.
type Callback struct {
	ID int64 `json:"id"`
}

// API is the plugin's side of the host.
type API struct {
	protocol.Setup
	conn   *protocol.Conn
	report protocol.Report

	mu        sync.Mutex
	lastGroup int
	groups    map[string][]string // the handles of each
	funcs     map[string]Func
	running   map[string]context.CancelFunc // by request id
}

// Main serves the host on stdin and stdout until stdin ends. It calls register once.
func Main(register func(api *API)) {
	api := &API{
		conn:   protocol.NewConn(os.Stdout),
		groups: map[string][]string{}, funcs: map[string]Func{}, running: map[string]context.CancelFunc{},
	}
	refuse := func(line []byte) error { return fmt.Errorf("not a message of the host: %.80q", line) }
	err := api.conn.Read(os.Stdin, func(m *jsonrpc.Message) { api.serve(m, register) }, refuse)
	if api.conn.Close(err); !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
}

// Register calls a method such as "registerTool" or "on". It is for the function that Main was given.
func (a *API) Register(method string, args ...any) {
	encoded, _, err := a.encode(args...)
	if err != nil {
		log.Fatalf("%s: %v", method, err)
	}
	a.report.Registrations = append(a.report.Registrations, protocol.Registration{Method: method, Args: encoded})
}

// Call calls a member of api that the host serves, such as "runtime.nodes.list".
func (a *API) Call(ctx context.Context, name string, args ...any) (jsonrpc.Raw, error) {
	return a.request(ctx, protocol.MethodAPI, protocol.Request{Name: name}, args)
}

// CallBack calls a function that the host has passed.
func (a *API) CallBack(ctx context.Context, callback Callback, args ...any) (jsonrpc.Raw, error) {
	return a.request(ctx, protocol.MethodCallback, protocol.Request{ID: callback.ID}, args)
}

func (a *API) request(ctx context.Context, method string, request protocol.Request, args []any) (_ jsonrpc.Raw, err error) {
	if request.Args, request.Group, err = a.encode(args...); err != nil {
		return nil, err
	}
	result, err := a.conn.Call(ctx, method, request)
	return jsonrpc.Get(result, "value"), err
}

// encode gives each Func in values a handle. The group is "" if there was none.
func (a *API) encode(values ...any) (encoded []jsonrpc.Raw, group string, err error) {
	encoded = make([]jsonrpc.Raw, len(values))
	for i, value := range values {
		if encoded[i], err = encoder.Encode(value, encodingRules, encoding{a, &group}); err != nil {
			return nil, "", err
		}
	}
	return encoded, group, nil
}

type encoding struct {
	api   *API
	group *string
}

var encoder protocol.Codec[encoding]

func encodingRules(e *encoding) json.Options {
	return json.WithMarshalers(json.MarshalFunc(func(f Func) ([]byte, error) {
		return jsonrpc.Encode(protocol.Handle{Fn: e.api.keep(f, e.group)}), nil
	}))
}

// keep returns a handle for f in a group, which it names if that is "".
func (a *API) keep(f Func, group *string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if *group == "" {
		a.lastGroup++
		*group = strconv.Itoa(a.lastGroup)
	}
	handle := *group + "." + strconv.Itoa(len(a.groups[*group]))
	a.groups[*group], a.funcs[handle] = append(a.groups[*group], handle), f
	return handle
}

func (a *API) serve(m *jsonrpc.Message, register func(*API)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch m.Method {
	case protocol.MethodRegister:
		go func() {
			err := jscompat.Parse(m.Params, &a.Setup)
			if err == nil {
				register(a)
			}
			a.conn.Reply(m, a.report, err)
		}()
	case protocol.MethodCall:
		ctx, cancel := context.WithCancel(a.conn.Life())
		a.running[string(m.ID)] = cancel
		go a.call(ctx, m, a.funcs[jsonrpc.Text(jsonrpc.Get(m.Params, "fn"))])
	case protocol.MethodCancel:
		if cancel := a.running[string(jsonrpc.Get(m.Params, "id"))]; cancel != nil {
			cancel()
		}
	case protocol.MethodRelease:
		group := jsonrpc.Text(jsonrpc.Get(m.Params, "group"))
		for _, handle := range a.groups[group] {
			delete(a.funcs, handle)
		}
		delete(a.groups, group)
	default:
		go a.conn.Reply(m, nil, nil)
	}
}

func (a *API) call(ctx context.Context, m *jsonrpc.Message, f Func) {
	result, err := a.run(ctx, f, slices.Collect(jsonrpc.Elements(jsonrpc.Get(m.Params, "args"))))
	a.conn.Reply(m, result, err)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running[string(m.ID)]()
	delete(a.running, string(m.ID))
}

func (a *API) run(ctx context.Context, f Func, args Args) (protocol.Return, error) {
	if f == nil {
		return protocol.Return{}, errors.New("no such function")
	}
	value, err := f(ctx, args)
	if err != nil || value == nil {
		return protocol.Return{}, err
	}
	encoded, group, err := a.encode(value)
	if err != nil {
		return protocol.Return{}, err
	}
	return protocol.Return{Value: encoded[0], Group: group}, nil
}
