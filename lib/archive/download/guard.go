package download

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
)

// ErrPrivate is wrapped by the error for a connection that PublicOnly refuses.
var ErrPrivate = errors.New("refused: not a public address")

// PublicOnly returns a client that connects only to public addresses. It judges the address of each
// connection, so neither a redirect nor a DNS answer gets round it. It uses no proxy, which would.
func PublicOnly() *http.Client {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if peer, err := netip.ParseAddrPort(address); err != nil || !IsPublic(peer.Addr()) {
			return ErrPrivate
		}
		return nil
	}}
	// Without compression a .tar.gz that is served as "Content-Encoding: gzip" keeps its digest.
	return &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableCompression: true}}
}

// special lists what the IANA registries reserve, beyond what package netip knows.
const special = `0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15 198.51.100.0/24
	203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 2002::/16 3fff::/20`

// IsPublic reports whether addr belongs to the open internet.
func IsPublic(addr netip.Addr) bool {
	addr = addr.WithZone("").Unmap()
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	if within("64:ff9b::/96") { // NAT64 carries an IPv4 address
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	if !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Is6() && !within("2000::/3") {
		return false
	}
	for prefix := range strings.FieldsSeq(special) {
		if within(prefix) {
			return false
		}
	}
	return true
}
