package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"ockit/lib/cli"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/mcp/oauth"
	"ockit/lib/mcp/remote"
	"ockit/lib/mcp/servers"
	"ockit/lib/proc"
)

const (
	secretVariable = "OCKIT_MCP_CLIENT_SECRET"
	// maxSecretBytes limits a file of headers or a token, and the output of --header-command.
	maxSecretBytes     = 1 << 20
	headerCommandLimit = time.Minute
)

type remoteFlags struct {
	Header            []string `group:"Remote server:" placeholder:"'NAME: VALUE'" sep:"none" help:"Send a header. Write a secret as $${VAR}, in single quotes. Repeatable."`
	HeaderFile        string   `group:"Remote server:" placeholder:"FILE" help:"Send the headers in this file, one a line. It is read again after a 401."`
	HeaderCommand     string   `group:"Remote server:" placeholder:"SHELL" help:"Send the headers that this command prints. It runs again after a 401."`
	Login             *bool    `group:"Remote server:" negatable:"" help:"Open a browser if the server wants an OAuth log-in. By default only on stdio, or at a terminal."`
	ClientID          string   `group:"Remote server:" placeholder:"ID" help:"A registered OAuth client. Its secret, if any, is in OCKIT_MCP_CLIENT_SECRET."`
	ClientCredentials bool     `group:"Remote server:" help:"Get tokens with that client's secret alone."`
	ClientMetadataURL string   `group:"Remote server:" placeholder:"URL" help:"An OAuth client ID metadata document."`
	RedirectURL       string   `group:"Remote server:" placeholder:"URL" help:"The loopback redirect URL that is registered for the client."`
	Scope             string   `group:"Remote server:" placeholder:"SCOPES" help:"The OAuth scopes to ask for, in place of those that the server suggests."`
	StateDir          string   `group:"Remote server:" placeholder:"DIR" help:"Where log-ins are kept. The default is $$XDG_STATE_HOME/ockit."`
}

func (f remoteFlags) applyRemote(t *target, attended bool) error {
	t.Options.StateDir = f.StateDir
	if f.Login == nil && attended || f.Login != nil && *f.Login {
		t.Options.Browse = browse
	}
	credentials := f.HeaderFile + f.HeaderCommand + f.ClientID + f.ClientMetadataURL + f.RedirectURL + f.Scope
	if credentials == "" && f.Header == nil && !f.ClientCredentials {
		return nil
	}
	if t.several || t.Servers[0].URL == "" { // one server's secrets must not go to the others
		return cli.Usagef("headers and OAuth settings need exactly one server, and a remote one")
	}
	o := &t.Servers[0].OAuth
	if f.ClientID != "" {
		o.ClientID, o.ClientSecret = f.ClientID, os.Getenv(secretVariable)
	}
	o.MetadataURL = cmp.Or(f.ClientMetadataURL, o.MetadataURL)
	o.RedirectURL = cmp.Or(f.RedirectURL, o.RedirectURL)
	o.Scope = cmp.Or(f.Scope, o.Scope)
	o.ClientCredentials = f.ClientCredentials
	if o.ClientCredentials && (o.ClientID == "" || o.ClientSecret == "") {
		return cli.Usagef("--client-credentials needs --client-id, and a secret in %s", secretVariable)
	}
	fixed := http.Header{}
	for _, line := range f.Header {
		line, err := servers.Expand(line)
		if err != nil {
			return cli.Usagef("--header: %v", err)
		}
		header, err := remote.ParseHeaders(line)
		if err != nil || strings.ContainsAny(strings.TrimSpace(line), "\r\n") {
			return cli.Usagef(`--header must be one line of the form "Name: value"`)
		}
		maps.Copy(fixed, header)
	}
	t.Options.Header = func(ctx context.Context) (http.Header, error) { return f.loadHeaders(ctx, fixed.Clone()) }
	return nil
}

func (f remoteFlags) loadHeaders(ctx context.Context, all http.Header) (http.Header, error) {
	add := func(text string, err error) error {
		if err == nil {
			var header http.Header
			header, err = remote.ParseHeaders(text)
			maps.Copy(all, header)
		}
		return err
	}
	if f.HeaderFile != "" {
		if err := add(readSecret(f.HeaderFile)); err != nil {
			return nil, fmt.Errorf("--header-file: %w", err)
		}
	}
	if f.HeaderCommand != "" {
		if err := add(output(ctx, f.HeaderCommand)); err != nil {
			return nil, fmt.Errorf("--header-command: %w", err)
		}
	}
	return all, nil
}

// readSecret returns the text of a small file or a pipe.
func readSecret(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := jsonl.ReadAll(f, maxSecretBytes)
	return jscompat.Trim(string(data)), err
}

// output runs the user's own command, with all of our environment. It has no keeper, because such
// commands may start an agent that should outlive them.
func output(ctx context.Context, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, headerCommandLimit)
	defer cancel()
	var out capped
	result, err := proc.Run(ctx, proc.Command{Argv: []string{"sh", "-c", script}, Env: os.Environ(), Stderr: os.Stderr}, &out)
	if err == nil && !result.Exit.Success() {
		err = fmt.Errorf("it exited (%v)", result.Exit)
	}
	return out.text.String(), err
}

type capped struct{ text strings.Builder }

func (c *capped) Write(p []byte) (int, error) {
	if c.text.Len()+len(p) > maxSecretBytes {
		return 0, fmt.Errorf("it printed more than %d bytes", maxSecretBytes)
	}
	return c.text.Write(p)
}

// browse shows a page. The browser is the user's, not ours to end, and must stay off our streams.
func browse(url string) {
	log.Printf("log in at %s", url)
	argv := strings.Fields(os.Getenv("BROWSER"))
	if len(argv) == 0 && runtime.GOOS == "darwin" {
		argv = []string{"open"}
	} else if len(argv) == 0 {
		argv = []string{"xdg-open"}
	}
	cmd := exec.Command(argv[0], append(argv[1:], url)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	go cmd.Run() //nolint:errcheck // without a browser, the person has the address above
}

type logoutCmd struct {
	URL string `arg:"" help:"The server's URL, as it was given."`
}

func (c logoutCmd) Run(root *commands) error {
	t := oauth.Transport{URL: c.URL, Options: oauth.Options{ClientID: root.ClientID, StateDir: root.StateDir}}
	found, err := t.Logout()
	if err == nil && !found {
		log.Print("no log-in is stored for that URL")
	}
	return err
}
