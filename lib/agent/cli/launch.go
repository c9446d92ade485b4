package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"ockit/lib/agent/backend"
	"ockit/lib/agent/program"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/proc"
	"ockit/lib/session"
)

const (
	// maxArg is the longest text that goes in one argument. Linux takes 128 KiB.
	maxArg = 100 << 10
	// cleanupLimit is how long a plugin may take to remove what it has staged.
	cleanupLimit = 10 * time.Second
)

// launch is one start of a backend's program. run works on a copy.
type launch struct {
	adapter
	backend   *Backend
	attempt   *backend.Attempt
	config    host.Value // the adapter, as the plugin wrote it
	execution execution
	system    string

	scratch string          // a private folder, for as long as the program runs
	bridge  *program.Bridge // nil without bundleMcp
	args    []string
	stdin   string
}

// run starts the program in the session binding, or in a fresh one, and reads its answer.
func (l launch) run(ctx context.Context, binding string) (_ session.Message, err error) {
	if l.scratch, err = os.MkdirTemp("", "ockit-cli-"); err != nil {
		return session.Message{}, err
	}
	defer os.RemoveAll(l.scratch)
	l.execution.Env, l.args = map[string]string{}, slices.Clone(l.Args)
	if l.execution.UseResume = binding != "" && len(l.ResumeArgs) > 0; l.execution.UseResume {
		l.args, l.Output = withSession(l.ResumeArgs, binding), cmp.Or(l.ResumeOutput, l.Output)
	}
	if l.backend.BundleMCP {
		if l.bridge, err = program.Listen(l.attempt.Tools); err != nil {
			return session.Message{}, err
		}
		defer l.bridge.Close()
		defer l.bridge.Grant(ctx, l.attempt.Host)()
		if err := l.bundle(l.bridge); err != nil {
			return session.Message{}, err
		}
	}
	var prepared preparation
	defer func() { prepared.cleanUp(ctx) }()
	if err := l.prepare(ctx, &prepared); err != nil {
		return session.Message{}, err
	}
	out := &output{launch: &l, sessionID: binding}
	if binding == "" && cmp.Or(l.SessionMode, "always") == "always" && len(l.SessionArgs) > 0 && !l.attempt.Aside {
		out.sessionID = uuid.NewString()
	}
	if err := l.completeArgs(out.sessionID, binding == ""); err != nil {
		return session.Message{}, err
	}
	if err := call(ctx, "beforeExecution", prepared.BeforeExecution, nil, nil); err != nil {
		return session.Message{}, err
	}
	env := program.Env(slices.Concat(l.ClearEnv, prepared.ClearEnv), l.Env, l.execution.Env, prepared.Env)
	return l.execute(ctx, proc.Command{Argv: append([]string{l.Command}, l.args...), Env: env, Dir: l.attempt.Workspace, Keeper: true}, out)
}

// prepare lets the plugin stage the run and rewrite its arguments, and checks that it has enforced a restriction.
func (l *launch) prepare(ctx context.Context, prepared *preparation) error {
	b, restricted := l.backend, l.execution.Availability != nil
	if err := call(ctx, "prepareExecution", b.PrepareExecution, l.execution, prepared); err != nil {
		return err
	} else if prepared.Execute.Defined() {
		return errors.New(`prepareExecution returned a transport of its own, "execute", which ockit cannot run`)
	}
	if restricted && b.Enforcement == "prepare-execution" && !prepared.Enforced {
		return errors.New("prepareExecution did not confirm that the program keeps to this turn's tools")
	}
	var rewritten []string
	l.execution.BaseArgs = l.args
	if err := call(ctx, "resolveExecutionArgs", b.ResolveExecutionArgs, l.execution, &rewritten); err != nil {
		return err
	} else if rewritten != nil {
		l.args = rewritten
	} else if restricted && b.Enforcement == "execution-args" {
		return errors.New("resolveExecutionArgs returned no arguments that keep the program to this turn's tools")
	}
	return nil
}

func (p *preparation) cleanUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	if err := call(ctx, "cleanup", p.Cleanup, nil, nil); err != nil {
		log.Printf("after a CLI backend: %.300q", err.Error())
	}
}

func withSession(args []string, id string) (filled []string) {
	for _, arg := range args {
		filled = append(filled, strings.ReplaceAll(arg, "{sessionId}", id))
	}
	return filled
}

