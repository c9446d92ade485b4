package glob

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// maxExpansions bounds what the braces of one pattern may expand to.
const maxExpansions = 4096

// expand appends to out what the braces of pattern, from offset on, stand for, as in bash.
func expand(out []string, pattern string, offset int) (_ []string, ok bool) {
	for i := offset; i < len(pattern); i++ {
		if pattern[i] == '\\' {
			i++
			continue
		}
		if pattern[i] != '{' || i > 0 && pattern[i-1] == '$' {
			continue
		}
		choices, end := braceAt(pattern, i)
		if len(choices) == 1 {
			choices = sequence(choices[0])
		}
		if choices == nil {
			continue
		}
		for _, choice := range choices {
			if out, ok = expand(out, pattern[:i]+choice+pattern[end:], i); !ok {
				return nil, false
			}
		}
		return out, true
	}
	return append(out, pattern), len(out) < maxExpansions
}

// braceAt splits the brace that opens at start on its own commas, and says where it ends.
// One that never closes has no choices.
func braceAt(pattern string, start int) (choices []string, end int) {
	depth, from := 0, start+1
	for i := from; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case c == '}':
			return append(choices, pattern[from:i]), i + 1
		case c == ',' && depth == 0:
			choices, from = append(choices, pattern[from:i]), i+1
		}
	}
	return nil, 0
}

// sequence expands "2..10", "01..12..3" or "a..e". Any other text gives nil.
func sequence(text string) (items []string) {
	parts := strings.Split(text, "..")
	if len(parts) == 2 {
		parts = append(parts, "1")
	}
	if len(parts) != 3 {
		return nil
	}
	from, fromOK := integer(parts[0])
	to, toOK := integer(parts[1])
	step, stepOK := integer(parts[2])
	format := "%d"
	switch {
	case !stepOK:
		return nil
	case isLetter(parts[0]) && isLetter(parts[1]):
		from, to, format = int(parts[0][0]), int(parts[1][0]), "%c"
	case !fromOK || !toOK:
		return nil
	case isPadded(parts[0]) || isPadded(parts[1]):
		format = fmt.Sprintf("%%0%dd", max(len(parts[0]), len(parts[1])))
	}
	step = max(step, -step, 1) * cmp.Or(cmp.Compare(to, from), 1)
	for n := range min((to-from)/step, maxExpansions) + 1 {
		items = append(items, fmt.Sprintf(format, from+n*step))
	}
	return items
}

func integer(text string) (int, bool) {
	n, err := strconv.ParseInt(text, 10, 48)
	return int(n), err == nil && text[0] != '+'
}

func isLetter(text string) bool { return len(text) == 1 && 'a' <= text[0]|0x20 && text[0]|0x20 <= 'z' }

func isPadded(number string) bool {
	digits := strings.TrimPrefix(number, "-")
	return len(digits) > 1 && digits[0] == '0'
}
