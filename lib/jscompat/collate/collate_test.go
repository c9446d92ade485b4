package collate

import (
	"slices"
	"testing"
)

func TestSortBy(t *testing.T) {
	want := []string{"a_b", "a-b", "a10", "a2", "ab", "Ab", "áb", "b"}
	got := slices.Sorted(slices.Values(want))
	if SortBy(got, func(s string) string { return s }); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
