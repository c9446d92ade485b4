package gateway

import (
	"cmp"
	"context"
	"errors"
	"log"
	"slices"
	"strings"
	"time"

	"ockit/lib/agent"
	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
	"ockit/lib/tools"
	"ockit/lib/wire"
)

const (
	// EventAgent carries an [agent.Event].
	EventAgent = "agent"
	// These are OpenClaw's defaults for agent.wait and chat.history.
	defaultWaitMs               = 30_000
	defaultHistory              = 200
	maxHistory, maxHistoryBytes = 1000, 6 << 20
)

// agentFeature runs turns. Features that come after it find them in g.agent, and their store in g.sessions.
func (g *Gateway) agentFeature(cfg *config.Config) (feature, error) {
	g.sessions = session.NewStore(string(g.options.State))
	g.agent = agent.New(cfg, agent.Options{Kit: g.kit, Sessions: g.sessions, Observe: func(e agent.Event) { g.broadcast(EventAgent, e) }})
	return feature{
		methods: map[string]method{
			"agent":        {auth.ScopeWrite, typed(g.startTurn)},
			"agent.wait":   {auth.ScopeWrite, typed(g.awaitTurn)},
			"chat.abort":   {auth.ScopeWrite, typed(g.abortTurns)},
			"chat.history": {auth.ScopeRead, typed(g.history)},
		},
		events: map[string]string{EventAgent: auth.ScopeRead},
		reload: func(cfg *config.Config) (func(), error) { return func() { g.agent.Configure(cfg) }, nil },
		run: func(ctx context.Context) {
			g.agent.Recover()
			<-ctx.Done()
			g.agent.Close(drainTime)
		},
		close: func() {
			if err := g.sessions.Close(); err != nil {
				log.Print(err)
			}
		},
	}, nil
}

// TurnParams is the params of "agent".
type TurnParams struct {
	Message           string `json:"message"`
	IdempotencyKey    string `json:"idempotencyKey"`
	AgentID           string `json:"agentId,omitzero"`
	SessionKey        string `json:"sessionKey,omitzero"`
	SessionID         string `json:"sessionId,omitzero"`
	Provider          string `json:"provider,omitzero"`
	Model             string `json:"model,omitzero"`
	Thinking          string `json:"thinking,omitzero"`
	ExtraSystemPrompt string `json:"extraSystemPrompt,omitzero"`
	Timeout           int    `json:"timeout,omitzero"` // seconds

	// These are refused, since a turn without them is not the one that was asked for.
	Deliver     bool          `json:"deliver,omitzero"`
	Attachments []jsonrpc.Raw `json:"attachments,omitzero"`
	Cwd         string        `json:"cwd,omitzero"`
}

// Request returns the turn that an operator with some scopes asks for.
func (p TurnParams) Request(who tools.Requester, scopes auth.Scopes) (agent.Request, error) {
	r := agent.Request{
		RunID: p.IdempotencyKey, AgentID: p.AgentID, SessionKey: p.SessionKey, Message: p.Message,
		Requester: who, Authorized: true, Scopes: scopes,
		Model: p.Model, Thinking: p.Thinking, ExtraSystemPrompt: p.ExtraSystemPrompt, TimeoutSeconds: p.Timeout,
	}
	if p.Provider != "" {
		r.Model = p.Provider + "/" + strings.TrimPrefix(p.Model, p.Provider+"/")
	}
	if p.SessionKey == "" && p.SessionID != "" {
		r.SessionKey = "explicit:" + p.SessionID
	}
	switch {
	case p.Deliver || len(p.Attachments) > 0 || p.Cwd != "":
		return r, wire.Invalid("oc-gateway does not support deliver, attachments or cwd")
	case r.Model != "" || agent.IsReset(p.Message):
		return r, scopes.Require(auth.ScopeAdmin)
	}
	return r, nil
}

type acceptance struct {
	RunID      string `json:"runId"`
	SessionKey string `json:"sessionKey"`
	Status     string `json:"status"`
	AcceptedAt int64  `json:"acceptedAt"`
}

