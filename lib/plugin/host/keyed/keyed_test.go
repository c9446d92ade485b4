package keyed_test

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/hosttest"
	"ockit/lib/plugin/host/keyed"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"relay": func(api *goplugin.API) {
		api.Register("registerGatewayMethod", api.ID, goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
			var rest []any
			for arg := range jsonrpc.Elements(args[1]) {
				rest = append(rest, arg)
			}
			result, err := api.Call(ctx, "store."+jsonrpc.Text(args[0]), rest...)
			return string(result), err
		}))
	}})
	m.Run()
}

func TestStores(t *testing.T) {
	state := t.TempDir()
	cfg := hosttest.Config(t, "", hosttest.Folder(t, "relay", `{"id": "a"}`), hosttest.Folder(t, "relay", `{"id": "b"}`))
	const two, strict = `{"namespace":"n","maxEntries":2}`, `{"namespace":"n","maxEntries":2,"overflowPolicy":"reject-new"}`
	times := regexp.MustCompile(`,"createdAt":\d{13}`)
	type step struct {
		plugin             int
		method, args, want string
	}
	run := func(steps ...step) {
		h := host.New(host.Options{StateDir: state})
		defer keyed.Offer(h, state).Close()
		defer h.Close()
		clitest.Must(t, h.Load(cfg))
		for _, s := range steps {
			result, err := h.Registrations("registerGatewayMethod")[s.plugin].Args.At(1).Func().Call(t.Context(), s.method, jsonrpc.Raw("["+s.args+"]"))
			got := times.ReplaceAllString(jsonrpc.Text(result.JSON), "")
			if err != nil {
				got = err.Error()
			}
			if got != s.want {
				t.Errorf("%s %.100s: got %s, want %s", s.method, s.args, got, s.want)
			}
		}
	}
	run(
		step{0, "entries", two, "[]"},
		step{0, "count", two, "0"},
		step{0, "put", two + `,"x",{"value":1}`, `{"applied":true}`},
		step{0, "put", two + `,"x",{"value":2,"if":{}}`, `{"value":1,"applied":false}`},
		step{0, "put", two + `,"x",{"value":2,"if":{"value":1}}`, `{"value":1,"applied":true}`},
		step{0, "put", two + `,"y",{"value":null}`, `{"applied":true}`},
		step{0, "put", strict + `,"z",{"value":3}`, "the store n has reached its limit of 2 entries"},
		step{0, "lookup", two + `,"x"`, "2"},
		step{0, "put", two + `,"z",{"value":3}`, `{"applied":true}`},
		step{1, "count", two, "0"},
		step{1, "put", two + `,"z",{"value":"brief","ttlMs":1}`, `{"applied":true}`},
		step{1, "clear", `{"namespace":"other"}`, ""},
		step{0, "put", two + `,"",{}`, "a key is a string of 1 to 512 bytes"},
		step{0, "put", two + `,"big",{"value":"` + strings.Repeat("x", 1<<20) + `"}`, "a value is over the limit of 1 MiB"},
		step{0, "count", "", "a store needs a namespace of 1 to 512 bytes, and a positive maxEntries"},
	)
	time.Sleep(2 * time.Millisecond)
	run(
		step{0, "lookup", two + `,"x"`, ""},
		step{0, "lookup", two + `,"y"`, "null"},
		step{0, "lookup", two + `,"z"`, "3"},
		step{1, "entries", two, "[]"},
		step{0, "entries", two, `[{"key":"y","value":null},{"key":"z","value":3}]`},
		step{0, "clear", two, ""},
		step{0, "count", two, "0"},
	)
}
