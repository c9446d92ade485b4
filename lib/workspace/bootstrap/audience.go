package bootstrap

import (
	"path"
	"slices"
	"strings"
)

// Audience is the kind of session that a context is for.
type Audience string

// The audiences. Only Direct sees the root MEMORY.md.
const (
	Direct   Audience = "direct"
	Group    Audience = "group"
	Channel  Audience = "channel"
	Cron     Audience = "cron"     // sees the four documents of the owner
	Subagent Audience = "subagent" // sees AGENTS.md
)

func (a Audience) sees(name string) bool {
	switch a {
	case Direct:
		return true
	case Subagent:
		return path.Base(name) == Agents
	case Cron:
		return slices.Contains(names[:4], path.Base(name))
	}
	return name != Memory
}

// AudienceOf returns the audience that a full session key, agent:ID:NAME, shows. A NAME has the kind of its
// peer among its first three parts, as in CHANNEL:ACCOUNT:group:ID. One that could be a group's is taken for one.
// None is Cron, since an isolated heartbeat has such a key too.
func AudienceOf(sessionKey string) Audience {
	parts := strings.Split(strings.ToLower(sessionKey), ":")
	name := parts[min(2, len(parts)-1):]
	kinds, last := name[:min(3, len(name)-1)], name[len(name)-1]
	switch {
	case slices.Index(kinds, "subagent") == 0:
		return Subagent
	case slices.Contains(kinds, "group"), strings.HasSuffix(last, "@g.us"): // the older form of WhatsApp
		return Group
	case slices.Contains(kinds, "channel"), name[0] == "discord" && strings.HasPrefix(last, "channel-"):
		return Channel
	}
	return Direct
}
