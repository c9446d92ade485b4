// Package registrations has only tests. They use HTTP routes, CLI commands, memory, embedding providers, node-host
// commands and session discussions through the real binaries, with plugins that are written in Go.
package registrations
