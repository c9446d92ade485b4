package wire

import (
	"errors"
	"strings"
	"testing"
)

func TestParseEndpoint(t *testing.T) {
	for given, want := range map[string]string{
		"ws://127.0.0.1:18789/":           "ws://127.0.0.1:18789",
		"HTTP://LocalHost:18789":          "ws://localhost:18789",
		"https://Gateway.example/Claw/":   "wss://gateway.example/Claw",
		"ws://[::1]:1":                    "ws://[::1]:1",
		"ws://[fd7a:115c::1]":             "ws://[fd7a:115c::1]",
		"ws://192.168.1.5":                "ws://192.168.1.5",
		"ws://100.101.102.103":            "ws://100.101.102.103",
		"ws://gateway:18789":              "ws://gateway:18789",
		"ws://pi.local":                   "ws://pi.local",
		"ws://box.tail1234.ts.net.:18789": "ws://box.tail1234.ts.net.:18789",
	} {
		if got, err := ParseEndpoint(given, ""); err != nil || got.URL != want {
			t.Errorf("%q: got %q, %v", given, got.URL, err)
		}
	}
	for _, given := range []string{"", "secret:18789", "ftp://pi.local", "wss://me:secret@host", "wss://host/?token=secret", "wss://host/#secret", "wss://secret%"} {
		if _, err := ParseEndpoint(given, ""); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", given, err)
		}
	}
}

// Both checks only read text: nothing here is dialled or looked up.
func TestPlainSocketIsForPrivateAddresses(t *testing.T) {
	for _, host := range []string{"203.0.113.7", "[2001:db8::1]", "[::ffff:203.0.113.7]", "gateway.example", "pi.local.example", "127.0.0.1.example"} {
		if _, err := ParseEndpoint("ws://"+host, ""); !errors.Is(err, ErrPlaintext) {
			t.Errorf("ws://%s: got %v", host, err)
		}
		if _, err := ParseEndpoint("wss://"+host, ""); err != nil {
			t.Errorf("wss://%s: %v", host, err)
		}
	}
	for address, want := range map[string]error{"203.0.113.7:80": ErrPlaintext, "[2001:db8::1]:80": ErrPlaintext, "10.0.0.2:80": nil} {
		if err := dialOnlyPrivate("tcp", address, nil); !errors.Is(err, want) {
			t.Errorf("a name that resolves to %s: got %v", address, err)
		}
	}
}

func TestFingerprintSpellings(t *testing.T) {
	want, colons := strings.Repeat("ab", 32), strings.Repeat("AB:", 31)+"AB"
	for _, given := range []string{want, "sha256:" + want, colons + "\n", "sha256 Fingerprint=" + colons} {
		if got, err := ParseEndpoint("wss://host", given); err != nil || got.Fingerprint != want {
			t.Errorf("%q: got %q, %v", given, got.Fingerprint, err)
		}
	}
	for url, given := range map[string]string{"wss://short": want[2:], "wss://other": "zz" + want[2:], "ws://localhost": want} {
		if _, err := ParseEndpoint(url, given); err == nil {
			t.Errorf("%s with %q was accepted", url, given)
		}
	}
}
