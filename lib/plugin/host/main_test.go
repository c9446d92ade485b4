package host_test

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/hosttest"
	"ockit/lib/plugin/protocol"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"probe": probe})
	m.Run()
}

type object = map[string]any

// probe registers a gateway method for each thing that the tests ask of a plugin. It notes each of its starts in its folder.
func probe(api *goplugin.API) {
	note("starts")
	method := func(name string, f goplugin.Func) { api.Register("registerGatewayMethod", api.ID+"."+name, f) }
	if _, err := os.Stat("extra"); err == nil {
		method("extra", func(context.Context, goplugin.Args) (any, error) { return "extra", nil })
	}
	method("echo", func(_ context.Context, args goplugin.Args) (any, error) { return args, nil })
	method("pid", func(context.Context, goplugin.Args) (any, error) { return os.Getpid(), nil })
	method("setup", func(context.Context, goplugin.Args) (any, error) {
		return object{"setup": api.Setup, "env": os.Environ()}, nil
	})
	method("throw", func(context.Context, goplugin.Args) (any, error) { return nil, errors.New("no luck") })
	method("wait", func(ctx context.Context, _ goplugin.Args) (any, error) {
		<-ctx.Done()
		note("cancelled")
		return nil, ctx.Err()
	})
	method("callBack", func(ctx context.Context, args goplugin.Args) (any, error) {
		var callback goplugin.Callback
		if err := args.Decode(&callback); err != nil {
			return nil, err
		}
		first, err := api.CallBack(ctx, callback, "during")
		again := func(ctx context.Context, _ goplugin.Args) (any, error) { return api.CallBack(ctx, callback, "after") }
		return object{"first": first, "again": goplugin.Func(again)}, err
	})
	method("exit", func(context.Context, goplugin.Args) (any, error) {
		log.Fatal("the end")
		return nil, os.ErrClosed
	})
	method("shout", func(context.Context, goplugin.Args) (any, error) {
		return os.Stdout.Write(make([]byte, protocol.MaxMessageBytes+1))
	})
	method("spawn", func(context.Context, goplugin.Args) (any, error) {
		child := exec.Command("sleep", "600")
		err := child.Start()
		return child.Process.Pid, err
	})
	if jsonrpc.Get(api.PluginConfig, "service") != nil {
		step := func(name string) goplugin.Func {
			return func(context.Context, goplugin.Args) (any, error) {
				note(name)
				return true, nil
			}
		}
		api.Register("registerService", object{"id": "s", "start": step("service starts"), "stop": step("service stops")})
	}
	fault, _ := os.ReadFile("fault")
	switch string(fault) + jsonrpc.Text(jsonrpc.Get(api.PluginConfig, "fault")) {
	case "hang":
		select {}
	case "exit":
		log.Fatal("no start")
	case "nameless hook":
		api.Register("registerHook", "command:new", nil)
	}
	method("ask", func(ctx context.Context, args goplugin.Args) (any, error) {
		return api.Call(ctx, jsonrpc.Text(args[0]), 20)
	})
}

// note adds a line to a file in the plugin's folder.
func note(name string) {
	if f, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		defer f.Close()
		_, _ = f.WriteString("\n")
	}
}

func notes(dir, name string) int {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return len(data)
}

func newHost(t *testing.T, opts host.Options) *host.Host {
	if opts.StateDir == "" {
		opts.StateDir = t.TempDir()
	}
	h := host.New(opts)
	h.RunServices(os.TempDir)
	t.Cleanup(h.Close)
	return h
}

func load(t *testing.T, h *host.Host, settings string, folders ...string) {
	t.Helper()
	if err := h.Load(hosttest.Config(t, settings, folders...)); err != nil {
		t.Fatal(err)
	}
}

func method(t *testing.T, h *host.Host, name string) host.Func {
	t.Helper()
	for _, r := range h.Registrations("registerGatewayMethod") {
		if r.Name == name {
			return r.Args.At(1).Func()
		}
	}
	t.Fatalf("%s is not registered", name)
	return host.Func{}
}

func must(t *testing.T, f host.Func, args ...any) host.Value {
	t.Helper()
	value, err := f.Call(t.Context(), args...)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func wantJSON(t *testing.T, got host.Value, want string) {
	t.Helper()
	if string(got.JSON) != want {
		t.Errorf("got %s, want %s", got.JSON, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}
