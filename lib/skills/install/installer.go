package install

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/archive"
	"ockit/lib/archive/download"
	"ockit/lib/clawhub"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/install/policy"
)

// Installer changes a workspace for a person. It does the Gateway's part too: it fetches, verifies,
// and asks the install policy. Warnings go to package log.
type Installer struct {
	Workspace clawhub.Workspace
	Policy    policy.Gate
	// Registry replaces the registry that the environment names, for new installs.
	Registry string
	// Force lets an install replace a skill, and an update or removal discard local edits.
	Force bool
	// Unscanned accepts a release from GitHub that the registry has not finished scanning.
	Unscanned bool
	// Confirm is asked about a release that the registry finds suspicious. It returns nil to go on.
	Confirm func(ctx context.Context, question string) error
	// Progress, if set, returns the display for one download.
	Progress func(label string) download.Progress
}

// Request says what to install.
type Request struct {
	// Source is a folder, an archive, a git repository or a ClawHub reference.
	Source  string
	As      string // the slug, in place of the skill's own name; not for ClawHub
	Version string // only for ClawHub
	SHA256  string // the digest that an archive or a download must have
}

// What a Result can report.
const (
	Installed = "installed"
	Updated   = "updated"
	Unchanged = "unchanged"
	Removed   = "removed"
)

// Result says what became of one skill. The version of a skill from git is its commit.
type Result struct {
	Action          string `json:"action"`
	Slug            string `json:"slug"`
	Version         string `json:"version,omitzero"`
	PreviousVersion string `json:"previousVersion,omitzero"`
	Source          string `json:"source,omitzero"`
	TargetDir       string `json:"targetDir"`
}

// Kind is a kind of source.
type Kind int

// The kinds.
const (
	FromClawHub Kind = iota
	FromFolder
	FromArchive
	FromGit
)

// Kind tells the kind of source from its spelling, and for a path from what is there.
// A bare name is a ClawHub slug unless a skill of that name is in the current folder.
func (r Request) Kind() Kind {
	if isGit(r.Source) {
		return FromGit
	}
	if clawhub.Qualified(r.Source) {
		return FromClawHub
	}
	if _, err := clawhub.ValidSlug(r.Source); err == nil {
		if _, err := os.Stat(filepath.Join(r.Source, catalog.FileName)); err != nil {
			return FromClawHub
		}
	}
	if info, err := os.Stat(localPath(r.Source)); err == nil && !info.IsDir() || err != nil && archive.Named(r.Source) {
		return FromArchive
	}
	return FromFolder
}

// SplitVersion reads a source such as "@owner/slug@1.2.0", unless a file has that name.
func (r Request) SplitVersion() Request {
	at := strings.LastIndexByte(r.Source, '@')
	if _, err := os.Lstat(r.Source); err == nil || at < 1 || r.Version != "" || isGit(r.Source) || archive.Named(r.Source) {
		return r
	}
	if _, err := clawhub.ParseRef(r.Source[:at]); err == nil {
		r.Source, r.Version = r.Source[:at], r.Source[at+1:]
	}
	return r
}

func localPath(source string) string {
	dir, _ := os.Getwd() // without it a relative path is not found, and is reported so
	return safefs.Abs(dir, source)
}

// attempt is one install or update under way.
type attempt struct {
	*Installer
	Request
	previous *installed // the skill that an update replaces; nil for an install
	old      guard
}

// Install installs one skill.
func (in *Installer) Install(ctx context.Context, req Request) (Result, error) {
	if err := Tidy(in.Workspace); err != nil {
		return Result{}, err
	}
	a := attempt{Installer: in, Request: req}
	if !in.Force {
		a.old = vacant
	}
	if req.Kind() != FromClawHub {
		return a.fromSource()
	}
	ref, err := clawhub.ParseRef(req.Source)
	if err == nil {
		err = in.Workspace.CheckInstall(ref.Slug, in.Force)
	}
	if err != nil {
		return Result{}, err
	}
	return a.fromHub(ctx, ref, in.Registry)
}

// Update fetches a skill again from where it came.
func (in *Installer) Update(ctx context.Context, name string) (Result, error) {
	found, err := in.find(name)
	if err != nil {
		return Result{}, err
	}
	if found.hub == nil && found.source == nil {
		return Result{}, fmt.Errorf("skill %q has no record of where it came from", found.slug)
	}
	a := attempt{Installer: in, previous: &found}
	if a.old, err = in.unedited(found); err != nil {
		return Result{}, err
	}
	if found.hub != nil {
		return a.fromHub(ctx, found.hub.Ref, found.hub.BaseURL)
	}
	a.Source, a.As = found.source.Spec, found.slug
	if !isGit(a.Source) && !filepath.IsAbs(a.Source) && !strings.HasPrefix(a.Source, "~/") {
		return Result{}, fmt.Errorf("skill %q came from the relative path %q: install it again", found.slug, a.Source)
	}
	return a.fromSource()
}

// Tracked returns the slugs in the workspace's lock file.
func (in *Installer) Tracked() ([]string, error) {
	if err := Tidy(in.Workspace); err != nil {
		return nil, err
	}
	lock, err := in.Workspace.ReadLock()
	return lock.Skills.Keys(), err
}

// clean refuses a staged skill with a link that leaves it, and drops any ClawHub tracking that came with it,
// which could claim any origin.
func clean(root *os.Root) error {
	if info, err := root.Lstat(catalog.SourceOriginDir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s in the skill is not a folder", catalog.SourceOriginDir)
	}
	return errors.Join(checkLinks(root), root.RemoveAll(clawhub.MetaDir), root.RemoveAll(clawhub.LegacyMetaDir))
}

// publish asks the policy about the staged skill, lets record add its origin file, and commits it.
func (a attempt) publish(ctx context.Context, s *stage, ask policy.Request, record func() (journal, error)) (Result, error) {
	dir, mode, err := destination(a.Workspace, ask.TargetName, a.Force || a.previous != nil)
	if err != nil {
		return Result{}, err
	}
	ask.SourcePath, ask.Action.Mode = s.newDir(), mode
	if err := a.Policy.Check(ctx, ask); err != nil {
		return Result{}, err
	}
	change, err := record()
	if err == nil {
		err = s.commit(ctx, change, a.old)
	}
	if err != nil {
		return Result{}, err
	}
	if readFrontmatter(a.Workspace, filepath.Join(dir, catalog.FileName)).Require() != nil {
		log.Printf("warning: %s has no readable SKILL.md with a description, so the skill will not load", dir)
	}
	result := Result{Action: Installed, Slug: change.Slug, TargetDir: dir}
	if mode == ModeUpdate {
		result.Action = Updated
	}
	if a.previous != nil {
		result.PreviousVersion = a.previous.version()
	}
	return result, nil
}

// unchanged is the result of an update that found nothing new.
func (a attempt) unchanged() Result {
	return Result{Action: Unchanged, Slug: a.previous.slug, Version: a.previous.version(), TargetDir: a.previous.dir}
}
