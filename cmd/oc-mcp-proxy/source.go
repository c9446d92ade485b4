package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ockit/lib/cli"
	"ockit/lib/mcp"
	"ockit/lib/mcp/era"
	"ockit/lib/mcp/hub"
	"ockit/lib/mcp/remote"
	"ockit/lib/mcp/servers"
	"ockit/lib/safefs"
)

// source is the flags that name a server and say how to treat it.
type source struct {
	URL      string   `group:"Server:" placeholder:"URL" help:"A remote server, in place of -- COMMAND."`
	Config   string   `group:"Server:" placeholder:"FILE" help:"The servers of an mcp.json or openclaw.json, in place of -- COMMAND."`
	Server   []string `group:"Server:" placeholder:"NAME" sep:"none" help:"Only this server of the file. Repeatable."`
	Env      []string `group:"Server:" placeholder:"NAME[=VALUE]" sep:"none" help:"Give the command a variable; without a value, ours. Repeatable."`
	CleanEnv bool     `group:"Server:" help:"Give the command no variable but those."`
	Cwd      string   `group:"Server:" placeholder:"DIR" help:"Run the command in this folder."`
	policyFlags
	remoteFlags
	argv []string
}

type policyFlags struct {
	AllowTool      []string      `group:"Policy:" placeholder:"PATTERN" help:"Offer only these tools; * is any text. Repeatable."`
	DenyTool       []string      `group:"Policy:" placeholder:"PATTERN" help:"Hide and refuse these tools. Repeatable."`
	MaxFrame       size          `group:"Policy:" placeholder:"SIZE" help:"The largest message (64MiB)."`
	MaxPending     uint16        `group:"Policy:" placeholder:"N" help:"The most requests at once (1024)."`
	StartupTimeout time.Duration `group:"Policy:" placeholder:"TIME" help:"The time to answer initialize (1m)."`
	Timeout        time.Duration `group:"Policy:" placeholder:"TIME" help:"The time to answer, or report progress on, any other request (30m)."`
	Strict         bool          `group:"Policy:" help:"End the connection on stray output, a malformed message or a timeout."`
	Log            string        `group:"Policy:" placeholder:"FILE" help:"Add a JSON line for each message, with timings, to this file."`
	LogMessages    bool          `group:"Policy:" help:"Put the messages themselves in that file, secrets and all."`
}

// size is a number of bytes, such as 4096, 512KiB or 64MB.
type size int

