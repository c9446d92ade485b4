// Command oc-skills-worker finds, checks and installs the skills of an OpenClaw workspace, for a Gateway
// and for people.
package main

import (
	"reflect"
	"runtime/debug"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/worker"
)

const description = `Find, check and install the skills of an OpenClaw workspace.

Examples:
  oc-skills-worker list ~/agent
  oc-skills-worker show ~/agent weather
  oc-skills-worker check . --format sarif > skills.sarif
  oc-skills-worker --files ~/agent --watch-files | jq -r .skill
  echo '{"operation":"discovery"}' | oc-skills-worker --files ~/agent

OpenClaw runs it with a request on stdin, as:
  oc-skills-worker [--confine DIR]... WORKSPACE HOME OPERATION`

// commands is the grammar. A field's name is its command's.
type commands struct {
	List  listCmd  `cmd:"" help:"List the skills, and say why any cannot be used."`
	Show  showCmd  `cmd:"" help:"Show one skill in full."`
	Check checkCmd `cmd:"" help:"Check skills for faults. Exits 1 on an error."`

	Search  searchCmd  `cmd:"" help:"Search ClawHub."`
	Install installCmd `cmd:"" help:"Install a skill from a folder, an archive, git or ClawHub."`
	Update  updateCmd  `cmd:"" help:"Fetch installed skills again from where they came."`
	Remove  removeCmd  `cmd:"" help:"Remove installed skills."`
	Deps    depsCmd    `cmd:"" help:"Install the programs that a skill needs."`

	Files filesCmd `cmd:"" default:"withargs" help:"Serve --files or --watch-files. The word itself may be left out."`
}

// gcPercent spares a scan most collections. What it keeps is small beside the files that pass through it.
const gcPercent = 150

func main() {
	debug.SetGCPercent(gcPercent)
	cli.Program{Name: "oc-skills-worker", Description: description, Commands: new(commands), Wire: wire}.Main()
}

// wire serves the form that OpenClaw runs, if args has it.
func wire(args []string) (handled bool, err error) {
	confine, args := worker.CutConfine(args)
	if len(args) != 3 || isCommand(args[0]) {
		return false, nil
	}
	for _, arg := range args {
		if arg == "" || arg[0] == '-' {
			return false, nil
		}
	}
	h, err := newHost(args[0], args[1], confine)
	if err != nil {
		return true, err
	}
	return true, h.serve(args[2])
}

func isCommand(word string) bool {
	_, found := reflect.TypeFor[commands]().FieldByNameFunc(func(name string) bool { return strings.ToLower(name) == word })
	return found || word == "completion" || word == "__complete"
}
