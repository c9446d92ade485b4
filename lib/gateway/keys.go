package gateway

import (
	"maps"
	"slices"
	"strings"

	"ockit/lib/config"
)

// agentKeys are the keys of one agent that we act on.
const agentKeys = `id default heartbeat agentDir workspace tools skills memory bootstrapMaxChars bootstrapTotalMaxChars userTimezone
	model models modelPolicy runtime thinkingDefault timeoutSeconds compaction.enabled compaction.model compaction.keepRecentTokens
	compaction.memoryFlush.enabled compaction.memoryFlush.model compaction.memoryFlush.softThresholdTokens`

// actedOn lists the keys that we act on, with all that is below them. "*" is any one name.
const actedOn = `$schema meta cron.enabled cron.skipMissedJobs cron.sessionRetention
	cloudWorkers.profiles.*.provider cloudWorkers.profiles.*.settings secrets.providers secrets.defaults.env env.vars mcp.servers memory skills security.installPolicy hooks.internal
	plugins.enabled plugins.allow plugins.deny plugins.load.paths plugins.slots plugins.entries
	tools.profile tools.allow tools.alsoAllow tools.deny tools.codeMode agents.list models.providers acp.enabled acp.allowedAgents
	bindings channels commands.text commands.allowFrom commands.ownerAllowFrom session.dmScope session.groupScope
	gateway.port gateway.bind gateway.customBindHost gateway.publicOrigin gateway.controlUi.allowedOrigins gateway.reload.mode
	gateway.controlUi.enabled discovery.mdns.mode
	gateway.auth.mode gateway.auth.token gateway.auth.password gateway.auth.rateLimit
	gateway.tls.enabled gateway.tls.certPath gateway.tls.keyPath gateway.tools.deny
	gateway.nodes.commands gateway.nodes.pairing.autoApproveLocal gateway.nodes.pluginTools.enabled`

// UnusedKeys returns the keys of cfg that have no effect on oc-gateway, each as short as it can be.
func UnusedKeys(cfg *config.Config) []string {
	var patterns [][]string
	for key := range strings.FieldsSeq(actedOn) {
		patterns = append(patterns, strings.Split(key, "."))
	}
	for key := range strings.FieldsSeq(agentKeys) {
		patterns = append(patterns, strings.Split("agents.defaults."+key, "."), strings.Split("agents.entries.*."+key, "."))
	}
	root, _ := cfg.Lookup("")
	return unused("", root, patterns)
}

func unused(prefix string, value any, patterns [][]string) (keys []string) {
	object, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		var below [][]string
		for _, pattern := range patterns {
			if pattern[0] == name || pattern[0] == "*" {
				below = append(below, pattern[1:])
			}
		}
		if below == nil {
			keys = append(keys, prefix+name)
		} else if !slices.ContainsFunc(below, func(rest []string) bool { return len(rest) == 0 }) {
			keys = append(keys, unused(prefix+name+".", object[name], below)...)
		}
	}
	return keys
}
