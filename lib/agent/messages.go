package agent

import (
	"cmp"
	"context"
	"strings"
	"time"

	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
)

const (
	// silence is the whole answer of a model that has nothing to say.
	silence = "NO_REPLY"
	// ownChannel is OpenClaw's name for the gateway's own clients.
	ownChannel = "webchat"
)

func (t *Turn) channel() string { return cmp.Or(t.Route.Channel, ownChannel) }

func (t *Turn) inbound() inboundEvent {
	return inboundEvent{
		From: t.Requester.SenderID, Content: t.Message, Timestamp: time.Now().UnixMilli(), Channel: t.channel(),
		ThreadID: t.Route.ThreadID, MessageID: t.Route.MessageID, ReplyToID: t.Route.ReplyToID,
		SenderID: t.Requester.SenderID, SessionKey: t.SessionKey, RunID: t.RunID, IsGroup: t.Route.Group,
	}
}

func (t *Turn) received(ctx context.Context) {
	if t.Trigger == ByUser {
		t.hooks.Post(ctx, hooks.MessageReceived, t.inbound(), t.messageScope())
	}
}

// dispatch lets a plugin take a user's message, which then stays out of the transcript.
func (t *Turn) dispatch(ctx context.Context) (reply string, handled bool, err error) {
	var claim hooks.Claim
	if t.Trigger == ByUser {
		_, err = t.hooks.Run(ctx, hooks.BeforeDispatch, t.inbound(), t.messageScope(), &claim)
	}
	return claim.Text, claim.Handled, err
}

// mayAlterReply reports whether a hook may yet change or withhold an answer, of which no preview may then be shown.
func (t *Turn) mayAlterReply() bool {
	return t.hooks.Has(hooks.ReplyPayloadSending) || t.hooks.Has(hooks.MessageSending) || t.hooks.Has(hooks.BeforeAgentFinalize)
}

// ReplyKind is what part of an answer a payload is.
type ReplyKind string

// The kinds. A turn itself sends only Final.
const (
	Final      ReplyKind = "final"
	Block      ReplyKind = "block"
	ToolResult ReplyKind = "tool"
)

// Send passes a reply payload through the outbound hooks, and delivers what is left of it. Calls must not overlap.
func (t *Turn) Send(ctx context.Context, kind ReplyKind, payload jsonrpc.Raw) (sent bool, err error) {
	if isSilent(payload) {
		return false, nil
	}
	var edit hooks.Payload
	event := payloadEvent{payload, kind, t.channel(), t.SessionKey, t.RunID}
	if _, err := t.hooks.Run(ctx, hooks.ReplyPayloadSending, event, t.messageScope(), &edit); err != nil || edit.Cancel {
		return false, err
	} else if edit.Payload != nil {
		payload = edit.Payload
	}
	out := outboundEvent{
		To: cmp.Or(t.Route.ConversationID, t.SessionKey), Content: textOf(payload), ThreadID: t.Route.ThreadID,
		ReplyToID: cmp.Or(jsonrpc.Text(jsonrpc.Get(payload, "replyToId")), t.Route.MessageID), SessionKey: t.SessionKey, RunID: t.RunID,
	}
	var sending hooks.Sending
	if _, err := t.hooks.Run(ctx, hooks.MessageSending, out, t.messageScope(), &sending); err != nil || sending.Cancel {
		return false, err
	} else if sending.Content != nil {
		out.Content, payload = *sending.Content, jsonrpc.Set(payload, jsonrpc.Quote(*sending.Content), "text")
	}
	if isSilent(payload) {
		return false, nil
	} else if kind != ToolResult {
		t.outcome.Text = paragraphs(t.outcome.Text, out.Content)
	}
	if t.Route.Channel != "" && t.runner.Deliver != nil {
		if err = t.commit(ctx); err == nil {
			err = t.runner.Deliver(ctx, t, kind, payload)
		}
	}
	out.Success, out.Error = new(err == nil), errorText(err)
	t.hooks.Post(ctx, hooks.MessageSent, out, t.messageScope())
	return err == nil, err
}

// isSilent reports a reply payload that has nothing to show.
func isSilent(payload jsonrpc.Raw) bool {
	for key := range jsonrpc.Members(payload) {
		switch key {
		case "mediaUrl", "mediaUrls", "presentation", "interactive", "channelData":
			return false
		}
	}
	text := strings.TrimSpace(textOf(payload))
	return text == "" || text == silence || text == "HEARTBEAT_OK" // what older heartbeat prompts ask for
}

// textOf returns the text of a reply payload.
func textOf(payload jsonrpc.Raw) string { return jsonrpc.Text(jsonrpc.Get(payload, "text")) }

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
