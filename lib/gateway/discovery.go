package gateway

import (
	"ockit/lib/config"
	"ockit/lib/plugin/host"
)

// discoveryFeature lets plugins announce where the gateway listens.
func (g *Gateway) discoveryFeature(cfg *config.Config) (feature, error) {
	g.kit.Plugins().RunDiscovery(func() host.Listener {
		fingerprint := g.Address.Fingerprint
		return host.Listener{Port: g.Bound.Port(), TLS: fingerprint != "", Fingerprint: fingerprint, Reachable: !g.Bound.Addr().IsLoopback()}
	})
	reload := func(cfg *config.Config) (func(), error) { return func() {}, host.CheckDiscovery(cfg) }
	return feature{reload: reload}, host.CheckDiscovery(cfg)
}
