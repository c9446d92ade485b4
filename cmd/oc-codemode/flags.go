package main

import (
	"cmp"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"ockit/lib/cli"
	"ockit/lib/codemode"
	"ockit/lib/codemode/host"
	"ockit/lib/mcp"
	"ockit/lib/mcp/servers"
)

// size is a number of bytes, such as 65536 or 64MiB.
type size int

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n == 0 || n > 1<<40 {
		return errors.New("expected a size such as 65536 or 64MiB")
	}
	*s = size(n)
	return nil
}

// hostFlags say which tools and limits cells have. A limit that is not given comes from the configuration's
// tools.codeMode, if it has one.
type hostFlags struct {
	Config    string         `placeholder:"FILE" help:"MCP servers: an openclaw.json, or another client's file that oc-mcp-proxy reads."`
	Tool      []string       `sep:"none" placeholder:"NAME=COMMAND" help:"A shell command as a tool: JSON on stdin, JSON on stdout. May repeat."`
	Skills    []string       `sep:"none" placeholder:"DIR" help:"A folder of skills for skills.list and skills.read. May repeat."`
	Timeout   *time.Duration `placeholder:"10s" help:"How long a cell may compute before it ends or waits."`
	Memory    size           `placeholder:"64MiB" help:"A cell's memory."`
	MaxOutput size           `placeholder:"64KiB" help:"The size of a result's output and value together."`
	MaxData   size           `placeholder:"10MiB" help:"The size of a tool's reply, of all saved results, and of a waiting cell."`
	sandboxFlag
}

// limits returns those of the flags, and for the rest those of base.
func (f *hostFlags) limits(base codemode.Limits) (codemode.Limits, error) {
	if f.Timeout != nil {
		if *f.Timeout <= 0 || *f.Timeout > codemode.MaxTimeout {
			return base, cli.Usagef("--timeout must be above 0 and at most 24h")
		}
		base.TimeoutMs = f.Timeout.Seconds() * 1000
	}
	for _, l := range []struct {
		flag      string
		value     size
		low, high uint64
		limit     *int
	}{
		{"--memory", f.Memory, codemode.MinMemory, codemode.MaxMemory, &base.MemoryLimitBytes},
		{"--max-output", f.MaxOutput, codemode.MinBytes, codemode.MaxMemory, &base.MaxOutputBytes},
		{"--max-data", f.MaxData, codemode.MinBytes, codemode.MaxSnapshot, &base.MaxSnapshotBytes},
	} {
		if n := uint64(l.value); n != 0 && (n < l.low || n > l.high) {
			return base, cli.Usagef("%s must be between %s and %s", l.flag, humanize.IBytes(l.low), humanize.IBytes(l.high))
		}
		*l.limit = cmp.Or(int(l.value), *l.limit)
	}
	return base, nil
}

func (f *hostFlags) commands() (commands []host.Command, err error) {
	for _, flag := range f.Tool {
		name, line, _ := strings.Cut(flag, "=")
		if name = strings.TrimSpace(name); name == "" || strings.TrimSpace(line) == "" {
			return nil, cli.Usagef("--tool %q: expected NAME=COMMAND", flag)
		}
		if slices.ContainsFunc(commands, func(c host.Command) bool { return c.Name == name }) {
			return nil, cli.Usagef("--tool: %q is given twice", name)
		}
		commands = append(commands, host.Command{Name: name, Line: line})
	}
	return commands, nil
}

// isSelf reports whether a server is "oc-codemode serve", as it is when a client's own file is our configuration.
func isSelf(s servers.Server) bool {
	words := strings.Fields(strings.Join(s.Argv, " ")) // it may be in a line for a shell
	for i, word := range words[:max(len(words)-1, 0)] {
		if program := filepath.Base(word); words[i+1] == "serve" && (program == name || program == filepath.Base(os.Args[0])) {
			return true
		}
	}
	return false
}

// options reads all that the flags name. It starts nothing.
func (f *hostFlags) options() (opts host.Options, err error) {
	opts.Self = mcp.Implementation{Name: name, Version: cli.Version}
	if opts.Commands, err = f.commands(); err != nil {
		return opts, err
	}
	if f.Config != "" {
		if opts.Servers, err = servers.Load(f.Config); err != nil {
			return opts, err
		}
		if opts.Limits, err = host.LoadLimits(f.Config); err != nil {
			return opts, err
		}
		opts.Servers = slices.DeleteFunc(opts.Servers, isSelf)
	}
	if opts.Limits, err = f.limits(opts.Limits.Configured()); err != nil || f.Skills == nil {
		return opts, err
	}
	var skipped []error
	opts.Skills, skipped, err = host.FindSkills(f.Skills)
	for _, why := range skipped {
		log.Print("skipped a skill: ", why)
	}
	return opts, err
}
