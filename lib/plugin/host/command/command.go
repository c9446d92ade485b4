// Package command runs the slash commands that plugins register, and gathers their guidance for prompts.
package command

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"unicode"

	"ockit/lib/auth"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

// maxArgs is OpenClaw's limit on the text after a command's name, in UTF-16 units.
const maxArgs = 4096

// Request is a message that may be a command. Its JSON is the data in a handler's context.
type Request struct {
	Text       string `json:"commandBody"`
	Channel    string `json:"channel"`
	AccountID  string `json:"accountId,omitzero"`
	SenderID   string `json:"senderId,omitzero"`
	Authorized bool   `json:"isAuthorizedSender"`
	IsOwner    bool   `json:"senderIsOwner"`
	// Scopes are those of the operator who sent it. Without any, only an owner may use a command that needs one.
	Scopes      auth.Scopes `json:"gatewayClientScopes,omitzero"`
	AgentID     string      `json:"agentId,omitzero"`
	SessionKey  string      `json:"sessionKey,omitzero"`
	SessionID   string      `json:"sessionId,omitzero"`
	SessionFile string      `json:"sessionFile,omitzero"`
	ThreadID    string      `json:"messageThreadId,omitzero"`
}

// Reply is a command's answer.
type Reply struct {
	Text    string `json:"text"`
	IsError bool   `json:"isError"`
	// ContinueAgent asks that the message go on to the model.
	ContinueAgent bool `json:"continueAgent"`
	// Payload is all that the handler returned.
	Payload jsonrpc.Raw `json:"-"`
}

type definition struct {
	NativeNames    map[string]string `json:"nativeNames"`
	Channels       []string          `json:"channels"`
	AcceptsArgs    bool              `json:"acceptsArgs"`
	RequireAuth    *bool             `json:"requireAuth"`
	RequiredScopes []string          `json:"requiredScopes"`
	Handler        host.Func         `json:"handler"`
}

// Run runs the command that a message names, if there is one. A refusal is a Reply; the error is the handler's failure.
func Run(ctx context.Context, h *host.Host, request Request) (reply Reply, handled bool, err error) {
	d, r, args := find(h, request)
	if d == nil {
		return Reply{}, false, nil
	}
	reply, err = d.run(ctx, r, request, args)
	return reply, true, err
}

// Exists reports whether Run would handle a message.
func Exists(h *host.Host, request Request) bool {
	d, _, _ := find(h, request)
	return d != nil
}

// find returns the command that a message names, or a nil definition.
func find(h *host.Host, request Request) (_ *definition, _ host.Registration, args string) {
	name, args, ok := split(request.Text)
	if !ok {
		return nil, host.Registration{}, ""
	}
	for _, r := range h.Registrations("registerCommand") {
		var d definition
		if err := r.Args.Decode(&d); err != nil {
			log.Printf("plugin %s: its command %s is malformed: %v", r.Plugin.ID, r.Name, err)
		} else if d.answersTo(r.Name, name, request.Channel) && (args == "" || d.AcceptsArgs) {
			return &d, r, args
		}
	}
	return nil, host.Registration{}, ""
}

func split(text string) (name, args string, ok bool) {
	name, ok = strings.CutPrefix(jscompat.Trim(text), "/")
	if end := strings.IndexFunc(name, jscompat.IsSpace); end >= 0 {
		name, args = name[:end], jscompat.Trim(name[end:])
	}
	return name, args, ok
}

// answersTo takes "-" and "_" for one another, since some chat services allow only one of them.
func (d *definition) answersTo(own, name, channel string) bool {
	same := func(a string) bool {
		return a != "" && strings.EqualFold(strings.ReplaceAll(strings.TrimSpace(a), "_", "-"), strings.ReplaceAll(name, "_", "-"))
	}
	onChannel := len(d.Channels) == 0 || slices.ContainsFunc(d.Channels, func(c string) bool { return strings.EqualFold(c, channel) })
	return onChannel && (same(own) || same(d.NativeNames["default"]) || same(d.NativeNames[channel]))
}

func (d *definition) run(ctx context.Context, r host.Registration, request Request, args string) (reply Reply, err error) {
	if refusal := d.refusal(request); refusal != "" {
		return Reply{Text: refusal, IsError: true}, nil
	}
	own := host.Members{"config": host.OwnConfig()}
	if args != "" {
		own["args"] = strings.Map(withoutControls, jscompat.Truncate(args, maxArgs))
	}
	result, err := d.Handler.Call(ctx, r.Plugin.Scope(ctx, "command", jsonrpc.Encode(request), own))
	if err == nil {
		err = result.Decode(&reply)
	}
	if err != nil {
		return Reply{}, fmt.Errorf("the command /%s failed: %w", r.Name, err)
	}
	reply.Payload = result.JSON
	return reply, nil
}

func (d *definition) refusal(request Request) string {
	if !request.Authorized && (d.RequireAuth == nil || *d.RequireAuth) {
		return "This command requires authorization."
	}
	for _, scope := range d.RequiredScopes {
		if !request.Scopes.Has(scope) && (request.Scopes != nil || !request.IsOwner) {
			return "This command requires gateway scope: " + scope + "."
		}
	}
	return ""
}

func withoutControls(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return -1
	}
	return r
}

// Surface is a kind of prompt.
type Surface string

// The surfaces.
const (
	Main           Surface = "openclaw_main"
	CLIBackend     Surface = "cli_backend"
	ACPBackend     Surface = "acp_backend"
	Subagent       Surface = "subagent"
	CodexAppServer Surface = "codex_app_server"
)

// Guidance returns the agentPromptGuidance of all commands for a surface, each text once.
// Text that names no surface is for all but CodexAppServer, whose instructions rank higher.
func Guidance(h *host.Host, surface Surface) (texts []string) {
	for _, r := range h.Registrations("registerCommand") {
		for entry := range jsonrpc.Elements(r.Args.At(0).Get("agentPromptGuidance").JSON) {
			text := jscompat.Trim(jsonrpc.Text(entry) + jsonrpc.Text(jsonrpc.Get(entry, "text")))
			if shownOn(surface, jsonrpc.Get(entry, "surfaces")) && !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

func shownOn(surface Surface, named jsonrpc.Raw) bool {
	for item := range jsonrpc.Elements(named) {
		if name := Surface(jsonrpc.Text(item)); name == surface || name == "pi_main" && surface == Main {
			return true
		}
	}
	return named.Kind() != '[' && surface != CodexAppServer
}
