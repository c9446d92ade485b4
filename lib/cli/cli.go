// Package cli gives every binary the same manners: argument parsing, help, version, completion,
// exit codes, and output that suits a terminal or a pipe.
package cli

import (
	"errors"
	"fmt"
	"log"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Version is the release. Builds from a git checkout replace it through the linker.
var Version = "0.1.0"

// Exit codes that scripts rely on.
const (
	ExitOK      = 0
	ExitFailure = 1 // a failure or a finding
	ExitUsage   = 2
)

// Status is an error that only sets the exit code: the command has already said why.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// annotated adds advice or an exit code to an error.
type annotated struct {
	error
	hint string
	code int
}

func (a annotated) Unwrap() error { return a.error }

// Hint attaches a next step to err. It is printed on a line of its own.
func Hint(err error, format string, args ...any) error {
	return annotated{err, fmt.Sprintf(format, args...), ExitFailure}
}

// Usagef reports wrong usage that the grammar cannot express.
func Usagef(format string, args ...any) error {
	return annotated{error: fmt.Errorf(format, args...), code: ExitUsage}
}

// Program describes one binary.
type Program struct {
	Name string
	// Description heads --help. Indented lines, such as examples, are printed as they are.
	Description string
	// Commands points to a kong grammar whose commands have a method Run() error.
	Commands any
	// Wire, if set, marks a worker. It sees the arguments before kong is built, to serve the forms that
	// OpenClaw sends without that cost. As in OpenClaw, bad arguments exit 1 unless they name a command.
	Wire func(args []string) (handled bool, err error)
	// Other, if set, is offered the arguments that name no command of ours.
	Other func(args []string) (handled bool, err error)
}

// Main runs the program and exits. Diagnostics go through package log, which it points at stderr
// with the program's name as prefix.
func (p Program) Main() {
	log.SetFlags(0)
	log.SetPrefix(p.Name + ": ")
	os.Exit(report(p.run(os.Args[1:])))
}

func (p Program) run(args []string) error {
	if p.Wire != nil {
		if handled, err := p.Wire(args); handled {
			return err
		}
	}
	var common struct {
		Version    kong.VersionFlag `help:"Print the version and exit."`
		Completion completionCmd    `cmd:"" help:"Print a shell completion script."`
	}
	parser, err := kong.New(p.Commands,
		kong.Name(p.Name),
		kong.Description(p.Description),
		kong.Embed(&common),
		kong.Vars{"version": p.Name + " " + Version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
		kong.KindMapper(reflect.String, kong.MapperFunc(decodeString)),
	)
	if err != nil {
		return err
	}
	if len(args) > 0 && args[0] == completeArg {
		return complete(os.Stdout, parser.Model.Node, args[1:])
	}
	yieldVersion(parser.Model.Node, args)
	ctx, err := parser.Parse(withDefault(parser.Model.Node, args))
	if err == nil {
		return ctx.Run()
	}
	if p.Other != nil && namesNoCommand(err) {
		if handled, err := p.Other(args); handled {
			return err
		}
	}
	usage := annotated{err, fmt.Sprintf("see %s --help", p.Name), ExitUsage}
	if len(args) > 0 && child(parser.Model.Node, args[0]) != nil {
		usage.hint = fmt.Sprintf("see %s %s --help", p.Name, args[0])
	} else if p.Wire != nil {
		usage.code = ExitFailure
		// The default command would take a mistyped one for its workspace, and complain of something else.
		if len(args) > 0 && !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
			usage.error = fmt.Errorf("unknown command %q", args[0])
		}
	}
	return usage
}

// namesNoCommand reports whether parsing stopped at a word that is in the place of a command.
func namesNoCommand(err error) bool {
	failure, ok := errors.AsType[*kong.ParseError](err)
	if !ok || !strings.HasPrefix(err.Error(), "unexpected argument") {
		return false
	}
	parent := failure.Context.Selected()
	return parent == nil || len(parent.Children) > 0
}

// yieldVersion lets a command have a --version of its own, which the program's would otherwise hide.
func yieldVersion(root *kong.Node, args []string) {
	isVersion := func(flag *kong.Flag) bool { return flag.Name == "version" }
	if len(args) > 0 {
		if command := child(root, args[0]); command != nil && slices.ContainsFunc(command.Flags, isVersion) {
			root.Flags = slices.DeleteFunc(root.Flags, isVersion)
		}
	}
}

// withDefault names the default command when args start with one of its flags,
// so that a later argument, such as a workspace named "list", is not taken for a command.
func withDefault(root *kong.Node, args []string) []string {
	if command := root.DefaultCmd; command != nil && len(args) > 0 {
		if slices.ContainsFunc(command.Flags, func(flag *kong.Flag) bool { return "--"+flag.Name == args[0] }) {
			return append([]string{command.Name}, args...)
		}
	}
	return args
}

// decodeString keeps an argument's bytes. kong's own mapper would spoil a file name that is not UTF-8.
func decodeString(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(token.String())
	}
	return err
}

// child returns the subcommand of node that name selects, or nil.
func child(node *kong.Node, name string) *kong.Node {
	for _, c := range node.Children {
		if c.Name == name || slices.Contains(c.Aliases, name) {
			return c
		}
	}
	return nil
}

// report prints err and returns the exit code for it.
func report(err error) int {
	if err == nil {
		return ExitOK
	}
	if status, ok := errors.AsType[Status](err); ok {
		return int(status)
	}
	log.Print(err)
	a, ok := errors.AsType[annotated](err)
	if !ok {
		return ExitFailure
	}
	if a.hint != "" {
		log.Print("hint: ", a.hint)
	}
	return a.code
}
