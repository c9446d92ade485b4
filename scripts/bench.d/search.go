package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	searchNotes = 10_000
	// noteBytes is the size from which a note ends at the next paragraph.
	noteBytes = 700
	// recallAt is how many results may hold the answer.
	recallAt = 5
	// searchConfig is read by both sides.
	searchConfig = `{gateway: {mode: "local", auth: {mode: "token", token: "bench"}}, update: {checkOnStart: false},
		agents: {defaults: {workspace: %q}}, memory: {search: {provider: "none"}}}`
)

// docFolders are the parts of OpenClaw's documentation that the questions are asked of.
var docFolders = []string{"automation", "concepts", "gateway", "install", "nodes", "tools"}

//go:embed testdata/questions.tsv
var questionTable string

// question is a model-labelled question, and the page that answers it.
type question struct {
	half, page string
	forms      [2]string // as in questionForms
}

var questionForms = [2]string{"natural questions", "keywords"}

func readQuestions() (all []question) {
	for line := range strings.Lines(questionTable) {
		if f := strings.Split(strings.TrimSpace(line), "\t"); line[0] != '#' {
			all = append(all, question{f[0], f[1], [2]string(f[2:])})
		}
	}
	return all
}

// answeredBy counts the parts of a page that was split into a folder as that page.
func (q question) answeredBy(path string) bool {
	return path == "memory/"+q.page+".md" || strings.HasPrefix(path, "memory/"+q.page+"/")
}

func searchSuite(dir string) error {
	docs := os.DirFS(filepath.Join(os.Getenv("OPENCLAW_DIR"), "node_modules/openclaw/docs"))
	pages, cut, empty := searchHome(dir+"/pages"), searchHome(dir+"/notes"), searchHome(dir+"/empty")
	if err := errors.Join(pages.copyPages(docs), cut.cutNotes(docs, searchNotes), empty.add("a.md", "The gateway.\n")); err != nil {
		return err
	}
	if err := searchSpeed(cut, empty); err != nil {
		return err
	}
	return searchRecall(pages)
}

// searchHome is a home folder with a configuration and a workspace.
type searchHome string

func (h searchHome) workspace() string { return string(h) + "/ws" }

func (h searchHome) add(name, text string) error {
	return writeFile(h.workspace()+"/memory/"+name, text)
}

// eachPage visits the Markdown files of docs in the order of their paths.
func eachPage(docs fs.FS, visit func(path, text string) error) error {
	return fs.WalkDir(docs, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".md") {
			return err
		}
		text, err := fs.ReadFile(docs, path)
		if err != nil {
			return err
		}
		return visit(path, string(text))
	})
}

func (h searchHome) copyPages(docs fs.FS) error {
	return eachPage(docs, func(path, text string) error {
		if folder, _, _ := strings.Cut(path, "/"); !slices.Contains(docFolders, folder) {
			return nil
		}
		return h.add(path, text)
	})
}

// cutNotes makes notes of real prose, because an index's work depends on how its words are spread.
func (h searchHome) cutNotes(docs fs.FS, total int) error {
	count, note := 0, ""
	err := eachPage(docs, func(_, text string) error {
		for paragraph := range strings.SplitAfterSeq(text, "\n\n") {
			if note += paragraph; len(note) < noteBytes {
				continue
			}
			if err := h.add(fmt.Sprintf("topic-%02d/note-%05d.md", count/100, count), note); err != nil {
				return err
			}
			if count, note = count+1, ""; count == total {
				return fs.SkipAll
			}
		}
		return nil
	})
	if err == nil && count < total {
		err = fmt.Errorf("the documentation gave only %d notes", count)
	}
	return err
}

func (h searchHome) ourSearch() command {
	return command{argv: []string{"oc-gateway", "search", "gateway", "--workspace", h.workspace()}, env: h.env(), want: "memory/"}
}

func (h searchHome) env() []string { return gatewayEnv(string(h)) }

// index builds each side's first index with its command for people.
func (h searchHome) index() (ours, theirs cost, err error) {
	if err := writeFile(string(h)+"/.openclaw/openclaw.json", fmt.Sprintf(searchConfig, h.workspace())); err != nil {
		return ours, theirs, err
	}
	if ours, err = h.ourSearch().run(); err == nil {
		theirs, err = command{argv: node("openclaw/openclaw.mjs", "memory", "index"), env: h.env(), want: "Memory index updated"}.run()
	}
	return ours, theirs, err
}

func searchSpeed(notes, empty searchHome) error {
	ourStart, theirStart, err := empty.index()
	if err != nil {
		return err
	}
	ours, theirs, err := notes.index()
	if err != nil {
		return err
	}
	header(fmt.Sprintf("Work, on %d notes", searchNotes), "ockit", "OpenClaw", "Times faster")
	timed := func(work string, ours, theirs time.Duration) { row(work, ms(ours), ms(theirs), ratio(theirs, ours)) }
	timed("first index, whole command", ours.wall, theirs.wall)
	timed("the same, less the time for one note", ours.wall-ourStart.wall, theirs.wall-theirStart.wall)
	timed("the same, CPU", ours.cpu-ourStart.cpu, theirs.cpu-theirStart.cpu)
	ourAnswers, theirAnswers, err := notes.askBoth()
	if err != nil {
		return err
	}
	for form, name := range questionForms {
		timed("warm `memory_search` over HTTP, "+name, ourAnswers.median(form), theirAnswers.median(form))
	}
	again, err := notes.ourSearch().measure()
	row("`oc-gateway search` again, which hashes every note", again.String(), "", "")
	fmt.Println()
	return err
}

func searchRecall(pages searchHome) error {
	if _, _, err := pages.index(); err != nil {
		return err
	}
	ours, theirs, err := pages.askBoth()
	if err != nil {
		return err
	}
	header(fmt.Sprintf("Keyword recall at %d, model-labelled", recallAt), "ockit", "OpenClaw")
	for form, name := range questionForms {
		for _, half := range []string{"tuning", "held-out"} {
			row(name+", "+half+" half", ours.recall(form, half), theirs.recall(form, half))
		}
	}
	return nil
}
