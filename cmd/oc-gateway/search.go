package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/config"
	"ockit/lib/jsonl"
	"ockit/lib/memory/settings"
	"ockit/lib/recall"
	"ockit/lib/recall/embed"
	"ockit/lib/store"
	"ockit/lib/tools/kit"
	"ockit/lib/workspace"
	"ockit/lib/workspace/notes"
	"ockit/lib/workspace/remote"
)

type searchCmd struct {
	Query []string `arg:"" help:"Some words, or a question."`

	Workspace  string   `placeholder:"DIR" help:"The workspace. The default is the configured one, or else the current folder."`
	MaxResults int      `short:"n" placeholder:"N" help:"Print at most this many passages. The default is 6."`
	MinScore   *float64 `placeholder:"SCORE" help:"Leave out passages that score less, from 0 to 1. The default is 0.35."`
	JSON       bool     `help:"Print the result of the tool memory_search."`
	Rebuild    bool     `help:"First index every note again."`
	Config     string   `placeholder:"FILE" help:"The openclaw.json to read. By default, the one that OpenClaw would."`
	Agent      string   `placeholder:"ID" help:"The agent whose settings apply."`
	StateDir   string   `placeholder:"DIR" help:"Where the index is kept. The default is $$XDG_STATE_HOME/ockit."`

	mayUsePlugin bool
}

func (*searchCmd) Help() string {
	return `The first search builds an index, and later ones update it. Nothing is written in the workspace.

Examples:

    oc-gateway search "when does the backup run?" --workspace ~/notes
    oc-gateway search 备份 --json | jq -r '.results[].citation'`
}

func (c *searchCmd) Validate() error {
	if c.MaxResults < 0 || c.MaxResults > recall.MaxResults {
		return cli.Usagef("--max-results must be from 1 to %d", recall.MaxResults)
	}
	return nil
}

func (c *searchCmd) Run() error {
	opts, ws, err := c.open()
	if err != nil {
		return err
	}
	defer ws.Close()
	response, err := c.searchWithPlugins(opts)
	if errors.Is(err, store.ErrNewer) {
		return cli.Hint(err, "upgrade ockit, or pass another --state-dir")
	} else if err != nil {
		return err
	}
	if c.JSON {
		return jsonl.NewWriter(os.Stdout).Encode(response)
	}
	if response.Warning != "" {
		log.Print(cli.Printable(response.Warning))
	}
	if len(response.Results) == 0 {
		log.Printf("no note in %s matches", ws.Dir)
	}
	return printPassages(cli.Stdout(), response.Results)
}

func (c *searchCmd) open() (opts recall.Options, ws *workspace.Local, err error) {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return opts, nil, err
	}
	dir, err := c.folder(cfg)
	if err != nil {
		return opts, nil, err
	}
	own, err := settings.Of(cfg, c.Agent)
	if err != nil {
		return opts, nil, err
	}
	if opts.Settings, err = recall.SettingsOf(cfg, c.Agent); err != nil {
		return opts, nil, err
	}
	c.mayUsePlugin = opts.Settings.Choice.Provider != "" && hasPlugins(cfg)
	if opts.StateDir, err = cli.StateDir(c.StateDir); err != nil {
		return opts, nil, err
	}
	if ws, err = workspace.Open(dir, notes.Roots(dir, own.Sources.ExtraPaths)); err != nil {
		return opts, nil, err
	}
	opts.Notes, err = notes.Local(ws, own.Sources.ExtraPaths)
	return opts, ws, err
}

// folder does not let the current folder stand in for a workspace that is on a node.
func (c *searchCmd) folder(cfg *config.Config) (string, error) {
	if c.Workspace != "" {
		return workspace.Find(c.Workspace)
	}
	id := cfg.Agent(c.Agent).ID
	declared, err := remote.Configure(cfg, nil)
	if err != nil {
		return "", err
	} else if w := declared.Workspaces[id]; w != nil {
		return "", cli.Hint(w.Ready(), "call its tool memory_search, or pass a --workspace on this machine")
	}
	return kit.Options{}.Folder(cfg, id)
}

// searchWithPlugins loads plugins only if one of them may have the configured embedding provider.
func (c *searchCmd) searchWithPlugins(opts recall.Options) (response recall.Response, err error) {
	if !c.mayUsePlugin {
		return c.search(opts)
	}
	k, err := kitFlags{Workspace: opts.Notes.Dir, Config: c.Config, StateDir: c.StateDir}.open(c.Agent)
	if err != nil {
		return response, err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	if err := k.LoadPlugins(); err != nil {
		return response, err
	}
	opts.Provided = func(ctx context.Context) (embed.Source, error) { return k.EmbeddingSource(ctx, c.Agent) }
	return c.search(opts)
}

func (c *searchCmd) search(opts recall.Options) (recall.Response, error) {
	if cli.IsTerminal(os.Stderr) {
		const erase = "\r\x1b[K"
		opts.Progress = func(stage recall.Stage, done, total int) {
			fmt.Fprintf(os.Stderr, "%s%s: %d of %d", erase, stage, done, total)
		}
		defer fmt.Fprint(os.Stderr, erase)
	}
	index := recall.Open(opts)
	defer index.Close()
	ctx := context.Background()
	if c.Rebuild {
		if err := index.Rebuild(ctx); err != nil {
			return recall.Response{}, err
		}
	}
	return index.Search(ctx, recall.Query{Text: strings.Join(c.Query, " "), MaxResults: c.MaxResults, MinScore: c.MinScore})
}

// printPassages writes each under its place and score.
func printPassages(out *cli.Output, results []recall.Result) error {
	for i, r := range results {
		if i > 0 {
			fmt.Fprintln(out)
		}
		place := fmt.Sprintf("%s:%d-%d", cli.Printable(r.Path), r.StartLine, r.EndLine)
		fmt.Fprintf(out, "%s  %s\n", out.Paint(cli.Bold, place), out.Paint(cli.Dim, fmt.Sprintf("%.2f", r.Score)))
		for line := range strings.SplitSeq(strings.ReplaceAll(r.Text, "\t", "    "), "\n") {
			fmt.Fprintln(out, strings.TrimRight("  "+cli.Printable(line), " "))
		}
	}
	return out.Flush()
}
