package nodes

import (
	"cmp"
	"slices"
	"strings"

	"ockit/lib/auth"
)

// Policy is the key "gateway.nodes.commands".
type Policy struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny"`
}

// Allows reports whether nodes may be asked to run command. Only their MCP tools need no mention in Allow.
func (p Policy) Allows(command string) bool {
	named := func(entry string) bool { return strings.TrimSpace(entry) == command }
	return (command == "mcp.tools.call.v1" || slices.ContainsFunc(p.Allow, named)) && !slices.ContainsFunc(p.Deny, named)
}

// filter returns the allowed commands, sorted and each once.
func (p Policy) filter(commands []string) []string {
	allowed := slices.DeleteFunc(slices.Clone(commands), func(command string) bool { return !p.Allows(command) })
	slices.Sort(allowed)
	return slices.Compact(allowed)
}

// Defaults are the commands that need no mention in Allow, by platform. They must still be approved.
type Defaults map[string][]string

// policyFor returns the policy for a node on a platform. The caller holds mu.
func (r *Registry) policyFor(platform string) Policy {
	id, _, _ := strings.Cut(strings.ToLower(platform), " ") // apps add their version
	id = cmp.Or(map[string]string{"darwin": "macos", "win32": "windows", "ipados": "ios"}[id], id)
	return Policy{slices.Concat(r.policy.Allow, r.defaults[id]), r.policy.Deny}
}

// NeedsAdmin reports whether command gives the run of a node's machine: its shell, browser or whole file system.
func NeedsAdmin(command string) bool {
	family, _, _ := strings.Cut(command, ".")
	harmless := command == "system.notify" || command == "system.which"
	return !harmless && slices.Contains([]string{"system", "browser", "fs", "terminal", "agent", "computer"}, family)
}

func approverScopes(commands []string) []string {
	switch {
	case slices.ContainsFunc(commands, NeedsAdmin):
		return []string{auth.ScopePairing, auth.ScopeAdmin}
	case len(commands) > 0:
		return []string{auth.ScopePairing, auth.ScopeWrite}
	}
	return []string{auth.ScopePairing}
}
