// Command local-node is a worker provider whose machine is a folder, and an "oc-gateway node" that serves it.
// The folder is the lease: the node ends with the plugin, and renew starts it again. See docs/leases.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/proc"
)

func main() {
	goplugin.Main(func(api *goplugin.API) {
		p := &provider{root: filepath.Join(api.StateDir, "local-node"), nodes: map[string]*proc.Process{}}
		api.Register("registerWorkerProvider", map[string]any{
			"id":                "local-node",
			"resolveAllocation": goplugin.Func(resolveAllocation),
			"provision":         p.alone(p.provision),
			"inspect":           p.alone(p.inspect),
			"renew":             p.alone(p.renew),
			"destroy":           p.alone(p.destroy),
		})
	})
}

// settings are those of a profile. Both have defaults.
type settings struct {
	StateDir  string `json:"stateDir"`  // the gateway's, which says where it listens
	TokenFile string `json:"tokenFile"` // if its token is not the generated one
}

type lease struct {
	ID   string `json:"leaseId"`
	Node struct {
		DeviceID string `json:"deviceId"`
	} `json:"node,omitzero"`
}

type status struct {
	Status string `json:"status"`
}

type provider struct {
	root  string
	mu    sync.Mutex
	nodes map[string]*proc.Process // by lease id
}

func (p *provider) alone(method func(goplugin.Args) (any, error)) goplugin.Func {
	return func(_ context.Context, args goplugin.Args) (any, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		return method(args)
	}
}

// leaseFor derives the id from the operation, which is how a repeated provision adopts the same lease.
func leaseFor(operationID string) lease {
	return lease{ID: "local-" + jscompat.Hash([]byte(operationID))[:12]}
}

func resolveAllocation(_ context.Context, args goplugin.Args) (any, error) {
	var operationID string
	err := args.Decode(nil, &operationID)
	return leaseFor(operationID), err
}

func (p *provider) provision(args goplugin.Args) (any, error) {
	var profile settings
	var operationID string
	if err := args.Decode(&profile, &operationID); err != nil {
		return nil, invalidProfile(err)
	}
	if _, err := profile.connection(); err != nil { // before anything is allocated
		return nil, invalidProfile(err)
	}
	l := leaseFor(operationID)
	dir := filepath.Join(p.root, l.ID)
	if err := os.MkdirAll(filepath.Join(dir, "workspace"), 0o700); err != nil {
		return nil, err
	}
	// Unlike the other calls, renew is not given the profile.
	if err := os.WriteFile(filepath.Join(dir, "settings.json"), jsonrpc.Encode(profile), 0o600); err != nil {
		return nil, err
	}
	device, err := auth.State(filepath.Join(dir, "state")).Device()
	if err != nil {
		return nil, err
	}
	l.Node.DeviceID = device.ID()
	return l, p.start(l.ID)
}

// invalidProfile is JavaScript's WorkerProviderError: the gateway does not try again.
func invalidProfile(err error) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInternal, Message: err.Error(), Data: jsonrpc.Raw(`{"code":"invalid_profile"}`)}
}

// connection returns the flags with which a node reaches the gateway.
func (s settings) connection() ([]string, error) {
	dir, err := cli.StateDir(s.StateDir)
	if err != nil {
		return nil, err
	}
	address, err := auth.State(dir).Address()
	if err != nil || address.URL == "" {
		return nil, cmp.Or(err, errors.New("no gateway has the state folder "+dir+": set stateDir in the profile's settings"))
	} else if !address.Generated && s.TokenFile == "" {
		return nil, errors.New("the gateway has a token of its own: set tokenFile in the profile's settings")
	}
	tokenFile := cmp.Or(s.TokenFile, auth.State(dir).TokenPath())
	return []string{"--url", address.URL, "--tls-fingerprint", address.Fingerprint, "--token-file", tokenFile}, nil
}

// start runs the node of a lease, unless it is running.
func (p *provider) start(id string) error {
	if node := p.nodes[id]; node != nil {
		select {
		case <-node.Done():
			node.Stdout.Close()
		default:
			return nil
		}
	}
	dir := filepath.Join(p.root, id)
	var profile settings
	text, err := os.ReadFile(filepath.Join(dir, "settings.json"))
	if err := cmp.Or(err, jscompat.Parse(text, &profile)); err != nil {
		return err
	}
	flags, err := profile.connection()
	if err != nil {
		return err
	}
	argv := []string{"oc-gateway", "node", "--name", id, "--workspace", filepath.Join(dir, "workspace"), "--state-dir", filepath.Join(dir, "state")}
	p.nodes[id], err = proc.Start(proc.Command{Argv: append(argv, flags...), Env: os.Environ()})
	return err
}

// inspect says "unknown" only if the folder is certainly absent. Any other fault is an error.
func (p *provider) inspect(args goplugin.Args) (any, error) {
	var l lease
	if err := args.Decode(&l); err != nil {
		return nil, err
	}
	_, err := os.Stat(filepath.Join(p.root, l.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return status{"unknown"}, nil
	}
	return status{"active"}, err
}

func (p *provider) renew(args goplugin.Args) (any, error) {
	var id string
	if err := args.Decode(&id); err != nil {
		return nil, err
	}
	return nil, p.start(id)
}

// destroy also succeeds for a lease that is gone, or was never made.
func (p *provider) destroy(args goplugin.Args) (any, error) {
	var l lease
	if err := args.Decode(&l); err != nil {
		return nil, err
	}
	if node := p.nodes[l.ID]; node != nil {
		if _, err := node.Terminate(); err != nil {
			return nil, err
		}
		node.Stdout.Close()
		delete(p.nodes, l.ID)
	}
	return nil, os.RemoveAll(filepath.Join(p.root, l.ID))
}
