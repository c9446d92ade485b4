package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ockit/lib/agent"
	"ockit/lib/auth"
	"ockit/lib/channel"
	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/gateway"
	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
	"ockit/lib/tools"
	"ockit/lib/tools/approval"
	"ockit/lib/tools/kit"
	"ockit/lib/workflow"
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

	reviewer *approval.Terminal // nil without a person to ask
}

func (*agentCmd) Help() string {
	return `The turn runs in this machine's gateway. If there is none, it runs in this process, on the configured
workspace or else the current folder.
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
	surviveLogReader()
	ctx, release := interrupt.Hold()
	defer release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	view := &turnView{json: c.JSON, live: cli.IsTerminal(os.Stdout), readerLeft: cancel}
	if cli.IsTerminal(os.Stdin) && c.Message != "-" {
		c.reviewer = approval.NewTerminal(os.Stdin, os.Stderr)
	}
	outcome, err := c.runInGateway(ctx, params, view)
	if errors.Is(err, errNoGateway) {
		outcome, err = c.runHere(ctx, params, view)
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

var errNoGateway = errors.New("no gateway is meant")

// connect reaches the gateway that the turn is for, or else returns errNoGateway.
func (c *agentCmd) connect(hear func(event string, payload []byte)) (*operator, error) {
	if c.URL == "" {
		announced, err := auth.State(c.StateDir).Address()
		// A gateway with another configuration would answer by other rules than those asked for.
		if c.Local || c.Workspace != "" || announced.URL == "" || c.Config != "" && !sameFile(c.Config, announced.Config) {
			return nil, cmp.Or(err, errNoGateway)
		}
	}
	flags := clientFlags{URL: c.URL, TokenFile: c.TokenFile, TLSFingerprint: c.TLSFingerprint, Config: c.Config, StateDir: c.StateDir}
	op, err := flags.listen(hear, func(error) {}) // a call reports the end of the connection
	if c.URL == "" && errors.Is(err, syscall.ECONNREFUSED) {
		return nil, errNoGateway // it was killed, and has left its address behind
	}
	return op, err
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a) // nil is the same as no file
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func (c *agentCmd) runInGateway(ctx context.Context, params gateway.TurnParams, view *turnView) (outcome agent.Outcome, err error) {
	run := gateway.RunParams{RunID: params.IdempotencyKey, TimeoutMs: new(math.MaxInt32)} // a gateway that is stopping takes no second wait
	op, err := c.connect(func(name string, payload []byte) {
		var event agent.Event
		if name == gateway.EventAgent && jscompat.Parse(payload, &event) == nil && event.RunID == run.RunID {
			view.show(event)
		} else if c.reviewer != nil && jsonrpc.Text(jsonrpc.Get(payload, "request", "runId")) == run.RunID {
			c.reviewer.Hear(name, payload)
		}
	})
	if err != nil {
		return outcome, err
	}
	defer op.Close()
	if err := op.ask("agent", params, &struct{}{}); err != nil {
		return outcome, err
	}
	if c.reviewer != nil {
		go c.reviewer.Run(ctx, op.resolveApproval)
	}
	defer context.AfterFunc(ctx, func() {
		if err := op.ask("chat.abort", run, &struct{}{}); err != nil {
			log.Print(err)
		}
	})()
	for err == nil && outcome.EndedAt == 0 {
		err = op.ask("agent.wait", run, &outcome)
	}
	return outcome, err
}

// runHere runs a turn without a daemon.
func (c *agentCmd) runHere(ctx context.Context, params gateway.TurnParams, view *turnView) (agent.Outcome, error) {
	request, err := params.Request(tools.Requester{IsOwner: true}, auth.Scopes{auth.ScopeAdmin})
	if err != nil {
		return agent.Outcome{}, err
	}
	cfg, err := config.Load(c.Config)
	if err != nil {
		return agent.Outcome{}, err
	}
	agentID, _, err := session.Resolve(cfg, c.Agent, c.Session)
	if err != nil {
		return agent.Outcome{}, cli.Usagef("%v", err)
	}
	k, err := kit.New(cfg, kit.Options{Workspace: c.Workspace, WorkspaceOf: agentID, StateDir: c.StateDir})
	if err != nil {
		return agent.Outcome{}, err
	}
	defer k.Close()
	// Each folder has its own conversation, so that one project's never reaches the prompt of another.
	root, _, err := k.Root(agentID)
	if err != nil {
		return agent.Outcome{}, err
	}
	request.SessionKey = cmp.Or(request.SessionKey, "folder:"+jscompat.Hash([]byte(root))[:16])
	if desk := k.Approvals(); c.reviewer != nil {
		desk.Attend(c.reviewer.Hear)
		go c.reviewer.Run(ctx, func(id string, d approval.Decision) error { return desk.Resolve(id, d, "terminal") })
	}
	sessions := session.NewStore(c.StateDir)
	defer sessions.Close()
	runner := agent.New(cfg, agent.Options{Kit: k, Sessions: sessions})
	defer workflow.New(workflow.Options{Plugins: k.Plugins(), Hooks: k.Hooks(), Sessions: sessions, Runner: runner}).Close()
	defer runner.Close(0)
	channel.OfferTakeover(k, runner)
	if err := k.LoadPlugins(); err != nil {
		return agent.Outcome{}, err
	}
	run, err := runner.Start(request, view.show)
	if errors.Is(err, agent.ErrInvalid) {
		return agent.Outcome{}, cli.Usagef("%v", err)
	} else if err != nil {
		return agent.Outcome{}, err
	}
	defer context.AfterFunc(ctx, run.Cancel)()
	return run.Wait(), nil
}
