package memory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"ockit/lib/jscompat"
	"ockit/lib/memory/settings"
	"ockit/lib/safefs"
)

// Finding is a file that an agent would not see, or not see whole.
type Finding struct {
	Code    string `json:"code"`
	Path    string `json:"path"` // relative to the workspace
	Line    int    `json:"line,omitzero"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Report is the outcome of Check.
type Report struct {
	Notes    int       `json:"notes"`
	Findings []Finding `json:"findings"`
}

// Check looks for notes and bootstrap files that OpenClaw would pass over, garble or cut without a word.
func (w *Workspace) Check(s Sources, budget settings.Budget) (Report, error) {
	c := &checker{Workspace: w}
	l := lister{Workspace: w, passOver: c.passedOver}
	if err := l.run(s); err != nil {
		return Report{}, err
	}
	for _, err := range slices.Concat(l.failures, l.outside) {
		c.failed(w.Dir, err)
	}
	for _, path := range l.found.Missing {
		c.report("missing", path, "this extra path does not exist", "correct the path, or remove it")
	}
	for _, path := range l.found.Files {
		c.note(path)
	}
	c.topLevel()
	c.bootstrap(budget)
	slices.SortStableFunc(c.findings, func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.Code, b.Code))
	})
	// MEMORY.md and USER.md are both notes and bootstrap files.
	same := func(a, b Finding) bool { return a.Path == b.Path && a.Code == b.Code }
	return Report{len(l.found.Files), slices.CompactFunc(c.findings, same)}, nil
}

type checker struct {
	*Workspace
	findings []Finding
}

func (c *checker) report(code, path, message, fix string) {
	c.findings = append(c.findings, Finding{Code: code, Path: c.Rel(path), Message: message, Fix: fix})
}

// failed reports why the file at path could not be read as text. A nil err reports nothing.
func (c *checker) failed(path string, err error) {
	if bad, ok := errors.AsType[*EncodingError](err); ok {
		c.findings = append(c.findings, Finding{"encoding", c.Rel(path), bad.Line, bad.Error(), bad.Fix})
		return
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		path, err = cause.Path, cause.Err
	}
	switch {
	case err == nil || safefs.Missing(err):
	case errors.Is(err, safefs.ErrSymlink):
		c.report("symlink", path, "OpenClaw does not follow this link",
			"put the real file or folder here, or name its real path in memory.search.extraPaths")
	case errors.Is(err, safefs.ErrNotFile):
		c.report("not-a-file", path, "this is not a regular file", "replace it with one")
	default:
		c.report("unreadable", path, "it cannot be read: "+err.Error(), "let the user that runs OpenClaw read it")
	}
}

func (c *checker) note(path string) {
	f, err := c.jail.Open(path, safefs.NoFollow)
	if err == nil {
		defer f.Close()
		err = cmp.Or(CheckText(f, 1), CheckLineEnds(f))
	}
	c.failed(path, err)
}

// passedOver judges an entry that List leaves out.
func (c *checker) passedOver(path string, kind fs.FileMode) {
	name := filepath.Base(path)
	meant, markdown := asMarkdown(name)
	switch {
	case kind == fs.ModeSymlink:
		if info, err := safefs.Stat(path); markdown || err != nil || info.IsDir() {
			c.failed(path, safefs.ErrSymlink)
		}
	case !markdown || strings.Contains("/"+strings.TrimLeft(c.Rel(path), "./"), "/."): // tools keep their state in dot folders
	case !kind.IsRegular():
		c.failed(path, safefs.ErrNotFile)
	case !utf8.ValidString(path):
		c.report("misnamed", path, "its path is not UTF-8, so OpenClaw cannot open it", "rename it")
	case meant != name:
		c.report("misnamed", path, `only names that end in ".md" are notes`, fmt.Sprintf("rename it to %q", meant))
	}
}

// asMarkdown returns the name that a text file needs to be a note, and false for any other kind of file.
func asMarkdown(name string) (string, bool) {
	stem, found := jscompat.Trim(name), false
	for slices.Contains([]string{".md", ".markdown", ".mdown", ".mkd", ".txt"}, strings.ToLower(filepath.Ext(stem))) {
		if stem, found = strings.TrimSuffix(stem, filepath.Ext(stem)), true; strings.HasSuffix(name, ".md") {
			break
		}
	}
	return stem + ".md", found
}

// topLevel looks for near misses of the names that OpenClaw knows.
func (c *checker) topLevel() {
	entries, _ := os.ReadDir(c.Dir) // the lister has reported a failure
	for _, e := range entries {
		path := filepath.Join(c.Dir, e.Name())
		meant, markdown := asMarkdown(e.Name())
		known := bootstrapFiles
		if !markdown {
			meant, known = e.Name(), []string{"memory"}
		}
		i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, meant) })
		switch {
		case i < 0:
		case known[i] != e.Name():
			c.report("misnamed", path, fmt.Sprintf("OpenClaw reads only %q", known[i]), "rename it, or merge it into that")
		case e.Type() == fs.ModeSymlink:
			c.failed(path, safefs.ErrSymlink)
		case !markdown && !e.IsDir():
			c.report("misnamed", path, "this should be a folder of notes", "move it into a folder of this name")
		}
	}
}
