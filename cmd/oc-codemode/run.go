package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/cli"
	"ockit/lib/codemode"
	"ockit/lib/codemode/host"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
)

type runCmd struct {
	File       string        `arg:"" optional:"" help:"The cell: the body of an async function. By default, or with -, stdin."`
	Eval       *string       `short:"e" placeholder:"CODE" help:"The cell itself, in place of a file."`
	Input      string        `placeholder:"FILE" help:"JSON for the global \"input\"; - is stdin."`
	TypeScript bool          `name:"typescript" help:"Take the cell as TypeScript, as a .ts file is."`
	JSON       bool          `xor:"format" help:"Print the result object of exec, within a model's limits."`
	Raw        bool          `short:"r" xor:"format" help:"Print a value that is a string without quotes."`
	MaxTime    time.Duration `default:"15m" help:"How long the whole run may take, with its waits. 0 is no limit."`
	hostFlags
}

func (c *runCmd) Run() error {
	if c.MaxTime < 0 {
		return cli.Usagef("--max-time must not be negative")
	}
	opts, err := c.options()
	if err != nil {
		return err
	}
	program, err := c.program(opts.Limits.MemoryLimitBytes)
	if err != nil {
		return err
	}
	out := cli.Stdout()
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	if c.MaxTime > 0 {
		defer time.AfterFunc(c.MaxTime, func() { stop(host.ErrOutOfTime) }).Stop()
	}
	if !c.JSON {
		// No model reads this, and only one cell waits, so memory is the limit unless a flag sets another.
		opts.Limits.MaxOutputBytes = cmp.Or(int(c.MaxOutput), opts.Limits.MemoryLimitBytes)
		opts.Limits.MaxSnapshotBytes = cmp.Or(int(c.MaxData), opts.Limits.HeapBytes())
		opts.Emit = func(entries jsonrpc.Raw) {
			if err := printEntries(out, entries); err != nil {
				stop(err)
			}
		}
	}
	executor := codemode.NewExecutor(c.NoSandbox)
	h := host.New(executor, opts)
	err = c.report(out, h.Run(ctx, program))
	return errors.Join(err, h.Close(), executor.Close())
}

// program reads the cell and its input.
func (c *runCmd) program(maxInput int) (p codemode.Program, err error) {
	fromStdin := c.Eval == nil && (c.File == "" || c.File == "-")
	switch {
	case c.Eval != nil && c.File != "":
		return p, cli.Usagef("give a file or -e, not both")
	case fromStdin && c.Input == "-":
		return p, cli.Usagef("the cell and --input cannot both come from stdin")
	case c.Eval == nil && c.File == "" && cli.IsTerminal(os.Stdin):
		return p, cli.Usagef("give a file, -e CODE, or a cell on stdin")
	case c.Eval != nil:
		p.Source = *c.Eval
	default:
		if p.Source, err = readText(c.File, codemode.MaxSource); err != nil {
			return p, err
		}
	}
	if first, _, _ := strings.Cut(p.Source, "\n"); strings.HasPrefix(first, "#!") && strings.Contains(first, name) {
		p.Source = "//" + p.Source[2:]
	}
	p.TypeScript = c.TypeScript || slices.Contains([]string{".ts", ".mts", ".cts"}, strings.ToLower(filepath.Ext(c.File)))
	if c.Input == "" {
		return p, nil
	}
	text, err := readText(c.Input, maxInput)
	if err != nil {
		return p, err
	}
	p.Input = jsontext.Value(text)
	if err := p.Input.Compact(); err != nil {
		return p, fmt.Errorf("--input %s is not one JSON value: %w", c.Input, err)
	}
	return p, nil
}

// readText reads a file, or stdin for "" and "-".
func readText(path string, limit int) (string, error) {
	file := os.Stdin
	if path != "" && path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return "", err
		}
		defer file.Close()
	}
	data, err := jsonl.ReadAll(file, limit)
	if err == nil && !utf8.Valid(data) {
		err = errors.New("the text is not UTF-8; save it as that")
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", file.Name(), err)
	}
	return strings.TrimPrefix(string(data), "\ufeff"), nil
}

func printEntries(out *cli.Output, entries jsonrpc.Raw) error {
	for entry := range jsonrpc.Elements(entries) {
		if text := jsonrpc.Get(entry, "text"); text != nil {
			printValue(out, text, true)
		} else {
			printValue(out, jsonrpc.Get(entry, "value"), false)
		}
	}
	return out.Flush()
}

// printValue writes a line of JSON, or with raw set the text of a string.
func printValue(out *cli.Output, value jsonrpc.Raw, raw bool) {
	if out.Terminal {
		value = value.Clone()
		_ = value.Indent(jsontext.WithIndent("  ")) // it stays as it is after an error
	}
	text := string(value)
	if raw && value.Kind() == '"' {
		text = jsonrpc.Text(value)
	}
	if out.Terminal {
		text = cli.Harmless(text)
	}
	fmt.Fprintln(out, text)
}

// report prints the end of a run.
func (c *runCmd) report(out *cli.Output, result host.Result) error {
	for _, warning := range result.Warnings {
		log.Print(cli.Harmless(warning))
	}
	if c.JSON {
		line, err := jscompat.Stringify(result)
		if err != nil {
			return err
		}
		printValue(out, line, false)
	} else if result.Value != nil && result.Value.Kind() != 'n' {
		printValue(out, result.Value, c.Raw)
	}
	if err := out.Flush(); err != nil || result.Failure == nil {
		return err
	}
	if c.JSON {
		return cli.Status(cli.ExitFailure)
	}
	message := result.Failure.Message
	if c.File != "" && c.File != "-" {
		message = strings.ReplaceAll(message, codemode.UserFile, c.File)
	}
	err := fmt.Errorf("%s: %s", result.Failure.Code, cli.Harmless(strings.TrimSpace(message)))
	if flag := remedy(result.Failure); flag != "" {
		return cli.Hint(err, "see %s", flag)
	}
	return err
}

// remedy names the flag for the limit that a cell has met, if it has.
func remedy(f *codemode.Failure) string {
	switch {
	case f.Code == codemode.Timeout:
		return "--timeout and --max-time"
	case f.Code == codemode.OutputLimitExceeded:
		return "--max-output"
	case f.Code == codemode.SnapshotLimitExceeded, strings.Contains(f.Message, "program-data budget"):
		return "--max-data"
	case strings.HasPrefix(f.Message, "InternalError: out of memory"):
		return "--memory"
	}
	return ""
}
