// Package settings reads what openclaw.json says about an agent's notes, for the worker and for its hosts.
package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ockit/lib/config"
	"ockit/lib/memory/api"
)

// Notes is the settings of one agent's notes.
type Notes struct {
	Sources  Sources
	Budget   Budget
	timezone string
}

// Sources says what counts as a note besides MEMORY.md, USER.md and the Markdown files under memory/.
type Sources struct {
	ExtraPaths []api.ExtraPath
	Multimodal api.Multimodal // applies only to the extra paths
}

// Budget is how many UTF-16 units of the bootstrap files reach a prompt. Zero is OpenClaw's default.
type Budget struct{ File, Total int }

type keys struct {
	Memory struct {
		Search struct {
			ExtraPaths []api.ExtraPath `json:"extraPaths"`
			Multimodal *api.Multimodal `json:"multimodal"`
		} `json:"search"`
	} `json:"memory"`
	FileChars  int    `json:"bootstrapMaxChars"`
	TotalChars int    `json:"bootstrapTotalMaxChars"`
	Timezone   string `json:"userTimezone"`
}

// Of returns the settings of an agent. "" is the default agent.
func Of(cfg *config.Config, agentID string) (Notes, error) {
	layers, err := LayersOf[keys](cfg, agentID)
	if err != nil {
		return Notes{}, err
	}
	agent, defaults := layers.Agent, layers.Defaults
	shared, own := layers.Top.Memory.Search, agent.Memory.Search
	media := *cmp.Or(own.Multimodal, shared.Multimodal, &api.Multimodal{})
	if len(media.Modalities) == 0 || slices.Contains(media.Modalities, "all") {
		media.Modalities = []string{"image", "audio"}
	}
	return Notes{
		Sources{slices.Concat(shared.ExtraPaths, own.ExtraPaths), media},
		Budget{cmp.Or(agent.FileChars, defaults.FileChars), cmp.Or(agent.TotalChars, defaults.TotalChars)},
		defaults.Timezone,
	}, nil
}

// DailyNote returns the path, relative to the workspace, of the note for the user's day at the time now.
func (n Notes) DailyNote(now time.Time) (string, error) {
	zone, err := time.LoadLocation(cmp.Or(n.timezone, "Local"))
	if err != nil {
		return "", fmt.Errorf("agents.defaults.userTimezone: %w", err)
	}
	return "memory/" + now.In(zone).Format(time.DateOnly) + ".md", nil
}

// Layers holds some keys as they stand at the top of the file, in agents.defaults, and in one agent's entry.
type Layers[T any] struct{ Top, Defaults, Agent T }

// LayersOf decodes the keys of the struct T for an agent. "" is the default agent.
func LayersOf[T any](cfg *config.Config, agentID string) (l Layers[T], err error) {
	if !cfg.HasAgent(agentID) {
		return l, fmt.Errorf("no agent %q is configured", agentID)
	}
	var file struct {
		Agents struct {
			Defaults T            `json:"defaults"`
			Entries  map[string]T `json:"entries"`
			List     []T          `json:"list"`
		} `json:"agents"`
	}
	if err := cmp.Or(cfg.Decode(&l.Top), cfg.Decode(&file)); err != nil {
		return l, err
	}
	l.Defaults = file.Agents.Defaults
	id := cfg.Agent(agentID).ID
	for i, agent := range cfg.Agents.List {
		if strings.EqualFold(agent.ID, id) {
			l.Agent = file.Agents.List[i]
		}
	}
	for name, agent := range file.Agents.Entries {
		if strings.EqualFold(name, id) {
			l.Agent = agent
		}
	}
	return l, nil
}
