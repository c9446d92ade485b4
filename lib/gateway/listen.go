package gateway

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"ockit/lib/config"
	"ockit/lib/cron"
	"ockit/lib/jscompat"
	"ockit/lib/plugin/host"
)

// listen takes the port, and fills in the address.
func (g *Gateway) listen(s *Settings) error {
	address, err := listenAddress(cmp.Or(g.options.Bind, s.Bind), s.CustomBindHost, *cmp.Or(g.options.Port, &s.Port))
	if err != nil {
		return err
	}
	secure, err := g.options.tlsConfig(s)
	if err != nil {
		return err
	}
	if g.Bound, err = g.addListener(address, secure); err != nil {
		return err
	}
	// Only a loopback client may approve the first device, so there is always a way in for one.
	local := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), g.Bound.Port())
	if addr := address.Addr(); addr == netip.IPv6Loopback() {
		local = g.Bound
	} else if addr != local.Addr() && !addr.IsUnspecified() {
		_, err = g.addListener(local, secure)
	}
	g.Address.URL = "ws://" + local.String()
	if secure != nil {
		g.Address.URL, g.Address.Fingerprint = "wss://"+local.String(), jscompat.Hash(secure.Certificates[0].Certificate[0])
	}
	return err
}

func (g *Gateway) addListener(address netip.AddrPort, secure *tls.Config) (netip.AddrPort, error) {
	network := "tcp"
	if address.Addr().Is4() {
		network = "tcp4" // or 0.0.0.0 would take every IPv6 address too
	}
	tcp, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(address))
	if err != nil {
		return address, err
	}
	var l net.Listener = tcp
	if secure != nil {
		l = tls.NewListener(l, secure)
	}
	g.listeners = append(g.listeners, l)
	return netip.ParseAddrPort(tcp.Addr().String())
}

// tlsConfig returns nil for a gateway without TLS.
func (o Options) tlsConfig(s *Settings) (secure *tls.Config, err error) {
	cert, key := o.TLSCert, o.TLSKey
	if cert == "" && s.TLS.Enabled {
		if s.TLS.CertPath == "" || s.TLS.KeyPath == "" {
			return nil, errors.New("gateway.tls.enabled needs certPath and keyPath, or --tls-cert and --tls-key")
		}
		cert, key = config.UserPath(s.TLS.CertPath), config.UserPath(s.TLS.KeyPath)
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("load the certificate %s and its key: %w", cert, err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	return secure, nil
}

// Check reports what in the keys "gateway", "discovery", "cron" and "heartbeat" of cfg would stop a start that has no options.
func Check(cfg *config.Config) error {
	s, err := SettingsOf(cfg)
	if err != nil {
		return err
	}
	_, badAddress := listenAddress(s.Bind, s.CustomBindHost, s.Port)
	_, badTLS := Options{}.tlsConfig(s)
	_, badCron := cron.SettingsOf(cfg)
	return cmp.Or(badAddress, badTLS, badCron, host.CheckDiscovery(cfg))
}
