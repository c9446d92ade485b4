package hooks

import (
	"sync"
	"time"
)

// A rule is how the handlers of one hook run. They go by priority, the highest first, and then by registration.
type rule struct {
	// merge folds a handler's result into those before it. Without it the handlers run at once, and only observe.
	merge merger
	// terminal names the key of the merged result that skips the remaining handlers when it is true.
	terminal string
	// feeds names the key of the event that each handler gets as the one before left it.
	feeds string
	// timeout is the default for each handler. Zero is none.
	timeout time.Duration
	// failClosed makes a handler's failure stop the action. Otherwise it is logged and skipped.
	failClosed bool
}

// rules is OpenClaw's table, with one addition: there a policy or a synchronous hook has no time limit,
// and here it has, because it crosses to another process.
//
// Which hooks need allowPromptInjection or allowConversationAccess is in package plugin, which refuses
// their registration.
var rules = sync.OnceValue(func() map[Name]rule {
	const s = time.Second
	var (
		around   = fields{"prependContext": joined, "appendContext": joined}
		prompt   = around.and(fields{"systemPrompt": first(text), "prependSystemContext": joined, "appendSystemContext": joined, "toolsAllow": narrowed})
		model    = fields{"modelOverride": first(text), "providerOverride": first(text)}
		blocking = fields{"block": sticky, "blockReason": last(text)}
		install  = blocking.and(fields{"findings": appended})
		message  = fields{"message": last(object)}
		write    = message.and(fields{"block": sticky})
		sending  = fields{"cancel": sticky, "cancelReason": last(text), "content": last(text), "metadata": last(object)}
		payload  = fields{"cancel": sticky, "reason": last(text), "payload": last(object)}
		target   = fields{"origin": first(object)}
	)
	return map[Name]rule{
		BeforeModelResolve:          {merge: model.merge},
		AgentTurnPrepare:            {merge: around.merge},
		BeforePromptBuild:           {merge: prompt.merge, timeout: 15 * s},
		HeartbeatPromptContribution: {merge: around.merge},
		BeforeAgentRun:              {merge: mergeGate, terminal: "block", timeout: 15 * s, failClosed: true},
		BeforeAgentReply:            {merge: mergeClaim, terminal: "handled"},
		BeforeAgentFinalize:         {merge: mergeFinalize, timeout: 15 * s},
		AgentEnd:                    {timeout: 30 * s},
		ModelCallStarted:            {},
		ModelCallEnded:              {},
		LLMInput:                    {},
		LLMOutput:                   {},

		TrustedToolPolicy:  {merge: mergePolicy, terminal: "block", feeds: "params", timeout: 15 * s, failClosed: true},
		BeforeToolCall:     {merge: mergeToolCall, terminal: "block", timeout: 15 * s, failClosed: true},
		AfterToolCall:      {},
		ResolveExecEnv:     {merge: mergeEnv, timeout: 15 * s},
		ToolResultPersist:  {merge: message.merge, feeds: "message", timeout: 15 * s},
		BeforeMessageWrite: {merge: write.merge, terminal: "block", feeds: "message", timeout: 15 * s},

		InboundClaim:            {merge: mergeClaim, terminal: "handled"},
		BeforeDispatch:          {merge: mergeClaim, terminal: "handled"},
		ReplyDispatch:           {merge: mergeClaim, terminal: "handled"},
		MessageReceived:         {},
		MessageSending:          {merge: sending.merge, terminal: "cancel", timeout: 15 * s},
		ReplyPayloadSending:     {merge: payload.merge, terminal: "cancel", feeds: "payload", timeout: 15 * s},
		MessageSent:             {},
		ChannelPairingRequested: {timeout: 2 * s},

		SessionStart:           {},
		SessionEnd:             {},
		BeforeReset:            {},
		BeforeCompaction:       {timeout: 30 * s},
		AfterCompaction:        {timeout: 30 * s},
		SubagentDeliveryTarget: {merge: target.merge},
		SubagentSpawned:        {},
		SubagentProgress:       {},
		SubagentEnded:          {},

		GatewayStart:          {},
		GatewayStop:           {timeout: 5 * s},
		CronReconciled:        {},
		CronChanged:           {},
		BeforeInstall:         {merge: install.merge, terminal: "block", timeout: 15 * s, failClosed: true},
		SkillProposalEvaluate: {timeout: 120 * s},
		SkillProposalChanged:  {timeout: 30 * s},
		SkillChanged:          {timeout: 30 * s},
	}
})

// FailsClosed reports whether a handler's failure stops the hook's action.
func (n Name) FailsClosed() bool { return rules()[n].failClosed }
