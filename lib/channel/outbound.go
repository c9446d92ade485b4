package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"ockit/lib/agent"
	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

// sendLimit is the time that a channel has for one payload, while the session's next turn waits.
const sendLimit = 2 * time.Minute

// payload is the part of a reply payload that the gateway itself reads or writes.
type payload struct {
	Text      string   `json:"text,omitzero"`
	IsError   bool     `json:"isError,omitzero"`
	ReplyToID ID       `json:"replyToId,omitzero"`
	MediaURL  string   `json:"mediaUrl,omitzero"`
	MediaURLs []string `json:"mediaUrls,omitzero"`
}

func (h *Hub) deliver(ctx context.Context, t *agent.Turn, kind agent.ReplyKind, content jsonrpc.Raw) error {
	if d, found := h.waiting.Load(t.RunID); found {
		return h.reply(ctx, d.(*delivery), t.Route, kind, content)
	}
	return h.push(ctx, t.Route, content, nil)
}

// reply answers through the functions that came with a message, or through push if their process has gone.
func (h *Hub) reply(ctx context.Context, d *delivery, to agent.Route, kind agent.ReplyKind, content jsonrpc.Raw) (err error) {
	if jsonrpc.Get(content, "replyToId") == nil && to.MessageID != "" {
		content = jsonrpc.Set(content, jsonrpc.Quote(to.MessageID), "replyToId")
	}
	if d.plan.Delivery.Deliver.Defined() && d.life.Err() == nil {
		err = d.hand(ctx, kind, content)
	} else {
		err = h.push(ctx, to, content, nil)
	}
	if err == nil {
		d.counts[kind]++
	}
	return err
}

func (d *delivery) hand(ctx context.Context, kind agent.ReplyKind, content jsonrpc.Raw) error {
	limited, cancel := context.WithTimeout(ctx, sendLimit)
	defer cancel()
	way, info := &d.plan.Delivery, host.Members{"kind": kind}
	if way.Prepare.Defined() {
		prepared, err := way.Prepare.Call(limited, content, info)
		if content = prepared.JSON; err != nil || content.Kind() != '{' {
			return err
		}
	}
	result, err := way.Deliver.Call(limited, content, info)
	if err != nil {
		notify(ctx, way.OnError, host.Members{"message": err.Error()}, info)
	} else {
		notify(ctx, way.OnDelivered, content, info, result)
	}
	return err
}

// outbound is how a channel sends what answers no message in hand.
type outbound struct {
	DeliveryMode string    `json:"deliveryMode"`
	ChunkLimit   int       `json:"textChunkLimit"`
	Chunker      host.Func `json:"chunker"`
	SendPayload  host.Func `json:"sendPayload"`
	SendText     host.Func `json:"sendText"`
	SendMedia    host.Func `json:"sendMedia"`
}

func (h *Hub) outboundOf(channel string) (o outbound, err error) {
	r, err := h.find(channel)
	if err != nil {
		return o, err
	}
	settings, err := h.settings()
	if err != nil {
		return o, err
	}
	return o, cmp.Or(settings.unenforced(r.Name), definition(r).Get("outbound").Decode(&o))
}

