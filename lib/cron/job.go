package cron

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"ockit/lib/agent"
	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
	"ockit/lib/wire"
)

// maxSpecBytes keeps a full page of jobs within one frame.
const maxSpecBytes = 64 << 10

// The kinds of a Payload.
const (
	AgentTurn   = "agentTurn"
	SystemEvent = "systemEvent"
	Heartbeat   = "heartbeat" // made only from the configuration
)

// The values of Spec.SessionTarget. A key follows InSession.
const (
	Main      = "main"
	Isolated  = "isolated"
	InSession = "session:"
)

// The values of Spec.WakeMode.
const (
	WakeNow   = "now"
	WakeLater = "next-heartbeat"
)

// Spec is what a job is asked to be: the params of cron.add. Name, Schedule and Payload are needed.
type Spec struct {
	Name        string `json:"name"`
	DisplayName string `json:"displayName,omitzero"`
	Description string `json:"description,omitzero"`
	// DeclarationKey makes a second Add change the job of the first.
	DeclarationKey string `json:"declarationKey,omitzero"`
	AgentID        string `json:"agentId,omitzero"`
	// SessionKey is the session that the target Main stands for.
	SessionKey string `json:"sessionKey,omitzero"`
	Enabled    *bool  `json:"enabled,omitzero"`
	// DeleteAfterRun is for a one-shot job, which is deleted after a success unless it is false.
	DeleteAfterRun *bool    `json:"deleteAfterRun,omitzero"`
	Schedule       Schedule `json:"schedule"`
	SessionTarget  string   `json:"sessionTarget,omitzero"`
	WakeMode       string   `json:"wakeMode,omitzero"`
	Payload        Payload  `json:"payload"`
	Delivery       Delivery `json:"delivery,omitzero"`
}

// Payload is what a job does.
type Payload struct {
	Kind           string   `json:"kind"`
	Text           string   `json:"text,omitzero"`    // of a SystemEvent
	Message        string   `json:"message,omitzero"` // of the others
	Model          string   `json:"model,omitzero"`
	Thinking       string   `json:"thinking,omitzero"`
	TimeoutSeconds *int     `json:"timeoutSeconds,omitzero"` // 0 leaves only the agent's own limit
	ToolsAllow     []string `json:"toolsAllow,omitzero"`
}

// Delivery says where a reply goes, besides the session and the record of the run.
type Delivery struct {
	Mode       string      `json:"mode"` // "none" or "announce"
	Channel    string      `json:"channel,omitzero"`
	To         string      `json:"to,omitzero"`
	AccountID  string      `json:"accountId,omitzero"`
	ThreadID   jsonrpc.Raw `json:"threadId,omitzero"` // text or a number
	BestEffort bool        `json:"bestEffort,omitzero"`
}

// Owner marks a job that a plugin made with scheduleSessionTurn.
type Owner struct {
	PluginID string `json:"pluginId,omitzero"`
	Tag      string `json:"tag,omitzero"`
}

// Job is a stored job. What its pointers and slices hold never changes.
type Job struct {
	ID string `json:"id"`
	Spec
	Owner
	CreatedAtMs int64 `json:"createdAtMs"`
	UpdatedAtMs int64 `json:"updatedAtMs"`
	// Revision is a hash of Spec.
	Revision string `json:"configRevision"`
	State    State  `json:"state"`
}

// State is what the scheduler knows of a job.
type State struct {
	NextRunAtMs       int64  `json:"nextRunAtMs,omitzero"`
	RunningAtMs       int64  `json:"runningAtMs,omitzero"`
	LastRunAtMs       int64  `json:"lastRunAtMs,omitzero"`
	LastRunStatus     Status `json:"lastRunStatus,omitzero"`
	LastError         string `json:"lastError,omitzero"`
	LastDurationMs    int64  `json:"lastDurationMs,omitzero"`
	ConsecutiveErrors int    `json:"consecutiveErrors,omitzero"`
}

// ParseSpec reads the params of cron.add. A field that we would not act on is refused.
func ParseSpec(text []byte) (s Spec, err error) {
	err = json.Unmarshal(text, &s, json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true))
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return s, nil
	case !ok || wrong.JSONPointer == "":
		return s, wire.Invalid("a job must be a JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return s, wire.Invalid("oc-gateway does not support a job's %.100s", wrong.JSONPointer)
	}
	return s, wire.Invalid("the job's %.100s has the wrong type", wrong.JSONPointer)
}

