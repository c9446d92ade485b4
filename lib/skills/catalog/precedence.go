package catalog

import (
	"strings"
	"unicode"

	"ockit/lib/jscompat/collate"
)

// Shadowed is a skill that lost its name to another.
type Shadowed struct {
	Entry, By *Entry
}

// Merge settles who has each name among entries, which run from the weakest root to the strongest.
// The winners come back in the order of their names.
func Merge(entries []*Entry) (winners []*Entry, shadowed []Shadowed) {
	last := make(map[string]*Entry, len(entries))
	for _, e := range entries {
		last[e.Skill.Name] = e
	}
	for _, e := range entries {
		if winner := last[e.Skill.Name]; winner == e {
			winners = append(winners, e)
		} else if winner.Skill.FilePath != e.Skill.FilePath {
			shadowed = append(shadowed, Shadowed{e, winner})
		}
	}
	collate.SortBy(winners, func(e *Entry) string { return e.Skill.Name })
	return winners, shadowed
}

// Match returns the items that a person means by name. It tries the exact name, then the exact key, and
// then either without regard to case and punctuation.
func Match[T any](items []T, name string, names func(T) (name, key string)) []T {
	want := loose(name)
	for _, matches := range []func(n, key string) bool{
		func(n, _ string) bool { return n == name },
		func(_, key string) bool { return key == name },
		func(n, key string) bool { return want != "" && (loose(n) == want || loose(key) == want) },
	} {
		var found []T
		for _, item := range items {
			if matches(names(item)) {
				found = append(found, item)
			}
		}
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

func loose(name string) string {
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), separates), "-")
}
