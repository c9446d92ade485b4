package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/jsonl"
	"ockit/lib/safefs"
	"ockit/lib/skills"
	"ockit/lib/worker"
)

// settings are the flags that choose whose view of the skills to take.
type settings struct {
	Config string `placeholder:"FILE" help:"Read this in place of OpenClaw's openclaw.json."`
	Agent  string `placeholder:"ID" help:"Take this agent's view, not the default agent's."`
}

// open checks a workspace, and returns its absolute path and the configuration.
func (s settings) open(workspace string) (string, *config.Config, error) {
	dir, err := worker.FindWorkspace(workspace)
	if err != nil {
		return "", nil, err
	}
	cfg, err := s.load()
	return dir, cfg, err
}

func (s settings) load() (*config.Config, error) {
	cfg, err := config.Load(s.Config)
	if err != nil {
		return nil, err
	}
	if !cfg.HasAgent(s.Agent) {
		return nil, fmt.Errorf("the configuration has no agent %q", s.Agent)
	}
	for _, dir := range cfg.Skills.Load.ExtraDirs {
		if _, err := os.Stat(config.UserPath(dir)); safefs.Missing(err) {
			log.Printf("%s: skills.load.extraDirs names %q, which does not exist", cfg.Path, dir)
		}
	}
	return cfg, nil
}

func (s settings) survey(workspace string) (skills.Inventory, error) {
	dir, cfg, err := s.open(workspace)
	if err != nil {
		return nil, err
	}
	return skills.Survey(dir, cfg, s.Agent), nil
}

type listCmd struct {
	Workspace string         `arg:"" default:"." help:"The workspace folder."`
	State     []skills.State `enum:"ready,missing,disabled,shadowed,skipped,cut" help:"List only skills in these states: ${enum}."`
	JSON      bool           `help:"Print a JSON array."`
	settings
}

var stateColors = map[skills.State]cli.Color{
	skills.Ready: cli.Green, skills.Missing: cli.Yellow, skills.Disabled: cli.Dim, skills.Shadowed: cli.Dim,
	skills.Skipped: cli.Red, skills.Cut: cli.Red,
}

func (c *listCmd) Run() error {
	items, err := c.survey(c.Workspace)
	if err != nil {
		return err
	}
	if len(items) == 0 && !c.JSON {
		log.Printf("no skills found; a skill is a folder with a SKILL.md in %s", filepath.Join(c.Workspace, "skills"))
		return nil
	}
	if len(c.State) > 0 {
		items = slices.DeleteFunc(items, func(item *skills.Item) bool { return !slices.Contains(c.State, item.State) })
	}
	if c.JSON {
		return jsonl.NewWriter(os.Stdout).Encode(items)
	}
	out := cli.Stdout()
	rows := make([][]cli.Cell, len(items))
	for i, item := range items {
		rows[i] = []cli.Cell{
			{Text: item.Name},
			{Text: string(item.State), Color: stateColors[item.State]},
			{Text: string(item.Source), Color: cli.Dim},
			{Text: cmp.Or(item.Reason, summary(item.Description, out.Terminal))},
		}
	}
	out.Table([]string{"NAME", "STATE", "SOURCE", "DETAIL"}, rows)
	return out.Flush()
}

// summary puts a description on one line, and with short, on a part of one.
func summary(description string, short bool) string {
	const width = 60
	text := strings.Join(strings.Fields(description), " ")
	if short {
		return cli.Shorten(text, width)
	}
	return text
}
