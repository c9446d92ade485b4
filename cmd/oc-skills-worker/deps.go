package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/interrupt"
	"ockit/lib/skills"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/deps"
	"ockit/lib/skills/install/policy"
)

type depsCmd struct {
	Workspace string        `arg:"" help:"The workspace folder."`
	Name      string        `arg:"" help:"The skill's name, key or folder."`
	ID        string        `placeholder:"ID" help:"Run this recipe of the skill, even if its programs are there."`
	DryRun    bool          `short:"n" help:"Only show what would be run."`
	Timeout   time.Duration `default:"5m" help:"Give each step this long, from 1s to 15m."`
	consentFlags
	settings
}

func (c *depsCmd) Run() error {
	if c.Timeout < deps.MinTimeout || c.Timeout > deps.MaxTimeout {
		return cli.Usagef("--timeout must be from 1s to 15m")
	}
	dir, cfg, err := c.open(c.Workspace)
	if err != nil {
		return err
	}
	item, err := skills.Survey(dir, cfg, c.Agent).Find(c.Name)
	if err != nil {
		return cli.Hint(err, "see oc-skills-worker list %s", c.Workspace)
	}
	if item.Entry == nil {
		return fmt.Errorf("skill %q does not load: %s", item.Name, cli.Printable(item.Reason))
	}
	if item.Missing != nil && len(item.Missing.OS) > 0 {
		return fmt.Errorf("skill %q runs only on %q", item.Name, item.Missing.OS)
	}
	options, err := c.choose(item.Entry, cfg)
	if err != nil {
		return err
	}
	for _, option := range options {
		if err := c.install(item.Entry, cfg, option); err != nil {
			return err
		}
	}
	return nil
}

// choose returns the recipes to run, which are none if the skill lacks no program.
func (c *depsCmd) choose(entry *catalog.Entry, cfg *config.Config) ([]catalog.Option, error) {
	options := deps.Options(cmp.Or(entry.Metadata, new(catalog.Metadata)).Install)
	if c.ID != "" {
		var ids []string
		for _, option := range options {
			if ids = append(ids, option.ID); option.ID == c.ID {
				return []catalog.Option{option}, nil
			}
		}
		return nil, fmt.Errorf("skill %q has no recipe %q for this system, only %q", entry.Skill.Name, c.ID, ids)
	}
	missing := deps.MissingBins(entry)
	switch {
	case len(missing) > 0 && len(options) == 0:
		return nil, fmt.Errorf("skill %q needs %q, but has no recipe for this system", entry.Skill.Name, missing)
	case len(missing) == 0:
		options = slices.DeleteFunc(options, func(o catalog.Option) bool { return deps.Done(o, entry) })
	}
	if len(options) == 0 {
		log.Printf("skill %q has every program that it needs", entry.Skill.Name)
	}
	return deps.Preferred(options, *cmp.Or(cfg.Skills.Install.PreferBrew, new(true))), nil
}

func (c *depsCmd) install(entry *catalog.Entry, cfg *config.Config, option catalog.Option) error {
	req := deps.Request{SkillKey: entry.Key(), Spec: option.Recipe, TimeoutMs: new(float64(c.Timeout.Milliseconds()))}
	req.Preferences.NodeManager = cmp.Or(strings.ToLower(strings.TrimSpace(cfg.Skills.Install.NodeManager)), "npm")
	steps, err := req.Describe()
	if err != nil {
		return err
	}
	for _, step := range steps {
		fmt.Println(cli.Printable(step))
	}
	if c.DryRun {
		return nil
	}
	ctx := context.Background()
	if err := c.gate(cfg).Check(ctx, policy.ForRecipe(entry.Skill, option.ID, option.Recipe)); err != nil {
		return err
	}
	if err := c.confirm(ctx, "Run this?"); err != nil {
		return err
	}
	result := runRecipe(deps.Installer{Output: os.Stderr, Progress: progress(entry.Skill.Name)}, req)
	if !result.OK {
		return errors.New(cli.Printable(result.Message))
	}
	log.Print(cli.Printable(result.Message))
	if missing := deps.MissingBins(entry); len(missing) > 0 {
		log.Printf("warning: %q is still not on PATH", missing)
	}
	return nil
}

// runRecipe lets a signal end the process only once the package manager is stopped and nothing is left over.
func runRecipe(installer deps.Installer, req deps.Request) deps.Result {
	ctx, release := interrupt.Hold()
	defer release()
	return installer.Install(ctx, req)
}

func installDependencies(req deps.Request) (deps.Result, error) {
	return runRecipe(deps.Installer{}, req), nil
}
