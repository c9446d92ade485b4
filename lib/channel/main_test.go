package channel_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"chat": chat, "helper": helper})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker")
}

type object = map[string]any

const dispatch = "runtime.channel.inbound.dispatch"

func returning(value any) goplugin.Func {
	return func(context.Context, goplugin.Args) (any, error) { return value, nil }
}

func field(value jsonrpc.Raw, path ...string) string {
	return jsonrpc.Text(jsonrpc.Get(value, path...))
}

// say returns a function that logs some members of its first argument.
func say(label string, keys ...string) goplugin.Func {
	return func(_ context.Context, args goplugin.Args) (any, error) {
		words := []string{label}
		for _, key := range keys {
			words = append(words, key+"="+field(args[0], key))
		}
		_, err := fmt.Fprintln(os.Stderr, strings.Join(words, " "))
		return object{}, err
	}
}

// callBack calls a function of the host's.
func callBack(ctx context.Context, api *goplugin.API, function jsonrpc.Raw, args ...any) (jsonrpc.Raw, error) {
	var callback goplugin.Callback
	if err := (goplugin.Args{function}).Decode(&callback); err != nil {
		return nil, err
	}
	return api.CallBack(ctx, callback, args...)
}

// method registers a gateway method that answers with what run returns, and the replies that it has collected.
func method(api *goplugin.API, name string, run func(ctx context.Context, params jsonrpc.Raw, collect goplugin.Func) (jsonrpc.Raw, error)) {
	api.Register("registerGatewayMethod", name, goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
		replies := make(chan string, 100)
		result, err := run(ctx, jsonrpc.Get(args[0], "params"), func(_ context.Context, args goplugin.Args) (any, error) {
			if field(args[0], "text") == "echo: undeliverable" {
				return nil, errors.New("the service is down")
			}
			replies <- string(args[0])
			return object{}, nil
		})
		all := jsonrpc.Raw{}
		for len(replies) > 0 {
			all = append(all, <-replies...)
		}
		return fmt.Sprintf("%s -> %s %v", []byte(all), []byte(result), err), nil
	}))
}

// chat is a channel whose service is its gateway methods.
func chat(api *goplugin.API) {
	var starts atomic.Int32
	api.Register("registerChannel", object{"plugin": object{
		"id": "chat", "capabilities": object{"chatTypes": []string{"direct"}},
		"meta": object{"label": "Chat", "selectionLabel": "Chat", "docsPath": "none", "blurb": ""},
		"config": object{"listAccountIds": returning([]string{"default", "off"}), "resolveAccount": goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
			return object{"enabled": jsonrpc.Text(args[1]) != "off"}, nil
		})},
		"gateway": object{"stopAccount": say("stop", "accountId"), "startAccount": goplugin.Func(func(ctx context.Context, _ goplugin.Args) (any, error) {
			if starts.Add(1) > 1 {
				<-ctx.Done()
			}
			return nil, errors.New("no route to the service")
		})},
		"outbound": object{"textChunkLimit": 40, "sendText": say("text", "to", "threadId", "text"), "sendMedia": say("media", "to", "threadId", "text", "mediaUrl")},
	}})
	submit := func(ctx context.Context, message jsonrpc.Raw, deliver goplugin.Func) (jsonrpc.Raw, error) {
		adoption := object{"onAdopted": goplugin.Func(func(ctx context.Context, _ goplugin.Args) (any, error) {
			return say("adopted", "Body")(ctx, goplugin.Args{message})
		})}
		return api.Call(ctx, dispatch, object{"channel": "chat", "ctxPayload": message, "delivery": object{"deliver": deliver}, "turnAdoptionLifecycle": adoption})
	}
	method(api, "chat.say", submit)
	method(api, "chat.press", func(ctx context.Context, params jsonrpc.Raw, reply goplugin.Func) (jsonrpc.Raw, error) {
		invoke := func(ctx context.Context, args goplugin.Args) (any, error) {
			scope := object{"payload": jsonrpc.Get(args[0], "payload"), "respond": object{"reply": reply}}
			return callBack(ctx, api, jsonrpc.Get(args[0], "registration", "handler"), scope)
		}
		after := func(ctx context.Context, args goplugin.Args) (any, error) {
			return submit(ctx, jsonrpc.Encode(object{"Body": field(args[0], "submitText"), "From": "ada"}), reply)
		}
		return api.Call(ctx, "sdk.plugin-runtime.dispatchPluginInteractiveHandler", object{
			"channel": "chat", "data": field(params, "data"), "dedupeId": field(params, "id"), "invoke": goplugin.Func(invoke), "afterInvoke": goplugin.Func(after),
		})
	})
}

