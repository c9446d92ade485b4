package lease

import (
	"fmt"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
)

// Profile is a kind of machine: a provider, and the settings that it is given.
type Profile struct {
	Provider string      `json:"provider"`
	Settings jsonrpc.Raw `json:"settings"`
}

// Profiles is the key cloudWorkers.profiles.
type Profiles map[string]Profile

// ProfilesOf checks and returns the profiles of a configuration.
func ProfilesOf(cfg *config.Config) (Profiles, error) {
	var file struct {
		CloudWorkers struct {
			Profiles Profiles `json:"profiles"`
		} `json:"cloudWorkers"`
	}
	if err := cfg.Decode(&file); err != nil {
		return nil, err
	}
	for id, profile := range file.CloudWorkers.Profiles {
		if profile.Provider == "" || profile.settings().Kind() != '{' {
			return nil, fmt.Errorf("%s: cloudWorkers.profiles.%s needs a provider, and its settings must be an object", cfg.Path, id)
		}
	}
	return file.CloudWorkers.Profiles, nil
}

func (p Profile) settings() jsonrpc.Raw {
	if p.Settings == nil {
		return jsonrpc.Raw("{}")
	}
	return p.Settings
}
