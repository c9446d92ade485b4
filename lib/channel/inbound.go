package channel

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"

	"github.com/google/uuid"

	"ockit/lib/agent"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
	"ockit/lib/store"
)

// maxSenderName bounds what a sender's own choice of name can put in a prompt.
const maxSenderName = 100

// plan is the argument of api.runtime.channel.inbound.dispatch.
type plan struct {
	Channel   string `json:"channel"`
	AccountID string `json:"accountId"`
	Route     struct {
		AgentID    string `json:"agentId"`
		SessionKey string `json:"sessionKey"`
	} `json:"route"`
	Message    message  `json:"ctxPayload"`
	ToolsAllow []string `json:"toolsAllow"`
	Delivery   struct {
		Prepare     host.Func `json:"preparePayload"`
		Deliver     host.Func `json:"deliver"`
		OnDelivered host.Func `json:"onDelivered"`
		OnError     host.Func `json:"onError"`
	} `json:"delivery"`
	Adoption struct {
		// OnAdopted is called once the message is stored, and so may be acknowledged.
		OnAdopted host.Func `json:"onAdopted"`
	} `json:"turnAdoptionLifecycle"`
}

// A delivery is the way back for the replies to one message.
type delivery struct {
	plan   *plan
	life   context.Context // of the process that dispatched it
	counts counts          // written by the turn, and read after it
}

// counts is how many payloads there were of each kind.
type counts map[agent.ReplyKind]int

func newCounts() counts { return counts{agent.Final: 0, agent.Block: 0, agent.ToolResult: 0} }

type admission struct {
	Kind   string `json:"kind"`
	Reason string `json:"reason,omitzero"`
}

type dispatched struct {
	Admission  admission `json:"admission"`
	Dispatched bool      `json:"dispatched"`
	SessionKey string    `json:"routeSessionKey,omitzero"`
	Result     struct {
		QueuedFinal bool   `json:"queuedFinal"`
		Counts      counts `json:"counts"`
	} `json:"dispatchResult"`
}

// dispatch runs the turn of a message, and answers when its replies have been delivered. If the turn fails,
// the sender is told so, and the call throws.
func (h *Hub) dispatch(ctx context.Context, caller *host.Plugin, args host.Args) (any, error) {
	d := &delivery{plan: &plan{}, life: ctx, counts: newCounts()}
	if err := args.Decode(d.plan); err != nil {
		return nil, err
	}
	request, err := h.requestOf(caller, d.plan)
	if err != nil {
		return nil, err
	}
	run, repeated, err := h.admit(ctx, request, d)
	if err != nil {
		return nil, err
	}
	result := dispatched{Admission: admission{Kind: "dispatch"}, Dispatched: !repeated, SessionKey: run.SessionKey}
	notify(ctx, d.plan.Adoption.OnAdopted)
	if repeated {
		result.Admission, result.Result.Counts = admission{"drop", "duplicate"}, newCounts()
		return result, nil
	}
	defer h.waiting.Delete(run.ID)
	if outcome := run.Wait(); outcome.Status != agent.OK && outcome.Status != agent.Aborted {
		h.apologize(ctx, request, outcome, d)
		return nil, errors.New(outcome.Error)
	}
	result.Result.QueuedFinal, result.Result.Counts = d.counts[agent.Final] > 0, d.counts
	return result, nil
}

func (h *Hub) requestOf(caller *host.Plugin, p *plan) (agent.Request, error) {
	m := &p.Message
	channel, err := h.own(caller, cmp.Or(p.Channel, m.OriginatingChannel, m.Provider))
	if err != nil {
		return agent.Request{}, err
	}
	m.AccountID, m.AgentID, m.SessionKey = cmp.Or(m.AccountID, p.AccountID), cmp.Or(m.AgentID, p.Route.AgentID), cmp.Or(m.SessionKey, p.Route.SessionKey)
	settings, err := h.settings()
	if err != nil {
		return agent.Request{}, err
	}
	request, err := m.request(settings, channel)
	if request.ToolsAllow == nil {
		request.ToolsAllow = p.ToolsAllow
	} else if p.ToolsAllow != nil {
		request.ToolsAllow = []string{} // two lists of patterns have no one list in common
	}
	request.RunID = cmp.Or(request.RunID, uuid.NewString())
	return request, err
}

// admit stores a message and queues its turn, unless it has come before.
func (h *Hub) admit(ctx context.Context, request agent.Request, d *delivery) (run *agent.Run, repeated bool, err error) {
	h.admitting.Lock()
	defer h.admitting.Unlock()
	if run, repeated, err = h.runner.Find(request.RunID); repeated || err != nil {
		return run, repeated, err
	}
	_, key, err := session.Resolve(h.runner.Config(), request.AgentID, request.SessionKey)
	if err != nil {
		return nil, false, err
	}
	last := request.Route
	last.MessageID, last.ReplyToID, last.SenderName = "", "", ""
	err = h.sessions.Write(ctx, store.Exec("INSERT INTO routes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET route = ?2 WHERE route != ?2", key, string(jsonrpc.Encode(last))))
	if err != nil {
		return nil, false, err
	}
	h.waiting.Store(request.RunID, d)
	if run, err = h.runner.Start(request, nil); err != nil {
		h.waiting.Delete(request.RunID)
	}
	return run, false, err
}

// apologize tells the sender of a failed turn. The cause may name files and servers, so only an owner gets it.
func (h *Hub) apologize(ctx context.Context, request agent.Request, outcome agent.Outcome, d *delivery) {
	log.Printf("channel %s: %s", request.Route.Channel, outcome.Error)
	if outcome.Text != "" || outcome.StartedAt == 0 {
		return // it was the delivery that failed, or the message waits for the next start
	}
	text := "The message could not be answered."
	if request.Requester.IsOwner && !request.Route.Group {
		text = outcome.Error
	}
	err := h.throughHooks(ctx, request.Route, outcome.SessionKey, text, func(text string) error {
		return h.reply(ctx, d, request.Route, agent.Final, jsonrpc.Encode(payload{Text: text, IsError: true}))
	})
	if err != nil {
		log.Printf("channel %s: report a failure: %v", request.Route.Channel, err)
	}
}

// notify calls a function that a plugin may have given, whose failure changes nothing.
func notify(ctx context.Context, f host.Func, args ...any) {
	ctx, cancel := context.WithTimeout(ctx, sendLimit)
	defer cancel()
	if !f.Defined() {
		return
	} else if _, err := f.Call(ctx, args...); err != nil {
		log.Printf("a callback of a channel failed: %v", err)
	}
}

// LastRoute returns the conversation from which a session last had a message, which is zero if there is none.
func (h *Hub) LastRoute(ctx context.Context, sessionKey string) (route agent.Route, err error) {
	rows, err := session.Select(ctx, h.sessions, store.Column[[]byte], "SELECT route FROM routes WHERE session_key = ?", sessionKey)
	if len(rows) > 0 {
		err = jscompat.Parse(rows[0], &route)
	}
	return route, err
}

// nameSender tells the model who speaks in a group.
func nameSender(_ context.Context, t *agent.Turn) error {
	if id := t.Requester.SenderID; t.Route.Group && id != "" {
		text := fmt.Sprintf("[From the sender %q, who goes by %q]", id, jscompat.Truncate(cmp.Or(t.Route.SenderName, id), maxSenderName))
		t.Inject(agent.Injection{ID: "sender", PluginID: t.Route.Channel, Text: text}, func(*sql.Tx) error { return nil })
	}
	return nil
}
