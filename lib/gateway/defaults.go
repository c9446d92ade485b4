package gateway

import (
	"slices"

	"ockit/lib/config"
	"ockit/lib/nodes"
	"ockit/lib/plugin/host"
)

// defaultCommandsFeature allows the node commands that the gateway's own plugins mark with defaultPlatforms.
// What a node says of its tools allows nothing.
func (g *Gateway) defaultCommandsFeature(*config.Config) (feature, error) {
	plugins := g.kit.Plugins()
	plugins.Watch(func() { g.nodes.SetDefaults(defaultCommands(plugins)) })
	return feature{}, nil
}

func defaultCommands(plugins *host.Host) nodes.Defaults {
	defaults, policies := nodes.Defaults{}, plugins.Registrations("registerNodeInvokePolicy")
	for _, r := range plugins.Registrations("registerNodeHostCommand") {
		var command struct {
			Dangerous bool `json:"dangerous"`
			AgentTool struct {
				Platforms []string `json:"defaultPlatforms"`
			} `json:"agentTool"`
		}
		guarded := slices.ContainsFunc(policies, func(policy host.Registration) bool { return policy.Name == r.Name })
		if r.Args.Decode(&command) != nil || command.Dangerous || guarded {
			continue
		}
		for _, platform := range command.AgentTool.Platforms {
			defaults[platform] = append(defaults[platform], r.Name)
		}
	}
	return defaults
}
