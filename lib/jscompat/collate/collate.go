// Package collate sorts as String.prototype.localeCompare does in English.
// It stands apart from jscompat because its tables cost every program that links them.
package collate

import (
	"bytes"
	"slices"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

// SortBy sorts items by the text that key gives for each. Equal items keep their order.
func SortBy[T any](items []T, key func(T) string) {
	if len(items) < 2 {
		return
	}
	type keyed struct {
		key  []byte
		item T
	}
	var buf collate.Buffer
	collator := collate.New(language.Und)
	sorted := make([]keyed, len(items))
	for i, item := range items {
		sorted[i] = keyed{collator.KeyFromString(&buf, key(item)), item}
	}
	slices.SortStableFunc(sorted, func(a, b keyed) int { return bytes.Compare(a.key, b.key) })
	for i, k := range sorted {
		items[i] = k.item
	}
}
