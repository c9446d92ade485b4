package gateway

import (
	"maps"
	"slices"

	"ockit/lib/config"
	"ockit/lib/nodes"
	"ockit/lib/plugin/host"
)

// defaultCommandsFeature allows the node commands that the gateway's own plugins mark with defaultPlatforms.
// What a node says of its tools allows nothing.
func (g *Gateway) defaultCommandsFeature(*config.Config) (feature, error) {
	plugins := g.kit.Plugins()
	plugins.Reserve(policyMethod, workspaceCommands...)
	plugins.Watch(func() { g.nodes.SetDefaults(defaultCommands(plugins)) })
	return feature{}, nil
}

// defaultCommands leaves out a command that either its registration or its policy calls dangerous.
func defaultCommands(plugins *host.Host) nodes.Defaults {
	platforms, dangerous := map[string][]string{}, map[string]bool{}
	for _, r := range slices.Concat(plugins.Registrations("registerNodeHostCommand"), plugins.Registrations(policyMethod)) {
		var marks struct {
			Dangerous bool     `json:"dangerous"`
			Platforms []string `json:"defaultPlatforms"`
			AgentTool struct {
				Platforms []string `json:"defaultPlatforms"`
			} `json:"agentTool"`
		}
		if r.Args.Decode(&marks) != nil || marks.Dangerous {
			dangerous[r.Name] = true
		}
		if r.Method != policyMethod {
			marks.Platforms = marks.AgentTool.Platforms
		}
		platforms[r.Name] = append(platforms[r.Name], marks.Platforms...)
	}
	defaults := nodes.Defaults{}
	for _, command := range slices.Sorted(maps.Keys(platforms)) {
		for _, platform := range platforms[command] {
			if !dangerous[command] {
				defaults[platform] = append(defaults[platform], command)
			}
		}
	}
	return defaults
}
