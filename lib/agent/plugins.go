package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	plugincommand "ockit/lib/plugin/host/command"
)

// obeyPlugin runs a message that is a plugin's command. The plugin may pass it on to the model.
func (t *Turn) obeyPlugin(ctx context.Context) (reply string, handled bool, err error) {
	plugins := t.runner.opts.Kit.Plugins()
	request := plugincommand.Request{
		Text: t.Message, Channel: t.channel(), AccountID: t.Route.AccountID, ThreadID: t.Route.ThreadID,
		SenderID: t.Requester.SenderID, Authorized: t.Authorized, IsOwner: t.Requester.IsOwner, Scopes: t.Scopes,
		AgentID: t.AgentID, SessionKey: t.SessionKey, SessionID: t.Session.ID,
	}
	if t.Trigger != ByUser || !plugincommand.Exists(plugins, request) {
		return "", false, nil
	} else if err := t.commit(ctx); err != nil {
		return "", true, err
	}
	answer, handled, err := plugincommand.Run(ctx, plugins, request)
	if err == nil && answer.IsError {
		err = errors.New(answer.Text)
	}
	if !answer.ContinueAgent && answer.Payload.Kind() == '{' {
		t.extras = answer.Payload
	}
	return answer.Text, handled && !answer.ContinueAgent, err
}

func (t *Turn) describeCommands() {
	surface := plugincommand.Surface(t.models[0].Traits().Surface)
	t.AddSection(strings.Join(plugincommand.Guidance(t.runner.opts.Kit.Plugins(), surface), "\n"))
}

// takeNotices returns the system events that plugins have left for the session, a line each.
func (t *Turn) takeNotices() string {
	var lines []string
	for _, e := range t.runner.opts.Kit.SystemEvents().Drain(t.SessionKey) {
		lines = append(lines, "System: ["+e.Time.In(t.settings.zone).Format(time.DateTime)+"] "+e.Text)
	}
	return strings.Join(lines, "\n")
}

// offerAuthority gives before_prompt_build the functions of its context. The host withdraws them when the
// handler's call ends, after which each one throws, as it should.
func offerAuthority(plugins *host.Host) {
	plugins.Extend(string(hooks.BeforePromptBuild), func(ctx context.Context, _ *host.Plugin, scope jsonrpc.Raw) host.Members {
		active := host.Callback{Style: host.Blocking, Run: func(context.Context, host.Args) (any, error) { return nil, context.Cause(ctx) }}
		members := host.Members{"hookInvocation": host.Members{"assertActive": active}}
		var granted authority
		if jscompat.Parse(jsonrpc.Get(scope, "toolAuthority"), &granted) == nil {
			allows := host.Callback{Style: host.Blocking, Run: func(_ context.Context, args host.Args) (any, error) {
				return slices.Contains(granted.Tools, jsonrpc.Text(args.At(0).JSON)), context.Cause(ctx)
			}}
			members["toolAuthority"] = host.Members{"fingerprint": granted.Fingerprint, "allows": allows, "assertActive": active}
		}
		return members
	})
}
