package agent

import (
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/session"
)

// This file has the events and contexts of the hooks, with the keys that OpenClaw's plugins read.

type agentScope struct {
	RunID           string     `json:"runId"`
	JobID           string     `json:"jobId,omitzero"`
	AgentID         string     `json:"agentId"`
	SessionKey      string     `json:"sessionKey"`
	SessionID       string     `json:"sessionId,omitzero"`
	WorkspaceDir    string     `json:"workspaceDir"`
	Trigger         Trigger    `json:"trigger"`
	Provider        string     `json:"modelProviderId,omitzero"`
	Model           string     `json:"modelId,omitzero"`
	Budget          int        `json:"contextTokenBudget,omitzero"`
	Channel         string     `json:"channel,omitzero"`
	MessageProvider string     `json:"messageProvider,omitzero"`
	AccountID       string     `json:"accountId,omitzero"`
	ChannelID       string     `json:"channelId,omitzero"`
	ChatID          string     `json:"chatId,omitzero"`
	SenderID        string     `json:"senderId,omitzero"`
	ToolAuthority   *authority `json:"toolAuthority,omitzero"`
}

// authority is the tools of a turn, once nothing can narrow them further.
type authority struct {
	Tools       []string `json:"tools"`
	Fingerprint string   `json:"fingerprint"`
}

func (t *Turn) scope() agentScope {
	s := agentScope{
		RunID: t.RunID, JobID: t.JobID, AgentID: t.AgentID, SessionKey: t.SessionKey, SessionID: t.Session.ID,
		WorkspaceDir: t.Workspace, Trigger: t.Trigger, Channel: t.Route.Channel, MessageProvider: t.Route.Channel,
		AccountID: t.Route.AccountID, ChannelID: t.Route.ConversationID, ChatID: t.Route.ConversationID, SenderID: t.Requester.SenderID,
	}
	if t.models != nil {
		s.Provider, s.Model, s.Budget = t.models[0].provider, t.models[0].id, t.models[0].budget
	}
	return s
}

type messageScope struct {
	ChannelID      string `json:"channelId"`
	AccountID      string `json:"accountId,omitzero"`
	ConversationID string `json:"conversationId,omitzero"`
	SessionKey     string `json:"sessionKey"`
	RunID          string `json:"runId"`
	MessageID      string `json:"messageId,omitzero"`
	SenderID       string `json:"senderId,omitzero"`
	ReplyToID      string `json:"replyToId,omitzero"`
}

func (t *Turn) messageScope() messageScope {
	r := t.Route
	return messageScope{t.channel(), r.AccountID, r.ConversationID, t.SessionKey, t.RunID, r.MessageID, t.Requester.SenderID, r.ReplyToID}
}

// inboundEvent is for message_received and before_dispatch.
type inboundEvent struct {
	From       string `json:"from"`
	Content    string `json:"content"`
	Timestamp  int64  `json:"timestamp"`
	Channel    string `json:"channel"`
	ThreadID   string `json:"threadId,omitzero"`
	MessageID  string `json:"messageId,omitzero"`
	ReplyToID  string `json:"replyToId,omitzero"`
	SenderID   string `json:"senderId,omitzero"`
	SessionKey string `json:"sessionKey"`
	RunID      string `json:"runId"`
	IsGroup    bool   `json:"isGroup"`
}

// outboundEvent is for message_sending and message_sent.
type outboundEvent struct {
	To         string `json:"to"`
	Content    string `json:"content"`
	ReplyToID  string `json:"replyToId,omitzero"`
	ThreadID   string `json:"threadId,omitzero"`
	SessionKey string `json:"sessionKey"`
	RunID      string `json:"runId"`
	Success    *bool  `json:"success,omitzero"`
	Error      string `json:"error,omitzero"`
}

// payloadEvent is for reply_payload_sending.
type payloadEvent struct {
	Payload    jsonrpc.Raw `json:"payload"`
	Kind       ReplyKind   `json:"kind"`
	Channel    string      `json:"channel"`
	SessionKey string      `json:"sessionKey"`
	RunID      string      `json:"runId"`
}

