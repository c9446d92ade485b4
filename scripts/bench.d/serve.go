package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"ockit/lib/jsonrpc"
)

const (
	// serveNotes is what a year or two of use leaves. The suite "search" has 10,000.
	serveNotes = 500
	// ourStarts is how many of our starts give the median. The real Gateway's take too long to repeat.
	ourStarts = 15
	// serveConfig keeps the real Gateway off the network. Both sides read it.
	serveConfig = `{gateway: {mode: "local", auth: {mode: "token", token: "bench"}}, update: {checkOnStart: false},
		models: {catalogRefresh: {enabled: false}}, discovery: {mdns: {mode: "off"}},
		agents: {defaults: {workspace: %q}}, memory: {search: {provider: "none"}}}`
)

// serveFigures is how one gateway did.
type serveFigures struct {
	times      []timing
	footprints []footprint
}

func serveSuite(dir string) error {
	home := searchHome(dir + "/doors")
	if err := home.cutNotes(os.DirFS(filepath.Join(os.Getenv("OPENCLAW_DIR"), "node_modules/openclaw/docs")), serveNotes); err != nil {
		return err
	}
	if err := writeFile(string(home)+"/.openclaw/openclaw.json", fmt.Sprintf(serveConfig, home.workspace())); err != nil {
		return err
	}
	ours, err := measureGateway(ourGateway(), home, ourStarts)
	if err != nil {
		return err
	}
	theirs, err := measureGateway(realGateway(), home, 1)
	if err != nil {
		return err
	}
	ours.printBeside(theirs, fmt.Sprintf("Work, on %d notes", serveNotes))
	return nil
}

// printBeside prints our figures and the real Gateway's.
func (f *serveFigures) printBeside(theirs serveFigures, title string) {
	header(title, "ockit", "OpenClaw", "Times faster or smaller")
	for i, t := range f.times {
		row(t.work, ms(t.wall), ms(theirs.times[i].wall), ratio(theirs.times[i].wall, t.wall))
	}
	for i, size := range f.footprints {
		row(size.state, size.String(), theirs.footprints[i].String(), ratio(theirs.footprints[i].rss, size.rss))
	}
}

// measureGateway leaves out the very first start, which makes the state and warms the caches.
func measureGateway(argv []string, home searchHome, starts int) (f serveFigures, err error) {
	var readies []time.Duration
	for n := range starts + 1 {
		err := withGateway(argv, string(home), func(g *gateway) error {
			if readies = append(readies, g.ready); n < starts {
				return nil
			}
			f.times = []timing{{"start to ready", median(readies[1:])}}
			return f.exercise(g)
		})
		if err != nil {
			return f, err
		}
	}
	return f, nil
}

func (f *serveFigures) exercise(g *gateway) error {
	f.weigh(g, "just ready", "idle")
	if err := g.awaitIndex(); err != nil {
		return err
	}
	time.Sleep(rest)
	conn, err := g.operator(nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	questions := readQuestions()
	for _, c := range []struct {
		work string
		call func(run int) error
	}{
		{"`memory_get` over HTTP", func(run int) error {
			_, err := g.tool("memory_get", noteArgs(run), noteRead)
			return err
		}},
		{"`memory_get` over WebSocket", func(run int) error {
			return ask(conn, "tools.invoke", jsonrpc.Raw(`{"name":"memory_get","args":`+noteArgs(run)+`}`), noteRead)
		}},
		{"warm `memory_search` over HTTP", func(run int) error {
			_, err := g.memorySearch(questions[run%len(questions)].forms[1])
			return err
		}},
	} {
		wall, err := medianOf(c.call)
		if err != nil {
			return err
		}
		f.times = append(f.times, timing{c.work, wall})
	}
	f.weigh(g, "just after that work", "idle again")
	return nil
}

// noteRead is in the answer to a memory_get that found its note.
const noteRead = `"status":"ok"`

// noteArgs names one of the notes that cutNotes made.
func noteArgs(n int) string {
	return fmt.Sprintf(`{"path":"memory/topic-%02d/note-%05d.md"}`, n%serveNotes/100, n%serveNotes)
}

// weigh takes the memory now and after a rest, when free memory has gone back to the system.
func (f *serveFigures) weigh(g *gateway, now, rested string) {
	own := func(state string) footprint {
		return footprint{"RSS of the gateway's own process: " + state, resident(g.pid), 1}
	}
	f.footprints = append(f.footprints, own(now))
	time.Sleep(rest)
	f.footprints = append(f.footprints, own(rested), weighTree("RSS summed over the processes: "+rested, g.pid))
}
