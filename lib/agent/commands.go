package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"ockit/lib/cli"
	"ockit/lib/hooks"
)

const asideSystem = "The user asks a side question, which is no part of the conversation. Answer it briefly, and do not go on with any task."

// command is a message of the form "/name arguments". Any other message is the zero command.
type command struct {
	name, args string
	permitted  bool
}

func (r *Request) command() command {
	text, slashed := strings.CutPrefix(strings.TrimSpace(r.Message), "/")
	if !slashed || r.Trigger != ByUser {
		return command{}
	}
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	return command{strings.ToLower(text[:end]), strings.TrimSpace(text[end:]), r.Authorized}
}

// jumpsQueue reports a command that is about the turn at work, and so cannot wait for it.
func (c command) jumpsQueue() bool { return c.permitted && (c.name == "stop" || c.name == "btw") }

// IsReset reports whether a user's message would end its session.
func IsReset(message string) bool {
	name := (&Request{Message: message, Trigger: ByUser}).command().name
	return name == "new" || name == "reset"
}

// obey runs a message that is a command. One with an unknown name, such as a path, is text for the model.
func (t *Turn) obey(ctx context.Context) (reply string, handled bool, err error) {
	var run func(context.Context, command) (string, bool, error)
	c := t.command()
	switch c.name {
	case "new", "reset":
		run = t.reset
	case "compact":
		run = t.compactNow
	case "stop":
		run = t.stop
	case "btw":
		run = t.askAside
	default:
		return "", false, nil
	}
	if !c.permitted {
		return "", true, fmt.Errorf("the sender may not use /%s", c.name)
	} else if err := t.commit(ctx); err != nil {
		return "", true, err
	}
	return run(ctx, c)
}

// reset begins a new session. Any text after the command is its first message.
func (t *Turn) reset(ctx context.Context, c command) (string, bool, error) {
	history, err := t.runner.opts.Sessions.History(ctx, t.Session)
	if err != nil {
		return "", true, err
	}
	event := sessionEvent{SessionID: t.Session.ID, SessionKey: t.SessionKey, Reason: c.name, MessageCount: len(history), Messages: history}
	t.hooks.Notify(ctx, hooks.BeforeReset, event, t.scope())
	event.Messages = nil
	t.hooks.Post(ctx, hooks.SessionEnd, event, t.scope())
	if err := t.replaceSession(ctx); err != nil {
		return "", true, err
	}
	for _, hear := range t.runner.Reset {
		hear(ctx, t)
	}
	if c.args == "" {
		return "A new session has begun.", true, nil
	}
	t.Message = c.args
	return "", false, nil
}

func (t *Turn) compactNow(ctx context.Context, c command) (string, bool, error) {
	if err := t.gather(ctx); err != nil {
		return "", true, err
	}
	count := len(t.history)
	if count == 0 {
		return "There is nothing to compact.", true, nil
	}
	return "A summary now stands for " + cli.Count(count, "message") + ".", true, t.shrink(ctx, 0, c.args)
}

func (t *Turn) stop(context.Context, command) (string, bool, error) {
	stopped := t.runner.Abort(func(run *Run) bool { return run.SessionKey == t.SessionKey && run != t.run })
	return "Stopped " + cli.Count(len(stopped), "turn") + ".", true, nil
}

// askAside answers a question about the conversation, without tools, and leaves no trace of it.
func (t *Turn) askAside(ctx context.Context, c command) (string, bool, error) {
	if c.args == "" {
		return "", true, errors.New("write the question after /btw")
	}
	t.Message, t.only = c.args, [][]string{{}}
	if err := t.gather(ctx); err != nil {
		return "", true, err
	}
	q := &question{system: paragraphs(append(t.sections, asideSystem)...), prompt: c.args, only: t.only, aside: true}
	if refusal, blocked, err := t.gate(ctx, q); err != nil {
		return "", true, err
	} else if blocked {
		return "", true, errors.New(refusal)
	}
	answer, err := t.ask(ctx, q)
	return answer.Text(), true, err
}
