package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/clawhub"
	"ockit/lib/clawhub/registry"
	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/worker"
)

type searchCmd struct {
	Workspace string   `arg:"" help:"The workspace folder, whose installed skills are marked."`
	Query     []string `arg:"" optional:"" help:"What to look for. Without it, popular skills are listed."`
	Limit     int      `default:"20" help:"List at most this many."`
	Registry  string   `placeholder:"URL" help:"Use this registry in place of OPENCLAW_CLAWHUB_URL or ClawHub."`
	JSON      bool     `help:"Print a JSON array."`
}

// hit is a skill of the registry, and the version of it that the workspace has.
type hit struct {
	registry.Listing
	Installed string `json:"installedVersion,omitzero"`
}

func (c *searchCmd) Run() error {
	if c.Limit < 1 {
		return cli.Usagef("--limit must be at least 1")
	}
	dir, err := worker.FindWorkspace(c.Workspace)
	if err != nil {
		return cli.Hint(err, "the workspace comes before the words: search . %s", c.Workspace)
	}
	client, err := registry.New(clawhub.BaseURL(c.Registry), registry.Token())
	if err != nil {
		return err
	}
	listings, err := client.Search(context.Background(), strings.TrimSpace(strings.Join(c.Query, " ")), c.Limit)
	if err != nil {
		return err
	}
	ws := clawhub.Workspace{Dir: dir}
	links, hits := ws.Linker(), make([]hit, len(listings))
	for i, listing := range listings {
		hits[i].Listing = listing
		link := links.Link(filepath.Join(ws.SkillsDir(), listing.Slug), listing.Slug)
		if link != nil && link.Valid && link.Registry == client.URL && link.Ref().String() == listing.Ref {
			hits[i].Installed = link.InstalledVersion
		}
	}
	if c.JSON {
		return jsonl.NewWriter(os.Stdout).Encode(hits)
	}
	return printHits(hits)
}

func printHits(hits []hit) error {
	if len(hits) == 0 {
		log.Print("no skill matches")
		return nil
	}
	out := cli.Stdout()
	var rows [][]cli.Cell
	for _, h := range hits {
		var note cli.Cell
		if h.Installed != "" {
			note = cli.Cell{Text: "installed " + h.Installed, Color: cli.Green}
		} else if h.TrustState == clawhub.NotScanned {
			note = cli.Cell{Text: "not scanned", Color: cli.Yellow}
		}
		rows = append(rows, []cli.Cell{{Text: h.Ref}, {Text: h.Version}, note, {Text: summary(cmp.Or(h.Summary, h.DisplayName), out.Terminal)}})
	}
	out.Table([]string{"REFERENCE", "VERSION", "NOTE", "SUMMARY"}, rows)
	return out.Flush()
}
