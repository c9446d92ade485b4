package plugin

import (
	"cmp"
	"slices"

	"ockit/lib/plugin/finding"
)

func (c *call) typedHook() {
	name, opts := c.arg(0).Text, c.arg(2)
	switch {
	case !c.known(c.arg(0)):
	case !c.host.IsHook(name):
		c.p.warn(unknownHook(name, c.Site))
	case c.granted(name):
		if opts.get("matcher").given() && name != "before_tool_call" && name != "after_tool_call" {
			c.adjust("typed hook %q ignores tool matcher", name)
		}
		hook := Registration{Method: c.Method, Name: name}
		if priority := opts.get("priority"); priority.Type == "number" {
			hook.Priority = &priority.Number
		}
		c.p.Registrations = append(c.p.Registrations, hook)
	}
}

// granted applies the two gates on hooks.
func (c *call) granted(hook string) bool {
	grants := c.settings.Entry(c.p.ID).Hooks
	access, injection := c.p.setting("hooks.allowConversationAccess"), c.p.setting("hooks.allowPromptInjection")
	block := func(how, setting, value string) bool {
		f := finding.NeedsGrant.At(c.Site, "typed hook %q blocked %s %s=%s", hook, how, setting, value)
		c.p.warn(f.As(finding.Warning).Fixed("set %s=true", setting))
		return false
	}
	switch {
	case c.host.InjectsPrompt(hook) && isFalse(grants.AllowPromptInjection):
		return block("by", injection, "false")
	case !c.host.ReadsConversation(hook):
	case c.p.Origin == Bundled:
		return !isFalse(grants.AllowConversationAccess) || block("by", access, "false")
	case c.settings == nil:
		if !c.repeats(hook) {
			c.p.Add(finding.NeedsGrant.At(c.Site, "hook %s needs allowConversationAccess", hook).Fixed("the operator must set %s=true", access))
		}
	case !isTrue(grants.AllowConversationAccess):
		return block("because non-bundled plugins must set", access, "true")
	}
	return true
}

func (c *call) customHook() {
	events, opts := distinct(c.arg(0).list()), c.arg(2)
	for _, event := range events {
		if c.host.IsHook(event) {
			const dead = "hook event %q is dispatched by the typed hook runner only; api.registerHook registrations for it are not invoked. Use api.on(%[1]q, ...) instead."
			c.p.warn(finding.DeadHook.At(c.Site, dead, event).Fixed("call api.on(%q, handler)", event))
		}
	}
	name := cmp.Or(opts.get("entry").get("hook").get("name").Text, opts.get("name").trimmed())
	switch {
	case name == "" && c.known(opts.get("name")):
		c.throw("hook registration missing name", `pass { name: "..." } as the third argument`)
	case name != "" && c.claim(name, "hook already registered: $1 ($2)"):
		slices.Sort(events)
		c.p.Registrations = append(c.p.Registrations, Registration{Method: c.Method, Name: name, Names: events})
	}
}
