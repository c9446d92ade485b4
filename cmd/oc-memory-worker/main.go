// Oc-memory-worker serves the notes of an OpenClaw workspace to a Gateway, to scripts and to people.
package main

import (
	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/memory"
	"ockit/lib/memory/api"
	"ockit/lib/memory/settings"
	"ockit/lib/worker"
)

const description = `Serves the notes of an OpenClaw workspace.

Examples:

  oc-memory-worker list ws
  oc-memory-worker read ws MEMORY.md --from 20 --lines 10
  echo "- Deployed 1.4" | oc-memory-worker append ws
  oc-memory-worker check ws
  oc-memory-worker --watch-files ws

For programs (see "oc-memory-worker serve --help"):

  echo '{"operation":"list"}' | oc-memory-worker --files ws
  oc-memory-worker --files ws --stream <requests.jsonl
  oc-memory-worker --files ws --watch-files | jq .`

type commands struct {
	List   listCmd   `cmd:"" help:"List the notes that an agent can recall."`
	Read   readCmd   `cmd:"" help:"Print a note, or some of its lines."`
	Hash   hashCmd   `cmd:"" help:"Print a file's hash, for write --expect-hash."`
	Write  writeCmd  `cmd:"" help:"Replace a file with stdin, atomically."`
	Append appendCmd `cmd:"" help:"Add stdin to a note, on a new line."`
	Check  checkCmd  `cmd:"" help:"Find files that an agent would never see, or see garbled or cut."`
	Serve  serveCmd  `cmd:"" default:"withargs" help:"Answer JSON requests, or report changes. The word \"serve\" may be left out."`
}

func main() {
	cli.Program{Name: "oc-memory-worker", Description: description, Commands: &commands{}, Wire: wire}.Main()
}

// open returns the workspace that a person named.
func open(path string) (*memory.Workspace, error) {
	dir, err := worker.FindWorkspace(path)
	if err != nil {
		return nil, err
	}
	return memory.New(dir, nil)
}

type configFlags struct {
	Config string `placeholder:"FILE" help:"The openclaw.json to read. By default, the one that OpenClaw would."`
	Agent  string `placeholder:"ID" help:"The agent whose settings apply."`
}

func (f configFlags) settings() (settings.Notes, error) {
	cfg, err := config.Load(f.Config)
	if err != nil {
		return settings.Notes{}, err
	}
	return settings.Of(cfg, f.Agent)
}

// sourceFlags adds to what the configuration says.
type sourceFlags struct {
	configFlags
	ExtraPath []string `sep:"none" placeholder:"PATH" help:"Another file or folder of notes, absolute or relative to the workspace. May repeat."`
}

func (f sourceFlags) load(dir string) (*memory.Workspace, settings.Notes, error) {
	ws, err := open(dir)
	if err != nil {
		return nil, settings.Notes{}, err
	}
	settings, err := f.settings()
	settings.Sources.ExtraPaths = append(settings.Sources.ExtraPaths, extraPaths(f.ExtraPath)...)
	return ws, settings, err
}

func extraPaths(paths []string) (extras []api.ExtraPath) {
	for _, path := range paths {
		extras = append(extras, api.ExtraPath{Path: path})
	}
	return extras
}
