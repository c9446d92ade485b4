package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"ockit/lib/cli"
	"ockit/lib/interrupt"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// session runs work with a client of the target, and closes it. A server that had to be left out is a failure.
func session(t target, work func(context.Context, *mcp.Client) error) error {
	var incomplete atomic.Bool
	t.Skipped = func(err error) {
		log.Print(err)
		incomplete.Store(true)
	}
	ctx, release := interrupt.Hold()
	defer release()
	client, err := mcp.Connect(ctx, mcp.Guard(t.dialer(), t.policy), self())
	if err != nil {
		return err
	}
	err = work(ctx, client)
	if cleanup := client.Close(); cleanup != nil {
		log.Print(cleanup)
		incomplete.Store(true)
	}
	if err == nil && incomplete.Load() {
		return cli.Status(cli.ExitFailure)
	}
	return err
}

type listCmd struct {
	Kind string `arg:"" optional:"" default:"tools" enum:"tools,resources,templates,prompts" help:"tools, resources, templates or prompts."`
	JSON bool   `help:"Print a JSON array of the entries, as the server wrote them."`
}

func (c listCmd) Run(root *commands) error {
	t, err := root.resolve(cli.IsTerminal(os.Stderr))
	if err != nil {
		return err
	}
	listing := map[string]mcp.Listing{"tools": mcp.Tools, "resources": mcp.Resources, "templates": mcp.Templates, "prompts": mcp.Prompts}[c.Kind]
	return session(t, func(ctx context.Context, client *mcp.Client) error {
		entries, err := client.List(ctx, listing)
		if err != nil {
			return err
		}
		out := cli.Stdout()
		if c.JSON {
			printJSON(out, jsonrpc.Array(entries))
		} else {
			printEntries(out, listing, entries)
		}
		return out.Flush()
	})
}

// summaryWidth keeps a description from wrapping a terminal's table.
const summaryWidth = 72

func printEntries(out *cli.Output, listing mcp.Listing, entries []jsonrpc.Raw) {
	header := []string{"NAME", "ARGUMENTS", "DESCRIPTION"}
	if listing.Capability == mcp.Resources.Capability {
		header = []string{"URI", "NAME", "DESCRIPTION"}
	}
	var rows [][]cli.Cell
	for _, entry := range entries {
		field := func(key string) string { return jsonrpc.Text(jsonrpc.Get(entry, key)) }
		first, second := field("name"), arguments(entry)
		if header[0] == "URI" {
			first, second = cmp.Or(field("uri"), field("uriTemplate")), first
		}
		summary, _, _ := strings.Cut(strings.TrimSpace(field("description")), "\n")
		if out.Terminal {
			summary = cli.Shorten(summary, summaryWidth)
		}
		rows = append(rows, []cli.Cell{{Text: first, Color: cli.Bold}, {Text: second}, {Text: strings.TrimSpace(summary), Color: cli.Dim}})
	}
	out.Table(header, rows)
}

// arguments names those of a tool or a prompt, the optional ones in brackets.
func arguments(entry jsonrpc.Raw) string {
	var names []string
	add := func(name string, required bool) {
		if !required {
			name = "[" + name + "]"
		}
		names = append(names, name)
	}
	required := slices.Collect(jsonrpc.Elements(jsonrpc.Get(entry, "inputSchema", "required")))
	for name := range jsonrpc.Members(jsonrpc.Get(entry, "inputSchema", "properties")) {
		add(name, slices.ContainsFunc(required, func(r jsonrpc.Raw) bool { return jsonrpc.Text(r) == name }))
	}
	for argument := range jsonrpc.Elements(jsonrpc.Get(entry, "arguments")) {
		add(jsonrpc.Text(jsonrpc.Get(argument, "name")), jsonrpc.Get(argument, "required").Kind() == 't')
	}
	return strings.Join(names, " ")
}
