package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	documents "ockit/lib/workspace/bootstrap"
)

type contextCmd struct {
	Scope       documents.Scope    `default:"full" enum:"full,instructions-only" help:"All documents, or only the root AGENTS.md: ${enum}."`
	Audience    documents.Audience `default:"direct" enum:"direct,group,channel,cron,subagent" help:"Who will see it: ${enum}. Only direct gets MEMORY.md."`
	MemoryTools bool               `help:"The model has memory_search and memory_get: refer to MEMORY.md, and leave its text out."`
	ProjectPath string             `placeholder:"DIR" help:"Name the files as if the workspace were this folder."`
	Agent       string             `placeholder:"ID" help:"The agent whose workspace and settings apply."`
	JSON        bool               `help:"Print the parts as one JSON object."`
	kitFlags
}

func (*contextCmd) Help() string {
	return `It prints AGENTS.md, SOUL.md and the other documents, within the configured budgets. What is cut is reported on stderr.

Examples:

    oc-gateway context --workspace ~/notes > system-prompt.md
    oc-gateway context --scope instructions-only --json | jq -r .instructions`
}

func (c *contextCmd) Run() error {
	k, err := c.open(c.Agent)
	if err != nil {
		return err
	}
	defer k.Close()
	request := documents.Request{Scope: c.Scope, Audience: c.Audience}
	if c.MemoryTools {
		request.MemoryTools = []string{"memory_search", "memory_get"}
	}
	if c.ProjectPath != "" {
		request.ProjectPath = func(name string) string { return path.Join(c.ProjectPath, name) }
	}
	prepared, err := k.Context(context.Background(), c.Agent, request)
	if err != nil {
		return err
	} else if c.JSON {
		return jsonl.NewWriter(os.Stdout).Encode(prepared)
	}
	for _, warning := range prepared.Warnings {
		log.Print(cli.Printable(warning))
	}
	return printContext(cli.Stdout(), prepared)
}

func printContext(out *cli.Output, c *documents.Context) error {
	parts := []string{c.Instructions}
	for _, text := range slices.Concat(c.Persona, c.Project) {
		parts = append(parts, text.Render())
	}
	parts = slices.DeleteFunc(append(parts, c.MemoryGuidance), func(part string) bool { return part == "" })
	for line := range strings.Lines(strings.Join(parts, "\n\n")) {
		if line = strings.TrimSuffix(line, "\n"); out.Terminal {
			line = cli.Printable(strings.ReplaceAll(line, "\t", "    "))
		}
		fmt.Fprintln(out, line)
	}
	return out.Flush()
}
