// Package frontmatter reads a SKILL.md. Whatever OpenClaw reads correctly comes out the same here. Much
// that it drops or misreads loads too, and the Document notes each such place.
package frontmatter

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"ockit/lib/jscompat"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
)

// Keys whose values change how a skill is loaded or offered.
const (
	keyName        = "name"
	keyDescription = "description"
	keyMetadata    = "metadata"
	keyUserCalls   = "user-invocable"
	keyNoModel     = "disable-model-invocation"
)

// Document is a parsed SKILL.md.
type Document struct {
	// Fields holds the frontmatter as OpenClaw flattens it: a list or a map is JSON text.
	Fields map[string]string
	// Lines gives the line of the file on which each key stands.
	Lines      map[string]int
	Metadata   *catalog.Metadata // nil if there is no metadata.openclaw
	Invocation catalog.Invocation
	Title      string // the first top-level heading, or ""
	BodyLines  int    // how many lines follow the frontmatter
	Hash       string // the hex SHA-256 of the file's text
	// Notes are the faults that did not stop the loading. They have no Path.
	Notes []*finding.Finding
}

// Parse reads the content of a SKILL.md. Its error is a *finding.Finding without a Path.
// A missing description is no error here: see Require.
func Parse(data []byte) (*Document, error) {
	d := &Document{Fields: map[string]string{}, Lines: map[string]int{}}
	if bytes.IndexByte(data[:min(len(data), 4)], 0) >= 0 {
		return nil, finding.Frontmatter.At(1, "the file is saved as UTF-16").Fixed("save it as UTF-8")
	}
	text := d.decode(data)
	b, body, err := d.split(text)
	if err == nil && len(b.lines) > 0 {
		err = d.readBlock(b)
	}
	if err != nil {
		return nil, err
	}
	d.Invocation = catalog.Invocation{
		UserInvocable:          d.flag(keyUserCalls, true),
		DisableModelInvocation: d.flag(keyNoModel, false),
	}
	d.BodyLines = strings.Count(body, "\n")
	d.readTitle(body, b.first+len(b.lines))
	return d, nil
}

// Require fails, as Parse does, unless the document has what a skill needs.
func (d *Document) Require() error {
	switch {
	case len(d.Lines) == 0:
		return finding.Frontmatter.At(1, "the file has no frontmatter, so the skill has no description").
			Fixed("start the file with name and description between two lines of ---")
	case d.Description() == "":
		return finding.Description.At(max(1, d.Lines[keyDescription]), "the description is missing or empty").
			Fixed("add a description that says what the skill does and when to use it")
	}
	return nil
}

// Name returns the name that the frontmatter gives, or "".
func (d *Document) Name() string { return jscompat.Trim(d.Fields[keyName]) }

// Description returns the description, or "".
func (d *Document) Description() string { return jscompat.Trim(d.Fields[keyDescription]) }

func (d *Document) note(f *finding.Finding) { d.Notes = append(d.Notes, f) }

// decode hashes the file's text, and returns it without a BOM and with LF line ends.
func (d *Document) decode(data []byte) string {
	if !utf8.Valid(data) {
		data = []byte(jscompat.Decode(data))
		before, _, _ := bytes.Cut(data, []byte("\ufffd"))
		d.note(finding.Ambiguous.At(bytes.Count(before, []byte("\n"))+1, "bytes that are not UTF-8 are read as U+FFFD").
			Fixed("save the file as UTF-8"))
	}
	d.Hash = jscompat.Hash(data)
	text := strings.TrimPrefix(string(data), "\ufeff")
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// split parts the frontmatter from the body.
func (d *Document) split(text string) (b block, body string, err error) {
	start := strings.TrimLeftFunc(text, jscompat.IsSpace)
	opening, rest, _ := strings.Cut(start, "\n")
	if !isDelimiter(opening) {
		return b, text, nil
	}
	b.first = strings.Count(text[:len(text)-len(start)], "\n") + 2
	if len(start) < len(text) {
		d.note(finding.Dropped.At(1, "OpenClaw skips the skill, because blank space comes before the opening ---").
			Fixed("make --- the very start of the file"))
	}
	end := 0
	for line := range strings.Lines(rest) {
		if isDelimiter(line) {
			// The copy lets the body's memory go while the values live on.
			b.lines = strings.Split(strings.Clone(strings.TrimSuffix(rest[:end], "\n")), "\n")
			return b, rest[end+len(line):], nil
		}
		end += len(line)
	}
	return b, "", finding.Frontmatter.At(b.first-1, "the frontmatter is never closed").
		Fixed("end it with a line that holds only ---")
}

func isDelimiter(line string) bool { return strings.TrimRightFunc(line, jscompat.IsSpace) == "---" }

func (d *Document) flag(key string, unset bool) bool {
	value, set := d.Fields[key]
	switch strings.ToLower(jscompat.Trim(value)) {
	case "true", "1", "yes", "on":
		return true
	case "false", "0", "no", "off":
		return false
	}
	if set {
		d.note(finding.Ambiguous.At(d.Lines[key], "%s is %q, so it counts as %t", key, value, unset).
			Fixed("write true or false"))
	}
	return unset
}

// readTitle finds the first "# Heading" of the body that is outside a code block. The body starts after line number.
func (d *Document) readTitle(body string, number int) {
	fence, warned := "", false
	for line := range strings.Lines(body) {
		number++
		title := heading(line)
		switch {
		case title == "":
			fence = nextFence(fence, jscompat.Trim(line))
		case fence == "":
			d.Title = strings.Clone(title)
			if strings.HasSuffix(title, "#") && !warned && strings.HasSuffix(jscompat.Trim(line), title) {
				d.note(finding.Title.At(number, "OpenClaw shows the title as %q", strings.TrimRight(title, "#")).
					Fixed("end the heading with \" #\""))
			}
			return
		case !warned:
			warned = true
			d.note(finding.Title.At(number, "OpenClaw takes this line of a code block for the title").
				Fixed("put a # heading above the code block"))
		}
	}
}

// heading returns the text of a top-level heading, or "" for any other line.
func heading(line string) string {
	rest, marked := strings.CutPrefix(line, "#")
	if first, _ := utf8.DecodeRuneInString(rest); !marked || !jscompat.IsSpace(first) {
		return ""
	}
	title := jscompat.Trim(rest)
	// Closing marks count only after a blank, which keeps "C#" whole.
	if bare := strings.TrimRight(title, "#"); jscompat.Trim(bare) != bare {
		return jscompat.Trim(bare)
	}
	return title
}

// nextFence returns the marks of the code block that is open after line, given those open before it.
func nextFence(open, line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return open
	}
	info := strings.TrimLeft(line, line[:1])
	switch marks := line[:len(line)-len(info)]; {
	case open == "" && !strings.Contains(info, "`"):
		return marks
	case info == "" && strings.HasPrefix(marks, open):
		return ""
	}
	return open
}
