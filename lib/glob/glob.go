// Package glob matches slash-separated paths as minimatch does, which is what OpenClaw's settings mean by a
// pattern: * ? ** [a-c] [[:alpha:]] {a,b} {2..10} and extglobs such as @(a|b) and !(draft).
// A leading ! or # is literal. No pattern makes matching take exponential time.
package glob

import (
	"fmt"
	"slices"
	"strings"
)

// maxLength bounds a pattern, and with it the depth of recursion.
const maxLength = 4096

// Options tunes Compile.
type Options struct {
	// Dot lets wildcards match a name that starts with a dot. Otherwise the pattern must spell the dot.
	Dot bool
}

// Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	expansions [][]*segment // a nil segment is **
	dot        bool
}

// Compile fails only for a pattern that is too large. What it cannot read as a wildcard is literal.
func Compile(pattern string, opts Options) (*Pattern, error) {
	if len(pattern) > maxLength {
		return nil, fmt.Errorf("pattern is longer than %d bytes", maxLength)
	}
	expanded, ok := expand(nil, pattern, 0)
	if !ok {
		return nil, fmt.Errorf("pattern %q has more than %d alternatives", pattern, maxExpansions)
	}
	p := &Pattern{dot: opts.Dot}
	for _, text := range expanded {
		var segments []*segment
		for _, part := range split(text) {
			if part == "**" {
				segments = append(segments, nil)
			} else {
				segments = append(segments, compileSegment(part))
			}
		}
		p.expansions = append(p.expansions, segments)
	}
	return p, nil
}

// split parts a path into names, and collapses "//", "/./" and "x/..".
func split(path string) (names []string) {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		switch inner := i > 0 && i < len(parts)-1; {
		case inner && (part == "" || part == "."):
		case part == ".." && len(names) > 0 && !slices.Contains([]string{"", ".", "..", "**"}, names[len(names)-1]):
			names = names[:len(names)-1]
		default:
			names = append(names, part)
		}
	}
	return names
}

// Match reports whether the whole of path matches.
func (p *Pattern) Match(path string) bool {
	names := split(path)
	return slices.ContainsFunc(p.expansions, func(segments []*segment) bool { return p.match(segments, names) })
}

func (p *Pattern) match(segments []*segment, names []string) bool {
	// reached[i] says that the segments so far can match exactly the first i names.
	reached := make([]bool, len(names)+1)
	reached[0] = true
	for n, s := range segments {
		// ** may match no name at all, except at the end: "a/**" is what lies below a.
		if s != nil || n == len(segments)-1 {
			for i, name := range slices.Backward(names) {
				reached[i+1] = reached[i] && p.matchName(s, name)
			}
			reached[0] = false
		}
		if s == nil {
			for i, name := range names {
				reached[i+1] = reached[i+1] || reached[i] && p.matchName(nil, name)
			}
		}
	}
	return reached[len(names)]
}

func (p *Pattern) matchName(s *segment, name string) bool {
	hidden := name == "." || name == ".." || !p.dot && strings.HasPrefix(name, ".")
	if s == nil {
		return !hidden
	}
	return s.match(name, hidden)
}
