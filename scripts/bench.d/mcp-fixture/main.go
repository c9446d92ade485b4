// Mcp-fixture is the test server of package mcptest, as a small program of its own.
package main

import "ockit/lib/mcp/mcptest"

func main() { mcptest.Serve() }
