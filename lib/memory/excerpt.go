package memory

import (
	"fmt"
	"io"
	"strings"

	"ockit/lib/jscompat"
)

// What an agent gets when it asks for no particular amount.
const (
	DefaultLines    = 120
	DefaultMaxChars = 12_000
)

// Excerpt is part of a note as an agent is shown it.
type Excerpt struct {
	Status    string `json:"status"`
	Text      string `json:"text"`
	Path      string `json:"path"`
	From      int    `json:"from"`
	Lines     int    `json:"lines"`
	Truncated bool   `json:"truncated,omitzero"`
	NextFrom  int    `json:"nextFrom,omitzero"`
}

// Excerpt returns as many of count lines, from line from, as fit in maxChars UTF-16 units.
// If the first does not fit, it is cut.
func (n *Note) Excerpt(from, count, maxChars int) (Excerpt, error) {
	selected, more, err := n.Lines(from, count)
	if err != nil {
		return Excerpt{}, err
	}
	// A unit takes at most three bytes, so what lies past this cannot fit.
	maxChars = min(maxChars, maxWholeFile/3)
	data, err := io.ReadAll(io.LimitReader(selected, 3*int64(maxChars+3)))
	if err != nil {
		return Excerpt{}, err
	}
	e := Excerpt{Status: "ok", Path: n.Path, From: from, Truncated: more}
	text, size, chars := jscompat.Decode(data), 0, -1
	for line := range strings.Lines(text) {
		if chars += 1 + jscompat.Len(strings.TrimSuffix(line, "\n")); chars > maxChars {
			e.Truncated = true
			break
		}
		e.Lines, size = e.Lines+1, size+len(line)
	}
	e.Text = strings.TrimSuffix(text[:size], "\n")
	switch {
	case !e.Truncated:
	case e.Lines == 0:
		e.Lines, e.Text = 1, jscompat.Truncate(text, maxChars)+n.cutNotice()
	default:
		if e.NextFrom = from + e.Lines; e.Text != "" {
			e.Text += notice(fmt.Sprintf("Use from=%d to continue.", e.NextFrom))
		}
	}
	return e, nil
}

// The notices are OpenClaw's, word for word: models are prompted to act on them.
func notice(advice string) string { return "\n\n[More content available. " + advice + "]" }

func (n *Note) cutNotice() string {
	advice := "Requested excerpt exceeded the default maxChars budget."
	if !n.extra {
		advice += " If you need the full raw line, use read on the source file."
	}
	return notice(advice)
}
