package cli

import (
	"cmp"
	"time"

	"ockit/lib/plugin/host"
)

// definition is the argument of api.registerCliBackend.
type definition struct {
	Config host.Value `json:"config"`

	BundleMCP     bool   `json:"bundleMcp"`
	BundleMCPMode string `json:"bundleMcpMode"`
	Compacts      bool   `json:"ownsNativeCompaction"`

	NativeToolMode       string `json:"nativeToolMode"`
	SideQuestionToolMode string `json:"sideQuestionToolMode"`
	Enforcement          string `json:"toolAvailabilityEnforcement"`

	NormalizeConfig       host.Func `json:"normalizeConfig"`
	ResolveExecutionArgs  host.Func `json:"resolveExecutionArgs"`
	PrepareExecution      host.Func `json:"prepareExecution"`
	TransformSystemPrompt host.Func `json:"transformSystemPrompt"`
	ParseJSONLEvent       host.Func `json:"parseJsonlEvent"`
}

// adapter is OpenClaw's CliBackendConfig: how to start the program, and how to read it.
type adapter struct {
	Command      string            `json:"command"`
	Args         []string          `json:"args"`
	ResumeArgs   []string          `json:"resumeArgs"`
	Env          map[string]string `json:"env"`
	ClearEnv     []string          `json:"clearEnv"`
	Serialize    bool              `json:"serialize"`
	ModelArg     string            `json:"modelArg"`
	ModelAliases map[string]string `json:"modelAliases"`

	Input             string `json:"input"`
	MaxPromptArgChars int    `json:"maxPromptArgChars"`
	Output            string `json:"output"`
	ResumeOutput      string `json:"resumeOutput"`

	SessionArgs          []string `json:"sessionArgs"`
	SessionMode          string   `json:"sessionMode"`
	SessionIDFields      []string `json:"sessionIdFields"`
	FreshSessionRecovery string   `json:"freshSessionRecovery"`

	SystemPromptArg           string `json:"systemPromptArg"`
	SystemPromptFileArg       string `json:"systemPromptFileArg"`
	SystemPromptFileConfigArg string `json:"systemPromptFileConfigArg"`
	SystemPromptFileConfigKey string `json:"systemPromptFileConfigKey"`
	SystemPromptWhen          string `json:"systemPromptWhen"`

	Reliability struct {
		Watchdog struct {
			Fresh  watchdog `json:"fresh"`
			Resume watchdog `json:"resume"`
		} `json:"watchdog"`
	} `json:"reliability"`
}

// watchdog says how long a program may print nothing: a share of the turn's time, within bounds.
type watchdog struct {
	Ratio float64 `json:"noOutputTimeoutRatio"`
	MinMs float64 `json:"minMs"`
	MaxMs float64 `json:"maxMs"`
}

func (w watchdog) patience(left time.Duration) time.Duration {
	const ratio, minMs, maxMs = 0.8, 180_000, 600_000 // OpenClaw's, for a fresh session
	ms := min(max(float64(left.Milliseconds())*cmp.Or(w.Ratio, ratio), cmp.Or(w.MinMs, minMs)), cmp.Or(w.MaxMs, maxMs))
	return time.Duration(ms) * time.Millisecond
}

// execution is the context of the definition's functions. Each reads the keys that concern it.
type execution struct {
	Config        host.Adapted  `json:"config"`
	BackendID     string        `json:"backendId"`
	AgentID       string        `json:"agentId"`
	WorkspaceDir  string        `json:"workspaceDir"`
	Provider      string        `json:"provider"`
	ModelID       string        `json:"modelId"`
	Budget        int           `json:"contextTokenBudget"`
	ThinkingLevel string        `json:"thinkingLevel,omitzero"`
	ExecutionMode string        `json:"executionMode"`
	Availability  *availability `json:"toolAvailability,omitzero"`

	SystemPrompt string            `json:"systemPrompt,omitzero"`
	Env          map[string]string `json:"env"`
	UseResume    bool              `json:"useResume"`
	BaseArgs     []string          `json:"baseArgs"`
}

// availability is the exact tools of a restricted run.
type availability struct {
	Native   []string `json:"native"`
	OpenClaw []string `json:"openClaw"`
}

// preparation is the result of prepareExecution.
type preparation struct {
	Env             map[string]string `json:"env"`
	ClearEnv        []string          `json:"clearEnv"`
	BeforeExecution host.Func         `json:"beforeExecution"`
	Cleanup         host.Func         `json:"cleanup"`
	Enforced        bool              `json:"toolAvailabilityEnforced"`
	// Execute is a transport of the plugin's own. It may be all that guards the program's tools, so it is never skipped.
	Execute host.Func `json:"execute"`
}
