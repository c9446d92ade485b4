package clitest

import (
	"strings"
	"testing"
)

// Has checks that text has each part. A part that starts with "!" must be absent.
func Has(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if wanted, absent := strings.CutPrefix(part, "!"); strings.Contains(text, wanted) == absent {
			tb.Errorf("want %q in: %s", part, text)
		}
	}
}
