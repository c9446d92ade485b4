package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	layered "ockit/lib/memory/settings"
)

// settings is the keys of an agent that a turn acts on.
type settings struct {
	Model       jsonrpc.Raw `json:"model"` // a reference, or {primary, fallbacks}
	ModelPolicy struct {
		Allow []string `json:"allow"`
	} `json:"modelPolicy"`
	Models  map[string]modelSettings `json:"models"`
	Runtime struct {
		Type string `json:"type"`
		ACP  struct {
			Agent string `json:"agent"`
			Cwd   string `json:"cwd"`
		} `json:"acp"`
	} `json:"runtime"`
	UserTimezone    string `json:"userTimezone"`
	ThinkingDefault string `json:"thinkingDefault"`
	TimeoutSeconds  int    `json:"timeoutSeconds"`
	Compaction      struct {
		Enabled          *bool  `json:"enabled"`
		Model            string `json:"model"`
		KeepRecentTokens int    `json:"keepRecentTokens"`
		MemoryFlush      struct {
			Enabled             *bool  `json:"enabled"`
			Model               string `json:"model"`
			SoftThresholdTokens *int   `json:"softThresholdTokens"`
		} `json:"memoryFlush"`
	} `json:"compaction"`
	Tools struct {
		ByProvider jsonrpc.Raw `json:"byProvider"`
		BySender   jsonrpc.Raw `json:"toolsBySender"`
	} `json:"tools"`

	zone *time.Location
}

type modelSettings struct {
	Alias        string `json:"alias"`
	AgentRuntime struct {
		ID string `json:"id"`
	} `json:"agentRuntime"`
}

// settingsOf returns an agent's own keys, with the gaps filled from agents.defaults.
func settingsOf(cfg *config.Config, agentID string) (settings, error) {
	layers, err := layered.LayersOf[settings](cfg, agentID)
	if err != nil {
		return settings{}, err
	}
	s, base := layers.Agent, layers.Defaults
	if s.Model == nil {
		s.Model = base.Model
	}
	if s.ModelPolicy.Allow == nil {
		s.ModelPolicy = base.ModelPolicy
	}
	s.Models = map[string]modelSettings{}
	maps.Copy(s.Models, base.Models)
	maps.Copy(s.Models, layers.Agent.Models)
	s.Runtime, s.Compaction = cmp.Or(s.Runtime, base.Runtime), cmp.Or(s.Compaction, base.Compaction)
	s.ThinkingDefault, s.TimeoutSeconds = cmp.Or(s.ThinkingDefault, base.ThinkingDefault), max(0, cmp.Or(s.TimeoutSeconds, base.TimeoutSeconds))
	for _, rules := range []jsonrpc.Raw{s.Tools.ByProvider, s.Tools.BySender, layers.Top.Tools.ByProvider, layers.Top.Tools.BySender} {
		for range jsonrpc.Members(rules) {
			return s, fmt.Errorf("%s: ockit cannot enforce tools.byProvider and tools.toolsBySender: use tools.allow and tools.deny", cfg.Path)
		}
	}
	if err := checkThinking(s.ThinkingDefault); err != nil {
		return s, fmt.Errorf("%s: thinkingDefault: %w", cfg.Path, err)
	}
	if s.zone, err = time.LoadLocation(cmp.Or(base.UserTimezone, "Local")); err != nil {
		return s, fmt.Errorf("%s: agents.defaults.userTimezone: %w", cfg.Path, err)
	}
	return s, nil
}

// chain returns the references of the agent's model and its fallbacks.
func (s *settings) chain() ([]string, error) {
	var choice struct {
		Primary   string   `json:"primary"`
		Fallbacks []string `json:"fallbacks"`
	}
	if s.Runtime.Type == acpProvider {
		return []string{acpProvider + "/" + s.Runtime.ACP.Agent}, nil
	}
	if s.Model.Kind() != '{' {
		choice.Primary = jsonrpc.Text(s.Model)
	} else if jscompat.Parse(s.Model, &choice) != nil {
		return nil, errors.New(`the agent's model must be "PROVIDER/MODEL", or {primary, fallbacks}`)
	}
	if choice.Primary == "" {
		return nil, errors.New(`no model is configured: set agents.defaults.model in openclaw.json, or pass --model, to one such as "ollama/qwen3:8b"`)
	}
	return append([]string{choice.Primary}, choice.Fallbacks...), nil
}
