package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/safefs"
	"ockit/lib/sarif"
	"ockit/lib/skills"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
	"ockit/lib/skills/lint"
)

type checkCmd struct {
	Workspace  string `arg:"" default:"." help:"A workspace, a folder of skills, or one skill's folder or SKILL.md."`
	Format     string `enum:"text,json,sarif" default:"text" help:"One of: ${enum}."`
	JSON       bool   `help:"The same as --format json."`
	Strict     bool   `help:"Exit 1 on a warning too."`
	All        bool   `help:"Also check the skills from outside the workspace."`
	Collection bool   `help:"Lift the limits on the number of skills, for a repository that no agent loads whole."`
	settings
}

func (c *checkCmd) Run() error {
	if _, err := os.Lstat(c.Workspace); err == nil && filepath.Base(c.Workspace) == catalog.FileName {
		c.Workspace = filepath.Dir(c.Workspace) // editors and commit hooks name the file
	}
	dir, cfg, err := c.open(c.Workspace)
	if err != nil {
		return err
	}
	plan, limits := catalog.GatewayPlan(dir, cfg, cfg.Agent(c.Agent)), catalog.DefaultLimits.With(cfg.Skills.Limits)
	if !c.All {
		lint.Narrow(plan)
	}
	if c.Collection {
		limits = skills.Uncounted(limits)
	}
	report := lint.Check(plan, limits)
	shorten(report.Findings)
	if err := c.print(report); err != nil {
		return err
	}
	if report.Errors > 0 || c.Strict && report.Warnings > 0 {
		return cli.Status(cli.ExitFailure)
	}
	return nil
}

// shorten makes the paths below the current folder relative, as editors and code-scanning services want them.
func shorten(findings []*finding.Finding) {
	here, err := os.Getwd()
	for _, f := range findings {
		if err == nil && safefs.Within(here, f.Path) {
			f.Path, _ = filepath.Rel(here, f.Path)
		}
	}
}

func (c *checkCmd) print(report lint.Report) error {
	switch {
	case c.Format == "sarif":
		return jsonl.NewWriter(os.Stdout).Encode(asSARIF(report))
	case c.Format == "json" || c.JSON:
		return jsonl.NewWriter(os.Stdout).Encode(report)
	}
	out := cli.Stdout()
	printFindings(out, report.Findings)
	err := out.Flush()
	log.Printf("checked %s: %s, %s",
		cli.Count(report.Skills, "skill"), cli.Count(report.Errors, "error"), cli.Count(report.Warnings, "warning"))
	return err
}

func printFindings(out *cli.Output, findings []*finding.Finding) {
	for _, f := range findings {
		color := cli.Yellow
		if f.Severity == finding.Error {
			color = cli.Red
		}
		fmt.Fprintf(out, "%s: %s: %s %s\n  fix: %s\n", out.Paint(cli.Bold, cli.Printable(f.Place())), out.Paint(color, string(f.Severity)),
			cli.Printable(f.Message), out.Paint(cli.Dim, "["+f.ID+"]"), cli.Printable(f.Fix))
	}
}

func asSARIF(report lint.Report) *sarif.Log {
	out := sarif.New("oc-skills-worker", cli.Version)
	for _, rule := range finding.Rules {
		out.AddRule(rule.ID, rule.Summary)
	}
	for _, f := range report.Findings {
		out.AddResult(f.ID, string(f.Severity), f.Message+"; fix: "+f.Fix, f.Path, f.Line)
	}
	return out
}
