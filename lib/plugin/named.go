package plugin

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"ockit/lib/plugin/finding"
)

// A namedKind is the rule for a method that takes one object with a unique name. In its messages $1 is
// that name, and $2 the plugin that has it.
type namedKind struct {
	label string // starts the usual messages
	key   string // the field with the name, if not "id"

	texts, functions []string // further fields that it must have
	invalid          string   // the message if it lacks one, or lacks the name

	reserved, isReserved string // a name that OpenClaw keeps, and the message
	contract, undeclared string // the contract that must list the name, and the message

	taken     string
	perPlugin bool // each plugin has names of its own
	again     bool // a plugin may repeat its own name
}

var namedKinds = sync.OnceValue(func() map[string]namedKind {
	const owned, plain = " already registered: $1 (owner: $2)", " already registered: $1"
	return map[string]namedKind{
		"registerProvider":                      {label: "provider"},
		"registerCliBackend":                    {label: "cli backend"},
		"registerSpeechProvider":                {label: "speech provider"},
		"registerRealtimeTranscriptionProvider": {label: "realtime transcription provider"},
		"registerRealtimeVoiceProvider":         {label: "realtime voice provider"},
		"registerMediaUnderstandingProvider":    {label: "media provider"},
		"registerTranscriptSourceProvider":      {label: "transcripts source provider"},
		"registerImageGenerationProvider":       {label: "image-generation provider"},
		"registerVideoGenerationProvider":       {label: "video-generation provider"},
		"registerMusicGenerationProvider":       {label: "music-generation provider"},
		"registerWebFetchProvider":              {label: "web fetch provider"},
		"registerWebSearchProvider":             {label: "web search provider"},
		"registerMigrationProvider":             {label: "migration provider"},
		"registerService":                       {label: "service", again: true},
		"registerGatewayDiscoveryService":       {label: "gateway discovery service", again: true},
		"registerRuntimeLifecycle":              {label: "runtime lifecycle", perPlugin: true, taken: plain},
		"registerSessionCatalog":                {label: "session catalog", texts: []string{"label"}, invalid: "session catalog requires non-empty id and label"},
		"registerEmbeddingProvider": {
			label: "embedding provider", taken: owned,
			contract: "embeddingProviders", undeclared: "plugin must declare contracts.embeddingProviders for adapter: $1",
			reserved: "openai-compatible", isReserved: "embedding provider already registered: $1 (owner: core)",
		},
		"registerWorkerProvider": {
			label: "worker provider", functions: []string{"resolveAllocation", "provision", "inspect", "destroy"},
			contract: "workerProviders", undeclared: "plugin must declare contracts.workerProviders for provider: $1",
		},
		"registerDecisionProvider": {
			label: "decision provider", taken: plain, functions: []string{"evaluate"}, invalid: "invalid version 1 decision provider contract",
			contract: "decisionProviders", undeclared: "decision provider must declare contracts.decisionProviders ownership",
		},
		"registerAgentHarness": {
			label: "agent harness", taken: owned, functions: []string{"supports", "runAttempt"},
			reserved: "openclaw", isReserved: `agent harness id "$1" is reserved for the built-in runtime`,
		},
		"registerCompactionProvider": {label: "compaction provider", taken: owned, functions: []string{"summarize"}},
		"registerMcpServerConnectionResolver": {
			label: "MCP server connection resolver", key: "serverName", functions: []string{"resolve"}, again: true,
			invalid: "MCP server connection resolver registration missing serverName or resolve",
			taken:   ` for "$1" rejected: already registered by plugin "$2"`,
		},
		"registerSessionExtension": {
			label: "session extension", key: "namespace", texts: []string{"description"}, perPlugin: true, taken: plain,
			invalid: "session extension registration requires namespace and description",
		},
		"registerSessionSchedulerJob": {
			label: "session scheduler job", texts: []string{"sessionKey", "kind"}, perPlugin: true, taken: plain,
			invalid: "session scheduler job registration requires unique id, sessionKey, and kind",
		},
		"registerSessionAction": {
			label: "session action", functions: []string{"handler"}, perPlugin: true, taken: plain,
			invalid: "session action registration requires id, handler, and valid optional fields",
		},
		"registerAgentEventSubscription": {
			label: "agent event subscription", functions: []string{"handle"}, perPlugin: true, taken: plain,
			invalid: "agent event subscription registration requires id and handle",
		},
		"registerControlUiDescriptor": {
			label: "control UI descriptor", perPlugin: true, taken: plain,
			invalid: "control UI descriptor registration requires id, surface, label, and valid optional fields",
		},
	}
})

