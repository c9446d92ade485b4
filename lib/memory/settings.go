package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ockit/lib/config"
	"ockit/lib/memory/api"
)

// Settings is what openclaw.json says about one agent's notes.
type Settings struct {
	Sources  Sources
	Budget   Budget
	timezone string
}

type memoryKeys struct {
	Search struct {
		ExtraPaths []api.ExtraPath `json:"extraPaths"`
		Multimodal *api.Multimodal `json:"multimodal"`
	} `json:"search"`
}

type agentKeys struct {
	ID         string     `json:"id"`
	Memory     memoryKeys `json:"memory"`
	FileChars  int        `json:"bootstrapMaxChars"`
	TotalChars int        `json:"bootstrapTotalMaxChars"`
	Timezone   string     `json:"userTimezone"`
}

// SettingsOf returns the settings of an agent. "" is the default agent.
func SettingsOf(cfg *config.Config, agentID string) (Settings, error) {
	var keys struct {
		Memory memoryKeys `json:"memory"`
		Agents struct {
			Defaults agentKeys            `json:"defaults"`
			Entries  map[string]agentKeys `json:"entries"`
			List     []agentKeys          `json:"list"`
		} `json:"agents"`
	}
	if err := cfg.Decode(&keys); err != nil {
		return Settings{}, err
	}
	agents, defaults := keys.Agents.List, keys.Agents.Defaults
	for id, agent := range keys.Agents.Entries {
		agent.ID = id
		agents = append(agents, agent)
	}
	var agent agentKeys
	id := cfg.Agent(agentID).ID
	if i := slices.IndexFunc(agents, func(a agentKeys) bool { return strings.EqualFold(a.ID, id) }); i >= 0 {
		agent = agents[i]
	} else if id != cfg.Agent("").ID {
		return Settings{}, fmt.Errorf("no agent %q is configured", agentID)
	}
	media := *cmp.Or(agent.Memory.Search.Multimodal, keys.Memory.Search.Multimodal, &api.Multimodal{})
	if len(media.Modalities) == 0 || slices.Contains(media.Modalities, "all") {
		media.Modalities = []string{"image", "audio"}
	}
	return Settings{
		Sources{slices.Concat(keys.Memory.Search.ExtraPaths, agent.Memory.Search.ExtraPaths), media},
		Budget{cmp.Or(agent.FileChars, defaults.FileChars), cmp.Or(agent.TotalChars, defaults.TotalChars)},
		defaults.Timezone,
	}, nil
}

// DailyNote returns the path, relative to the workspace, of the note for the user's day at the time now.
func (s Settings) DailyNote(now time.Time) (string, error) {
	zone, err := time.LoadLocation(cmp.Or(s.timezone, "Local"))
	if err != nil {
		return "", fmt.Errorf("agents.defaults.userTimezone: %w", err)
	}
	return "memory/" + now.In(zone).Format(time.DateOnly) + ".md", nil
}
