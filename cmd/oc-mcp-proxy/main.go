// Oc-mcp-proxy owns an MCP server's process, and relays the server anywhere without changing a byte.
package main

import (
	"os"
	"slices"

	"ockit/lib/cli"
	"ockit/lib/mcp"
)

const description = `Runs an MCP server, and relays it without changing a byte. Name the server with -- COMMAND...,
--url URL or --config FILE.

Examples:

  oc-mcp-proxy --deny-tool 'write_*' -- npx -y @modelcontextprotocol/server-filesystem .
  oc-mcp-proxy serve --listen 127.0.0.1:8080 -- uvx mcp-server-time
  oc-mcp-proxy connect https://example.com/mcp --header 'Authorization: Bearer $${TOKEN}'
  oc-mcp-proxy list --config .mcp.json
  oc-mcp-proxy call get_current_time timezone=UTC -- uvx mcp-server-time`

// commands shares one set of flags, which kong would otherwise build for each command at every start.
type commands struct {
	source
	Relay   relayCmd   `cmd:"" default:"withargs" help:"Offer a server on stdin and stdout. The word \"relay\" may be left out."`
	Serve   serveCmd   `cmd:"" help:"Offer a server over HTTP, at /mcp."`
	Connect connectCmd `cmd:"" help:"Offer a remote server on stdin and stdout."`
	List    listCmd    `cmd:"" help:"List a server's tools, resources or prompts."`
	Call    callCmd    `cmd:"" help:"Call a tool, read a resource or get a prompt."`
	Logout  logoutCmd  `cmd:"" help:"Forget the stored log-in to a remote server."`
}

func self() mcp.Implementation { return mcp.Implementation{Name: "oc-mcp-proxy", Version: cli.Version} }

func main() {
	var c commands
	// kong cannot tell the words before "--" from those after it, so the server's command never reaches it.
	if i := slices.Index(os.Args, "--"); i > 0 && os.Args[1] != "__complete" {
		os.Args, c.argv = os.Args[:i], os.Args[i+1:]
	}
	cli.Program{Name: self().Name, Description: description, Commands: &c}.Main()
}
