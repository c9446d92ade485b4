package catalog

import (
	"ockit/lib/config"
	"ockit/lib/skills/finding"
)

// DiscoveryRequest is the request of "discovery". Its plan and execution workspace are that of "watch".
type DiscoveryRequest struct {
	SourcePlan *SourcePlan        `json:"sourcePlan,omitzero"`
	Limits     config.SkillLimits `json:"limits,omitzero"`
	// AdditionalBins are programs to look for besides those that the skills require.
	AdditionalBins []string `json:"additionalBins"`
	// ExecutionWorkspaceDir is a second workspace, whose skills are reported apart.
	ExecutionWorkspaceDir string `json:"executionWorkspaceDir,omitzero"`
	// BundledSkillName asks for that one bundled skill in place of the roots.
	BundledSkillName *string        `json:"bundledSkillName,omitzero"`
	Status           *StatusRequest `json:"status,omitzero"`
	// Explain asks for Discovery.Skipped. OpenClaw never sends it.
	Explain bool `json:"explain,omitzero"`
}

// StatusRequest asks for each skill's tracking and card, and for the text of the card of one.
type StatusRequest struct {
	SkillCardKey string `json:"skillCardKey,omitzero"`
}

// Discovery is the reply of "discovery".
type Discovery struct {
	Entries          []*Entry `json:"entries"`
	ExecutionEntries []*Entry `json:"executionEntries"`
	Runtime          Runtime  `json:"runtime"`
	Status           *Status  `json:"status,omitzero"`
	// Skipped says why each skill that is not among the entries is missing.
	Skipped []*finding.Finding `json:"skipped,omitzero"`
}

// Runtime describes the machine that holds the skills.
type Runtime struct {
	Platform string   `json:"platform"`
	Bins     []string `json:"bins"` // those of the programs in question that are on PATH, sorted
}

// Status holds the facts that lie beside each skill's file.
type Status struct {
	WorkspaceDir     string       `json:"workspaceDir"`
	ManagedSkillsDir string       `json:"managedSkillsDir"`
	Files            []FileStatus `json:"files"`
}

// FileStatus is the part of Status for one skill.
type FileStatus struct {
	Name      string     `json:"name"`
	FilePath  string     `json:"filePath"`
	ClawHub   any        `json:"clawhub,omitzero"` // a *clawhub.Link
	SkillCard *SkillCard `json:"skillCard,omitzero"`
}

// SkillCard describes a skill's skill-card.md.
type SkillCard struct {
	Present   bool    `json:"present"`
	Path      string  `json:"path"`
	SizeBytes int64   `json:"sizeBytes"`
	Content   *string `json:"content,omitzero"`
}

// InstructionsRequest is the request of "readInstructions".
type InstructionsRequest struct {
	FilePath string `json:"filePath"`
}

// ResolveRequest is the request of "resolveResource". Path is a file in the skill's folder.
type ResolveRequest struct {
	Path string `json:"path"`
}

// ResourcesRequest is the request of "readResources".
type ResourcesRequest struct {
	Skill struct {
		BaseDir string `json:"baseDir"`
	} `json:"skill"`
	AllowMissingRoot bool `json:"allowMissingRoot"`
}

// Resource is one file of a skill, in the reply of "readResources".
type Resource struct {
	Path       string `json:"path"`
	Content    []byte `json:"content"`
	Encoding   string `json:"encoding"` // always "base64"
	Executable bool   `json:"executable"`
}

// Limits bounds the scan of one root.
type Limits struct {
	Candidates int // subfolders looked at in one folder
	Skills     int // skills loaded
	FileBytes  int // size of a SKILL.md
}

// DefaultLimits are those of an OpenClaw Gateway.
var DefaultLimits = Limits{Candidates: 300, Skills: 200, FileBytes: 256_000}

// With returns l, changed by the limits that a request or the configuration sets.
func (l Limits) With(set config.SkillLimits) Limits {
	override := func(limit, value *int) {
		if value != nil {
			*limit = max(0, *value)
		}
	}
	override(&l.Candidates, set.MaxCandidatesPerRoot)
	override(&l.Skills, set.MaxSkillsLoadedPerSource)
	override(&l.FileBytes, set.MaxSkillFileBytes)
	return l
}
