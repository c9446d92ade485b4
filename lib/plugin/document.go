package plugin

import (
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/plugin/finding"
)

// A document is a JSON or JSON5 file. OpenClaw takes a field of the wrong type for an absent one, so
// fields are picked from a tree rather than decoded.
type document struct {
	path, text string
	root       *jscompat.Object
}

// Site returns the place of a nested key, or of as much of it as is there.
func (d *document) Site(keys ...string) finding.Site {
	site, from := finding.Site{File: d.path, Line: 1}, 0
	for _, key := range keys {
		at := indexKey(d.text[from:], key)
		if at < 0 {
			break
		}
		from += at
		site.Line = 1 + strings.Count(d.text[:from], "\n")
	}
	return site
}

// indexKey finds key, quoted or not, before a colon.
func indexKey(text, key string) int {
	for from := 1; from < len(text); from++ {
		at := strings.Index(text[from:], key)
		if at < 0 {
			break
		}
		from += at
		after := strings.TrimLeft(text[from+len(key):], "\"' \t")
		if strings.HasPrefix(after, ":") && strings.ContainsAny(text[from-1:from], "\"'{, \t\n") {
			return from
		}
	}
	return -1
}

func object(o *jscompat.Object, key string) *jscompat.Object {
	return jscompat.Member[*jscompat.Object](o, key)
}

func text(o *jscompat.Object, key string) string {
	return jscompat.Trim(jscompat.Member[string](o, key))
}

// texts returns the strings of a list that are not blank.
func texts(o *jscompat.Object, key string) (list []string) {
	for _, item := range jscompat.Member[[]any](o, key) {
		if s, _ := item.(string); jscompat.Trim(s) != "" {
			list = append(list, jscompat.Trim(s))
		}
	}
	return list
}
