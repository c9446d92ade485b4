package config

import "reflect"

// Skills is the key "skills".
type Skills struct {
	// AllowBundled, if not empty, names the only bundled skills that may be used.
	AllowBundled []string `json:"allowBundled"`
	Load         struct {
		ExtraDirs           []string `json:"extraDirs"`
		AllowSymlinkTargets []string `json:"allowSymlinkTargets"`
	} `json:"load"`
	Install struct {
		PreferBrew  *bool  `json:"preferBrew"`  // nil means true
		NodeManager string `json:"nodeManager"` // "" means npm
	} `json:"install"`
	Limits  SkillLimits           `json:"limits"`
	Entries map[string]SkillEntry `json:"entries"`
}

// SkillLimits bounds the search for skills. A nil limit has its default.
type SkillLimits struct {
	MaxCandidatesPerRoot     *int `json:"maxCandidatesPerRoot,omitzero"`
	MaxSkillsLoadedPerSource *int `json:"maxSkillsLoadedPerSource,omitzero"`
	MaxSkillFileBytes        *int `json:"maxSkillFileBytes,omitzero"`
}

// SkillEntry holds the settings of one skill.
type SkillEntry struct {
	Enabled *bool             `json:"enabled"` // nil means true
	APIKey  any               `json:"apiKey"`  // text, or an object that refers to a secret
	Env     map[string]string `json:"env"`
}

// Agents is the key "agents". List is the older spelling of Entries.
type Agents struct {
	Defaults Agent            `json:"defaults"`
	Entries  map[string]Agent `json:"entries"`
	List     []Agent          `json:"list"`
}

// Agent holds the settings of one agent.
type Agent struct {
	ID      string `json:"id"`
	Default bool   `json:"default"`
	Dir     string `json:"agentDir"`
	// Skills names the only skills that the agent sees. Nil allows all, and an empty list none.
	Skills []string `json:"skills"`
}

// InstallPolicy is the key "security.installPolicy": a program that approves each install.
type InstallPolicy struct {
	Enabled bool        `json:"enabled"`
	Targets []string    `json:"targets"` // "skill", "plugin"; nil means both
	Exec    *PolicyExec `json:"exec"`
}

// PolicyExec says how to run the policy's program. A zero limit has its default.
type PolicyExec struct {
	Command           string            `json:"command"`
	Args              []string          `json:"args"`
	TimeoutMs         int               `json:"timeoutMs"`
	NoOutputTimeoutMs int               `json:"noOutputTimeoutMs"`
	MaxOutputBytes    int               `json:"maxOutputBytes"`
	Env               map[string]string `json:"env"`
	PassEnv           []string          `json:"passEnv"`
	TrustedDirs       []string          `json:"trustedDirs"`
}

// describe names a Go type as the author of a JSON file thinks of it.
func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float64:
		return "a number"
	}
	return "a whole number"
}
