package plugin

import (
	"fmt"
	"slices"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/plugin/finding"
)

// A call is a record that is being judged. The messages that it reports are OpenClaw's, since scripts match on them.
type call struct {
	*Registry
	Record
	index        int // among the records
	p            *Plugin
	undeclared   undeclaredTools
	channelTaken bool // a plugin that loses its channel loses its tools too
}

func (c *call) apply() {
	if f := DeprecatedAlias(c.Method, c.Site); f != nil && c.Flat {
		c.p.Add(f)
	}
	if !c.mode.records(c.Method) || !strings.HasPrefix(c.Method, "register") && !strings.HasPrefix(c.Method, "on") {
		return
	}
	if c.Late && c.p.Status == Loaded {
		c.p.Add(finding.LateRegistration.At(c.Site, "api.%s is called after register has returned", c.Method))
	} else if rule := c.rule(); rule != nil {
		rule()
	} else if kind, ok := namedKinds()[c.Method]; ok {
		c.named(kind)
	} else {
		c.accept("")
	}
}

// rule returns the rule of a method that has one of its own.
func (c *call) rule() func() {
	switch c.Method {
	case "registerTool":
		return c.tool
	case "registerToolMetadata":
		return c.toolMetadata
	case "registerTrustedToolPolicy":
		return c.trustedPolicy
	case "registerAgentToolResultMiddleware":
		return c.resultMiddleware
	case "registerCodexAppServerExtensionFactory":
		return c.codexExtension
	case "on":
		return c.typedHook
	case "registerHook":
		return c.customHook
	case "registerCommand":
		return c.command
	case "registerCli", "registerNodeCliFeature":
		return c.cli
	case "registerNodeHostCommand":
		return c.nodeCommand
	case "registerNodeInvokePolicy":
		return c.nodePolicy
	case "registerHttpRoute":
		return c.httpRoute
	case "registerGatewayMethod":
		return c.gatewayMethod
	case "registerChannel":
		return c.channel
	case "registerContextEngine":
		return c.contextEngine
	case "registerMemoryCapability":
		return c.memoryCapability
	case "registerMemoryPromptSupplement", "registerMemoryPromptPreparation", "registerHostedMediaResolver":
		return c.callback
	case "registerDetachedTaskRuntime":
		return c.taskRuntime
	case "registerConfigMigration", "registerAutoEnableProbe": // only setup listens to these
		return func() {}
	}
	return nil
}

func (c *call) arg(i int) Value {
	if i < len(c.Args) {
		return c.Args[i]
	}
	return Value{}
}

func (c *call) accept(name string) {
	c.p.Registrations = append(c.p.Registrations, Registration{Method: c.Method, Name: name})
}

// drop reports an error that costs the plugin this one registration.
func (c *call) drop(rule *finding.Rule, format string, args ...any) *finding.Finding {
	f := rule.At(c.Site, format, args...)
	c.p.Add(f)
	c.p.diagnose("error", f.Message)
	return f
}

func (c *call) refuse(format string, args ...any) {
	c.drop(finding.BadRegistration, format, args...).Fix = c.usage()
}

// usage is the advice for a call that breaks a rule of its method.
func (c *call) usage() string {
	arguments, ok := map[string]string{
		"on":                                "(name, handler, { priority }), with matcher only for before_tool_call and after_tool_call",
		"registerTool":                      " with a tool, a factory, or { contextVersion: 2, create }",
		"registerCommand":                   "({ name, description, handler }), with a name of your own in letters, digits, _ and -",
		"registerCli":                       "(registrar, { descriptors: [{ name, description, hasSubcommands }] }), with names in letters, digits, _ and -",
		"registerHttpRoute":                 `({ path, auth: "gateway" or "plugin", handler })`,
		"registerGatewayMethod":             "(name, handler, { scope }), with a name that starts with the plugin's id",
		"registerChannel":                   "({ id, meta: { label, selectionLabel, docsPath, blurb }, capabilities: { chatTypes }, config: { listAccountIds, resolveAccount } })",
		"registerContextEngine":             "(id, factory), with an id of your own",
		"registerNodeHostCommand":           "({ command, handle }), with a command of your own",
		"registerNodeInvokePolicy":          "({ commands, handle }), with commands of your own",
		"registerTrustedToolPolicy":         "({ id, description, evaluate })",
		"registerAgentToolResultMiddleware": `(handler, { runtimes: ["openclaw", "codex"] })`,
	}[c.Method]
	if !ok {
		return "give api." + c.Method + " what the message asks for, or remove the call"
	}
	return "call api." + c.Method + arguments
}

