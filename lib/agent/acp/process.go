package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"ockit/lib/agent/backend"
	"ockit/lib/agent/program"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/proc"
	"ockit/lib/session"
	"ockit/lib/tools"
	"ockit/lib/workspace"
)

const (
	// startLimit is how long a program may take to have a session. One may be fetched by npx first.
	startLimit = 2 * time.Minute
	// cancelGrace is how long it may take to obey session/cancel, before it is stopped.
	cancelGrace = 2 * time.Second
	// maxQueued is well below the number of waiting updates at which the SDK drops the connection.
	maxQueued = 256
)

// process is a running program with one session.
type process struct {
	agent  *Agent
	child  *proc.Process
	conn   *sdk.Connection
	bridge *program.Bridge
	queued chan struct{} // holds one for each update that is not handled yet

	sessionID string
	fresh     bool   // the session knows nothing of the conversation
	system    string // the instructions that it has had
	recipe    string
	expiry    *time.Timer
	stopped   sync.Once

	mu   sync.Mutex
	turn *exchange // nil between prompts
}

// start runs a program, and loads the attempt's session in it, or else makes one.
func start(ctx context.Context, agent *Agent, dir string, a *backend.Attempt) (p *process, err error) {
	p = &process{agent: agent, queued: make(chan struct{}, maxQueued)}
	if p.bridge, err = program.Listen(a.Tools); err != nil {
		return nil, err
	}
	if p.child, err = proc.Start(proc.Command{Argv: agent.Argv, Env: program.Env(nil), Dir: dir, Keeper: true}); err != nil {
		p.bridge.Close()
		return nil, err
	}
	paced, feed := io.Pipe()
	p.conn = sdk.NewConnection(p.handle, p.child.Stdin, paced)
	p.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would log the conversation
	go func() { feed.CloseWithError(p.pace(feed)) }()

	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("%s had no session after %v", agent.Argv[0], startLimit))
	defer cancel()
	if err := p.open(ctx, dir, a.Binding); err != nil {
		p.stop()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return p, nil
}

// pace passes the program's messages to the SDK no faster than they are handled, and leaves out its chatter.
func (p *process) pace(to io.Writer) error {
	in, out := jsonrpc.NewReader(p.child.Stdout, program.MaxLine), jsonrpc.NewWriter(to)
	for {
		m, err := in.Next()
		if _, chatter := errors.AsType[*jsonrpc.LineError](err); chatter {
			continue
		} else if err != nil {
			return err
		}
		if m.ID == nil && m.Method != sdk.ClientMethodSessionUpdate {
			continue
		} else if m.ID == nil {
			select {
			case p.queued <- struct{}{}:
			case <-p.conn.Done():
				return nil
			}
		}
		if err := out.Write(m); err != nil {
			return err
		}
	}
}

func (p *process) open(ctx context.Context, dir, binding string) error {
	hello, err := request[initializeResult](ctx, p, sdk.AgentMethodInitialize, initializeParams{Version: sdk.ProtocolVersionNumber, Info: tools.Self()})
	if err != nil {
		return err
	} else if hello.Version != sdk.ProtocolVersionNumber {
		return fmt.Errorf("the agent speaks version %d of ACP, and ockit version %d", hello.Version, sdk.ProtocolVersionNumber)
	}
	server, err := p.server(hello.Capabilities.MCP.HTTP)
	if err != nil {
		return err
	}
	if binding != "" && hello.Capabilities.LoadSession {
		if _, err = request[struct{}](ctx, p, sdk.AgentMethodSessionLoad, sessionParams{binding, dir, []any{server}}); err == nil {
			p.sessionID = binding
			return nil
		}
		log.Printf("%s could not load its session, and starts a fresh one: %.300q", p.agent.Argv[0], err.Error())
	}
	made, err := request[sessionRef](ctx, p, sdk.AgentMethodSessionNew, sessionParams{"", dir, []any{server}})
	p.sessionID, p.fresh = made.SessionID, true
	return err
}

// server describes the bridge. Every agent can start a server on stdio, so oc-mcp-proxy stands in for HTTP.
func (p *process) server(speaksHTTP bool) (any, error) {
	if speaksHTTP {
		return httpServer{"http", program.ServerName, p.bridge.URL, []pair{{"Authorization", "Bearer " + p.bridge.Token}}}, nil
	}
	proxy, err := workspace.Sibling("oc-mcp-proxy")
	args := []string{"connect", p.bridge.URL, "--header", "Authorization: Bearer ${" + program.TokenVariable + "}"}
	return stdioServer{program.ServerName, proxy, args, []pair{{program.TokenVariable, p.bridge.Token}}}, err
}

// request calls a method, and words its failure.
func request[T any](ctx context.Context, p *process, method string, params any) (T, error) {
	defer context.AfterFunc(ctx, p.stop)() // a program that does not read would block the write
	result, err := sdk.SendRequest[T](p.conn, ctx, method, params)
	if err != nil && !p.alive() {
		p.stop()
		exit, _ := p.child.Wait() // stop has logged any doubt
		return result, program.Ended(p.agent.Argv[0], exit, p.child.StderrTail())
	} else if refusal, ok := errors.AsType[*sdk.RequestError](err); ok {
		return result, fmt.Errorf("%s: %s", method, jscompat.Truncate(jscompat.Trim(refusal.Message+" "+string(refusal.Data)), 1000))
	}
	return result, err
}

// prompt runs one turn of the session.
func (p *process) prompt(ctx context.Context, a *backend.Attempt) (session.Message, error) {
	system := a.System
	if system == p.system {
		system = ""
	}
	params := promptParams{p.sessionID, mcp.TextResult(program.Prompt(a, system, p.fresh)).Content, promptMeta{a.ID}}
	life, end := context.WithCancel(ctx)
	turn := &exchange{host: a.Host, life: life, titles: map[string]string{}}
	p.setTurn(turn)
	defer p.setTurn(nil)
	defer end()
	defer p.bridge.Grant(ctx, a.Host)()

	// A cancelled prompt is still answered, and then the program can be kept.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(cancelGrace, giveUp)
		_ = p.conn.SendNotification(patient, sdk.AgentMethodSessionCancel, sessionRef{p.sessionID}) // or else it is stopped
	})()
	result, err := request[promptResult](patient, p, sdk.AgentMethodSessionPrompt, params)
	if err != nil {
		return session.Message{}, err
	}
	p.fresh, p.system = false, a.System
	if err := cmp.Or(a.Bind(ctx, p.sessionID), context.Cause(ctx)); err != nil {
		return session.Message{}, err
	}
	answer, err := turn.answer(result.StopReason)
	answer.Usage = session.Usage(result.Usage)
	return answer, err
}

func (p *process) setTurn(turn *exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turn = turn
}

func (p *process) alive() bool {
	select {
	case <-p.conn.Done():
	case <-p.child.Done():
	default:
		return true
	}
	return false
}

// stop ends the program and all that it has started.
func (p *process) stop() {
	p.stopped.Do(func() {
		if _, err := p.child.Terminate(); err != nil {
			log.Printf("stop %s: %v", p.agent.Argv[0], err)
		}
		p.child.Stdout.Close()
		p.bridge.Close()
	})
}
