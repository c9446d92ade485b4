package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
)

// Listener is what anyone who can reach the gateway may know of it.
type Listener struct {
	Port        uint16 `json:"gatewayPort"`
	TLS         bool   `json:"gatewayTlsEnabled"`
	Fingerprint string `json:"gatewayTlsFingerprintSha256,omitzero"`
	Reachable   bool   `json:"gatewayDirectReachable"` // from other machines
}

// hints is the argument of advertise. Only the mode "full" gives the last three.
type hints struct {
	Listener
	Name       string `json:"machineDisplayName"`
	Minimal    bool   `json:"minimal"`
	SSHPort    uint16 `json:"sshPort,omitzero"`
	TailnetDNS string `json:"tailnetDns,omitzero"`
	CLIPath    string `json:"cliPath,omitzero"`
}

// CheckDiscovery refuses a mistyped mode, which may have been meant as "off".
func CheckDiscovery(cfg *config.Config) error {
	if mode, given := cfg.Lookup("discovery.mdns.mode"); given && mode != "off" && mode != "minimal" && mode != "full" {
		return fmt.Errorf(`%s: discovery.mdns.mode must be "off", "minimal" or "full"`, cfg.Path)
	}
	return nil
}

// RunDiscovery has Start advertise what api.registerGatewayDiscoveryService registers, unless discovery is off.
// The mode is part of a plugin's configuration, so a new one restarts the plugin.
func (h *Host) RunDiscovery(listener func() Listener) {
	h.Supervise("registerGatewayDiscoveryService", func(ctx context.Context, r Registration) (stop func(context.Context) error, err error) {
		mode := jsonrpc.Text(jsonrpc.Get(r.Plugin.setup.Config, "discovery", "mdns", "mode"))
		disabled := slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(trimmedEnv("OPENCLAW_DISABLE_BONJOUR")))
		var handle Value
		if mode != "off" && !disabled {
			handle, err = r.Args.At(0).Get("advertise").Func().Call(ctx, hintsOf(listener(), mode))
		}
		if withdraw := handle.Get("stop").Func(); withdraw.Defined() {
			stop = func(ctx context.Context) error {
				_, err := withdraw.Call(ctx)
				return err
			}
		}
		return stop, err
	})
}

func hintsOf(l Listener, mode string) hints {
	name, _ := os.Hostname() // the default stands in
	h := hints{Listener: l, Name: cmp.Or(strings.TrimSuffix(name, ".local"), "ockit"), Minimal: mode != "full"}
	if !h.Minimal {
		h.TailnetDNS, h.CLIPath = strings.TrimSuffix(trimmedEnv("OPENCLAW_TAILNET_DNS"), "."), trimmedEnv("OPENCLAW_CLI_PATH")
		if port, err := strconv.ParseUint(trimmedEnv("OPENCLAW_SSH_PORT"), 10, 16); err == nil {
			h.SSHPort = uint16(port)
		}
	}
	return h
}

func trimmedEnv(name string) string { return strings.TrimSpace(os.Getenv(name)) }
