package plugin

import (
	"slices"
	"strings"

	"ockit/lib/plugin/finding"
)

// undeclaredTools gathers a plugin's refused tools into one finding, whose fix covers them all.
type undeclaredTools struct {
	site     *finding.Site // of the first
	names    []string
	nameless bool
}

func (c *call) tool() {
	tool, opts := c.arg(0), c.arg(1)
	given := append(slices.Clone(opts.get("names").list()), opts.get("name"))
	version := tool.get("contextVersion")
	if tool.Type != "function" && !version.given() {
		given = append(given, tool.get("name"))
	}
	names, declared := distinct(given), c.p.Manifest.Contracts["tools"]
	missing := without(names, declared)
	switch {
	case c.channelTaken:
	case len(declared) == 0:
		c.undeclare(missing, "plugin must declare contracts.tools before registering agent tools")
	case version.given() && (version.Number != 2 || !tool.get("create").is("function")):
		c.refuse("unsupported plugin tool context version")
	case len(missing) > 0:
		c.undeclare(missing, "plugin must declare contracts.tools for: "+strings.Join(missing, ", "))
	case len(names) > 0 || c.known(given...):
		c.p.Registrations = append(c.p.Registrations, Registration{Method: c.Method, Names: names, Optional: opts.get("optional").isTrue()})
		c.shareTools(names)
	}
}

// shareTools reports a name that two plugins have. OpenClaw accepts both, and drops one when an agent runs.
func (c *call) shareTools(names []string) {
	for _, name := range names {
		key := claim{c.Method, name}
		if owner := c.owners[key]; owner == nil {
			c.owners[key] = c.p
		} else if owner != c.p {
			c.p.Add(finding.Conflict.At(c.Site, "tool %s is also registered by %s", name, owner.ID))
		}
	}
}

func (c *call) undeclare(names []string, message string) {
	u := &c.undeclared
	if u.site == nil {
		u.site = new(c.Site)
	}
	u.names, u.nameless = append(u.names, without(names, u.names)...), u.nameless || len(names) == 0
	c.p.diagnose("error", message)
}

func (c *call) reportTools() {
	u := c.undeclared
	if u.site == nil {
		return
	}
	refused, fix := u.names, fragment("tools", slices.Concat(c.p.Manifest.Contracts["tools"], u.names))
	if u.nameless {
		refused = append(refused, "the tools of a factory")
		fix += ", and add the names of the tools that each factory returns"
	}
	c.p.Add(finding.UndeclaredTools.At(*u.site, "OpenClaw drops tools that contracts.tools does not list: %s", strings.Join(refused, ", ")).Fixed("%s", fix))
}

func (c *call) toolMetadata() {
	name, ok := c.name(c.arg(0).get("toolName"), "tool metadata registration missing toolName")
	switch risk := c.arg(0).get("risk"); {
	case !ok:
	case !slices.Contains(c.p.Manifest.Contracts["tools"], name):
		c.undeclare([]string{name}, "plugin must declare contracts.tools for tool metadata: "+name)
	case c.repeats(name):
		c.drop(finding.Conflict, "tool metadata already registered: %s (%s)", name, c.p.ID)
	case risk.given() && !risk.oneOf("low", "medium", "high"):
		c.refuse("tool metadata registration has invalid metadata: %s", name)
	default:
		c.accept(name)
	}
}

func (c *call) trustedPolicy() {
	policy := c.arg(0)
	switch id := policy.get("id").trimmed(); {
	case !policy.get("id").hasText() || !policy.get("description").hasText() || !policy.get("evaluate").is("function"):
		c.refuse("trusted tool policy registration requires id, description, and evaluate()")
	case !c.known(policy.get("id")):
	case c.p.Origin != Bundled && !c.declares("trustedToolPolicies", "plugin must declare contracts.trustedToolPolicies for: $1", id):
	case !c.chosen("plugin must be explicitly enabled to register trusted tool policy: " + id):
	case c.repeats(id):
		c.drop(finding.Conflict, "trusted tool policy already registered: %s (%s)", id, c.p.ID)
	default:
		c.accept(id)
	}
}

func (c *call) resultMiddleware() {
	runtimes := []string{"openclaw", "codex"}
	if asked := c.arg(1).get("runtimes"); asked.given() {
		runtimes = slices.DeleteFunc(runtimes, func(runtime string) bool { return !listed(distinct(asked.Items), runtime) })
	}
	switch {
	case !c.arg(0).is("function"):
		c.refuse("agent tool result middleware must be a function")
	case len(runtimes) == 0:
		c.refuse("agent tool result middleware must target at least one supported runtime")
	case !c.declares("agentToolResultMiddleware", "plugin must declare contracts.agentToolResultMiddleware for: $1", runtimes...):
	case c.chosen("plugin must be explicitly enabled to register agent tool result middleware"):
		c.accept(strings.Join(runtimes, ","))
	}
}

func (c *call) codexExtension() {
	const undeclared = `plugin must declare contracts.embeddedExtensionFactories: ["$1"] to register Codex app-server extension factories`
	if c.p.Origin != Bundled {
		c.refuse("only bundled plugins can register Codex app-server extension factories")
	} else if c.declares("embeddedExtensionFactories", undeclared, "codex-app-server") {
		c.accept("")
	}
}
