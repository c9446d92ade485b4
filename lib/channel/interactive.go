package channel

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"ockit/lib/agent"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

// pressMemory is how long a press that was handled is known again. It is OpenClaw's.
const pressMemory = 5 * time.Minute

// press is the argument of dispatchPluginInteractiveHandler: a button's data, which is NAMESPACE:PAYLOAD,
// and the channel's own steps around the handler.
type press struct {
	Channel     string    `json:"channel"`
	Data        string    `json:"data"`
	DedupeID    ID        `json:"dedupeId"`
	OnMatched   host.Func `json:"onMatched"`
	Invoke      host.Func `json:"invoke"`
	AfterInvoke host.Func `json:"afterInvoke"`
}

type pressed struct {
	Matched   bool        `json:"matched"`
	Handled   bool        `json:"handled"`
	Duplicate bool        `json:"duplicate"`
	Result    jsonrpc.Raw `json:"result,omitzero"`
}

// presses has the keys of those that are under way, or were handled lately.
type presses struct{ known sync.Map }

// once runs work, unless it has the key already. Work that fails may be tried again.
func (p *presses) once(key string, work func() error) (repeated bool, err error) {
	if _, repeated = p.known.LoadOrStore(key, nil); repeated {
		return true, nil
	}
	if err = work(); err != nil {
		p.known.Delete(key)
	} else {
		time.AfterFunc(pressMemory, func() { p.known.Delete(key) })
	}
	return false, err
}

// interact has a channel invoke the handler of a button, which is usually in another plugin's process.
// A submitText in its result is for the channel's afterInvoke. If that throws, the press can be repeated.
func (h *Hub) interact(ctx context.Context, caller *host.Plugin, args host.Args) (_ any, err error) {
	var p press
	if err := args.Decode(&p); err != nil {
		return nil, err
	} else if p.Channel, err = h.own(caller, p.Channel); err != nil {
		return nil, err
	}
	namespace, rest, _ := strings.Cut(strings.TrimSpace(p.Data), ":")
	r, found := h.handlerOf(p.Channel, namespace)
	if !found {
		return pressed{}, nil
	}
	handler := host.Callback{Run: func(ctx context.Context, args host.Args) (any, error) { return h.handle(ctx, r, p.Channel, args.At(0)) }}
	match := host.Members{
		"namespace": namespace, "payload": rest,
		"registration": host.Members{"pluginId": r.Plugin.ID, "channel": p.Channel, "namespace": namespace, "handler": handler},
	}
	outcome := pressed{Matched: true, Handled: true}
	work := func() error {
		result, err := p.run(ctx, match)
		outcome.Handled, outcome.Result = jsonrpc.Get(result, "handled").Kind() != 'f', result
		return err
	}
	if p.DedupeID == "" {
		err = work()
	} else {
		outcome.Duplicate, err = h.presses.once(p.Channel+"\x00"+string(p.DedupeID), work)
	}
	return outcome, err
}

func (p *press) run(ctx context.Context, match host.Members) (jsonrpc.Raw, error) {
	if p.OnMatched.Defined() {
		if _, err := p.OnMatched.Call(ctx); err != nil {
			return nil, err
		}
	}
	result, err := p.Invoke.Call(ctx, match)
	if err == nil && p.AfterInvoke.Defined() {
		_, err = p.AfterInvoke.Call(ctx, result)
	}
	return result.JSON, err
}

// handlerOf returns the first that was registered for a namespace.
func (h *Hub) handlerOf(channel, namespace string) (_ host.Registration, found bool) {
	for _, r := range h.kit.Plugins().Registrations("registerInteractiveHandler") {
		field := func(key string) string { return strings.TrimSpace(jsonrpc.Text(r.Args.At(0).Get(key).JSON)) }
		if namespace != "" && field("namespace") == namespace && strings.EqualFold(field("channel"), channel) {
			return r, true
		}
	}
	return host.Registration{}, false
}

// handle calls a handler with the context that the channel has made, and the functions for bindings.
func (h *Hub) handle(ctx context.Context, r host.Registration, channel string, given host.Value) (any, error) {
	var from struct {
		AccountID      string `json:"accountId"`
		ConversationID ID     `json:"conversationId"`
		ThreadID       ID     `json:"threadId"`
		SenderID       ID     `json:"senderId"`
		Auth           struct {
			Authorized bool `json:"isAuthorizedSender"`
		} `json:"auth"`
	}
	settings, err := h.settings()
	if err := cmp.Or(err, given.Decode(&from)); err != nil {
		return nil, err
	}
	sender := string(from.SenderID)
	who := asker{
		in: agent.Route{Channel: channel, AccountID: cmp.Or(from.AccountID, defaultAccount), ConversationID: string(from.ConversationID), ThreadID: string(from.ThreadID)},
		id: sender, authorized: settings.mayCommand(channel, sender, from.Auth.Authorized), isOwner: settings.isOwner(channel, sender),
	}
	scope := relay(given)
	scope["channel"], scope["auth"] = channel, host.Members{"isAuthorizedSender": who.authorized}
	maps.Copy(scope, h.bindingFunctions(ctx, r.Plugin, who))
	return r.Args.At(0).Get("handler").Func().Call(ctx, scope)
}

// relay returns an object of one plugin for another, who can call its functions through the host.
func relay(object host.Value) host.Members {
	members := host.Members{}
	for key := range jsonrpc.Members(object.JSON) {
		switch member := object.Get(key); {
		case member.Func().Defined():
			members[key] = host.Callback{Run: func(ctx context.Context, args host.Args) (any, error) {
				passed := make([]any, len(args))
				for i, arg := range args {
					passed[i] = arg
				}
				return member.Func().Call(ctx, passed...)
			}}
		case member.JSON.Kind() == '{':
			members[key] = relay(member)
		default:
			members[key] = member
		}
	}
	return members
}
