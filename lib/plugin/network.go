package plugin

import (
	"slices"
	"strings"
)

func (c *call) gatewayMethod() {
	name := c.arg(0).trimmed()
	if !c.known(c.arg(0)) || name == "" || !c.claim(name, "gateway method already registered: $1") {
		return
	}
	c.accept(name)
	if scope := c.arg(2).get("scope"); isReservedMethod(name) && scope.given() && scope.Text != "operator.admin" {
		c.adjust("gateway method scope coerced to operator.admin for reserved core namespace: %s", name)
	}
}

func isReservedMethod(name string) bool {
	return slices.ContainsFunc([]string{"config.", "exec.approvals.", "wizard.", "update."},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// MethodScope returns what an operator needs to call a gateway method that was registered with the scope asked.
func MethodScope(name, asked string) string {
	if isReservedMethod(name) || !slices.Contains(operatorScopes, asked) {
		return "operator.admin"
	}
	return asked
}

func (c *call) channel() {
	channel := c.arg(0)
	if inner := channel.Fields["plugin"]; inner.is("object") {
		channel = inner
	}
	id, ok := c.name(channel.get("id"), "channel registration missing id")
	chatTypes, config := channel.get("capabilities").get("chatTypes"), channel.get("config")
	strange := func(v Value) bool { return !v.oneOf("direct", "group", "channel", "thread") }
	switch {
	case !ok:
	case !chatTypes.is("array") || len(chatTypes.list()) == 0 || slices.ContainsFunc(chatTypes.Items, strange):
		c.refuse("channel %q registration missing or invalid required capabilities.chatTypes", id)
	case !config.get("listAccountIds").is("function") || !config.get("resolveAccount").is("function"):
		c.refuse("channel %q registration missing required config helpers", id)
	default:
		c.channelMeta(id, channel.get("meta"))
		if c.repeats(id) {
			return
		}
		if c.claim(id, "channel already registered: $1 ($2)") {
			c.accept(id)
		} else {
			c.channelTaken = true
		}
	}
}

func (c *call) channelMeta(id string, meta Value) {
	if other := meta.get("id").trimmed(); other != "" && other != id {
		c.adjust("channel %q meta.id mismatch (%q); using registered channel id", id, other)
	}
	missing := slices.DeleteFunc([]string{"label", "selectionLabel", "docsPath"}, func(key string) bool { return meta.get(key).hasText() })
	if !meta.get("blurb").is("string") {
		missing = append(missing, "blurb")
	}
	if len(missing) > 0 {
		c.adjust("channel %q registered incomplete metadata; filled missing %s", id, strings.Join(missing, ", "))
	}
}
