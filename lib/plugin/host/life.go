package host

import "context"

// Life ends with the process that v came from. For a part of a Registration it ends with the plugin.
func (v Value) Life() context.Context {
	if v.from.process != nil {
		return v.from.process.conn.Life()
	}
	return v.from.plugin.life
}

// Bytes is a Uint8Array of a plugin.
type Bytes struct {
	Data []byte `json:"$bytes"`
}

// Void returns the Run of a Callback that has no result.
func Void(run func(Args) error) func(context.Context, Args) (any, error) {
	return func(_ context.Context, args Args) (any, error) { return nil, run(args) }
}
