package lease_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
)

const (
	hostKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	endpoint = `{"host":"machine.invalid","port":2222,"user":"work","hostKey":"` + hostKey + `","keyRef":{"source":"env","provider":"default","id":"WORKER_KEY"}}`
)

// cloud is a provider whose machines are files in the folder "machines" of the profile's dir. It adds each call
// to the file "calls". A file with a method's name makes it throw that code, or with "wait" holds it.
func cloud(api *goplugin.API) {
	root := jsonrpc.Text(jsonrpc.Get(api.PluginConfig, "dir"))
	method := func(name string, run func(dir, id string, args goplugin.Args) (any, error)) goplugin.Func {
		return func(_ context.Context, args goplugin.Args) (any, error) {
			first := string(args[0])
			dir, id := field(first, "profile", "dir"), field(first, "leaseId")
			switch name {
			case "provision", "resolveAllocation":
				dir, id = field(first, "dir"), "m-"+jscompat.Hash(args[1])[:12]
			case "renew":
				dir, id = root, field(first)
			}
			appendLine(dir+"/calls", name+" "+id)
			if name == "provision" {
				appendLine(filepath.Join(dir, "machines", id), "made")
			}
			for {
				switch fault, _ := os.ReadFile(dir + "/" + name); string(fault) {
				case "":
					return run(dir, id, args)
				case "wait":
					time.Sleep(5 * time.Millisecond)
				default:
					return nil, &jsonrpc.Error{Code: 1, Message: "thrown: " + string(fault), Data: jsonrpc.Raw(fmt.Sprintf(`{"code":%q}`, fault))}
				}
			}
		}
	}
	provider := map[string]any{
		"id":                api.ID,
		"resolveAllocation": method("resolveAllocation", func(_, id string, _ goplugin.Args) (any, error) { return map[string]any{"leaseId": id}, nil }),
		"provision": method("provision", func(_, id string, args goplugin.Args) (any, error) {
			return map[string]any{"leaseId": id, "ssh": jsonrpc.Get(args[0], "ssh")}, nil
		}),
		"inspect": method("inspect", func(dir, id string, _ goplugin.Args) (any, error) {
			if _, err := os.Stat(dir + "/machines/" + id); errors.Is(err, os.ErrNotExist) {
				return jsonrpc.Raw(`{"status":"unknown"}`), nil
			}
			return jsonrpc.Raw(`{"status":"active"}`), nil
		}),
		"renew":   method("renew", func(string, string, goplugin.Args) (any, error) { return true, nil }),
		"destroy": method("destroy", func(dir, id string, _ goplugin.Args) (any, error) { return nil, os.RemoveAll(dir + "/machines/" + id) }),
	}
	if api.ID == "minting" {
		provider["resolveSshIdentity"] = method("resolveSshIdentity", func(_, _ string, args goplugin.Args) (any, error) {
			return map[string]string{"kind": "material", "contents": "minted for " + field(string(args[0]), "keyRef", "id")}, nil
		})
	}
	api.Register("registerWorkerProvider", provider)
}

func appendLine(path, line string) {
	f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	defer f.Close()
	fmt.Fprintln(f, line)
}
