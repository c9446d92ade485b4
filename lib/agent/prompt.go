package agent

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"log"
	"slices"
	"strings"
	"time"

	"ockit/lib/agent/backend"
	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/tools/siblings"
	"ockit/lib/workspace/bootstrap"
)

const (
	introduction = "You are a personal assistant. The documents below are from your workspace, %s. Follow them.\n" +
		"Today is %s. If a message needs no answer, answer only " + silence + "."
	skillsIntroduction = "## Skills\n\nA skill is instructions for a particular task. If one clearly fits, read it with skills_read before you start."
	// maxSkillsPrompt bounds the list of skills, in bytes. A small budget lowers it.
	maxSkillsPrompt = 30_000
)

// gather reads all that a prompt is made of: the model, the history, the tools and the workspace.
func (t *Turn) gather(ctx context.Context) (err error) {
	if err := t.chooseModels(ctx); err != nil {
		return err
	}
	if t.history, err = t.runner.opts.Sessions.History(ctx, t.Session); err != nil {
		return err
	}
	if t.Tools, err = t.list(ctx, t.only); err != nil {
		return err
	}
	if err := t.describeWorkspace(ctx); err != nil {
		return err
	}
	if err := t.describeSkills(ctx); err != nil {
		return err
	}
	t.describeCommands()
	t.describeMemory(ctx)
	t.AddSection(t.ExtraSystemPrompt)
	return nil
}

// list returns the tools that pass the policy and some lists. A server that is down costs the turn only its own.
func (t *Turn) list(ctx context.Context, only [][]string) ([]mcp.Tool, error) {
	set, err := t.runner.opts.Kit.Tools(t.AgentID)
	if err != nil {
		return nil, err
	}
	listed, err := set.List(t.identify(ctx, "", only))
	if err != nil && ctx.Err() == nil {
		log.Printf("left out of the tools: %v", err)
	}
	return listed, context.Cause(ctx)
}

// callable returns the names of the tools that the model can call.
func (t *Turn) callable(tools []mcp.Tool) []string {
	if t.models[0].Traits().Toolless {
		return nil
	}
	return backend.Names(tools)
}

// audience goes by the session first: a group reads on in its transcript, wherever this turn has come from.
func (t *Turn) audience() bootstrap.Audience {
	switch named := bootstrap.AudienceOf(t.Session.Key); {
	case named != bootstrap.Direct:
		return named
	case t.Route.Group:
		return bootstrap.Group
	case t.Trigger == ByCron:
		return bootstrap.Cron
	}
	return bootstrap.Direct
}

func (t *Turn) describeWorkspace(ctx context.Context) error {
	request := bootstrap.Request{Scope: bootstrap.Full, Audience: t.audience()}
	documents, err := t.runner.opts.Kit.Context(t.identify(ctx, "", t.only), t.AgentID, request)
	if err != nil {
		return fmt.Errorf("read the workspace: %w", err)
	}
	// The date is without a time, so that a server can keep the prompt in its cache all day.
	t.AddSection(fmt.Sprintf(introduction, t.Workspace, time.Now().In(t.settings.zone).Format("Monday, 2 January 2006")))
	t.AddSection(documents.Instructions)
	for _, text := range slices.Concat(documents.Persona, documents.Project) {
		t.AddSection(text.Render())
	}
	return nil
}

func (t *Turn) describeSkills(ctx context.Context) error {
	if !slices.Contains(t.callable(t.Tools), "skills_read") {
		return nil
	}
	skills, err := t.runner.opts.Kit.Skills(ctx, t.AgentID)
	if err != nil {
		return fmt.Errorf("read the skills: %w", err)
	} else if len(skills) == 0 {
		return nil
	}
	var list strings.Builder
	for i, k := range skills {
		entry := fmt.Sprintf("<skill><name>%s</name><description>%s</description></skill>\n", html.EscapeString(k.Skill.Name), html.EscapeString(k.Skill.Description))
		if list.Len()+len(entry) > min(maxSkillsPrompt, t.models[0].budget/2) {
			fmt.Fprintf(&list, "skills_list shows %d more.\n", len(skills)-i)
			break
		}
		list.WriteString(entry)
	}
	t.AddSection(skillsIntroduction + "\n\n<available_skills>\n" + list.String() + "</available_skills>")
	return nil
}

func (t *Turn) promptEvent() promptEvent {
	return promptEvent{t.Message, t.history, t.injections, t.Message, t.RunID}
}

// compose runs the extensions and the prompt hooks, in OpenClaw's order, and returns what the model is asked.
func (t *Turn) compose(ctx context.Context) (_ *question, err error) {
	for _, prepare := range t.runner.Prepare {
		if err := prepare(ctx, t); err != nil {
			return nil, err
		}
	}
	t.notices = t.takeNotices()
	event, scope := t.promptEvent(), t.scope()
	var prepared, heartbeat, enriched hooks.Around
	var built hooks.Prompt
	if _, err := t.hooks.Run(ctx, hooks.AgentTurnPrepare, event, scope, &prepared); err != nil {
		return nil, err
	}
	if t.Trigger == ByHeartbeat {
		if _, err := t.hooks.Run(ctx, hooks.HeartbeatPromptContribution, scope, scope, &heartbeat); err != nil {
			return nil, err
		}
	}
	if _, err := t.hooks.Run(ctx, hooks.BeforePromptBuild, event, scope, &built); err != nil {
		return nil, err
	}
	q := &question{only: slices.Concat(t.only, built.ToolsAllow), tools: t.Tools}
	if built.ToolsAllow != nil {
		if q.tools, err = t.list(ctx, q.only); err != nil {
			return nil, err
		}
	}
	names := t.callable(q.tools)
	scope.ToolAuthority = &authority{names, jscompat.Hash(jsonrpc.Encode(names))}
	if _, err := t.hooks.Run(ctx, hooks.BeforePromptBuild, event, scope, &enriched); err != nil {
		return nil, err
	}
	q.system = paragraphs(built.PrependSystem, *cmp.Or(built.System, new(paragraphs(t.sections...))), built.AppendSystem)
	before, after := t.injected()
	q.prompt = paragraphs(before, prepared.Prepend, heartbeat.Prepend, built.Prepend, enriched.Prepend,
		t.Message, after, prepared.Append, heartbeat.Append, built.Append, enriched.Append)
	q.tools, err = t.offer(q.tools)
	return q, err
}

// offer applies tools.codeMode. Turned on, a model has only exec and wait, and calls the other tools from its code.
// Turned off, it has only the others. Unset, it has both.
func (t *Turn) offer(allowed []mcp.Tool) ([]mcp.Tool, error) {
	mode, err := siblings.CodeModeOf(t.Config, t.AgentID)
	isCell := func(tool mcp.Tool) bool { return tool.Name == "exec" || tool.Name == "wait" }
	if mode.Off != "" {
		return slices.DeleteFunc(slices.Clone(allowed), isCell), err
	} else if jsonrpc.Get(mode.Limits, "enabled").Kind() == 't' && slices.ContainsFunc(allowed, isCell) {
		return slices.DeleteFunc(slices.Clone(allowed), func(tool mcp.Tool) bool { return !isCell(tool) }), err
	}
	return allowed, err
}
