package hooks

import "ockit/lib/jsonrpc"

// Model is the result of [BeforeModelResolve].
type Model struct {
	Model    string `json:"modelOverride"`
	Provider string `json:"providerOverride"`
}

// Around is the result of [AgentTurnPrepare] and [HeartbeatPromptContribution], and all that counts
// of a [BeforePromptBuild] whose context has toolAuthority.
type Around struct {
	Prepend string `json:"prependContext"`
	Append  string `json:"appendContext"`
}

// Prompt is the result of [BeforePromptBuild].
type Prompt struct {
	Around
	System        *string `json:"systemPrompt"`
	PrependSystem string  `json:"prependSystemContext"`
	AppendSystem  string  `json:"appendSystemContext"`
	// ToolsAllow has each handler's list. A tool must be in all of them, so an empty list allows none.
	ToolsAllow [][]string `json:"toolsAllow"`
}

// Gate is the result of [BeforeAgentRun]. Message is for the user. Reason is not.
type Gate struct {
	Block    bool   `json:"block"`
	Reason   string `json:"reason"`
	Message  string `json:"message,omitzero"`
	Category string `json:"category,omitzero"`
}

// Claim is the result of [BeforeAgentReply], [InboundClaim], [BeforeDispatch] and [ReplyDispatch].
type Claim struct {
	Handled bool        `json:"handled"`
	Reply   jsonrpc.Raw `json:"reply"` // a reply payload
	Text    string      `json:"text"`
	Reason  string      `json:"reason"`
}

// Finalize is the result of [BeforeAgentFinalize]. Action is "", "continue", "revise" or "finalize".
type Finalize struct {
	Action  string  `json:"action"`
	Reason  string  `json:"reason,omitzero"`
	Retries []Retry `json:"retries,omitzero"`
}

// Retry is one handler's request for another pass of the model.
type Retry struct {
	Instruction    string `json:"instruction"`
	IdempotencyKey string `json:"idempotencyKey,omitzero"`
	MaxAttempts    int    `json:"maxAttempts,omitzero"`
}

// Write is the result of [ToolResultPersist] and [BeforeMessageWrite]. A nil Message is unchanged.
type Write struct {
	Block   bool        `json:"block"`
	Message jsonrpc.Raw `json:"message"`
}

// Sending is the result of [MessageSending]. A nil Content is unchanged.
type Sending struct {
	Cancel  bool    `json:"cancel"`
	Reason  string  `json:"cancelReason"`
	Content *string `json:"content"`
}

// Payload is the result of [ReplyPayloadSending]. A nil Payload is unchanged.
type Payload struct {
	Cancel  bool        `json:"cancel"`
	Reason  string      `json:"reason"`
	Payload jsonrpc.Raw `json:"payload"`
}

// Install is the result of [BeforeInstall].
type Install struct {
	Block    bool          `json:"block"`
	Reason   string        `json:"blockReason"`
	Findings []jsonrpc.Raw `json:"findings"`
}
