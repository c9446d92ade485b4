// Command oc-gateway connects the kit's other programs to an OpenClaw Gateway.
package main

import (
	"os"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/workspace"
)

const description = `Offer a workspace's memory, skills and tools: as a gateway of its own, or as a node of another.

Examples:

    oc-gateway serve --workspace ~/notes
    OPENCLAW_GATEWAY_TOKEN=... oc-gateway node --url ws://127.0.0.1:18789 --workspace ~/notes
    oc-gateway node --pair https://gateway.example/j/CODE --workspace ~/notes --read-only
    oc-gateway worker-argv memory`

type commands struct {
	Serve      serveCmd      `cmd:"" help:"Offer a workspace's tools to OpenClaw's clients, MCP clients and curl."`
	Node       nodeCmd       `cmd:"" help:"Pair with a Gateway, and serve it memory, skills and files."`
	MCP        mcpCmd        `cmd:"" name:"mcp" help:"Offer a workspace's tools to an MCP client on stdio, with no daemon."`
	Agent      agentCmd      `cmd:"" help:"Send a message to an agent, and print its reply."`
	Context    contextCmd    `cmd:"" help:"Print a workspace's documents as the context of a prompt."`
	Search     searchCmd     `cmd:"" help:"Search a workspace's notes, with no daemon."`
	Call       callCmd       `cmd:"" help:"Call a method of a gateway."`
	Dashboard  dashboardCmd  `cmd:"" help:"Print a link that signs a browser in to the control page."`
	Pair       pairCmd       `cmd:"" help:"List, approve and revoke a gateway's devices and nodes."`
	Approvals  approvalsCmd  `cmd:"" help:"List and answer the tool calls that wait for approval."`
	Cron       cronCmd       `cmd:"" help:"Schedule agent turns, and show how they went."`
	Lease      leaseCmd      `cmd:"" help:"Provision and destroy machines through worker providers."`
	Plugins    pluginsCmd    `cmd:"" help:"Show the plugins, what they register and what is wrong with them."`
	Commands   commandsCmd   `cmd:"" help:"List or run the commands that plugins add."`
	Doctor     doctorCmd     `cmd:"" help:"Check the configuration, the installation and the running gateway."`
	WorkerArgv workerArgvCmd `cmd:"" help:"Print the command that starts a worker, as a JSON array, for other hosts."`
}

func main() {
	cli.Program{Name: "oc-gateway", Description: description, Commands: &commands{}, Other: pluginCommand}.Main()
}

type workerArgvCmd struct {
	Kind workspace.Kind `arg:"" enum:"memory,skills" help:"The worker: memory or skills."`
}

func (c *workerArgvCmd) Run() error {
	argv, err := workspace.ResolveWorkspaceWorkerArgv(c.Kind)
	if err != nil {
		return err
	}
	return jsonl.NewWriter(os.Stdout).Encode(argv)
}
