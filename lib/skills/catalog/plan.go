package catalog

import (
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/config"
	"ockit/lib/safefs"
)

// Source labels the kind of folder that a skill was found in.
type Source string

// The sources that OpenClaw knows.
const (
	SourceExtra     Source = "openclaw-extra"
	SourceBundled   Source = "openclaw-bundled"
	SourceCustodian Source = "openclaw-custodian"
	SourceWorkshop  Source = "openclaw-workshop"
	SourceManaged   Source = "openclaw-managed"
	SourcePersonal  Source = "agents-skills-personal"
	SourceProject   Source = "agents-skills-project"
	SourceWorkspace Source = "openclaw-workspace"
	SourceResources Source = "openclaw-resources"
)

// Bundled reports whether skills of this source ship with OpenClaw.
func (s Source) Bundled() bool { return s == SourceBundled || s == SourceCustodian }

// FollowsAnyLink reports whether a folder link may lead anywhere. Such skills are known by their real path.
func (s Source) FollowsAnyLink() bool { return s == SourceManaged || s == SourcePersonal }

// FollowsAllowedLinks reports whether a folder link may lead into the plan's AllowSymlinkTargets.
func (s Source) FollowsAllowedLinks() bool {
	return s == SourceWorkspace || s == SourceProject || s == SourceExtra
}

// Tier ranks a root.
type Tier string

// The tiers.
const (
	TierExtra     Tier = "extra"
	TierBundled   Tier = "bundled"
	TierWorkshop  Tier = "workshop"
	TierManaged   Tier = "managed"
	TierPersonal  Tier = "personal"
	TierWorkspace Tier = "workspace"
)

// Tiers lists the tiers from the weakest to the strongest.
var Tiers = []Tier{TierExtra, TierBundled, TierWorkshop, TierManaged, TierPersonal, TierWorkspace}

// Root is a folder to look for skills in.
type Root struct {
	Dir    string `json:"dir"`
	Source Source `json:"source,omitzero"`
	Tier   Tier   `json:"tier,omitzero"`
	// Order is the root's place in the Gateway's whole plan. It is only echoed.
	Order *float64 `json:"order,omitzero"`
	// RejectHardlinks, if nil, is true for all but bundled sources.
	RejectHardlinks *bool `json:"rejectHardlinks,omitzero"`
}

// SourcePlan says where the skills of a workspace come from.
type SourcePlan struct {
	WorkspaceDir        string   `json:"workspaceDir"`
	Roots               []Root   `json:"roots"`
	AllowSymlinkTargets []string `json:"allowSymlinkTargets"`
	// PluginSkillsDir holds links that OpenClaw makes, which may lead into PluginSkillRoots.
	PluginSkillsDir  string `json:"pluginSkillsDir,omitzero"`
	PluginSkillRoots []Root `json:"pluginSkillRoots"`
	ManagedSkillsDir string `json:"managedSkillsDir"`
	BundledSkillsDir string `json:"bundledSkillsDir,omitzero"`
}

// WorkspaceRoots returns the two roots that every workspace has, the weaker first.
func WorkspaceRoots(workspace string) []Root {
	return []Root{
		{Dir: filepath.Join(workspace, ".agents", "skills"), Source: SourceProject, Tier: TierWorkspace},
		{Dir: filepath.Join(workspace, "skills"), Source: SourceWorkspace, Tier: TierWorkspace},
	}
}

// WorkspacePlan returns the plan of a workspace's own skills, as a Gateway sends it to a node by default.
func WorkspacePlan(workspace string) *SourcePlan {
	return &SourcePlan{
		WorkspaceDir:     workspace,
		Roots:            WorkspaceRoots(workspace),
		ManagedSkillsDir: filepath.Join(workspace, "skills"),
	}
}

// GatewayPlan returns the plan of a Gateway on this machine, for the agent whose workspace is given.
func GatewayPlan(workspace string, cfg *config.Config, agent config.Agent) *SourcePlan {
	plan := &SourcePlan{
		WorkspaceDir:     workspace,
		ManagedSkillsDir: filepath.Join(config.Dir(), "skills"),
		BundledSkillsDir: bundledDir(),
	}
	add := func(dir string, source Source, tier Tier) {
		if strings.TrimSpace(dir) != "" {
			plan.Roots = append(plan.Roots, Root{Dir: config.UserPath(dir), Source: source, Tier: tier})
		}
	}
	for _, dir := range cfg.Skills.Load.ExtraDirs {
		add(dir, SourceExtra, TierExtra)
	}
	add(plan.BundledSkillsDir, SourceBundled, TierBundled)
	if plan.BundledSkillsDir != "" && agent.ID == cfg.Agent("").ID {
		add(filepath.Join(plan.BundledSkillsDir, "..", "custodian-skills"), SourceCustodian, TierBundled)
	}
	add(filepath.Join(agent.Dir, "workshop-skills"), SourceWorkshop, TierWorkshop)
	add(plan.ManagedSkillsDir, SourceManaged, TierManaged)
	// A Gateway with a state folder of its own is isolated from the user's skills.
	if os.Getenv("OPENCLAW_STATE_DIR") == "" || config.StateDir() == config.DefaultStateDir() {
		add(safefs.Abs("", "~/.agents/skills"), SourcePersonal, TierPersonal)
	}
	plan.Roots = append(plan.Roots, WorkspaceRoots(workspace)...)
	plan.AllowSymlinkTargets = cfg.Skills.Load.AllowSymlinkTargets
	plan.addPlugins(filepath.Join(config.Dir(), "plugin-skills"))
	return plan
}

// addPlugins trusts the links in dir, which OpenClaw keeps for the skills of its enabled plugins.
func (p *SourcePlan) addPlugins(dir string) {
	p.PluginSkillsDir = dir
	links, _ := os.ReadDir(dir) // absent until OpenClaw has run
	for _, link := range links {
		root := Root{Dir: filepath.Join(dir, link.Name()), RejectHardlinks: new(false)}
		p.PluginSkillRoots = append(p.PluginSkillRoots, root)
	}
}

// bundledDir returns the skills folder of the OpenClaw that is installed here, or "".
func bundledDir() string {
	if dir := strings.TrimSpace(os.Getenv("OPENCLAW_BUNDLED_SKILLS_DIR")); dir != "" {
		return dir
	}
	if dir := config.PackageDir(); dir != "" {
		return filepath.Join(dir, "skills")
	}
	return ""
}
