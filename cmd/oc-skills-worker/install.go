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

	"ockit/lib/archive/download"
	"ockit/lib/clawhub"
	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/jsonl"
	"ockit/lib/skills/install"
	"ockit/lib/skills/install/policy"
	"ockit/lib/worker"
)

// consentFlags answer questions beforehand.
type consentFlags struct {
	Yes                             bool `short:"y" help:"Do not ask. This accepts no warning of the install policy."`
	AcknowledgeInstallPolicyWarning bool `help:"Accept a warning of security.installPolicy without asking."`
}

func (f consentFlags) confirm(ctx context.Context, question string) error {
	if f.Yes {
		return nil
	}
	return prompt(ctx, question+" [y/N] ", "--yes", "y", "yes")
}

func (f consentFlags) gate(cfg *config.Config) policy.Gate {
	return policy.Gate{Config: cfg, Acknowledge: func(ctx context.Context, req policy.Request) error {
		if f.AcknowledgeInstallPolicyWarning {
			return nil
		}
		question := fmt.Sprintf("Type %q to %s it anyway: ", req.TargetName, req.Action.Mode)
		return prompt(ctx, question, "--acknowledge-install-policy-warning", req.TargetName)
	}}
}

// fetchFlags are those of the commands that bring a skill in.
type fetchFlags struct {
	Registry     string `placeholder:"URL" help:"Use this registry in place of OPENCLAW_CLAWHUB_URL or ClawHub."`
	ForceInstall bool   `help:"Accept a release from GitHub that the registry has not finished scanning."`
	consentFlags
	Config string `placeholder:"FILE" help:"Read this in place of OpenClaw's openclaw.json."`
	JSON   bool   `help:"Print a JSON object for each skill."`
}

func (f fetchFlags) installer(workspace string, force bool) (*install.Installer, error) {
	dir, cfg, err := settings{Config: f.Config}.open(workspace)
	if err != nil {
		return nil, err
	}
	return &install.Installer{
		Workspace: clawhub.Workspace{Dir: dir}.Remembering(), Policy: f.gate(cfg), Registry: f.Registry,
		Force: force, Unscanned: f.ForceInstall, Confirm: f.confirm, Progress: progress,
	}, nil
}

type installCmd struct {
	Workspace string `arg:"" help:"The workspace folder."`
	Source    string `arg:"" help:"A folder, an archive, a git URL, or a ClawHub reference such as @owner/slug."`
	Version   string `placeholder:"VERSION" help:"Install this version from ClawHub, not the latest."`
	As        string `placeholder:"SLUG" help:"Name the folder so, for a skill that is not from ClawHub."`
	SHA256    string `name:"sha256" placeholder:"DIGEST" help:"Refuse an archive or download that has another digest."`
	Force     bool   `help:"Replace an installed skill, with any local edits."`
	fetchFlags
}

func (*installCmd) Help() string {
	return `Examples:
  oc-skills-worker install ~/agent @acme/weather --version 1.2.0
  oc-skills-worker install ~/agent ./weather
  oc-skills-worker install ~/agent weather.tar.zst --sha256 "$digest"
  oc-skills-worker install ~/agent https://example.org/acme/weather.git#v1.2.0`
}

func (c *installCmd) Run() error {
	req := install.Request{Source: strings.TrimSpace(c.Source), As: c.As, Version: c.Version, SHA256: c.SHA256}
	req = req.SplitVersion()
	kind := req.Kind()
	switch _, err := download.ParseDigest(c.SHA256); {
	case req.Source == "":
		return cli.Usagef("the source is empty")
	case c.SHA256 != "" && err != nil:
		return cli.Usagef("--sha256: %v", err)
	case c.SHA256 != "" && (kind == install.FromFolder || kind == install.FromGit):
		return cli.Usagef("--sha256 is only for an archive or a skill from ClawHub")
	case c.Version != "" && kind != install.FromClawHub:
		return cli.Usagef("--version is only for a skill from ClawHub")
	case c.As != "" && kind == install.FromClawHub:
		return cli.Usagef("--as is not for a skill from ClawHub")
	}
	installer, err := c.installer(c.Workspace, c.Force)
	if err != nil {
		return err
	}
	result, err := installer.Install(context.Background(), req)
	switch {
	case errors.Is(err, clawhub.ErrExists):
		return cli.Hint(err, "use update, or add --force to replace it and lose any local edits")
	case errors.Is(err, install.ErrNoSlug):
		return cli.Hint(err, "choose a name with --as SLUG")
	case err != nil:
		return err
	}
	return printResult(result, c.JSON)
}

type updateCmd struct {
	Workspace string   `arg:"" help:"The workspace folder."`
	Names     []string `arg:"" optional:"" help:"The skills to update. By default, all from ClawHub."`
	All       bool     `help:"Update all skills from ClawHub, as when none is named."`
	Force     bool     `help:"Discard local edits."`
	fetchFlags
}

func (c *updateCmd) Run() error {
	if c.All && len(c.Names) > 0 {
		return cli.Usagef("give names or --all, not both")
	}
	installer, err := c.installer(c.Workspace, c.Force)
	if err == nil && len(c.Names) == 0 {
		if c.Names, err = installer.Tracked(); err == nil && len(c.Names) == 0 {
			log.Print("no skill is installed from ClawHub")
		}
	}
	if err != nil {
		return err
	}
	return eachSkill(c.Names, c.JSON, func(name string) (install.Result, error) {
		return installer.Update(context.Background(), name)
	})
}

type removeCmd struct {
	Workspace string   `arg:"" help:"The workspace folder."`
	Names     []string `arg:"" help:"The skills to remove, by their folders' names."`
	Force     bool     `help:"Remove a skill that has local edits, or was written by hand."`
	JSON      bool     `help:"Print a JSON object for each skill."`
}

func (c *removeCmd) Run() error {
	dir, err := worker.FindWorkspace(c.Workspace)
	if err != nil {
		return err
	}
	return eachSkill(c.Names, c.JSON, (&install.Installer{Workspace: clawhub.Workspace{Dir: dir}, Force: c.Force}).Remove)
}

// eachSkill changes the named skills. One that fails does not stop the rest.
func eachSkill(names []string, asJSON bool, change func(name string) (install.Result, error)) (status error) {
	for _, name := range names {
		result, err := change(name)
		if err == nil {
			err = printResult(result, asJSON)
		}
		if err != nil {
			status = cli.Status(cli.ExitFailure)
			if log.Print(err); install.NeedsForce(err) {
				log.Print("hint: add --force to go on, and lose what is in its folder")
			}
		}
	}
	return status
}

func printResult(r install.Result, asJSON bool) error {
	if asJSON {
		return jsonl.NewWriter(os.Stdout).Encode(r)
	}
	words := []string{r.Action, r.Slug, cmp.Or(r.Version, r.PreviousVersion)}
	if r.Version != "" && r.PreviousVersion != "" {
		words = append(words, "(was "+r.PreviousVersion+")")
	}
	if r.Action == install.Installed || r.Action == install.Updated {
		words = append(words, "from", r.Source, "in", r.TargetDir)
	}
	_, err := fmt.Println(cli.Printable(strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")))
	return err
}
