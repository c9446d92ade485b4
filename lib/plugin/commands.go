package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ockit/lib/plugin/finding"
)

var (
	reservedCommands = []string{
		"help", "commands", "status", "diagnostics", "codex", "whoami", "context", "btw", "stop", "restart", "reset", "new",
		"compact", "config", "debug", "allowlist", "activation", "skill", "learn", "loop", "subagents", "kill", "steer",
		"tell", "model", "models", "queue", "send", "bash", "exec", "think", "verbose", "reasoning", "elevated", "usage",
	}
	promptSurfaces = []string{"openclaw_main", "pi_main", "codex_app_server", "cli_backend", "acp_backend", "subagent"}
	operatorScopes = []string{
		"operator.admin", "operator.read", "operator.write", "operator.sessions.read", "operator.sessions.write",
		"operator.approvals", "operator.questions", "operator.pairing", "operator.talk", "operator.talk.secrets",
	}
	coreNodeCommands = []string{
		"system.run.prepare", "system.run", "system.which", "system.notify", "system.execApprovals.get", "system.execApprovals.set",
	}
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// isName reports whether s is letters, digits, "_" and "-", and starts with one of first.
func isName(s, first string) bool {
	return strings.IndexAny(s, first) == 0 && strings.Trim(s, letters+digits+"_-") == ""
}

func (c *call) command() {
	const failed = "command registration failed: "
	command := c.arg(0)
	name, ok := c.name(command.get("name"), "command registration missing name")
	if !ok {
		return
	}
	ownsReserved := command.get("ownership").Text == "reserved"
	if ownsReserved && c.p.Origin != Bundled {
		c.refuse("only bundled plugins can claim reserved command ownership: %s", name)
		return
	}
	nameFault, invocations := commandNameFault(name, ownsReserved), []string{strings.ToLower(name)}
	aliases := command.get("nativeNames").Fields
	for _, label := range slices.Sorted(maps.Keys(aliases)) {
		if alias := strings.ToLower(aliases[label].trimmed()); aliases[label].Type == "string" && !slices.Contains(invocations, alias) {
			if fault := commandNameFault(alias, false); fault != "" {
				nameFault = cmp.Or(nameFault, fmt.Sprintf("Native command alias %q invalid: %s", label, fault))
			}
			invocations = append(invocations, alias)
		}
	}
	if fault := c.surfacesFault(command.get("agentPromptGuidance")); fault != "" {
		c.drop(finding.BadSurfaces, failed+"%s", fault)
	} else if fault := cmp.Or(commandFault(command), nameFault); fault != "" {
		c.refuse(failed+"%s", fault)
	} else if c.claimAll(invocations, failed+`Command "$1" already registered by plugin "$2"`) {
		c.accept(name)
	}
}

// claimAll takes all of names, or none.
func (c *call) claimAll(names []string, taken string) bool {
	for i, name := range names {
		if !c.claim(name, taken) {
			for _, earlier := range names[:i] {
				delete(c.owners, c.key(earlier))
			}
			return false
		}
	}
	return true
}

func commandNameFault(name string, mayBeReserved bool) string {
	switch name = strings.ToLower(name); {
	case !isName(name, letters):
		return "Command name must start with a letter and contain only letters, numbers, hyphens, and underscores"
	case !mayBeReserved && slices.Contains(reservedCommands, name):
		return fmt.Sprintf("Command name %q is reserved by a built-in command", name)
	}
	return ""
}

func commandFault(command Value) string {
	guidance := command.get("agentPromptGuidance")
	switch {
	case !command.get("handler").is("function"):
		return "Command handler must be a function"
	case !command.get("description").is("string"):
		return "Command description must be a string"
	case !command.get("description").hasText():
		return "Command description cannot be empty"
	case guidance.given() && !guidance.is("array"):
		return "Agent prompt guidance must be an array of strings or objects"
	}
	for i, entry := range guidance.Items {
		if !entry.hasText() && !entry.get("text").hasText() {
			return fmt.Sprintf("Agent prompt guidance %d cannot be empty", i+1)
		}
	}
	if scope := unknownScope(command); scope != "" {
		return "Command requiredScopes contains unknown operator scope: " + scope
	}
	return ""
}

func unknownScope(v Value) string {
	return cmp.Or(without(distinct(v.get("requiredScopes").Items), operatorScopes)...)
}

func (c *call) surfacesFault(guidance Value) string {
	for i, entry := range guidance.Items {
		label, surfaces := fmt.Sprint("Agent prompt guidance ", i+1), entry.get("surfaces")
		switch {
		case !surfaces.given():
		case !surfaces.is("array"):
			return label + " surfaces must be an array of prompt surface ids"
		case len(surfaces.Items) == 0:
			return label + " surfaces cannot be empty"
		}
		for j, surface := range surfaces.Items {
			if surface.Text == "pi_main" {
				c.p.Add(finding.DeprecatedAlias.At(c.Site, "the surface pi_main is a deprecated alias").Fixed("use openclaw_main"))
			} else if !surface.oneOf(promptSurfaces...) {
				return fmt.Sprintf("%s surface %d must be one of: %s", label, j+1, strings.Join(promptSurfaces, ", "))
			}
		}
	}
	return ""
}

func (c *call) cli() {
	opts := c.arg(1)
	parents, given := opts.get("parentPath").list(), slices.Clone(opts.get("commands").list())
	if c.Method == "registerNodeCliFeature" {
		parents = []Value{{Type: "string", Text: "nodes"}}
	}
	for _, descriptor := range opts.get("descriptors").list() {
		if name := descriptor.get("name"); name.unknown() || c.cliName(name, "descriptor") && descriptor.get("description").hasText() {
			given = append(given, name)
		}
	}
	if !c.known(slices.Concat(parents, given)...) {
		return
	}
	var prefix strings.Builder
	for _, parent := range parents {
		if !c.cliName(parent, "command") {
			return
		}
		prefix.WriteString(parent.trimmed() + " ")
	}
	paths := distinct(slices.DeleteFunc(given, func(v Value) bool { return !c.cliName(v, "command") }))
	for i := range paths {
		paths[i] = prefix.String() + paths[i]
	}
	if len(paths) == 0 {
		c.refuse("cli registration missing explicit commands metadata")
	} else if c.claimAll(paths, "cli command already registered: $1 ($2)") {
		for _, path := range paths {
			c.p.Registrations = append(c.p.Registrations, Registration{Method: "registerCli", Name: path})
		}
	}
}

func (c *call) cliName(name Value, role string) bool {
	valid := isName(name.trimmed(), letters+digits)
	if !valid {
		c.refuse("invalid cli %s name: %q", role, name.trimmed())
	}
	return valid
}

// isWorkerCommand reports whether a node command belongs to OpenClaw's own worker protocol.
func isWorkerCommand(name string) bool {
	return strings.HasPrefix(name, "worker.") && strings.HasSuffix(name, ".v1")
}

func (c *call) nodeCommand() {
	name, ok := c.name(c.arg(0).get("command"), "node host command registration missing command")
	reserved := slices.Contains(coreNodeCommands, name) || isWorkerCommand(name)
	switch {
	case !ok:
	case reserved && (name != "system.notify" || c.p.Origin != Bundled):
		c.refuse("node host command reserved by core: %s", name)
	case c.claim(name, "node host command already registered: $1 ($2)"):
		c.accept(name)
		tool := c.arg(0).get("agentTool")
		if toolName := tool.get("name").trimmed(); tool.given() && !tool.get("name").unknown() && !IsToolName(toolName) {
			c.p.Add(finding.BadAgentTool.At(c.Site, "agentTool.name %q of %s is not valid, so no agent gets the tool", toolName, name))
		}
	}
}

// IsToolName reports whether every model provider takes name for a tool.
func IsToolName(name string) bool { return isName(name, letters) && len(name) <= 64 }

func (c *call) nodePolicy() {
	policy := c.arg(0)
	commands := distinct(policy.get("commands").Items)
	switch private := slices.IndexFunc(commands, isWorkerCommand); {
	case !c.known(policy.get("commands").list()...):
	case len(commands) == 0:
		c.refuse("node invoke policy registration missing commands")
	case private >= 0:
		c.refuse("node invoke policy command reserved by core: %s", commands[private])
	case !policy.get("handle").is("function"):
		c.refuse("node invoke policy registration missing handler: %s", strings.Join(commands, ", "))
	case c.claimAll(commands, "node invoke policy already registered for $1 ($2)"):
		for _, command := range commands {
			c.accept(command)
		}
	}
}
