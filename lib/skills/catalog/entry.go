// Package catalog says where skills come from, which one wins a name, and whether it can be used. It holds
// the skills worker's requests and replies, and scans nothing, so both ends of the wire link it.
package catalog

// FileName is the file that makes a folder a skill.
const FileName = "SKILL.md"

// The file in which a skill that is not from ClawHub keeps its origin and key, and OpenClaw's limit on it.
const (
	SourceOriginDir      = ".openclaw"
	SourceOriginName     = "source-origin.json"
	SourceOriginFile     = SourceOriginDir + "/" + SourceOriginName
	MaxSourceOriginBytes = 16 << 10
)

// Entry is one loaded skill, as discovery reports it.
type Entry struct {
	SourceOrder *float64          `json:"sourceOrder,omitzero"`
	Skill       Skill             `json:"skill"`
	Frontmatter map[string]string `json:"frontmatter"`
	Metadata    *Metadata         `json:"metadata,omitzero"`
	Invocation  Invocation        `json:"invocation"`
	Exposure    Exposure          `json:"exposure"`
	// SyncSourceDir and SyncDirName are the real folder and the link's name, for a linked skill.
	SyncSourceDir string `json:"syncSourceDir,omitzero"`
	SyncDirName   string `json:"syncDirName,omitzero"`
}

// Key returns the name under which the configuration and ClawHub know the skill.
func (e *Entry) Key() string {
	if e.Metadata != nil && e.Metadata.SkillKey != "" {
		return e.Metadata.SkillKey
	}
	return e.Skill.Name
}

// Requires returns what the skill needs, which may be nothing.
func (e *Entry) Requires() Requires {
	if e.Metadata == nil || e.Metadata.Requires == nil {
		return Requires{}
	}
	return *e.Metadata.Requires
}

// Skill identifies a skill and its file.
type Skill struct {
	Name                   string     `json:"name"`
	DisplayName            string     `json:"displayName"`
	Description            string     `json:"description"`
	ContentHash            string     `json:"contentHash"`
	FilePath               string     `json:"filePath"`
	BaseDir                string     `json:"baseDir"`
	Source                 Source     `json:"source"`
	SourceInfo             SourceInfo `json:"sourceInfo"`
	DisableModelInvocation bool       `json:"disableModelInvocation"`
}

// SourceInfo repeats where a skill lies, in the shape that OpenClaw's agent library expects.
type SourceInfo struct {
	Path    string `json:"path"`
	Source  Source `json:"source"`
	Scope   string `json:"scope"`
	Origin  string `json:"origin"`
	BaseDir string `json:"baseDir"`
}

// Invocation says who may call a skill.
type Invocation struct {
	UserInvocable          bool `json:"userInvocable"`
	DisableModelInvocation bool `json:"disableModelInvocation"`
}

// Exposure says where a skill is offered.
type Exposure struct {
	IncludeInRuntimeRegistry       bool `json:"includeInRuntimeRegistry"`
	IncludeInAvailableSkillsPrompt bool `json:"includeInAvailableSkillsPrompt"`
	UserInvocable                  bool `json:"userInvocable"`
}

// Metadata is a skill's metadata.openclaw. The wire tells an empty value from none, hence the pointers.
type Metadata struct {
	Always     *bool     `json:"always,omitzero"`
	Emoji      *string   `json:"emoji,omitzero"`
	Homepage   *string   `json:"homepage,omitzero"`
	SkillKey   string    `json:"skillKey,omitzero"`
	PrimaryEnv *string   `json:"primaryEnv,omitzero"`
	OS         []string  `json:"os,omitempty"`
	Requires   *Requires `json:"requires,omitzero"`
	Install    []Recipe  `json:"install,omitempty"`
}

// Requires lists what a skill needs: all of Bins, one of AnyBins, variables, and settings that are on.
type Requires struct {
	Bins    []string `json:"bins"`
	AnyBins []string `json:"anyBins"`
	Env     []string `json:"env"`
	Config  []string `json:"config"`
}

// Recipe is one way to install a program that a skill needs.
type Recipe struct {
	Kind  string   `json:"kind"` // brew, node, go, uv or download
	ID    string   `json:"id,omitzero"`
	Label string   `json:"label,omitzero"`
	Bins  []string `json:"bins,omitempty"`
	OS    []string `json:"os,omitempty"`

	Formula string `json:"formula,omitzero"` // brew
	Package string `json:"package,omitzero"` // node, uv
	Module  string `json:"module,omitzero"`  // go

	URL             string   `json:"url,omitzero"` // download, as are the rest
	SHA256          string   `json:"sha256,omitzero"`
	Archive         *string  `json:"archive,omitzero"`
	Extract         *bool    `json:"extract,omitzero"`
	StripComponents *float64 `json:"stripComponents,omitzero"`
	TargetDir       *string  `json:"targetDir,omitzero"`
}