func (c *call) named(k namedKind) {
	v := c.arg(0)
	name, ok := c.name(v.get(cmp.Or(k.key, "id")), cmp.Or(k.invalid, k.label+" registration missing id"))
	if !ok {
		return
	}
	taken := k.label + cmp.Or(k.taken, " already registered: $1 ($2)")
	switch lacking := c.lacking(k, v); {
	case name == k.reserved:
		c.refuse("%s", strings.ReplaceAll(k.isReserved, "$1", name))
	case lacking != "":
		c.drop(finding.BadRegistration, "%s", cmp.Or(k.invalid, k.label+` "`+name+`" registration missing `+lacking)).Fixed("give it a valid %s", lacking)
	case unknownScope(v) != "":
		c.refuse("%s requiredScopes contains unknown operator scope: %s", k.label, unknownScope(v))
	case c.Method == "registerControlUiDescriptor" && leavesGateway(v.get("path").trimmed()):
		c.refuse("control UI descriptor path must be a gateway-local absolute path: %s", name)
	case k.contract != "" && !c.declares(k.contract, k.undeclared, name):
	case k.again && c.repeats(name):
	case k.perPlugin && c.repeats(name):
		c.drop(finding.Conflict, "%s", strings.ReplaceAll(taken, "$1", name))
	case k.perPlugin || c.claim(name, taken):
		c.accept(name)
	}
}

// leavesGateway reports whether a path is given, and is relative or names a host.
func leavesGateway(path string) bool {
	return path != "" && (path[0] != '/' || strings.HasPrefix(path, "//") || strings.HasPrefix(path, `/\`))
}

// lacking names a field that v needs and does not have.
func (c *call) lacking(k namedKind, v Value) string {
	for _, key := range k.texts {
		if !v.get(key).hasText() {
			return key
		}
	}
	for _, key := range k.functions {
		if !v.get(key).is("function") {
			return key
		}
	}
	switch version, surface := v.get("contractVersion"), v.get("surface"); {
	case c.Method == "registerDecisionProvider" && version.Number != 1 && !version.unknown():
		return "contractVersion"
	case c.Method != "registerControlUiDescriptor":
	case !v.get("label").hasText() && !v.get("name").hasText():
		return "label"
	case surface.given() && !surface.oneOf("session", "tool", "run", "settings", "tab", "widget", "link-reader"):
		return "surface"
	}
	return ""
}

func (c *call) callback() {
	if c.arg(0).is("function") {
		c.accept("")
	} else {
		c.refuse("api.%s needs a function", c.Method)
	}
}

func (c *call) taskRuntime() {
	if !c.repeats("") && c.claim("", "detached task runtime already registered by $2") {
		c.accept("")
	}
}

func (c *call) contextEngine() {
	id, ok := c.name(c.arg(0), "context engine registration missing id")
	switch {
	case !ok || c.repeats(id):
	case !c.arg(1).is("function"):
		c.refuse("context engine %q registration missing factory", id)
	case id == "legacy":
		c.refuse("context engine id reserved by core: %s", id)
	case c.claim(id, "context engine already registered: $1 (plugin:$2)"):
		c.accept(id)
		c.needsSlot("contextEngine", id)
	}
}

func (c *call) memoryCapability() {
	switch {
	case !slices.Contains(c.p.Manifest.Kinds, "memory"):
		c.throw("only memory plugins can register a memory capability", `add "kind": "memory" to `+ManifestName)
	case c.settings != nil && c.settings.memorySlot() != c.p.ID:
		c.adjust("dual-kind plugin not selected for memory slot; skipping memory capability registration")
	default:
		c.accept("")
		c.needsSlot("memory", c.p.ID)
	}
}

func (c *call) needsSlot(slot, id string) {
	if c.settings == nil && c.p.Origin != Bundled {
		c.p.Add(finding.NeedsGrant.At(c.Site, "api.%s needs the %s slot", c.Method, slot).Fixed("the operator must set plugins.slots.%s=%q", slot, id))
	}
}