// completeArgs adds the model, the system prompt, the session and the prompt, in OpenClaw's order.
func (l *launch) completeArgs(sessionID string, fresh bool) error {
	placeholder := slices.Index(l.args, "{prompt}")
	if l.ModelArg != "" {
		model := l.backend.model
		l.args = append(l.args, l.ModelArg, cmp.Or(l.ModelAliases[model], l.ModelAliases[strings.ToLower(model)], model))
	}
	system, err := l.passSystem(fresh)
	if sessionID != "" && !l.execution.UseResume {
		l.args = append(l.args, withSession(l.SessionArgs, sessionID)...)
	}
	prompt := program.Prompt(l.attempt, system, fresh)
	if l.Input == "stdin" || !fitsArg(prompt) || l.MaxPromptArgChars > 0 && jscompat.Len(prompt) > l.MaxPromptArgChars {
		l.stdin, prompt = prompt, ""
	}
	if placeholder >= 0 {
		l.args[placeholder] = prompt
	} else if prompt != "" {
		l.args = append(l.args, prompt)
	}
	return err
}

func fitsArg(text string) bool { return len(text) <= maxArg && !strings.Contains(text, "\x00") }

// passSystem hands over the system prompt, and returns it if the program has no other way to take it than the prompt.
func (l *launch) passSystem(fresh bool) (inline string, err error) {
	var path string
	switch {
	case l.system == "" || l.SystemPromptWhen == "never" || !fresh && l.SystemPromptWhen != "always":
	case l.SystemPromptFileArg != "":
		path, err = l.stage("system-prompt.md", []byte(l.system))
		l.args = append(l.args, l.SystemPromptFileArg, path)
	case l.SystemPromptFileConfigKey != "":
		path, err = l.stage("system-prompt.md", []byte(l.system))
		l.args = append(l.args, cmp.Or(l.SystemPromptFileConfigArg, "-c"), l.SystemPromptFileConfigKey+"="+string(jsonrpc.Quote(path)))
	case l.SystemPromptArg != "" && fitsArg(l.system):
		l.args = append(l.args, l.SystemPromptArg, l.system)
	default:
		inline = l.system
	}
	return inline, err
}

// stage writes a file for the program to read.
func (l *launch) stage(name string, content []byte) (path string, err error) {
	path = filepath.Join(l.scratch, name)
	return path, os.WriteFile(path, content, 0o600)
}

// execute runs the program to its end, or until it has been silent for too long.
func (l *launch) execute(ctx context.Context, command proc.Command, out *output) (session.Message, error) {
	limits, left := l.Reliability.Watchdog.Fresh, 24*time.Hour
	if l.execution.UseResume {
		limits = l.Reliability.Watchdog.Resume
	}
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	patience := limits.patience(left)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watchdog := time.AfterFunc(patience, func() { stop(fmt.Errorf("%s printed nothing for %v", l.Command, patience)) })
	defer watchdog.Stop()

	reader, writer := io.Pipe()
	read := make(chan error, 1)
	go func() {
		err := out.read(ctx, reader, func() { watchdog.Reset(patience) })
		reader.CloseWithError(err)
		read <- err
	}()
	result, err := proc.Feed(ctx, command, []byte(l.stdin), writer)
	writer.Close()
	if err := cmp.Or(<-read, err); err != nil {
		return session.Message{}, err
	}
	if out.failure != "" || !result.Exit.Success() {
		return session.Message{}, program.Ended(l.Command, result.Exit, cmp.Or(out.failure, result.StderrTail, out.text()))
	} else if !out.understood {
		return session.Message{}, fmt.Errorf("%s printed no answer in the form %q", l.Command, l.Output)
	}
	if l.bridge != nil && !l.bridge.Used() && len(l.attempt.Tools) > 0 {
		log.Printf("%s answered without having asked for our tools; its stderr: %.600q", l.Command, result.StderrTail)
	}
	answer := session.NewMessage(session.Assistant, out.text())
	answer.Usage = out.usage
	if strings.HasPrefix(out.sessionID, "-") { // it would be an option of the next run
		out.sessionID = ""
	}
	return answer, l.attempt.Bind(ctx, out.sessionID)
}
