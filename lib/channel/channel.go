// Package channel connects the chat services that plugins register to agent turns. A channel's plugin vouches for
// the sender of each message; who of them is an owner, or may give commands, is for the configuration to say.
package channel

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"ockit/lib/agent"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
	"ockit/lib/tools/kit"
)

// defaultAccount is the id of a channel's only account.
const defaultAccount = "default"

// Hub is all the channels of a gateway. It is safe for concurrent use.
type Hub struct {
	kit      *kit.Kit
	sessions *session.Store
	runner   *agent.Runner
	known    atomic.Pointer[Settings]

	admitting sync.Mutex // held while a message is told from a repeat of it, and queued
	waiting   sync.Map   // of *delivery, by run id
	accounts  sync.Map   // of *account, as a set
	presses   presses
}

// New offers channels to plugins, and adds them to turns. It opens nothing, and comes before the plugins load.
func New(k *kit.Kit, sessions *session.Store, runner *agent.Runner) *Hub {
	h := &Hub{kit: k, sessions: sessions, runner: runner}
	plugins := k.Plugins()
	plugins.Supervise("registerChannel", h.startAccounts)
	plugins.Serve("runtime.channel.inbound.dispatch", host.Method{Run: h.dispatch})
	plugins.Serve("runtime.channel.routing.resolveAgentRoute", host.Method{Style: host.Blocking, Run: h.resolveRoute})
	plugins.Serve("sdk.plugin-runtime.dispatchPluginInteractiveHandler", host.Method{Run: h.interact})
	plugins.Serve("sendSessionAttachment", host.Method{Run: h.sendAttachment})
	plugins.Extend("command", h.commandBindings)
	runner.Prepare = append(runner.Prepare, nameSender)
	runner.Claim, runner.Deliver = h.claim, h.deliver
	return h
}

// find returns the registration of a channel that is turned on.
func (h *Hub) find(id string) (host.Registration, error) {
	if enabled, _ := h.runner.Config().Lookup("channels." + id + ".enabled"); enabled != false {
		for _, r := range h.kit.Plugins().Registrations("registerChannel") {
			if strings.EqualFold(r.Name, id) {
				return r, nil
			}
		}
	}
	return host.Registration{}, fmt.Errorf("no channel %.100q is connected", id)
}

// Connected reports whether a plugin has registered a channel, and it is turned on.
func (h *Hub) Connected(id string) bool {
	_, err := h.find(id)
	return err == nil
}

// own returns the exact id of a channel, if it is the caller's. No plugin may speak for the senders of another.
func (h *Hub) own(caller *host.Plugin, id string) (string, error) {
	r, err := h.find(id)
	if err == nil && r.Plugin.ID != caller.ID {
		err = fmt.Errorf("the channel %q belongs to plugin %s", r.Name, r.Plugin.ID)
	}
	return r.Name, err
}

// definition returns the channel of a registration, which may be wrapped as {plugin}.
func definition(r host.Registration) host.Value {
	if inner := r.Args.At(0).Get("plugin"); inner.JSON.Kind() == '{' {
		return inner
	}
	return r.Args.At(0)
}

// ID is text or a number, since chat services differ in that.
type ID string

// UnmarshalJSON keeps all the digits of a number.
func (id *ID) UnmarshalJSON(data []byte) error {
	switch value := jsonrpc.Raw(data); value.Kind() {
	case '0':
		*id = ID(bytes.TrimSpace(data))
	case '"', 'n':
		*id = ID(strings.TrimSpace(jsonrpc.Text(value)))
	default:
		return fmt.Errorf("an id must be text or a number, not %.40s", data)
	}
	return nil
}