// push sends a payload through a channel's outbound adapter. options are further members of its context.
func (h *Hub) push(ctx context.Context, to agent.Route, content jsonrpc.Raw, options host.Members) error {
	ctx, cancel := context.WithTimeout(ctx, sendLimit)
	defer cancel()
	var p payload
	o, err := h.outboundOf(to.Channel)
	if err := cmp.Or(err, jscompat.Parse(content, &p)); err != nil {
		return err
	}
	send := func(name string, f host.Func, more host.Members) error {
		if !f.Defined() {
			return fmt.Errorf("the channel %s has no outbound.%s", to.Channel, name)
		}
		scope := host.Members{"cfg": host.OwnConfig(), "signal": host.Signal{}, "to": to.ConversationID, "accountId": cmp.Or(to.AccountID, defaultAccount)}
		for key, id := range map[string]string{"threadId": to.ThreadID, "replyToId": cmp.Or(string(p.ReplyToID), to.MessageID)} {
			if id != "" {
				scope[key] = id
			}
		}
		maps.Copy(scope, options)
		maps.Copy(scope, more)
		_, err := f.Call(ctx, scope)
		return err
	}
	if p.MediaURLs == nil && p.MediaURL != "" {
		p.MediaURLs = []string{p.MediaURL}
	}
	switch {
	case o.SendPayload.Defined() && (isRich(content) || !o.SendText.Defined()):
		return send("sendPayload", o.SendPayload, host.Members{"text": p.Text, "payload": content})
	case len(p.MediaURLs) > 0:
		for _, url := range p.MediaURLs {
			if err := send("sendMedia", o.SendMedia, host.Members{"text": p.Text, "mediaUrl": url}); err != nil {
				return err
			}
			p.Text = "" // the caption is for the first
		}
		return nil
	}
	chunks, err := o.chunks(ctx, p.Text)
	for i := 0; i < len(chunks) && err == nil; i++ {
		err = send("sendText", o.SendText, host.Members{"text": chunks[i]})
	}
	return err
}

func isRich(content jsonrpc.Raw) bool {
	return jsonrpc.Get(content, "presentation") != nil || jsonrpc.Get(content, "interactive") != nil || jsonrpc.Get(content, "channelData") != nil
}

// chunks splits text that is too long for one message of the service.
func (o *outbound) chunks(ctx context.Context, text string) (chunks []string, err error) {
	const widestRune = 2 // in UTF-16 units
	if o.ChunkLimit <= 0 || jscompat.Len(text) <= o.ChunkLimit {
		return []string{text}, nil
	} else if o.Chunker.Defined() {
		split, err := o.Chunker.Call(ctx, text, o.ChunkLimit)
		if err == nil {
			err = split.Decode(&chunks)
		}
		return chunks, err
	}
	for text != "" {
		chunk := jscompat.Truncate(text, max(o.ChunkLimit, widestRune))
		chunks, text = append(chunks, chunk), text[len(chunk):]
	}
	return chunks, nil
}

var errCancelled = errors.New("a message_sending hook cancelled it")

// sendingEvent is for message_sending and message_sent, outside a turn. It is their context too.
type sendingEvent struct {
	To             string `json:"to"`
	Content        string `json:"content"`
	ChannelID      string `json:"channelId"`
	AccountID      string `json:"accountId"`
	ConversationID string `json:"conversationId"`
	ThreadID       string `json:"threadId,omitzero"`
	ReplyToID      string `json:"replyToId,omitzero"`
	SessionKey     string `json:"sessionKey"`
	Success        *bool  `json:"success,omitzero"`
	Error          string `json:"error,omitzero"`
}

// throughHooks has send deliver text that belongs to no turn, as message_sending leaves it.
func (h *Hub) throughHooks(ctx context.Context, to agent.Route, sessionKey, text string, send func(text string) error) error {
	event := sendingEvent{
		To: to.ConversationID, Content: text, ChannelID: to.Channel, AccountID: to.AccountID, ConversationID: to.ConversationID,
		ThreadID: to.ThreadID, ReplyToID: to.MessageID, SessionKey: sessionKey,
	}
	var verdict hooks.Sending
	if _, err := h.kit.Hooks().Run(ctx, hooks.MessageSending, event, event, &verdict); err != nil {
		return err
	} else if verdict.Cancel {
		return errCancelled
	}
	event.Content = *cmp.Or(verdict.Content, &text)
	err := send(event.Content)
	if event.Success = new(err == nil); err != nil {
		event.Error = err.Error()
	}
	h.kit.Hooks().Post(ctx, hooks.MessageSent, event, event)
	return err
}
