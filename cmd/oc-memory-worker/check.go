package main

import (
	"fmt"
	"log"
	"strconv"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/memory"
)

type checkCmd struct {
	Workspace string `arg:"" optional:"" default:"." help:"The workspace folder."`
	JSON      bool   `help:"Print the report as JSON."`
	sourceFlags
}

func (c *checkCmd) Run() error {
	ws, settings, err := c.load(c.Workspace)
	if err != nil {
		return err
	}
	report, err := ws.Check(settings.Sources, settings.Budget)
	if err != nil {
		return err
	}
	out := cli.Stdout()
	if c.JSON {
		err = jsonl.NewWriter(out).Encode(report)
	} else {
		printFindings(out, report.Findings)
	}
	if err == nil {
		err = out.Flush()
	}
	if !c.JSON {
		log.Printf("%s, %s", cli.Count(report.Notes, "note"), cli.Count(len(report.Findings), "problem"))
	}
	if err == nil && len(report.Findings) > 0 {
		return cli.Status(cli.ExitFailure)
	}
	return err
}

func printFindings(out *cli.Output, findings []memory.Finding) {
	for _, f := range findings {
		place := cli.Printable(f.Path)
		if f.Line > 0 {
			place += ":" + strconv.Itoa(f.Line)
		}
		fmt.Fprintf(out, "%s: %s: %s\n  %s\n", out.Paint(cli.Bold, place), out.Paint(cli.Red, f.Code), f.Message, out.Paint(cli.Dim, "fix: "+f.Fix))
	}
}
