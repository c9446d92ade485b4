package mcp_test

import (
	"testing"

	"ockit/lib/mcp"
)

func TestFilterPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"read", "read", true}, {"read", "read_file", false}, {"read", "Read", false},
		{"read_*", "read_a/b", true}, {"*", "", true}, {"*_file", "read_file", true},
		{"a*b*c", "a-c-b-c", true}, {"a*b*c", "acb", false}, {"ab*ba", "aba", false}, {"a?[b]", "a?[b]", true},
	} {
		allowed, denied := mcp.Filter{Allow: []string{c.pattern}}, mcp.Filter{Allow: []string{"*"}, Deny: []string{c.pattern}}
		if allowed.Allows(c.name) != c.want || denied.Allows(c.name) == c.want {
			t.Errorf("%+v", c)
		}
	}
}