// replyEvent is for before_agent_reply.
type replyEvent struct {
	CleanedBody string `json:"cleanedBody"`
}

// promptEvent is for before_model_resolve, agent_turn_prepare and before_prompt_build.
type promptEvent struct {
	Prompt        string            `json:"prompt"`
	Messages      []session.Message `json:"messages"`
	Injections    []Injection       `json:"queuedInjections"`
	UserMessage   string            `json:"currentUserMessage"`
	UserMessageID string            `json:"currentUserMessageId"`
}

// gateEvent is for before_agent_run.
type gateEvent struct {
	Prompt       string            `json:"prompt"`
	Messages     []session.Message `json:"messages"`
	SystemPrompt string            `json:"systemPrompt"`
	AccountID    string            `json:"accountId,omitzero"`
	ChannelID    string            `json:"channelId,omitzero"`
	SenderID     string            `json:"senderId,omitzero"`
	IsOwner      bool              `json:"senderIsOwner"`
}

// modelEvent is what the events about a model have in common.
type modelEvent struct {
	RunID      string `json:"runId"`
	SessionID  string `json:"sessionId"`
	SessionKey string `json:"sessionKey"`
	Provider   string `json:"provider"`
	Model      string `json:"model"`
	Budget     int    `json:"contextTokenBudget"`
}

func (t *Turn) about(m *model) modelEvent {
	return modelEvent{t.RunID, t.Session.ID, t.SessionKey, m.provider, m.id, m.budget}
}

// inputEvent is for llm_input.
type inputEvent struct {
	modelEvent
	SystemPrompt string            `json:"systemPrompt"`
	Prompt       string            `json:"prompt"`
	History      []session.Message `json:"historyMessages"`
	ImagesCount  int               `json:"imagesCount"`
	Tools        []mcp.Tool        `json:"tools"`
}

// outputEvent is for llm_output.
type outputEvent struct {
	modelEvent
	Texts []string        `json:"assistantTexts"`
	Last  session.Message `json:"lastAssistant"`
	Usage session.Usage   `json:"usage"`
}

// callEvent is for model_call_started and model_call_ended.
type callEvent struct {
	modelEvent
	CallID     string `json:"callId"`
	DurationMs *int64 `json:"durationMs,omitzero"`
	Outcome    string `json:"outcome,omitzero"`
}

// finalizeEvent is for before_agent_finalize.
type finalizeEvent struct {
	modelEvent
	Revised bool   `json:"stopHookActive"`
	Last    string `json:"lastAssistantMessage"`
}

// endEvent is for agent_end.
type endEvent struct {
	RunID      string            `json:"runId"`
	Messages   []session.Message `json:"messages"`
	Success    bool              `json:"success"`
	Error      string            `json:"error,omitzero"`
	DurationMs int64             `json:"durationMs"`
}

// writeEvent is for tool_result_persist and before_message_write.
type writeEvent struct {
	Message    session.Message `json:"message"`
	SessionKey string          `json:"sessionKey"`
	AgentID    string          `json:"agentId"`
	ToolName   string          `json:"toolName,omitzero"`
	ToolCallID string          `json:"toolCallId,omitzero"`
}

// sessionEvent is for session_start, before_reset and session_end.
type sessionEvent struct {
	SessionID    string            `json:"sessionId"`
	SessionKey   string            `json:"sessionKey"`
	ResumedFrom  string            `json:"resumedFrom,omitzero"`
	Reason       string            `json:"reason,omitzero"`
	MessageCount int               `json:"messageCount"`
	Messages     []session.Message `json:"messages,omitzero"`
}

// compactionEvent is for before_compaction and after_compaction.
type compactionEvent struct {
	MessageCount int               `json:"messageCount"`
	TokenCount   int               `json:"tokenCount"`
	Compacting   int               `json:"compactingCount,omitzero"`
	Compacted    int               `json:"compactedCount,omitzero"`
	Messages     []session.Message `json:"messages,omitzero"`
}
