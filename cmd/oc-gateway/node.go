package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/node"
)

const (
	// maxSecret is the size limit of a token file or a setup code, in bytes.
	maxSecret = 64 << 10
	// softMemory makes the collector keep up with a large inline transfer, each of whose layers of JSON
	// and base64 leaves a copy behind. Ordinary work stays far below it.
	softMemory = 48 << 20
)

type nodeCmd struct {
	Workspace []string `required:"" sep:"none" placeholder:"DIR" help:"A folder to serve. May repeat."`

	URL            string `group:"Gateway" placeholder:"URL" help:"The Gateway, as ws://HOST:PORT or wss://HOST. The default is that of --pair, or the one already paired."`
	Pair           string `group:"Gateway" placeholder:"CODE" help:"Pair through a setup code or join URL. \"-\" reads it from stdin."`
	TokenFile      string `group:"Gateway" placeholder:"FILE" help:"Read the Gateway's token from this file, not from OPENCLAW_GATEWAY_TOKEN."`
	TLSFingerprint string `group:"Gateway" placeholder:"SHA256" help:"Trust the certificate with this fingerprint, and no other."`

	ReadOnly     bool     `group:"Access" xor:"writing" help:"Refuse every write."`
	AllowRead    []string `group:"Access" sep:"none" placeholder:"DIR" help:"Let the Gateway read this folder too. May repeat."`
	AllowInstall bool     `group:"Access" xor:"writing" help:"Let the Gateway install skills and their dependencies, which runs package managers."`

	Plugin       []string `group:"Plugins" sep:"none" placeholder:"DIR" help:"Serve this plugin's node-host commands too. It runs with your rights. May repeat."`
	PluginConfig string   `group:"Plugins" placeholder:"FILE" help:"An openclaw.json whose plugins.entries configure them. None is read by default."`

	Name     string `placeholder:"NAME" help:"The name that the Gateway shows. The default is the host name."`
	StateDir string `placeholder:"DIR" help:"Where the device key and tokens are kept. The default is $$XDG_STATE_HOME/ockit."`
	Verbose  bool   `short:"v" help:"Log every invoke."`
}

func (*nodeCmd) Help() string {
	return `The first run prints what to approve and configure on the Gateway, and waits. Later runs need no token.

Examples:

    OPENCLAW_GATEWAY_TOKEN=... oc-gateway node --url ws://127.0.0.1:18789 --workspace ~/notes
    oc-gateway node --pair - --workspace ~/notes --allow-read ~/shared-skills < code.txt
    oc-gateway node --workspace ~/notes`
}

func (c *nodeCmd) Run() (err error) {
	host, _ := os.Hostname() // a node needs no name
	config := node.Config{
		URL: c.URL, Fingerprint: c.TLSFingerprint, SetupCode: c.Pair, Name: cmp.Or(jscompat.Trim(c.Name), host),
		Token:      jscompat.Trim(os.Getenv("OPENCLAW_GATEWAY_TOKEN")),
		Password:   jscompat.Trim(os.Getenv("OPENCLAW_GATEWAY_PASSWORD")),
		Workspaces: c.Workspace, AllowRead: c.AllowRead, ReadOnly: c.ReadOnly, AllowInstall: c.AllowInstall,
		Plugins: c.Plugin, PluginConfig: c.PluginConfig, Verbose: c.Verbose,
	}
	state, err := cli.StateDir(c.StateDir)
	if err != nil {
		return err
	}
	config.State = auth.State(state)
	if c.TokenFile != "" {
		if config.Token, err = readToken(c.TokenFile); err != nil {
			return fmt.Errorf("--token-file: %w", err)
		}
	}
	if c.Pair == "-" {
		if config.SetupCode, err = readSecret(os.Stdin); err != nil {
			return fmt.Errorf("--pair: %w", err)
		}
	}
	if err := meetOwnGateway(&config); err != nil {
		return err
	}
	surviveLogReader()
	debug.SetMemoryLimit(min(softMemory, debug.SetMemoryLimit(-1)))
	ctx, _ := interrupt.Hold()
	return node.Run(ctx, config)
}

// meetOwnGateway fills in what "oc-gateway serve" on this machine has announced, if the URL is its own.
func meetOwnGateway(config *node.Config) (err error) {
	own, _ := config.State.Address() // a node does without
	if !own.Is(config.URL) {
		return nil
	}
	if config.Fingerprint = cmp.Or(config.Fingerprint, own.Fingerprint); config.Token == "" && own.Generated {
		config.Token, err = config.State.Token()
	}
	return err
}

// readToken takes a pipe too, as in --token-file <(pass openclaw).
func readToken(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	token, err := readSecret(f)
	if err == nil && strings.ContainsAny(token, "\r\n") {
		return "", fmt.Errorf("%s has several lines, and must hold only the token", path)
	}
	return token, err
}

func readSecret(f *os.File) (string, error) {
	data, err := jsonl.ReadAll(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxSecret)
	secret := jscompat.Trim(string(data))
	if err == nil && secret == "" {
		return "", fmt.Errorf("%s is empty", f.Name())
	}
	return secret, err
}
