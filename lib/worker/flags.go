package worker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/watch"
)

// Flags selects among the shared forms. Embed it in a worker's default command.
type Flags struct {
	Workspace  string        `arg:"" help:"The workspace folder."`
	Files      bool          `help:"Answer the JSON request on stdin. With --watch-files, print events as JSON lines instead."`
	Stream     bool          `help:"With --files: answer a request a line until stdin ends, and echo each \"id\"."`
	WatchFiles bool          `help:"Report changed files until interrupted."`
	Initial    bool          `help:"First report every existing file as created."`
	Once       bool          `help:"Exit after the first change."`
	Debounce   time.Duration `default:"100ms" help:"How long files must be quiet before a change is reported."`
	Poll       bool          `help:"Check for changes every second, for a network file system."`
	JSON       bool          `help:"Print events as JSON lines."`
	ExtraPath  []string      `sep:"none" placeholder:"DIR" help:"Also watch this folder. May repeat."`
	Confine    []string      `sep:"none" placeholder:"DIR" help:"Open no file whose real path is outside these folders. May repeat."`
}

// Validate is kong's hook.
func (f *Flags) Validate() error {
	switch {
	case !f.Files && !f.WatchFiles:
		return cli.Usagef("expected a command, --files or --watch-files")
	case f.Stream && !f.Files:
		return cli.Usagef("--stream needs --files")
	case !f.WatchFiles && (f.Initial || f.Once || f.Poll || len(f.ExtraPath) > 0):
		return cli.Usagef("--initial, --once, --poll and --extra-path need --watch-files")
	case f.Debounce < 0:
		return cli.Usagef("--debounce %v is negative", f.Debounce)
	}
	return nil
}

// Service is what one worker does behind the shared forms.
type Service struct {
	Root   string // the absolute workspace; events name files relative to it
	Handle Handler
	Scan   watch.Scan
	Skill  func(path string) string // if set, names the skill of a changed file, given as Scan spelled it
}

// Serve runs the form that f selects on the standard streams.
func (f *Flags) Serve(s Service) error {
	switch {
	case f.WatchFiles:
		return f.watch(s)
	case f.Stream:
		return s.Handle.serveStream(os.Stdin, jsonl.NewWriter(os.Stdout))
	}
	return s.Handle.ServeOne(os.Stdin, os.Stdout)
}

// FindWorkspace returns the absolute path of a workspace that a person named. A mistyped one must not pass
// for an empty one.
func FindWorkspace(path string) (string, error) {
	if path == "" {
		return "", errors.New("the workspace path is empty")
	}
	if _, err := os.Stat(path + "/."); err != nil {
		return "", fmt.Errorf("workspace %s: %w", path, errors.Unwrap(err))
	}
	return filepath.Abs(path)
}

// CutConfine takes the "--confine DIR" pairs off the front of a wire form's arguments.
func CutConfine(args []string) (dirs, rest []string) {
	for len(args) > 1 && args[0] == "--confine" {
		dirs, args = append(dirs, args[1]), args[2:]
	}
	return dirs, args
}
