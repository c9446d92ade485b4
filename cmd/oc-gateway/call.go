package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/goccy/go-json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/gateway"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/wire"
)

// clientFlags say which gateway an operator's command is for.
type clientFlags struct {
	URL            string        `group:"Gateway" placeholder:"URL" help:"The gateway. The default is the one on this machine."`
	TokenFile      string        `group:"Gateway" placeholder:"FILE" help:"Read its token from this file, not from OPENCLAW_GATEWAY_TOKEN."`
	TLSFingerprint string        `group:"Gateway" placeholder:"SHA256" help:"Trust the certificate with this fingerprint, and no other."`
	Config         string        `group:"Gateway" placeholder:"FILE" help:"The openclaw.json that has its token and port."`
	StateDir       string        `group:"Gateway" placeholder:"DIR" help:"Its state folder. The default is $$XDG_STATE_HOME/ockit."`
	Timeout        time.Duration `group:"Gateway" default:"2m" help:"Give up on an answer after this long. 0 never does."`
}

// operator is an operator's connection.
type operator struct {
	*wire.Conn
	url     string
	timeout time.Duration
}

func (f *clientFlags) connect() (*operator, error) { return f.listen(nil, nil) }

// use runs work on a connection of its own.
func (f *clientFlags) use(work func(*operator) error) error {
	r, err := f.connect()
	if err != nil {
		return err
	}
	defer r.Close()
	return work(r)
}

// listen is connect for a command that wants events, as gateway.Target describes them.
func (f *clientFlags) listen(hear func(event string, payload []byte), ended func(error)) (*operator, error) {
	state, err := cli.StateDir(f.StateDir)
	if err != nil {
		return nil, err
	}
	target := gateway.Target{URL: f.URL, Fingerprint: f.TLSFingerprint, Config: f.Config, State: auth.State(state), Hear: hear, Ended: ended}
	if f.TokenFile == "" {
		target.Secret = cmp.Or(jscompat.Trim(os.Getenv("OPENCLAW_GATEWAY_TOKEN")), jscompat.Trim(os.Getenv("OPENCLAW_GATEWAY_PASSWORD")))
	} else if target.Secret, err = readToken(f.TokenFile); err != nil {
		return nil, fmt.Errorf("--token-file: %w", err)
	}
	if target, err = target.Resolve(); err != nil {
		return nil, err
	}
	conn, err := target.Dial(context.Background())
	if err != nil {
		return nil, explainRefusal(err)
	}
	return &operator{conn, target.URL, f.Timeout}, nil
}

// explainRefusal adds the next step to a failure to connect.
func explainRefusal(err error) error {
	switch refusal, refused := errors.AsType[*wire.Error](err); {
	case errors.Is(err, syscall.ECONNREFUSED):
		return cli.Hint(err, `start it with "oc-gateway serve", or pass its --url or --state-dir`)
	case refused && refusal.Details.Code == "PAIRING_REQUIRED":
		return cli.Hint(err, "on the gateway's machine, run: oc-gateway pair approve %s", cli.Printable(refusal.Details.RequestID))
	case refused && strings.HasPrefix(refusal.Details.Code, "AUTH_TOKEN"):
		return cli.Hint(err, "give the gateway's token in OPENCLAW_GATEWAY_TOKEN or --token-file")
	}
	return err
}

// ask calls a method, and decodes its payload into answer.
func (r *operator) ask(method string, params, answer any) error {
	ctx := context.Background()
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("no answer within %v", r.timeout))
		defer cancel()
	}
	payload, err := r.Ask(ctx, method, params)
	if err == nil && len(payload) > 0 {
		err = jscompat.Parse(payload, answer)
	}
	if err != nil {
		return fmt.Errorf("%s: %s", method, cli.Printable(err.Error()))
	}
	return nil
}

type callCmd struct {
	Method string `arg:"" help:"A method of the gateway protocol, such as health or node.list."`
	Params string `default:"{}" placeholder:"JSON" help:"Its params. \"-\" reads them from stdin."`
	JSON   bool   `help:"Print the payload on one line, as for a pipe."`

	Gateway clientFlags `embed:""`
}

func (*callCmd) Help() string {
	return `Prints the payload as JSON. It exits 1 if the call is refused, or if the tool of tools.invoke could not run.

Examples:

    oc-gateway call node.list
    oc-gateway call tools.invoke --params '{"name":"memory_search","args":{"query":"backup"}}'`
}

func (c *callCmd) Run() (err error) {
	text := []byte(c.Params)
	if c.Params == "-" {
		if text, err = jsonl.ReadAll(transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)), wire.MaxPayload); err != nil {
			return fmt.Errorf("--params: %w", err)
		}
	}
	params, payload := jsontext.Value{}, jsontext.Value("null")
	if err := jscompat.Parse(text, &params); err != nil {
		return cli.Usagef("--params is not JSON: %v", err)
	}
	r, err := c.Gateway.connect()
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.ask(c.Method, params, &payload); err != nil {
		return err
	}
	if err := printJSON(payload, c.JSON); err != nil {
		return err
	}
	var outcome struct {
		Error *wire.Error `json:"error"`
	}
	if c.Method == "tools.invoke" && jscompat.Parse(payload, &outcome) == nil && outcome.Error != nil {
		return cli.Status(cli.ExitFailure)
	}
	return nil
}
