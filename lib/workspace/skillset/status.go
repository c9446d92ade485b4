package skillset

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/skills/catalog"
)

// Status is the result of skills.status.
type Status struct {
	WorkspaceDir     string        `json:"workspaceDir"`
	ManagedSkillsDir string        `json:"managedSkillsDir"`
	AgentID          string        `json:"agentId"`
	AgentSkillFilter []string      `json:"agentSkillFilter,omitzero"`
	Skills           []SkillStatus `json:"skills"`
}

// SkillStatus says whether one skill can be used, and why not.
type SkillStatus struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Source      catalog.Source `json:"source"`
	Bundled     bool           `json:"bundled"`
	FilePath    string         `json:"filePath"`
	BaseDir     string         `json:"baseDir"`
	SkillKey    string         `json:"skillKey"`
	PrimaryEnv  *string        `json:"primaryEnv,omitzero"`
	Emoji       string         `json:"emoji,omitzero"`
	Homepage    string         `json:"homepage,omitzero"`

	Always               bool `json:"always"`
	Disabled             bool `json:"disabled"`
	BlockedByAllowlist   bool `json:"blockedByAllowlist"`
	BlockedByAgentFilter bool `json:"blockedByAgentFilter"`
	Eligible             bool `json:"eligible"`
	PlatformIncompatible bool `json:"platformIncompatible"`
	ModelVisible         bool `json:"modelVisible"`
	UserInvocable        bool `json:"userInvocable"`
	CommandVisible       bool `json:"commandVisible"`

	Requirements Needs              `json:"requirements"`
	Missing      Needs              `json:"missing"`
	ConfigChecks []ConfigCheck      `json:"configChecks"`
	Install      []Installer        `json:"install"`
	ClawHub      any                `json:"clawhub,omitzero"`
	SkillCard    *catalog.SkillCard `json:"skillCard,omitzero"`
}

// Needs is [catalog.Needs] with every list written out.
type Needs struct {
	Bins    []string `json:"bins"`
	AnyBins []string `json:"anyBins"`
	Env     []string `json:"env"`
	Config  []string `json:"config"`
	OS      []string `json:"os"`
}

// ConfigCheck is a setting that a skill requires.
type ConfigCheck struct {
	Path      string `json:"path"`
	Satisfied bool   `json:"satisfied"`
}

// Installer is a way to get what a skill needs.
type Installer struct {
	ID    string   `json:"id"`
	Kind  string   `json:"kind"`
	Label string   `json:"label"`
	Bins  []string `json:"bins"`
}

// Status reads the skills again, and reports on each.
func (s *Set) Status(ctx context.Context) (*Status, error) {
	snapshot, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	status := &Status{s.access.Root(), filepath.Join(config.Dir(), "skills"), s.agent.ID, s.agent.Skills, nil}
	for _, k := range snapshot.Skills {
		status.Skills = append(status.Skills, snapshot.status(k))
	}
	return status, nil
}

func (s *Snapshot) status(k Skill) SkillStatus {
	meta, requires, missing := cmp.Or(k.Metadata, &catalog.Metadata{}), k.Requires(), s.Missing(k.Entry)
	status := SkillStatus{
		Name: k.Skill.Name, Description: k.Skill.Description, Source: k.Skill.Source, Bundled: k.Skill.Source.Bundled(),
		FilePath: k.Skill.FilePath, BaseDir: k.Skill.BaseDir, SkillKey: k.Key(), PrimaryEnv: meta.PrimaryEnv,
		Emoji:    *cmp.Or(meta.Emoji, new(k.Frontmatter["emoji"])),
		Homepage: *cmp.Or(meta.Homepage, new(cmp.Or(k.Frontmatter["homepage"], k.Frontmatter["website"], k.Frontmatter["url"]))),
		Always:   *cmp.Or(meta.Always, new(false)), PlatformIncompatible: len(missing.OS) > 0, UserInvocable: k.Invocation.UserInvocable,
		Requirements: Needs{requires.Bins, requires.AnyBins, requires.Env, requires.Config, meta.OS}, Missing: Needs(missing),
		ClawHub: k.file.ClawHub, SkillCard: k.file.SkillCard,
	}
	status.Disabled, status.BlockedByAllowlist, status.BlockedByAgentFilter = s.blocks(k.Entry)
	status.Eligible = !status.Disabled && !status.BlockedByAllowlist && missing.String() == ""
	available := status.Eligible && !status.BlockedByAgentFilter
	status.ModelVisible, status.CommandVisible = available && !k.Skill.DisableModelInvocation, available && status.UserInvocable
	for _, path := range requires.Config {
		status.ConfigChecks = append(status.ConfigChecks, ConfigCheck{path, !slices.Contains(missing.Config, path)})
	}
	if !status.PlatformIncompatible {
		for _, o := range s.preferred(k) {
			status.Install = append(status.Install, Installer{o.ID, o.Recipe.Kind, s.label(o.Recipe), o.Recipe.Bins})
		}
	}
	return status
}

// blocks tries by itself each of the settings that can turn a skill off.
func (s *Snapshot) blocks(e *catalog.Entry) (disabled, byAllowlist, byAgent bool) {
	off := func(skills config.Skills, agent config.Agent) bool {
		return catalog.Host{Config: &config.Config{Skills: skills}, Agent: agent}.Disabled(e) != ""
	}
	return off(config.Skills{Entries: s.Config.Skills.Entries}, config.Agent{}),
		off(config.Skills{AllowBundled: s.Config.Skills.AllowBundled}, config.Agent{}), off(config.Skills{}, s.Agent)
}

func (s *Snapshot) nodeManager() string { return cmp.Or(s.Config.Skills.Install.NodeManager, "npm") }

func (s *Snapshot) label(r catalog.Recipe) string {
	switch label := strings.TrimSpace(r.Label); {
	case r.Kind == "node":
		return fmt.Sprintf("Install %s (%s)", r.Package, s.nodeManager())
	case label != "":
		return label
	case r.Kind == "download":
		return "Download " + path.Base(r.URL)
	}
	return fmt.Sprintf("Install %s (%s)", cmp.Or(r.Package, r.Formula, r.Module), r.Kind)
}
