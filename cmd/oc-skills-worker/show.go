package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/skills"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
	"ockit/lib/skills/lint"
)

type showCmd struct {
	Workspace string `arg:"" help:"The workspace folder."`
	Name      string `arg:"" help:"The skill's name, key or folder."`
	JSON      bool   `help:"Print a JSON object."`
	settings
}

// details is all that is known of one skill.
type details struct {
	*skills.Item
	Entry        *catalog.Entry     `json:"entry,omitzero"`
	Shadows      []string           `json:"shadows,omitzero"`
	Findings     []*finding.Finding `json:"findings"`
	Instructions string             `json:"instructions,omitzero"`
}

func (c *showCmd) Run() error {
	items, err := c.survey(c.Workspace)
	if err != nil {
		return err
	}
	item, err := items.Find(c.Name)
	if err != nil {
		return cli.Hint(err, "see oc-skills-worker list %s", c.Workspace)
	}
	d := details{Item: item, Entry: item.Entry, Findings: lint.Skill(item.Found)}
	for _, other := range items {
		if other.ShadowedBy == item.Path {
			d.Shadows = append(d.Shadows, other.Path)
		}
	}
	if item.Entry != nil {
		if d.Instructions, err = (skills.Reader{}).Instructions(catalog.InstructionsRequest{FilePath: item.Path}); err != nil {
			return err
		}
	}
	if c.JSON {
		return jsonl.NewWriter(os.Stdout).Encode(d)
	}
	out := cli.Stdout()
	d.print(out)
	return out.Flush()
}

func (d details) print(out *cli.Output) {
	field := func(label, value string) {
		if value != "" {
			fmt.Fprintf(out, "%s %s\n", out.Paint(cli.Bold, fmt.Sprintf("%-12s", label+":")), cli.Printable(value))
		}
	}
	field("Name", d.Name)
	field("State", strings.TrimSuffix(string(d.State)+": "+d.Reason, ": "))
	field("Description", summary(d.Description, false))
	field("Source", string(d.Source))
	field("Path", d.Path)
	field("Shadows", strings.Join(d.Shadows, ", "))
	if d.Entry != nil {
		field("Called by", callers(d.Entry.Invocation))
		field("Requires", d.Entry.Needs().String())
		for _, recipe := range cmp.Or(d.Entry.Metadata, new(catalog.Metadata)).Install {
			field("Install", recipe.Kind+" "+cmp.Or(recipe.Package, recipe.Formula, recipe.Module, recipe.URL))
		}
	}
	if len(d.Findings) > 0 {
		fmt.Fprintln(out)
		printFindings(out, d.Findings)
	}
	if d.Instructions != "" {
		fmt.Fprintln(out)
		printText(out, d.Instructions)
	}
}

func callers(i catalog.Invocation) string {
	switch {
	case i.UserInvocable && i.DisableModelInvocation:
		return "the user only"
	case i.UserInvocable:
		return "the user and the model"
	case i.DisableModelInvocation:
		return "nobody"
	}
	return "the model only"
}

// printText prints a file's lines. One that could drive the terminal is quoted.
func printText(out *cli.Output, text string) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		fmt.Fprintln(out, cli.Printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
}
