package host

import (
	"context"

	json "github.com/goccy/go-json/v2"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/protocol"
)

// Style is how JavaScript sees a function of the host.
type Style = protocol.Style

// The styles. Calls of a Notice run one at a time, in order with the plugin's results, so Run must be quick and
// must not wait for the plugin. While a Blocking call runs, a JavaScript plugin can do nothing else.
const (
	Promise  = protocol.Promise
	Blocking = protocol.Blocking
	Notice   = protocol.Notice
)

// Callback is a Go function that a plugin may call.
type Callback struct {
	// Run's ctx ends with the plugin's process. Its result may hold further callbacks; nil is undefined.
	Run   func(ctx context.Context, args Args) (any, error)
	Style Style
	// Until withdraws the callback when it ends. If it is nil, one among the arguments of a call lasts until that
	// returns, and one in a result lasts as long as the process.
	Until context.Context
}

// Signal is an AbortSignal that fires when Until ends. The zero Signal fires if its call is given up.
type Signal struct{ Until context.Context }

// Adapted is an object that only JavaScript can make. The plugin gets what the function in
// bridge/adapters/NAME.js returns for Value, which may hold callbacks.
type Adapted struct {
	Name  string
	Value any
}

// OwnConfig is the plugin's api.config, for an argument such as ctx.config.
func OwnConfig() Adapted { return Adapted{Name: "config"} }

// OwnLogger is the plugin's api.logger.
func OwnLogger() Adapted { return Adapted{Name: "logger"} }

// Constant is a function that returns value, and costs no request.
func Constant(value any) Adapted { return Adapted{"constant", value} }

// encode returns v as JSON. Its callbacks last until life ends, unless they say otherwise.
func (pr *process) encode(life context.Context, v any) (jsonrpc.Raw, error) {
	return encoder.Encode(v, encodingRules, encoding{pr, life})
}

type encoding struct {
	to   *process
	life context.Context
}

var encoder protocol.Codec[encoding]

func encodingRules(e *encoding) json.Options {
	return json.WithMarshalers(json.JoinMarshalers(
		json.MarshalFunc(func(c Callback) ([]byte, error) {
			if c.Run == nil {
				return []byte("null"), nil
			}
			if c.Until == nil {
				c.Until = e.life
			}
			return jsonrpc.Encode(protocol.Ref{Mark: e.to.mark, Kind: "callback", ID: e.to.offer(c), Style: c.Style}), nil
		}),
		json.MarshalFunc(func(s Signal) ([]byte, error) {
			return jsonrpc.Encode(e.to.signal(s)), nil
		}),
		json.MarshalFunc(func(a Adapted) ([]byte, error) {
			value, err := e.to.encode(e.life, a.Value)
			return jsonrpc.Encode(protocol.Ref{Mark: e.to.mark, Kind: a.Name, Value: value}), err
		}),
		json.MarshalFunc(func(v Value) ([]byte, error) {
			if v.JSON == nil {
				return []byte("null"), nil
			}
			return v.JSON, nil
		}),
	))
}

func (pr *process) offer(c Callback) int64 {
	id := pr.lastRef.Add(1)
	pr.callbacks.Store(id, c)
	pr.after(c.Until, func() { pr.callbacks.Delete(id) })
	return id
}

func (pr *process) signal(s Signal) protocol.Ref {
	ref := protocol.Ref{Mark: pr.mark, Kind: "signal"}
	switch {
	case s.Until == nil:
	case s.Until.Err() != nil:
		ref.Value = jsonrpc.Raw("true")
	default:
		ref.ID = pr.lastRef.Add(1)
		pr.after(s.Until, func() {
			_ = pr.conn.Send(pr.conn.Life(), jsonrpc.Notification(protocol.MethodCancel, protocol.Cancel{Signal: ref.ID})) // it fails only for a process that is gone
		})
	}
	return ref
}

// after runs f when ctx or the process ends, so that a lasting ctx holds on to no dead process.
func (pr *process) after(ctx context.Context, f func()) {
	ctx, cancel := context.WithCancel(ctx)
	forget := context.AfterFunc(pr.conn.Life(), cancel)
	context.AfterFunc(ctx, func() {
		forget()
		f()
	})
}