// startTurn answers once the message is stored, and again with the reply. The turn outlives the connection.
func (g *Gateway) startTurn(ctx context.Context, c *client, p TurnParams) (twice, error) {
	request, err := p.Request(c.requester(), c.scopes)
	if err != nil {
		return twice{}, err
	}
	request.Durable = true
	run, err := g.agent.Start(request, nil)
	if errors.Is(err, agent.ErrInvalid) {
		return twice{}, wire.Invalid("%v", err)
	} else if err != nil {
		return twice{}, err
	}
	return twice{acceptance{run.ID, run.SessionKey, "accepted", time.Now().UnixMilli()}, func() (any, error) {
		select {
		case <-run.Done():
			return completionOf(run.Wait())
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}}, nil
}

// completion is the second answer to "agent", as OpenClaw's clients read it.
type completion struct {
	RunID   string       `json:"runId"`
	Status  agent.Status `json:"status"`
	Summary string       `json:"summary"`
	Result  struct {
		Payloads []textPayload `json:"payloads"`
		Meta     struct {
			DurationMs int64 `json:"durationMs"`
			Agent      struct {
				SessionID string        `json:"sessionId"`
				Provider  string        `json:"provider"`
				Model     string        `json:"model"`
				Usage     session.Usage `json:"usage"`
			} `json:"agentMeta"`
		} `json:"meta"`
	} `json:"result"`
}

type textPayload struct {
	Text string `json:"text"`
}

func completionOf(o agent.Outcome) (*completion, error) {
	if o.Status != agent.OK {
		return nil, errors.New(o.Error)
	}
	c := &completion{RunID: o.RunID, Status: o.Status, Summary: "completed"}
	if o.Text != "" {
		c.Result.Payloads = []textPayload{{o.Text}}
	}
	c.Result.Meta.DurationMs = o.EndedAt - o.StartedAt
	meta := &c.Result.Meta.Agent
	meta.SessionID, meta.Provider, meta.Model, meta.Usage = o.SessionID, o.Provider, o.Model, o.Usage
	return c, nil
}

// RunParams is the params of agent.wait and chat.abort.
type RunParams struct {
	RunID      string `json:"runId,omitzero"`
	AgentID    string `json:"agentId,omitzero"`
	SessionKey string `json:"sessionKey,omitzero"`
	TimeoutMs  *int   `json:"timeoutMs,omitzero"`
}

// awaitTurn gives the status "timeout", without endedAt, for a run that goes on.
func (g *Gateway) awaitTurn(ctx context.Context, _ *client, p RunParams) (agent.Outcome, error) {
	run, found, err := g.agent.Find(p.RunID)
	if !found || err != nil {
		return agent.Outcome{}, cmp.Or[error](err, wire.Invalid("unknown run: %.100s", p.RunID))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(max(*cmp.Or(p.TimeoutMs, new(defaultWaitMs)), 1), maxTimeoutMs))*time.Millisecond)
	defer cancel()
	select {
	case <-run.Done():
		return run.Wait(), nil
	case <-ctx.Done():
		return agent.Outcome{RunID: run.ID, Status: agent.TimedOut}, nil
	}
}

type abortion struct {
	OK      bool     `json:"ok"`
	Aborted bool     `json:"aborted"`
	RunIDs  []string `json:"runIds"`
}

// abortTurns cancels one run, or else all those of a session.
func (g *Gateway) abortTurns(_ context.Context, _ *client, p RunParams) (abortion, error) {
	_, key, err := session.Resolve(g.current.Load().config, p.AgentID, p.SessionKey)
	if err != nil {
		return abortion{}, wire.Invalid("%v", err)
	} else if p.RunID == "" && p.SessionKey == "" {
		return abortion{}, wire.Invalid("chat.abort needs a sessionKey or a runId")
	}
	ids := g.agent.Abort(func(run *agent.Run) bool { return run.ID == p.RunID || p.RunID == "" && run.SessionKey == key })
	return abortion{true, len(ids) > 0, ids}, nil
}

type transcript struct {
	SessionKey string        `json:"sessionKey"`
	SessionID  string        `json:"sessionId,omitzero"`
	Messages   []jsonrpc.Raw `json:"messages"`
}

// history gives the last messages of a session, and fewer if they would not fit in a frame.
func (g *Gateway) history(ctx context.Context, _ *client, p struct {
	AgentID    string `json:"agentId"`
	SessionKey string `json:"sessionKey"`
	Limit      int    `json:"limit"`
}) (t transcript, err error) {
	if _, t.SessionKey, err = session.Resolve(g.current.Load().config, p.AgentID, p.SessionKey); err != nil {
		return t, wire.Invalid("%v", err)
	}
	s, found, err := g.sessions.Get(ctx, t.SessionKey)
	if !found {
		return t, err
	}
	messages, err := g.sessions.Transcript(ctx, s, min(cmp.Or(max(p.Limit, 0), defaultHistory), maxHistory))
	room := maxHistoryBytes
	for _, m := range slices.Backward(messages) {
		if room <= 0 {
			break
		}
		text := jsonrpc.Encode(m)
		t.Messages, room = append(t.Messages, text), room-len(text)
	}
	slices.Reverse(t.Messages)
	t.SessionID = s.ID
	return t, err
}
