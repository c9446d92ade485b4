// Package cli answers through a command-line program that a plugin has described with api.registerCliBackend.
// The program is started for each attempt, and resumes its own session.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"

	"ockit/lib/agent/backend"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
)

// Registry finds the backends of a gateway's plugins. The zero value is ready, and safe for concurrent use.
type Registry struct {
	queues sync.Map // a backend's id to the channel that its one run at a time fills
}

// Backend is one model of a registered backend.
type Backend struct {
	definition
	id, model string
	queue     chan struct{}
}

// Find returns the backend with an id, if a plugin has registered one.
func (r *Registry) Find(plugins *host.Host, id, model string) (_ *Backend, found bool, err error) {
	for _, registration := range plugins.Registrations("registerCliBackend") {
		if strings.EqualFold(registration.Name, id) {
			queue, _ := r.queues.LoadOrStore(registration.Name, make(chan struct{}, 1))
			b := &Backend{id: registration.Name, model: model, queue: queue.(chan struct{})}
			if err := registration.Args.Decode(&b.definition); err != nil {
				return nil, true, fmt.Errorf("plugin %s has registered a malformed backend: %w", registration.Plugin.ID, err)
			}
			return b, true, nil
		}
	}
	return nil, false, nil
}

// Traits implements [backend.Backend].
func (b *Backend) Traits() backend.Traits {
	return backend.Traits{Surface: backend.CLI, Compacts: b.Compacts, Toolless: !b.BundleMCP}
}

// Answer runs the program. If it cannot resume its session, it runs again in a fresh one, which is told the history.
func (b *Backend) Answer(ctx context.Context, a *backend.Attempt) (session.Message, error) {
	l, err := b.plan(ctx, a)
	if err != nil {
		return session.Message{}, err
	}
	if l.Serialize {
		select {
		case b.queue <- struct{}{}:
			defer func() { <-b.queue }()
		case <-ctx.Done():
			return session.Message{}, context.Cause(ctx)
		}
	}
	binding := a.Binding
	if l.SessionMode == "none" || len(l.ResumeArgs)+len(l.SessionArgs) == 0 {
		binding = ""
	}
	answer, err := l.run(ctx, binding)
	if err == nil || binding == "" || ctx.Err() != nil || a.Acted() || !l.mayStartAfresh(err) {
		return answer, err
	}
	log.Printf("%s could not resume its session, and starts a fresh one: %.300q", b.id, err.Error())
	return l.run(ctx, "")
}

// plan settles what is the same for a resumed run and a fresh one.
func (b *Backend) plan(ctx context.Context, a *backend.Attempt) (l launch, err error) {
	l = launch{backend: b, attempt: a, config: b.Config, execution: execution{
		Config: host.OwnConfig(), BackendID: b.id, AgentID: a.AgentID, WorkspaceDir: a.Workspace, Provider: b.id, ModelID: b.model,
		Budget: a.Budget, ThinkingLevel: a.Thinking, ExecutionMode: "agent",
	}}
	if a.Aside && len(a.Tools) == 0 {
		l.execution.ExecutionMode = "side-question"
	}
	if l.execution.Availability, err = b.restrict(a); err != nil {
		return l, err
	}
	if b.NormalizeConfig.Defined() {
		if l.config, err = b.NormalizeConfig.Call(ctx, b.Config.JSON, l.execution); err != nil {
			return l, fmt.Errorf("normalizeConfig: %w", err)
		}
	}
	if err := l.config.Decode(&l.adapter); err != nil || l.Command == "" {
		return l, fmt.Errorf("the backend's config is malformed: %w", cmp.Or(err, errors.New("it has no command")))
	}
	l.execution.SystemPrompt = a.System
	err = call(ctx, "transformSystemPrompt", b.TransformSystemPrompt, l.execution, &l.system)
	l.system, l.execution.SystemPrompt = cmp.Or(l.system, a.System), ""
	return l, err
}

// restrict returns the exact tools of a restricted attempt, or an error unless the backend has declared
// how it keeps its program to them.
func (b *Backend) restrict(a *backend.Attempt) (exact *availability, err error) {
	enforces := b.Enforcement == "execution-args" && b.ResolveExecutionArgs.Defined() ||
		b.Enforcement == "prepare-execution" && b.PrepareExecution.Defined()
	switch {
	case !a.Restricted, b.NativeToolMode == "none":
	case b.NativeToolMode == "selectable" && enforces:
		exact = &availability{OpenClaw: backend.Names(a.Tools)}
	case a.Aside && len(a.Tools) == 0 && b.SideQuestionToolMode == "disabled":
	default:
		err = errors.New("this turn's tools are restricted, and the backend has not declared a way to turn off its own")
	}
	return exact, err
}

// mayStartAfresh applies freshSessionRecovery to the failure of a resumed run.
func (l *launch) mayStartAfresh(err error) bool {
	text := strings.ToLower(err.Error())
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	return l.FreshSessionRecovery != "invalidated-only" ||
		says("no conversation found", "no such session", "invalid session") ||
		says("session", "conversation") && says("not found", "expired", "does not exist")
}

// call calls one of a backend's functions, if it has it. A null or undefined result leaves result alone.
func call(ctx context.Context, name string, f host.Func, argument, result any) error {
	if !f.Defined() {
		return nil
	}
	value, err := f.Call(ctx, argument)
	if err == nil && result != nil && value.JSON.Kind() != 'n' {
		err = value.Decode(result)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
