package bootstrap

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"ockit/lib/jscompat"
	"ockit/lib/memory/settings"
)

// OpenClaw's budgets, in UTF-16 code units.
const (
	defaultFile  = 20_000
	defaultTotal = 60_000
	maxUser      = 4_000 // for USER.md; no setting raises it
	minShare     = 64    // less of a document is worth nothing
)

type budget struct{ file, left int }

func newBudget(b settings.Budget) *budget {
	return &budget{cmp.Or(max(b.File, 0), defaultFile), cmp.Or(max(b.Total, 0), defaultTotal)}
}

// spend returns as much of a document as fits, with a warning if that is not all.
func (b *budget) spend(name, content string) (kept, warning string) {
	limit, length := min(b.file, b.left), jscompat.Len(content)
	if path.Base(name) == User {
		limit = min(limit, maxUser)
	}
	switch {
	case length <= limit:
		kept = content
	case b.left < minShare:
		warning = fmt.Sprintf("left out %s: the total budget is spent", name)
	default:
		kept, warning = shorten(name, content, limit), fmt.Sprintf("cut %s from %d to %d characters", name, length, limit)
	}
	b.left -= jscompat.Len(kept)
	return kept, warning
}

// shorten keeps the start and the end, three parts to one, around a mark that says where the rest is.
// Of an AGENTS.md it also keeps the rules from in between.
func shorten(name, content string, limit int) string {
	mark := fmt.Sprintf("\n[…cut: read %s for the rest…]\n", name)
	if jscompat.Len(mark) > limit/2 {
		mark = "…"
	} else if path.Base(name) == Agents {
		// The ends shrink by as much as the rules take, so these are sought in all that may be cut.
		head, tail := ends(content, limit-limit/3-jscompat.Len(mark))
		mark += rules(content[head:tail], limit/3)
	}
	head, tail := ends(content, limit-jscompat.Len(mark))
	return content[:head] + mark + content[tail:]
}

// ends returns the offsets at which the start of content stops and its end begins, if the two fill room.
func ends(content string, room int) (head, tail int) {
	tail = len(content)
	for left := room / 4; ; {
		r, size := utf8.DecodeLastRuneInString(content[:tail])
		if left -= utf16.RuneLen(r); left < 0 {
			break
		}
		tail -= size
	}
	return len(jscompat.Truncate(content, room-room/4)), tail
}

var binding = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(must|never|always|required|do not|don't|security|secrets?|credentials?)\b|禁止|不得|切勿|必须|必須`)
})

// rules returns as many of the whole lines of text that command or forbid something as fit in room.
func rules(text string, room int) string {
	const closing = "[…]\n"
	var kept strings.Builder
	room -= jscompat.Len(closing)
	_, text, _ = strings.Cut(text, "\n") // half a rule could say the opposite
	for line := range strings.Lines(text) {
		if size := jscompat.Len(line); size <= room && strings.HasSuffix(line, "\n") && binding().MatchString(line) {
			kept.WriteString(line)
			room -= size
		}
	}
	if kept.Len() == 0 {
		return ""
	}
	return kept.String() + closing
}
