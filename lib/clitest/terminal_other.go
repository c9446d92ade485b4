//go:build !linux

package clitest

import (
	"os"
	"testing"
)

// Terminal skips the test, since only Linux's way to open a pseudo-terminal is written.
func Terminal(t *testing.T) (screen, terminal *os.File) {
	t.Skip("needs a pseudo-terminal of Linux")
	return nil, nil
}
