package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/memory"
	"ockit/lib/memory/api"
	"ockit/lib/safefs"
)

type listCmd struct {
	Workspace string `arg:"" optional:"" default:"." help:"The workspace folder."`
	JSON      bool   `help:"Print a JSON line for each note, with its size, time and hash."`
	sourceFlags
}

func (c *listCmd) Run() error {
	ws, settings, err := c.load(c.Workspace)
	if err != nil {
		return err
	}
	listing, err := ws.List(settings.Sources)
	if err != nil {
		return cli.Hint(err, "oc-memory-worker check names every such folder")
	}
	for _, path := range listing.Skipped {
		log.Printf("skipping the extra path %s: it is a symbolic link", cli.Printable(path))
	}
	for _, path := range listing.Missing {
		log.Printf("skipping the extra path %s: it does not exist", cli.Printable(path))
	}
	out := cli.Stdout()
	switch {
	case c.JSON:
		err = printEntries(out, ws, listing.Files, settings.Sources.Multimodal)
	case out.Terminal:
		printTable(out, ws, listing.Files)
	default:
		for _, path := range listing.Files {
			fmt.Fprintln(out, cli.Printable(ws.Rel(path)))
		}
	}
	return errors.Join(err, out.Flush())
}

func printEntries(out io.Writer, ws *memory.Workspace, paths []string, media api.Multimodal) error {
	lines := jsonl.NewWriter(out)
	for _, path := range paths {
		entry, err := ws.Inspect(path, media)
		if err == nil && entry != nil {
			err = lines.Encode(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func printTable(out *cli.Output, ws *memory.Workspace, paths []string) {
	var rows [][]cli.Cell
	for _, path := range paths {
		if info, err := safefs.Lstat(path); err == nil {
			modified := time.Unix(0, info.Mtime).Format("2006-01-02 15:04")
			rows = append(rows, []cli.Cell{{Text: modified, Color: cli.Dim}, {Text: strconv.FormatInt(info.Size, 10)}, {Text: ws.Rel(path)}})
		}
	}
	if len(rows) == 0 {
		log.Printf("%s has no MEMORY.md, USER.md or notes under memory/", ws.Dir)
		return
	}
	out.Table([]string{"MODIFIED", "BYTES", "NOTE"}, rows)
}

type readCmd struct {
	Workspace string `arg:"" help:"The workspace folder."`
	Path      string `arg:"" help:"The note, relative to the workspace."`
	From      int    `default:"1" placeholder:"N" help:"The first line."`
	Lines     *int   `placeholder:"N" help:"How many lines. By default all; with --json, 120."`
	JSON      bool   `help:"Print the excerpt that an agent would get, as JSON."`
	MaxChars  int    `default:"12000" placeholder:"N" help:"With --json: the excerpt's budget."`
	sourceFlags
}

func (c *readCmd) Validate() error {
	if c.From < 1 || c.Lines != nil && *c.Lines < 1 || c.MaxChars < 1 {
		return errors.New("--from, --lines and --max-chars start at 1")
	}
	return nil
}

func (c *readCmd) Run() error {
	ws, settings, err := c.load(c.Workspace)
	if err != nil {
		return err
	}
	note, err := ws.OpenNote(c.Path, settings.Sources.ExtraPaths)
	if err != nil {
		return err
	}
	defer note.Close()
	if c.JSON {
		excerpt, err := note.Excerpt(c.From, c.lines(memory.DefaultLines), c.MaxChars)
		if err != nil {
			return err
		}
		return errors.Join(warnIfGarbled(note, c.From, excerpt.Lines), jsonl.NewWriter(os.Stdout).Encode(excerpt))
	}
	text, _, err := note.Lines(c.From, c.lines(memory.AllLines))
	if err == nil {
		_, err = io.Copy(os.Stdout, text)
	}
	return errors.Join(err, warnIfGarbled(note, c.From, c.lines(memory.AllLines)))
}

func (c *readCmd) lines(otherwise int) int {
	if c.Lines == nil {
		return otherwise
	}
	return *c.Lines
}

func warnIfGarbled(note *memory.Note, from, lines int) error {
	text, _, err := note.Lines(from, lines)
	if err == nil {
		err = cmp.Or(memory.CheckText(text, from), memory.CheckLineEnds(note))
	}
	if bad, ok := errors.AsType[*memory.EncodingError](err); ok {
		log.Printf("%s: %v; %s", cli.Printable(note.Path), bad, bad.Fix)
		return nil
	}
	return err
}
