// Package plugincli runs the commands that plugins add to the command line. Their names and descriptions come
// from the cached registrations, so only the plugin whose command runs is started.
package plugincli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

// Command is a command of a plugin.
type Command struct {
	// Path is its parentPath, and then its name.
	Path        []string `json:"path"`
	Description string   `json:"description"`
	Plugin      string   `json:"pluginId"`

	registrar host.Func
}

// List returns the commands, in order.
func List(h *host.Host) (commands []Command) {
	for _, r := range h.Registrations("registerCli") {
		c := Command{Path: strings.Fields(r.Name), Plugin: r.Plugin.ID, registrar: r.Args.At(0).Func()}
		for descriptor := range jsonrpc.Elements(r.Args.At(1).Get("descriptors").JSON) {
			if strings.TrimSpace(jsonrpc.Text(jsonrpc.Get(descriptor, "name"))) == c.Path[len(c.Path)-1] {
				c.Description = jsonrpc.Text(jsonrpc.Get(descriptor, "description"))
			}
		}
		commands = append(commands, c)
	}
	slices.SortFunc(commands, func(a, b Command) int { return slices.Compare(a.Path, b.Path) })
	return commands
}

func startsWith(words, start []string) bool {
	return len(words) >= len(start) && slices.Equal(words[:len(start)], start)
}

// Find returns the command that args select. One that is nested in another plugin's command has priority.
func Find(commands []Command, args []string) (Command, bool) {
	for _, c := range slices.Backward(commands) {
		if startsWith(args, c.Path) {
			return c, true
		}
	}
	return Command{}, false
}

// Below returns the commands whose path starts with parent.
func Below(commands []Command, parent []string) []Command {
	return slices.DeleteFunc(slices.Clone(commands), func(c Command) bool { return !startsWith(c.Path, parent) })
}

// Invocation is the argument of a registrar. JavaScript gets OpenClaw's context, with a Commander program.
type Invocation struct {
	Args         []string `json:"argv"` // from the first word of the command's path
	ParentPath   []string `json:"parentPath"`
	Dir          string   `json:"cwd"`
	WorkspaceDir string   `json:"workspaceDir"`
	Terminal     struct {
		Stdin  bool `json:"stdin"`
		Stdout bool `json:"stdout"`
	} `json:"isTTY"`

	// Stdout and Stderr take text or bytes. Stdin returns base64, which is empty at the end.
	Stdout host.Callback `json:"stdout"`
	Stderr host.Callback `json:"stderr"`
	Stdin  host.Callback `json:"stdin"`
	// Exit ends the command with a status, and does not return.
	Exit host.Callback `json:"exit"`
	// Afterwards takes a function to call once the registrar has returned, whose result is then the status.
	Afterwards host.Callback `json:"afterwards"`
}

// readSize is the most that one read of stdin gives.
const readSize = 256 << 10

// Run runs the command on this process's streams. A number that it returns or exits with comes back as a cli.Status.
func (c Command) Run(ctx context.Context, args []string, workspaceDir string) (err error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	in := Invocation{Args: args, ParentPath: c.Path[:len(c.Path)-1], WorkspaceDir: workspaceDir}
	if in.Dir, err = os.Getwd(); err != nil {
		return err
	}
	in.Terminal.Stdin, in.Terminal.Stdout = cli.IsTerminal(os.Stdin), cli.IsTerminal(os.Stdout)
	in.Stdout, in.Stderr = writer(ctx, os.Stdout), writer(ctx, os.Stderr)
	in.Stdin = host.Callback{Until: ctx, Run: readStdin}
	in.Exit = host.Callback{Until: ctx, Style: host.Blocking, Run: func(process context.Context, args host.Args) (any, error) {
		end(statusOf(args.At(0)))
		<-process.Done()
		return nil, context.Cause(process)
	}}
	var next host.Func // a Notice runs before the result that follows it is delivered
	in.Afterwards = host.Callback{Style: host.Notice, Run: host.Void(func(args host.Args) error {
		next = args.At(0).Func()
		return nil
	})}
	result, err := c.registrar.Call(ctx, host.Adapted{Name: "cli", Value: in})
	if err == nil && next.Defined() {
		result, err = next.Call(ctx)
	}
	if err == nil {
		err = statusOf(result)
	}
	if errors.Is(err, cli.Status(cli.ExitOK)) {
		return nil
	}
	return err
}

func statusOf(v host.Value) (status cli.Status) {
	_ = v.Decode(&status) // anything but a number is success
	return status
}

func writer(until context.Context, w io.Writer) host.Callback {
	return host.Callback{Until: until, Style: host.Notice, Run: host.Void(func(args host.Args) error {
		var output host.Bytes
		if given := args.At(0); given.JSON.Kind() == '"' {
			output.Data = []byte(jsonrpc.Text(given.JSON))
		} else if err := given.Decode(&output); err != nil {
			return err
		}
		_, err := w.Write(output.Data)
		return err
	})}
}

func readStdin(context.Context, host.Args) (any, error) {
	part := make([]byte, readSize)
	n, err := os.Stdin.Read(part)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return part[:n], err
}