func (c *call) adjust(format string, args ...any) {
	c.p.warn(finding.Adjusted.At(c.Site, format, args...).Fixed("%s", c.usage()))
}

// throw reports what OpenClaw throws into register.
func (c *call) throw(message, fix string) {
	c.p.fail(finding.BadRegistration.At(c.Site, "%s", message).Fixed("%s", fix), "register", "Error: "+message)
}

// known reports whether all of values could be seen, and says so if not.
func (c *call) known(values ...Value) bool {
	if !slices.ContainsFunc(values, Value.unknown) {
		return true
	}
	c.p.Add(finding.Unknowable.At(c.Site, "what api.%s registers here comes from an import that is not run", c.Method))
	return false
}

// name returns the name in v. Without one the registration is over.
func (c *call) name(v Value, missing string) (name string, ok bool) {
	if !v.hasText() {
		c.refuse("%s", missing)
	}
	return v.trimmed(), c.known(v) && v.hasText()
}

func (c *call) key(name string) claim {
	return claim{strings.Replace(c.Method, "NodeCliFeature", "Cli", 1), name}
}

// claim takes a name. In the message for one that is taken, $1 is the name and $2 its owner.
func (c *call) claim(name, taken string) bool {
	key := c.key(name)
	if owner := c.owners[key]; owner != nil {
		c.drop(finding.Conflict, "%s", strings.NewReplacer("$1", name, "$2", owner.ID).Replace(taken))
		return false
	}
	c.owners[key] = c.p
	return true
}

// repeats reports whether the plugin has registered name with this method before.
func (c *call) repeats(name string) bool { return slices.Contains(c.p.Names(c.Method), name) }

// declares reports whether a contract lists all of ids, and otherwise reports message.
func (c *call) declares(contract, message string, ids ...string) bool {
	declared := c.p.Manifest.Contracts[contract]
	missing := without(ids, declared)
	if len(missing) > 0 {
		f := finding.UndeclaredContract.At(c.Site, "%s", strings.ReplaceAll(message, "$1", strings.Join(missing, ", ")))
		c.p.Add(f.Fixed("%s", fragment(contract, slices.Concat(declared, missing))))
		c.p.diagnose("error", f.Message)
	}
	return len(missing) == 0
}

func without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(unwanted, s) })
}

// fragment is the advice for a contract, with the text to paste.
func fragment(contract string, ids []string) string {
	list, _ := jscompat.Stringify(ids) // strings always encode
	return fmt.Sprintf(`in %s, set "contracts": {%q: %s}`, ManifestName, contract, list)
}

// chosen reports whether the operator has asked for the plugin by name, as trusted hooks require.
func (c *call) chosen(refusal string) bool {
	setting := c.p.setting("enabled")
	switch {
	case c.p.Origin == Bundled:
	case c.settings == nil:
		c.p.Add(finding.NeedsGrant.At(c.Site, "api.%s needs the plugin to be enabled by name", c.Method).Fixed("the operator must set %s=true", setting))
	case !c.settings.chose(c.p):
		c.drop(finding.NeedsGrant, "%s", refusal).As(finding.Error).Fixed("set %s=true", setting)
		return false
	}
	return true
}
