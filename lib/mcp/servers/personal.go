package servers

import (
	"net/http"

	"ockit/lib/jsonrpc"
)

// Personal returns the server of an entry at an address and with headers that belong to one person.
// The entry gives its filter, times, transport and TLS settings, and never a credential of its own:
// no header, and no stored OAuth token. The connection logs nothing.
func Personal(entry jsonrpc.Raw, url string, header http.Header) (Server, error) {
	for _, key := range []string{"command", "headers", "oauth"} {
		entry = jsonrpc.Set(entry, nil, key)
	}
	// The real address is set afterwards, so that no ${VAR} in it is expanded.
	s, err := parseEntry(jsonrpc.Set(entry, jsonrpc.Quote("http://localhost"), "url"), variables{})
	s.URL, s.Header, s.personal = url, header, true
	return s, err
}
