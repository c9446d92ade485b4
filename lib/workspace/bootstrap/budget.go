package bootstrap

import (
	"cmp"
	"fmt"
	"path"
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
func shorten(name, content string, limit int) string {
	mark := fmt.Sprintf("\n[…cut: read %s for the rest…]\n", name)
	if jscompat.Len(mark) > limit/2 {
		mark = "…"
	}
	room := limit - jscompat.Len(mark)
	tail := len(content)
	for left := room / 4; ; {
		r, size := utf8.DecodeLastRuneInString(content[:tail])
		if left -= utf16.RuneLen(r); left < 0 {
			break
		}
		tail -= size
	}
	return jscompat.Truncate(content, room-room/4) + mark + content[tail:]
}