// patched applies the patch of cron.update. Null clears a field. A delivery is merged, and so is a payload
// that keeps its kind; anything else is replaced.
func (s Spec) patched(patch jsonrpc.Raw) (Spec, error) {
	if patch.Kind() != '{' {
		return s, wire.Invalid("the patch must be an object")
	}
	whole := jsonrpc.Encode(s)
	for key, value := range jsonrpc.Members(patch) {
		sameKind := cmp.Or(jsonrpc.Text(jsonrpc.Get(value, "kind")), s.Payload.Kind) == s.Payload.Kind
		if value.Kind() == '{' && (key == "delivery" || key == "payload" && sameKind) {
			for field, part := range jsonrpc.Members(value) {
				whole = jsonrpc.Set(whole, part, key, field)
			}
		} else if value.Kind() != 'n' || jsonrpc.Get(whole, key) != nil {
			whole = jsonrpc.Set(whole, value, key)
		}
	}
	return ParseSpec(whole)
}

// complete fills in the defaults, and checks all that does not depend on the time or the configuration.
func (s *Spec) complete() error {
	s.Name, s.Enabled, s.WakeMode = jscompat.Trim(s.Name), cmp.Or(s.Enabled, new(true)), cmp.Or(s.WakeMode, WakeNow)
	switch {
	case s.SessionTarget == "current" && s.SessionKey != "":
		s.SessionTarget = InSession + s.SessionKey
	case s.SessionTarget == "" && s.Payload.Kind == SystemEvent:
		s.SessionTarget = Main
	case s.SessionTarget == "", s.SessionTarget == "current":
		s.SessionTarget = Isolated
	}
	key, named := strings.CutPrefix(s.SessionTarget, InSession)
	switch {
	case s.Name == "":
		return errors.New("a job needs a name")
	case len(jsonrpc.Encode(s)) > maxSpecBytes:
		return fmt.Errorf("the job is over the limit of %d KiB", maxSpecBytes>>10)
	case s.WakeMode != WakeNow && s.WakeMode != WakeLater:
		return fmt.Errorf("wakeMode must be %q or %q", WakeNow, WakeLater)
	case key == "" || !named && key != Main && key != Isolated:
		return errors.New(`sessionTarget must be "main", "isolated" or "session:KEY"`)
	case s.Payload.Kind == SystemEvent && s.SessionTarget == Isolated:
		return errors.New("a system event cannot have an isolated session")
	}
	return cmp.Or(s.Schedule.check(), s.Payload.check(), s.Delivery.check())
}

func (p Payload) check() error {
	switch {
	case p.Kind != AgentTurn && p.Kind != SystemEvent && p.Kind != Heartbeat:
		return fmt.Errorf("the payload's kind must be %q or %q, not %.40q", AgentTurn, SystemEvent, p.Kind)
	case p.Kind == SystemEvent && (jscompat.Trim(p.Text) == "" || p.Message != ""):
		return errors.New("a system event needs a text, and no message")
	case p.Kind == SystemEvent && len(p.Text) > maxEventBytes:
		return fmt.Errorf("a system event is over the limit of %d KiB", maxEventBytes>>10)
	case p.Kind != SystemEvent && (jscompat.Trim(p.Message) == "" || p.Text != ""):
		return errors.New("a turn needs a message, and no text")
	case p.TimeoutSeconds != nil && *p.TimeoutSeconds < 0:
		return errors.New("timeoutSeconds is negative")
	case p.Thinking != "" && !slices.Contains(strings.Fields(agent.ThinkingLevels), p.Thinking):
		return fmt.Errorf("thinking must be one of: %s", agent.ThinkingLevels)
	}
	return nil
}

func (d Delivery) check() error {
	switch {
	case d.Mode != "" && d.Mode != "none" && d.Mode != "announce":
		return fmt.Errorf(`the delivery's mode must be "none" or "announce", not %.40q`, d.Mode)
	case d.Mode != "none" && (d.To == "") != (d.Channel == "" || d.Channel == "last"):
		return errors.New(`a delivery needs both a channel and a "to", or neither`)
	}
	return nil
}

// route returns the conversation that gets the reply, which is zero if there is none.
func (d Delivery) route() agent.Route {
	if d.Mode == "none" || d.To == "" {
		return agent.Route{}
	}
	route := agent.Route{Channel: d.Channel, AccountID: d.AccountID, ConversationID: d.To, ThreadID: jsonrpc.Text(d.ThreadID)}
	if d.ThreadID.Kind() == '0' {
		route.ThreadID = string(d.ThreadID)
	}
	return route
}

// session returns the agent and the session of a run. An isolated job has a new one each time.
func (j *Job) session(cfg *config.Config, runID string) (agentID, key string, err error) {
	agentID, key, err = session.Resolve(cfg, j.AgentID, j.SessionKey)
	if err != nil || j.SessionTarget == Main {
		return agentID, key, err
	} else if j.SessionTarget == Isolated {
		return session.Resolve(cfg, agentID, "cron:"+j.ID+":run:"+runID)
	}
	return session.Resolve(cfg, j.AgentID, strings.TrimPrefix(j.SessionTarget, InSession))
}

func (s Spec) hash() string { return jscompat.Hash(jsonrpc.Encode(s))[:16] }
