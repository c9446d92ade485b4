package cron

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"ockit/lib/config"
)

// Settings is what a configuration says to the scheduler.
type Settings struct {
	// Enabled is false if jobs run only when asked to.
	Enabled    bool
	skipMissed bool
	heartbeats []Spec
	config     *config.Config
}

// SettingsOf checks the keys "cron" and "heartbeat".
func SettingsOf(cfg *config.Config) (s Settings, err error) {
	if _, err := retentionOf(cfg); err != nil {
		return s, err
	}
	var file struct {
		Cron struct {
			Enabled    *bool `json:"enabled"`
			SkipMissed bool  `json:"skipMissedJobs"`
		} `json:"cron"`
	}
	if err := cfg.Decode(&file); err != nil {
		return s, err
	}
	s = Settings{Enabled: *cmp.Or(file.Cron.Enabled, new(true)) && cfg.Getenv("OPENCLAW_SKIP_CRON") != "1", skipMissed: file.Cron.SkipMissed, config: cfg}
	s.heartbeats, err = heartbeatsOf(cfg)
	return s, err
}

// retentionOf returns how long the session of an isolated run is kept, or 0 for ever.
func retentionOf(cfg *config.Config) (time.Duration, error) {
	value, set := cfg.Lookup("cron.sessionRetention")
	if !set {
		return 24 * time.Hour, nil
	} else if value == false {
		return 0, nil
	}
	retention, err := ParseDuration(fmt.Sprint(value))
	if err != nil {
		return 0, fmt.Errorf("%s: cron.sessionRetention: %w", cfg.Path, err)
	}
	return retention, nil
}

// Same reports whether two settings differ in nothing but the key "plugins". Any other change counts, even one that
// no job feels, because it restarts the plugins, and they would be left without a snapshot.
func (s Settings) Same(other Settings) bool {
	besidesPlugins := func(cfg *config.Config) map[string]any {
		root, _ := cfg.Lookup("")
		keys, _ := root.(map[string]any)
		keys = maps.Clone(keys)
		delete(keys, "plugins")
		return keys
	}
	return s.Enabled == other.Enabled && reflect.DeepEqual(besidesPlugins(s.config), besidesPlugins(other.config))
}

// Configure puts settings in force, and brings the heartbeat jobs in line with them.
func (s *Scheduler) Configure(settings Settings) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	starting := settings.Enabled && !s.settings.Enabled
	s.settings = settings
	s.changed()
	_, err := s.remove(func(job Job) bool {
		return job.Payload.Kind == Heartbeat && !slices.ContainsFunc(settings.heartbeats, func(h Spec) bool { return h.AgentID == job.AgentID })
	})
	if err != nil {
		return err
	}
	for _, spec := range settings.heartbeats {
		if _, err := s.define(s.declared(spec.DeclarationKey, spec.AgentID), spec); err != nil {
			return fmt.Errorf("%s: %w", spec.Name, err)
		}
	}
	if starting && settings.skipMissed {
		return s.skipMissed()
	}
	return nil
}

func (s *Scheduler) skipMissed() error {
	for _, stored := range s.jobs {
		job := *stored
		if job.Schedule.Kind == At || job.State.RunningAtMs != 0 || !job.due() {
			continue
		}
		job.advance(time.Now().UnixMilli())
		if err := s.keep(job); err != nil {
			return err
		}
		s.announce("scheduled", job, Report{})
	}
	return nil
}