func (s *size) UnmarshalText(text []byte) error {
	lower := strings.ToLower(string(text))
	digits := strings.TrimRight(lower, "kmgib ")
	units := map[string]int{"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "kb": 1e3, "mb": 1e6, "gb": 1e9}
	unit := units[strings.TrimSpace(lower[len(digits):])]
	n, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || n == 0 || unit == 0 {
		return fmt.Errorf("%q is not a size such as 4096, 512KiB or 64MiB", text)
	}
	*s = size(int(n) * unit)
	return nil
}

func (f policyFlags) policy() (mcp.Policy, error) {
	p := mcp.Policy{
		MaxFrame: int(f.MaxFrame), MaxPending: int(f.MaxPending), Startup: f.StartupTimeout, Timeout: f.Timeout,
		Strict: f.Strict, Tools: mcp.Filter{Allow: f.AllowTool, Deny: f.DenyTool},
	}
	if f.Timeout < 0 || f.StartupTimeout < 0 {
		return p, cli.Usagef("a timeout cannot be negative")
	}
	if f.AllowTool != nil && len(f.AllowTool) == 0 {
		return p, cli.Usagef("--allow-tool is empty") // as from an unset variable; it must not allow everything
	}
	if f.LogMessages && f.Log == "" {
		return p, cli.Usagef("--log-messages needs --log")
	}
	if f.Log != "" {
		file, err := os.OpenFile(f.Log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return p, fmt.Errorf("--log: %w", err)
		}
		p.Trace = mcp.NewTrace(file, f.LogMessages)
	}
	return p, nil
}

// target is what the flags name.
type target struct {
	hub.Hub
	several bool       // names have prefixes
	policy  mcp.Policy // for the client's side of dialer
}

// resolve reads the flags. attended says whether a log-in may open a browser unless they decide.
func (s source) resolve(attended bool) (t target, err error) {
	if t.Servers, err = s.servers(); err != nil {
		return t, err
	}
	t.Info, t.several = self(), len(t.Servers) != 1
	t.Options.Stderr = os.Stderr
	if t.Options.Env, err = s.environment(); err != nil {
		return t, err
	}
	if err := s.applyRemote(&t, attended); err != nil {
		return t, err
	}
	if t.policy, err = s.policy(); err != nil {
		return t, err
	}
	t.policy.Tools.Deny = t.Denials(t.policy.Tools.Deny)
	t.Options.Policy = t.policy
	t.Options.Policy.Trace = nil
	for _, server := range t.Servers { // our side must outwait each server's own limits
		own := server.Policy(t.Options)
		t.policy.Startup, t.policy.Timeout = max(t.policy.Startup, own.Startup), max(t.policy.Timeout, own.Timeout)
	}
	return t, nil
}

func (s source) servers() ([]servers.Server, error) {
	named := 0
	for _, given := range []bool{len(s.argv) > 0, s.URL != "", s.Config != ""} {
		if given {
			named++
		}
	}
	switch {
	case named != 1:
		return nil, cli.Usagef("name the server with one of -- COMMAND..., --url URL and --config FILE; see --help")
	case s.Config == "" && s.Server != nil:
		return nil, cli.Usagef("--server needs --config")
	case s.Cwd != "" && len(s.argv) == 0:
		return nil, cli.Usagef("--cwd needs -- COMMAND")
	case s.URL != "":
		if _, err := remote.ParseURL(s.URL); err != nil {
			return nil, cli.Usagef("%v", err)
		}
		return []servers.Server{{URL: s.URL}}, nil
	case s.Config == "":
		return []servers.Server{{Argv: s.argv, Dir: s.Cwd}}, nil
	}
	return s.configured()
}

// configured returns the chosen servers of --config.
func (s source) configured() ([]servers.Server, error) {
	list, err := servers.Load(s.Config)
	if err != nil {
		return nil, err
	}
	for _, name := range s.Server {
		if !slices.ContainsFunc(list, func(s servers.Server) bool { return s.Name == name }) {
			return nil, fmt.Errorf("%s has no enabled server named %q", s.Config, name)
		}
	}
	// An entry that serves this very file would start itself without end.
	list = slices.DeleteFunc(list, func(e servers.Server) bool {
		return s.Server != nil && !slices.Contains(s.Server, e.Name) || servesFile(e, s.Config)
	})
	if len(list) == 0 {
		return nil, fmt.Errorf("%s has no enabled server", s.Config)
	}
	return list, nil
}

// servesFile reports an entry that runs this program on a file.
func servesFile(entry servers.Server, file string) bool {
	if len(entry.Argv) == 0 || filepath.Base(entry.Argv[0]) != self().Name {
		return false
	}
	ours, _ := os.Stat(file)
	return slices.ContainsFunc(entry.Argv[1:], func(arg string) bool {
		theirs, err := os.Stat(safefs.Join(entry.Dir, strings.TrimPrefix(arg, "--config=")))
		return err == nil && os.SameFile(ours, theirs)
	})
}

func (s source) environment() ([]string, error) {
	env := []string{}
	if !s.CleanEnv {
		env = append(env, mcp.BaseEnv()...)
	}
	for _, entry := range s.Env {
		name, value, known := strings.Cut(entry, "=")
		if name == "" {
			return nil, cli.Usagef("--env needs a name")
		}
		if !known {
			value, known = os.LookupEnv(name)
		}
		if !known {
			return nil, cli.Usagef("--env %s: the variable is not set", name)
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

// dialer serves clients of any era. The caller adds t.policy.
func (t target) dialer() mcp.Dialer {
	switch server := t.Servers[0]; {
	case t.several:
		return era.Bridge(t.Dial)
	case server.Name == "":
		return server.Bridged(t.Options)
	default:
		return server.Dialer(t.Options)
	}
}
