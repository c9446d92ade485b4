package hooks

// Name is the name of a hook.
type Name string

// The hooks of an agent turn.
const (
	BeforeModelResolve          Name = "before_model_resolve"
	AgentTurnPrepare            Name = "agent_turn_prepare"
	BeforePromptBuild           Name = "before_prompt_build"
	HeartbeatPromptContribution Name = "heartbeat_prompt_contribution"
	BeforeAgentRun              Name = "before_agent_run"
	BeforeAgentReply            Name = "before_agent_reply"
	BeforeAgentFinalize         Name = "before_agent_finalize"
	AgentEnd                    Name = "agent_end"
	ModelCallStarted            Name = "model_call_started"
	ModelCallEnded              Name = "model_call_ended"
	LLMInput                    Name = "llm_input"
	LLMOutput                   Name = "llm_output"
)

// The hooks of tools and transcripts.
const (
	BeforeToolCall     Name = "before_tool_call"
	AfterToolCall      Name = "after_tool_call"
	ResolveExecEnv     Name = "resolve_exec_env"
	ToolResultPersist  Name = "tool_result_persist"
	BeforeMessageWrite Name = "before_message_write"
)

// The hooks of messages.
const (
	InboundClaim            Name = "inbound_claim"
	BeforeDispatch          Name = "before_dispatch"
	ReplyDispatch           Name = "reply_dispatch"
	MessageReceived         Name = "message_received"
	MessageSending          Name = "message_sending"
	ReplyPayloadSending     Name = "reply_payload_sending"
	MessageSent             Name = "message_sent"
	ChannelPairingRequested Name = "channel_pairing_requested"
)

// The hooks of sessions and subagents.
const (
	SessionStart           Name = "session_start"
	SessionEnd             Name = "session_end"
	BeforeReset            Name = "before_reset"
	BeforeCompaction       Name = "before_compaction"
	AfterCompaction        Name = "after_compaction"
	SubagentDeliveryTarget Name = "subagent_delivery_target"
	SubagentSpawned        Name = "subagent_spawned"
	SubagentProgress       Name = "subagent_progress"
	SubagentEnded          Name = "subagent_ended"
)

// The hooks of the gateway and its skills.
const (
	GatewayStart          Name = "gateway_start"
	GatewayStop           Name = "gateway_stop"
	CronReconciled        Name = "cron_reconciled"
	CronChanged           Name = "cron_changed"
	BeforeInstall         Name = "before_install"
	SkillProposalEvaluate Name = "skill_proposal_evaluate"
	SkillProposalChanged  Name = "skill_proposal_changed"
	SkillChanged          Name = "skill_changed"
)

// TrustedToolPolicy is not a hook that a plugin can name. It stands for the policies of
// api.registerTrustedToolPolicy, whose handlers get the event and context of [BeforeToolCall].
const TrustedToolPolicy Name = "trusted_tool_policy"
