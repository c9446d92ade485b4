package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/session"
	"ockit/lib/tools"
)

const (
	// MaxMessage is the size limit of an inbound message, in bytes.
	MaxMessage = 4 << 20
	maxRunID   = 256
	// ThinkingLevels are the values of Request.Thinking.
	ThinkingLevels = "off minimal low medium high xhigh adaptive max"
)

// Trigger is what started a turn.
type Trigger string

// The triggers. Only a user's message can be a command, and only it meets the inbound message hooks.
const (
	ByUser      Trigger = "user"
	ByCron      Trigger = "cron"
	ByHeartbeat Trigger = "heartbeat"
)

// Request asks for a turn. Only Message is needed. Its JSON is how a Durable one is stored.
type Request struct {
	// RunID makes a repeated request do nothing.
	RunID      string  `json:"runId"`
	AgentID    string  `json:"agentId"`
	SessionKey string  `json:"sessionKey"`
	Message    string  `json:"message"`
	Trigger    Trigger `json:"trigger"`
	JobID      string  `json:"jobId,omitzero"`
	// Durable stores the request until it has run, so that it outlives a gateway that is killed.
	Durable bool `json:"durable"`

	// Requester is what the host has proved about the sender. It never comes from the message.
	Requester tools.Requester `json:"requester,omitzero"`
	// Authorized says that the sender may give commands.
	Authorized bool `json:"authorized,omitzero"`
	// Scopes are those of an operator who sent it.
	Scopes []string `json:"scopes,omitzero"`
	Route  Route    `json:"route,omitzero"`

	// Model is used in place of the agent's model and its fallbacks.
	Model             string `json:"model,omitzero"`
	Thinking          string `json:"thinking,omitzero"`
	ExtraSystemPrompt string `json:"extraSystemPrompt,omitzero"`
	// ToolsAllow, if not nil, names the only tools of the turn, and takes away a backend's own.
	ToolsAllow     []string `json:"toolsAllow,omitzero"`
	TimeoutSeconds int      `json:"timeoutSeconds,omitzero"`

	recovered bool // it is from before the gateway's start
}

// Route is the conversation that a message came from, and that its reply goes to.
type Route struct {
	Channel        string `json:"channel,omitzero"`
	AccountID      string `json:"accountId,omitzero"`
	ConversationID string `json:"conversationId,omitzero"`
	ThreadID       string `json:"threadId,omitzero"`
	MessageID      string `json:"messageId,omitzero"`
	ReplyToID      string `json:"replyToId,omitzero"`  // the message that this one answers
	SenderName     string `json:"senderName,omitzero"` // as the sender has chosen it
	// Group says that others read the reply, so MEMORY.md stays out of the prompt.
	Group bool `json:"group,omitzero"`
}

// complete checks a request, and fills in its defaults.
func (r *Request) complete(cfg *config.Config) (err error) {
	switch {
	case strings.TrimSpace(r.Message) == "":
		return errors.New("the message is empty")
	case len(r.Message)+len(r.ExtraSystemPrompt) > MaxMessage:
		return fmt.Errorf("the message is over the limit of %d MiB", MaxMessage>>20)
	case len(r.RunID) > maxRunID:
		return fmt.Errorf("the idempotency key is over the limit of %d bytes", maxRunID)
	case r.TimeoutSeconds < 0:
		return errors.New("the timeout is negative")
	}
	if err := checkThinking(r.Thinking); err != nil {
		return err
	}
	r.Trigger = cmp.Or(r.Trigger, ByUser)
	r.AgentID, r.SessionKey, err = session.Resolve(cfg, r.AgentID, r.SessionKey)
	return err
}

func checkThinking(level string) error {
	if level != "" && !slices.Contains(strings.Fields(ThinkingLevels), level) {
		return fmt.Errorf("the thinking level %.40q is not one of: %s", level, ThinkingLevels)
	}
	return nil
}
