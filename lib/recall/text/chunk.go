// Package text prepares notes and questions for a full-text index: it cuts a note into chunks, a question
// into terms, and a chunk into the snippet that answers best.
package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxChunk is the size limit of a chunk, in bytes: about the 400 tokens of OpenClaw's.
	MaxChunk = 1600
	// minSection is the size from which a chunk ends at a heading.
	minSection = 400
	// minParagraphs is the size from which a chunk ends at a blank line, rather than in the next paragraph.
	minParagraphs = 1200
	// maxHeading cuts a heading that every chunk below it would repeat.
	maxHeading = 200
)

// Chunk is a run of whole lines of a note, or a part of one long line.
type Chunk struct {
	Line     int    // the number of its first line, from 1
	Headings string // those that it stands under, outermost first, a line each
	Text     string // with LF line ends, and no blank line at either end
}

// Split cuts a Markdown note into chunks, at headings and paragraphs where it can.
func Split(note string) []Chunk {
	var s splitter
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(note, "\ufeff")) {
		number++
		line = strings.TrimRight(line, "\r\n")
		level, title := s.heading(line)
		blank := strings.TrimSpace(line) == ""
		if size := s.text.Len(); level > 0 && size >= minSection || blank && size >= minParagraphs || size+len(line) >= MaxChunk {
			s.flush()
		}
		if level > 0 {
			s.trail[level-1] = title[:boundary(title, maxHeading)]
			clear(s.trail[level:])
		}
		for len(line) > MaxChunk {
			end := breakAt(line, MaxChunk)
			s.add(number, line[:end])
			s.flush()
			line = line[end:]
		}
		s.add(number, line)
	}
	s.flush()
	return s.chunks
}

type splitter struct {
	chunks []Chunk
	open   Chunk
	text   strings.Builder // of the open chunk
	trail  [6]string       // the current heading of each level
	fence  string          // what will close the current block of code
}

// heading returns the level and title of a heading, and level 0 for any other line.
func (s *splitter) heading(line string) (level int, title string) {
	switch indented := strings.TrimLeft(line, " \t"); {
	case s.fence != "":
		if strings.HasPrefix(indented, s.fence) {
			s.fence = ""
		}
		return 0, ""
	case strings.HasPrefix(indented, "```") && !strings.HasSuffix(strings.TrimLeft(indented, "`"), "`") || strings.HasPrefix(indented, "~~~"):
		s.fence = indented[:len(indented)-len(strings.TrimLeft(indented, indented[:1]))]
	}
	title = strings.TrimLeft(line, "#")
	if level = len(line) - len(title); level > len(s.trail) || !strings.HasPrefix(title, " ") {
		return 0, ""
	}
	return level, strings.TrimSpace(title)
}

func (s *splitter) add(number int, line string) {
	if s.text.Len() == 0 {
		if strings.TrimSpace(line) == "" {
			return
		}
		headings := strings.FieldsFunc(strings.Join(s.trail[:], "\n"), func(r rune) bool { return r == '\n' })
		s.open = Chunk{Line: number, Headings: strings.Join(headings, "\n")}
	}
	s.text.WriteString(line)
	s.text.WriteByte('\n')
}

func (s *splitter) flush() {
	if s.text.Len() > 0 {
		s.open.Text = strings.TrimRightFunc(s.text.String(), unicode.IsSpace)
		s.chunks = append(s.chunks, s.open)
		s.text.Reset()
	}
}

// breakAt returns where to end a piece of at most limit bytes of a longer line: if it can, after white space or
// punctuation, so that no word is cut.
func breakAt(line string, limit int) int {
	end := boundary(line, limit)
	for _, isBreak := range []func(rune) bool{unicode.IsSpace, unicode.IsPunct} {
		if at := strings.LastIndexFunc(line[:end], isBreak); at > limit/2 {
			_, size := utf8.DecodeRuneInString(line[at:])
			return at + size
		}
	}
	return end
}

// boundary returns the length of the longest prefix of s that has whole characters and at most limit bytes.
func boundary(s string, limit int) int {
	if len(s) <= limit {
		return len(s)
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return limit
}
