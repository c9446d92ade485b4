package hooks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ockit/lib/config"
)

const (
	// maxConfiguredMs is OpenClaw's bound on the operator's settings.
	maxConfiguredMs = 600_000
	// maxTimerMs is the longest that a JavaScript timer waits.
	maxTimerMs = 1<<31 - 1
)

// Timeouts are the operator's time limits, by plugin id in lower case.
type Timeouts map[string]budget

// budget is plugins.entries.<id>.hooks.
type budget struct {
	All    float64          `json:"timeoutMs"`
	ByHook map[Name]float64 `json:"timeouts"`
}

// TimeoutsOf reads the time limits of a configuration.
func TimeoutsOf(cfg *config.Config) (Timeouts, error) {
	var keys struct {
		Plugins struct {
			Entries map[string]struct {
				Hooks budget `json:"hooks"`
			} `json:"entries"`
		} `json:"plugins"`
	}
	if err := cfg.Decode(&keys); err != nil {
		return nil, err
	}
	all := Timeouts{}
	for id, entry := range keys.Plugins.Entries {
		for _, ms := range append(slices.Collect(maps.Values(entry.Hooks.ByHook)), entry.Hooks.All) {
			if ms < 0 || ms > maxConfiguredMs {
				return nil, fmt.Errorf("%s: a time limit in plugins.entries.%s.hooks is %v, and must be from 1 to %d ms", cfg.Path, id, ms, maxConfiguredMs)
			}
		}
		all[strings.ToLower(id)] = entry.Hooks
	}
	return all, nil
}

// SetTimeouts puts the operator's time limits in force.
func (r *Runner) SetTimeouts(t Timeouts) { r.timeouts.Store(&t) }

// timeout prefers the operator's limit for the hook, then that for the plugin, then the handler's own, then the table's.
func (r *Runner) timeout(h *handler) time.Duration {
	var set budget
	if all := r.timeouts.Load(); all != nil {
		set = (*all)[strings.ToLower(h.plugin)]
	}
	if ms := cmp.Or(set.ByHook[h.Hook], set.All, h.TimeoutMs); ms > 0 {
		return time.Duration(min(ms, maxTimerMs) * float64(time.Millisecond))
	}
	return rules()[h.Hook].timeout
}
