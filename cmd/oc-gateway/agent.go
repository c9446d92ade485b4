package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ockit/lib/agent"
	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/gateway"
	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
	"ockit/lib/tools/kit"
)

type agentCmd struct {
	Message  string        `arg:"" help:"The message, or a command such as /new. \"-\" reads it from stdin."`
	Agent    string        `placeholder:"ID" help:"The agent. The default is the configuration's."`
	Session  string        `placeholder:"KEY" help:"The conversation to go on with."`
	Model    string        `placeholder:"PROVIDER/MODEL" help:"Use this model, and no fallback."`
	Thinking string        `placeholder:"LEVEL" help:"How hard the model reasons: off, minimal, low, medium, high, xhigh, adaptive or max."`
	Timeout  time.Duration `placeholder:"DURATION" help:"Cancel the turn after this long."`
	JSON     bool          `help:"Print the turn's events as JSON lines, and then its outcome."`

	Local     bool   `group:"Gateway" xor:"local" help:"Run the turn in this process, even if a gateway is running."`
	Workspace string `group:"Gateway" xor:"workspace" placeholder:"DIR" help:"The workspace. It implies --local."`

	URL            string `group:"Gateway" xor:"local,workspace" placeholder:"URL" help:"The gateway. The default is the one on this machine, if there is one."`
	TokenFile      string `group:"Gateway" placeholder:"FILE" help:"Read its token from this file, not from OPENCLAW_GATEWAY_TOKEN."`
	TLSFingerprint string `group:"Gateway" placeholder:"SHA256" help:"Trust the certificate with this fingerprint, and no other."`
	Config         string `group:"Gateway" placeholder:"FILE" help:"The openclaw.json to read. By default, the one that OpenClaw would."`
	StateDir       string `group:"Gateway" placeholder:"DIR" help:"Where sessions are kept. The default is $$XDG_STATE_HOME/ockit."`
}

func (*agentCmd) Help() string {
	return `The turn runs in this machine's gateway. If there is none, it runs in this process, on the current folder.
A terminal sees the answer as it comes, and a pipe gets only the final reply. It exits 1 if the turn fails.

Examples:

    oc-gateway agent "What did we decide about backups?"
    oc-gateway agent --workspace ~/notes --model ollama/qwen3:8b "Remember that I like tea."
    git diff | oc-gateway agent --session review -`
}

func (c *agentCmd) Run() (err error) {
	if c.StateDir, err = cli.StateDir(c.StateDir); err != nil {
		return err
	}
	params, err := c.params()
	if err != nil {
		return err
	}
	op, err := c.findGateway()
	if err != nil {
		return err
	}
	surviveLogReader()
	ctx, release := interrupt.Hold()
	defer release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	view := &turnView{json: c.JSON, live: cli.IsTerminal(os.Stdout), readerLeft: cancel}
	var outcome agent.Outcome
	if op == nil {
		outcome, err = c.runHere(ctx, params, view)
	} else {
		defer op.Close()
		outcome, err = op.runTurn(ctx, params, view)
	}
	if err != nil {
		return err
	}
	return view.finish(outcome)
}

func (c *agentCmd) params() (gateway.TurnParams, error) {
	p := gateway.TurnParams{
		Message: c.Message, IdempotencyKey: uuid.NewString(), AgentID: c.Agent, SessionKey: c.Session,
		Model: c.Model, Thinking: c.Thinking, Timeout: int((c.Timeout + time.Second - 1) / time.Second),
	}
	if c.Message == "-" {
		text, err := jsonl.ReadAll(transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)), agent.MaxMessage)
		if err != nil {
			return p, fmt.Errorf("read the message: %w", err)
		}
		p.Message = jscompat.Decode(text)
	}
	if strings.TrimSpace(p.Message) == "" {
		return p, cli.Usagef("the message is empty")
	} else if c.Timeout < 0 {
		return p, cli.Usagef("--timeout is negative")
	}
	return p, nil
}

