package wire

import (
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"ockit/lib/jscompat"
)

// Refusals that no retry cures.
var (
	ErrPlaintext   = errors.New("plain ws:// would send the token and your files unencrypted")
	ErrFingerprint = errors.New("the certificate does not have the pinned fingerprint")
)

// Endpoint is where a Gateway listens, and how it proves itself.
type Endpoint struct {
	// URL starts with ws:// or wss://, and has one spelling per Gateway.
	URL string
	// Fingerprint, if set, is the hex SHA-256 of the only certificate to accept.
	// It replaces the check of issuer, dates and name.
	Fingerprint string
}

// ParseEndpoint checks a URL and an optional fingerprint as people write them. It touches no network.
// Its errors never repeat the URL, which may hold a secret.
func ParseEndpoint(rawURL, fingerprint string) (Endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Hostname() == "" {
		return Endpoint{}, errors.New("the Gateway's URL must have the form ws://HOST:PORT or wss://HOST[:PORT]")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return Endpoint{}, errors.New("the Gateway's URL must not hold a password, query or fragment")
	}
	scheme := strings.Replace(u.Scheme, "http", "ws", 1)
	switch {
	case scheme != "ws" && scheme != "wss":
		return Endpoint{}, fmt.Errorf("the Gateway's URL starts with %s://, not ws:// or wss://", u.Scheme)
	case scheme == "ws" && fingerprint != "":
		return Endpoint{}, errors.New("a certificate fingerprint needs a wss:// URL")
	case scheme == "ws" && !privateHost(u.Hostname()):
		return Endpoint{}, notPrivate(u.Hostname())
	}
	e := Endpoint{URL: scheme + "://" + strings.ToLower(u.Host) + strings.TrimRight(u.EscapedPath(), "/")}
	if fingerprint != "" {
		e.Fingerprint, err = parseFingerprint(fingerprint)
	}
	return e, err
}

// parseFingerprint takes hex with or without colons, after an optional "sha256:" or openssl's label.
func parseFingerprint(text string) (string, error) {
	digits := strings.ToLower(strings.TrimSpace(text[strings.LastIndex(text, "=")+1:]))
	digits = strings.ReplaceAll(strings.TrimPrefix(digits, "sha256:"), ":", "")
	if sum, err := hex.DecodeString(digits); err != nil || len(sum) != 32 {
		return "", fmt.Errorf("fingerprint %q is not a SHA-256 digest of 64 hex digits", text)
	}
	return digits, nil
}

func notPrivate(host string) error {
	return fmt.Errorf("%s is not a loopback or private address: %w", host, ErrPlaintext)
}

// privateHost reports whether host is a private address, or a name that the public DNS does not serve.
func privateHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return privateAddr(addr)
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	suffixes := []string{".localhost", ".local", ".internal", ".lan", ".home.arpa", ".ts.net"}
	return !strings.Contains(host, ".") ||
		slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}

func privateAddr(addr netip.Addr) bool {
	addr = addr.Unmap()
	tailnet := netip.MustParsePrefix("100.64.0.0/10")
	return addr.IsLoopback() || addr.IsPrivate() || addr.IsLinkLocalUnicast() || tailnet.Contains(addr)
}

// dialOnlyPrivate runs before each connect(2), so a private name cannot lead to a public address.
func dialOnlyPrivate(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err == nil && !privateAddr(target.Addr()) {
		return notPrivate(target.Addr().String())
	}
	return err
}

// HTTPClient returns a client that holds to the endpoint's rules. It follows no redirect,
// since one could lead to where they do not apply.
func (e Endpoint) HTTPClient() *http.Client {
	transport := &http.Transport{DisableKeepAlives: true}
	if strings.HasPrefix(e.URL, "wss:") {
		transport.Proxy = http.ProxyFromEnvironment
	} else {
		transport.DialContext = (&net.Dialer{Control: dialOnlyPrivate}).DialContext
	}
	if e.Fingerprint != "" {
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true, VerifyConnection: e.checkPin}
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (e Endpoint) checkPin(state tls.ConnectionState) error {
	if got := jscompat.Hash(state.PeerCertificates[0].Raw); got != e.Fingerprint {
		return fmt.Errorf("%w: it has %s", ErrFingerprint, got)
	}
	return nil
}
