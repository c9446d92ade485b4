package plugin

import (
	"strings"

	"ockit/lib/plugin/finding"
)

// DeprecatedAlias returns the finding for a flat call of a method that now lives in a group, or nil.
func DeprecatedAlias(method string, site finding.Site) *finding.Finding {
	var group string
	switch method {
	case "registerSessionExtension":
		group = "session.state"
	case "enqueueNextTurnInjection", "registerSessionSchedulerJob", "sendSessionAttachment", "scheduleSessionTurn", "unscheduleSessionTurnsByTag":
		group = "session.workflow"
	case "registerSessionAction", "registerControlUiDescriptor":
		group = "session.controls"
	case "registerAgentEventSubscription", "emitAgentEvent":
		group = "agent.events"
	case "setRunContext", "getRunContext", "clearRunContext":
		group = "runContext"
	case "registerRuntimeLifecycle":
		group = "lifecycle"
	default:
		return nil
	}
	return finding.DeprecatedAlias.At(site, "api.%s is a deprecated alias", method).Fixed("call api.%s.%s", group, method)
}

// Successor says what replaces a removed api method, or is "".
func Successor(method string) string {
	switch method {
	case "registerHttpHandler":
		return "api.registerHttpRoute({ path, auth, handler })"
	case "registerMemoryEmbeddingProvider":
		return "api.registerEmbeddingProvider, and list its id in contracts.embeddingProviders"
	case "registerMemoryPromptSection", "registerMemoryFlushPlan", "registerMemoryRuntime":
		return "api.registerMemoryCapability({ promptBuilder, flushPlanResolver, runtime })"
	}
	return ""
}

// RemovedMethod returns the finding for a call of a method that api lacks.
func RemovedMethod(method string, site finding.Site) *finding.Finding {
	f := finding.RemovedMethod.At(site, "api.%s does not exist in this release", method)
	if successor := Successor(method); successor != "" {
		f.Fixed("call %s", successor)
	}
	return f
}

func unknownHook(name string, site finding.Site) *finding.Finding {
	f := finding.UnknownHook.At(site, "unknown typed hook %q ignored", name)
	switch {
	case name == "before_agent_start":
		f.Fixed("use before_prompt_build to change the prompt, or before_model_resolve to choose the model")
	case name == "deactivate":
		f.Fixed("use gateway_stop")
	case name == "subagent_spawning":
		f.Fixed("use subagent_spawned")
	case strings.Contains(name, ":"):
		f.Fixed("an event with a colon belongs to api.registerHook(%q, handler, { name })", name)
	}
	return f
}