// findGateway connects to the gateway that the turn is for. It returns nil if the turn is for this process.
func (c *agentCmd) findGateway() (op *turnClient, err error) {
	announced, err := auth.State(c.StateDir).Address()
	if err != nil || c.Local || c.Workspace != "" || c.URL == "" && announced.URL == "" {
		return nil, err
	}
	if c.URL == "" && c.Config != "" && !sameFile(c.Config, announced.Config) {
		return nil, nil //nolint:nilnil // that gateway would answer by other rules than those asked for
	}
	op = &turnClient{}
	flags := clientFlags{URL: c.URL, TokenFile: c.TokenFile, TLSFingerprint: c.TLSFingerprint, Config: c.Config, StateDir: c.StateDir}
	flags.events = op.hear
	if op.operator, err = flags.connect(); c.URL == "" && errors.Is(err, syscall.ECONNREFUSED) {
		return nil, nil //nolint:nilnil // it was killed, and has left its address behind
	}
	return op, err
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a) // nil is the same as no file
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// runHere runs a turn without a daemon.
func (c *agentCmd) runHere(ctx context.Context, params gateway.TurnParams, view *turnView) (agent.Outcome, error) {
	request, err := params.Request(auth.Scopes{auth.ScopeAdmin})
	if err != nil {
		return agent.Outcome{}, err
	}
	cfg, err := config.Load(c.Config)
	if err != nil {
		return agent.Outcome{}, err
	}
	k, err := kit.New(cfg, kit.Options{Workspace: c.Workspace, StateDir: c.StateDir})
	if err != nil {
		return agent.Outcome{}, err
	}
	defer k.Close()
	// Each folder has its own conversation, so that one project's never reaches the prompt of another.
	root, _, err := k.Root(c.Agent)
	if err != nil {
		return agent.Outcome{}, err
	}
	request.SessionKey = cmp.Or(request.SessionKey, "folder:"+jscompat.Hash([]byte(root))[:16])
	sessions := session.NewStore(c.StateDir)
	defer sessions.Close()
	runner := agent.New(cfg, agent.Options{Kit: k, Sessions: sessions})
	defer runner.Close(0)
	run, err := runner.Start(request, view.show)
	if errors.Is(err, agent.ErrInvalid) {
		return agent.Outcome{}, cli.Usagef("%v", err)
	} else if err != nil {
		return agent.Outcome{}, err
	}
	defer context.AfterFunc(ctx, run.Cancel)()
	return run.Wait(), nil
}

// turnClient follows one turn in a gateway.
type turnClient struct {
	*operator
	following atomic.Pointer[func(agent.Event)]
}

func (c *turnClient) hear(name string, payload []byte) {
	var event agent.Event
	if show := c.following.Load(); show != nil && name == gateway.EventAgent && jscompat.Parse(payload, &event) == nil {
		(*show)(event)
	}
}

func (c *turnClient) runTurn(ctx context.Context, params gateway.TurnParams, view *turnView) (outcome agent.Outcome, err error) {
	run := gateway.RunParams{RunID: params.IdempotencyKey}
	c.following.Store(new(func(e agent.Event) {
		if e.RunID == run.RunID {
			view.show(e)
		}
	}))
	if err := c.ask("agent", params, &struct{}{}); err != nil {
		return outcome, err
	}
	defer context.AfterFunc(ctx, func() {
		if err := c.ask("chat.abort", run, &struct{}{}); err != nil {
			log.Print(err)
		}
	})()
	for err == nil && outcome.EndedAt == 0 {
		err = c.ask("agent.wait", run, &outcome)
	}
	return outcome, err
}

// turnView prints a turn.
type turnView struct {
	json, live bool
	readerLeft func()
	shown      strings.Builder // of the answer, since the last tool
	err        error
}

func (v *turnView) print(text string) {
	if _, err := io.WriteString(os.Stdout, text); err != nil && v.err == nil {
		v.err = err
		v.readerLeft()
	}
}

func (v *turnView) show(e agent.Event) {
	var p agent.Progress
	switch {
	case v.json:
		v.print(string(jsonrpc.Encode(e)) + "\n")
	case !v.live || jscompat.Parse(e.Data, &p) != nil:
	case e.Stream == agent.StreamAssistant:
		v.shown.WriteString(p.Delta)
		v.print(printableLines(p.Delta))
	case e.Stream == agent.StreamTool && p.Phase == "start":
		v.endLine()
		log.Printf("calling %s", cli.Printable(p.Name))
	case e.Stream == agent.StreamCompaction && p.Phase == "start":
		v.endLine()
		log.Print("compacting the conversation")
	}
}

func (v *turnView) endLine() {
	if v.shown.Len() > 0 && !strings.HasSuffix(v.shown.String(), "\n") {
		v.print("\n")
	}
	v.shown.Reset()
}

func (v *turnView) finish(o agent.Outcome) error {
	seen := strings.HasSuffix(strings.TrimSpace(v.shown.String()), strings.TrimSpace(o.Text))
	v.endLine()
	switch text := strings.TrimSuffix(o.Text, "\n") + "\n"; {
	case v.json:
		v.print(string(jsonrpc.Encode(o)) + "\n")
	case seen:
	case v.live:
		v.print(printableLines(text))
	default:
		v.print(text)
	}
	if v.err == nil && o.Status != agent.OK {
		return errors.New(printableLines(o.Error))
	}
	return v.err
}

// printableLines keeps a model's text from acting on the terminal.
func printableLines(text string) string {
	lines := strings.Split(strings.NewReplacer("\t", "    ", "\r", "").Replace(text), "\n")
	for i, line := range lines {
		lines[i] = cli.Printable(line)
	}
	return strings.Join(lines, "\n")
}