// helper is a plugin that uses the channel of another.
func helper(api *goplugin.API) {
	on := func(hook string, f goplugin.Func) { api.Register("on", hook, f) }
	method(api, "helper.call", func(ctx context.Context, params jsonrpc.Raw, _ goplugin.Func) (jsonrpc.Raw, error) {
		return api.Call(ctx, field(params, "name"), jsonrpc.Get(params, "arg"))
	})
	on("message_received", say("received", "senderId", "threadId", "messageId", "replyToId"))
	on("message_sent", say("sent", "to", "threadId", "replyToId", "error"))
	on("message_sending", func(_ context.Context, args goplugin.Args) (any, error) {
		content := field(args[0], "content")
		return object{"cancel": strings.Contains(content, "forbidden"), "content": strings.ReplaceAll(content, "hunter2", "***")}, nil
	})
	on("reply_dispatch", func(ctx context.Context, args goplugin.Args) (_ any, err error) {
		if field(args[0], "ctx", "Body") != "take over" {
			return object{"handled": false}, nil
		}
		for _, step := range [][2]string{{"sendBlockReply", "one hunter2"}, {"waitForIdle"}, {"sendFinalReply", "two"}} {
			_, failure := callBack(ctx, api, jsonrpc.Get(args[1], "dispatcher", step[0]), object{"text": step[1]})
			err = errors.Join(err, failure)
		}
		return object{"handled": true}, err
	})
	on("inbound_claim", func(_ context.Context, args goplugin.Args) (any, error) {
		text := field(args[1], "pluginBinding", "summary") + " got " + field(args[0], "content")
		return object{"handled": field(args[0], "content") != "pass", "reply": object{"text": text}}, nil
	})
	for name, function := range map[string]string{"bind": "requestConversationBinding", "unbind": "detachConversationBinding"} {
		api.Register("registerCommand", object{"name": name, "description": "d", "handler": goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
			result, err := callBack(ctx, api, jsonrpc.Get(args[0], function), object{"summary": "the desk"})
			return object{"text": "done", "channelData": result}, err
		})})
	}
	api.Register("registerInteractiveHandler", object{"channel": "chat", "namespace": "pick", "handler": goplugin.Func(func(ctx context.Context, args goplugin.Args) (any, error) {
		_, err := callBack(ctx, api, jsonrpc.Get(args[0], "respond", "reply"), object{"text": "picked"})
		return object{"submitText": field(args[0], "payload")}, err
	})})
}

// rig is a gateway with both plugins.
type rig struct {
	*gatewaytest.Gateway
	model   *modeltest.Server
	op      *gatewaytest.Client
	folders []string
}

func start(t *testing.T, answer func(*modeltest.Request) modeltest.Reply) *rig {
	t.Parallel()
	r := &rig{model: modeltest.Start(answer), folders: []string{hosttest.Folder(t, "chat", `{"channels": ["chat"]}`), hosttest.Folder(t, "helper", "")}}
	t.Cleanup(r.model.Close)
	r.Gateway = gatewaytest.Start(t, clitest.Files{"ws/MEMORY.md": "likes tea", "ws/report.txt": "figures", "openclaw.json": r.config("")})
	r.op = r.Operator()
	return r
}

// config returns an openclaw.json in which ada is the owner, with more keys.
func (r *rig) config(more string) string {
	return fmt.Sprintf(`{%s, commands: {ownerAllowFrom: ["chat:ada", "bob"]},
		plugins: {load: {paths: %s}, entries: {helper: {hooks: {allowConversationAccess: true}}}}, %s}`,
		r.model.Config(100_000, ""), jsonrpc.Encode(r.folders), more)
}

// from returns a direct message with more members, each of which starts with a comma.
func from(sender, text, more string) string {
	return fmt.Sprintf(`{"Body": %q, "SenderId": %q, "From": %[2]q%s}`, text, sender, more)
}

// ask returns the replies to a method of the plugins, and then its result and its error.
func (r *rig) ask(method, params string) string {
	return jsonrpc.Text(jsonrpc.Raw(r.op.Must(method, params)))
}

func (r *rig) say(sender, text, more string) string {
	return r.ask("chat.say", from(sender, text, more))
}

// call has the helper call a member of api.
func (r *rig) call(name, arg string) string {
	return r.ask("helper.call", fmt.Sprintf(`{"name": %q, "arg": %s}`, name, arg))
}

func (r *rig) lastPrompt() string {
	requests := r.model.Requests()
	return string(requests[len(requests)-1].Body)
}
