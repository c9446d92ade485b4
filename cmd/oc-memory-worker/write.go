package main

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/memory"
	"ockit/lib/safefs"
	"ockit/lib/worker"
)

// locate returns the files of the workspace dir, and the absolute form of a path in it.
func locate(dir, path string) (memory.Files, string, error) {
	ws, err := open(dir)
	if err != nil {
		return memory.Files{}, "", err
	}
	files, err := ws.Files()
	if path = safefs.Join(ws.Dir, path); path == ws.Dir {
		err = cli.Usagef("the path must name a file in the workspace")
	}
	return files, path, err
}

// readInput returns all of stdin, which must be text that an agent can read.
func readInput() ([]byte, error) {
	if cli.IsTerminal(os.Stdin) {
		log.Print("type the text, then Ctrl-D")
	}
	text, err := jsonl.ReadAll(os.Stdin, worker.MaxRequest)
	if err == nil {
		err = memory.CheckText(bytes.NewReader(text), 1)
	}
	if err != nil {
		return nil, fmt.Errorf("stdin: %w", err)
	}
	return text, nil
}

// explain adds the next step to the errors that have one.
func explain(err error) error {
	if bad, ok := errors.AsType[*memory.EncodingError](err); ok {
		return cli.Hint(err, "nothing was written; %s", bad.Fix)
	}
	if _, ok := errors.AsType[*memory.ConflictError](err); ok {
		return cli.Hint(err, "nothing was written; read the file again, and repeat the edit")
	}
	if errors.Is(err, safefs.ErrOutside) {
		return cli.Hint(err, "the file must lie in the workspace, and no link may lead out of it")
	}
	return err
}

type hashCmd struct {
	Workspace string `arg:"" help:"The workspace folder."`
	Path      string `arg:"" help:"The file, relative to the workspace. A missing one counts as empty."`
}

func (c *hashCmd) Run() error {
	files, path, err := locate(c.Workspace, c.Path)
	if err != nil {
		return err
	}
	hash, err := files.Hash(path)
	if err == nil {
		_, err = fmt.Println(hash)
	}
	return explain(err)
}

type writeCmd struct {
	Workspace  string  `arg:"" help:"The workspace folder."`
	Path       string  `arg:"" help:"The file, relative to the workspace."`
	ExpectHash *string `placeholder:"SHA256" help:"Write only if the file still has this hash."`
	AllowEmpty bool    `help:"Let empty input erase the file's text."`
}

func (*writeCmd) Help() string {
	return `To edit a note that others may be writing, take its hash first:

  hash=$(oc-memory-worker hash ws MEMORY.md)
  oc-memory-worker read ws MEMORY.md | sed s/draft/final/ |
    oc-memory-worker write ws MEMORY.md --expect-hash "$hash"`
}

func (c *writeCmd) Validate() error {
	if c.ExpectHash == nil {
		return nil
	}
	// An unset shell variable must not turn the check off.
	if sum, err := hex.DecodeString(*c.ExpectHash); err != nil || len(sum) != 32 {
		return fmt.Errorf("--expect-hash %q is not 64 hex digits", *c.ExpectHash)
	}
	return nil
}

func (c *writeCmd) Run() error {
	files, path, err := locate(c.Workspace, c.Path)
	if err != nil {
		return err
	}
	text, err := readInput()
	if err != nil {
		return explain(err)
	}
	return explain(files.Replace(path, bytes.NewReader(text), func() error {
		// Empty input is what a failed command earlier in the pipeline leaves.
		if old, err := safefs.Stat(path); err == nil && old.Size > 0 && len(text) == 0 && !c.AllowEmpty {
			return cli.Hint(fmt.Errorf("stdin is empty, and %s is not", path), "to erase its text, add --allow-empty")
		}
		if c.ExpectHash == nil {
			return nil
		}
		return files.Unchanged(path, strings.ToLower(*c.ExpectHash))()
	}))
}

type appendCmd struct {
	Workspace string `arg:"" help:"The workspace folder."`
	Path      string `arg:"" optional:"" help:"The note, relative to the workspace. By default today's, memory/YYYY-MM-DD.md."`
	configFlags
}

func (c *appendCmd) Run() error {
	if c.Path == "" {
		settings, err := c.settings()
		if err != nil {
			return err
		}
		if c.Path, err = settings.DailyNote(time.Now()); err != nil {
			return err
		}
	}
	files, path, err := locate(c.Workspace, c.Path)
	if err != nil {
		return err
	}
	text, err := readInput()
	// A byte order mark belongs to the file that the text came from, not in the middle of this one.
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); len(text) == 0 {
		return explain(err)
	}
	if text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	return explain(files.Append(path, text))
}
