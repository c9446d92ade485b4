package frontmatter

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"ockit/lib/jscompat"
	"ockit/lib/skills/finding"
)

// OpenClaw's parser follows YAML 1.2 and ours 1.1, which refuses or misreads some text that 1.2 takes as
// it is. Such characters pass through the parser disguised as ones of a plane that Unicode leaves empty.
const (
	disguise = 0xD0000
	// spaced marks the colon of "key:{", after which YAML 1.1 needed a blank put in.
	spaced = string(rune(disguise + ':'))
)

// pair is one top-level key, its value, and the lines that they fill.
type pair struct {
	key, value *yaml.Node
	json       *jscompat.Object // if set, the value, and the node is empty
	block
}

// parseYAML returns the top-level pairs of b.
func parseYAML(b block) ([]pair, *finding.Finding) {
	text := hide(strings.Join(b.lines, "\n") + "\n")
	var document, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&document)
	if err == nil {
		if err = decoder.Decode(&second); err == nil {
			err = fmt.Errorf("yaml: line %d: a second document starts here", second.Line)
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, syntaxError(b, err)
	case len(document.Content) == 0:
		return nil, nil
	case document.Content[0].Kind != yaml.MappingNode:
		return nil, finding.Frontmatter.At(b.first, "the frontmatter is not a map").Fixed("write one \"key: value\" a line")
	}
	if strings.Contains(text, "\xf3") { // how every disguised character starts
		reveal(&document)
	}
	return pairsOf(document.Content[0], b)
}

func pairsOf(root *yaml.Node, b block) ([]pair, *finding.Finding) {
	pairs := make([]pair, 0, len(root.Content)/2)
	for i := 0; i < len(root.Content); i += 2 {
		key, end := root.Content[i], len(b.lines)
		if i+2 < len(root.Content) {
			end = max(key.Line, root.Content[i+2].Line-1)
		}
		p := pair{key: key, value: root.Content[i+1], block: b.slice(key.Line-1, end)}
		// A quote that is left open would swallow the keys below it.
		if line := p.firstAtMargin(); line > 0 && p.value.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
			return nil, finding.Frontmatter.At(line, "quoted text goes on at the margin").Fixed("close the quote, or indent the line")
		}
		pairs = append(pairs, p)
	}
	return pairs, nil
}

// firstAtMargin returns the first line of a value that YAML 1.2 would have indented by a space, or 0.
// The last bracket may stand at the margin.
func (p pair) firstAtMargin() int {
	speaks := func(line string) bool { return !isBlank(strings.TrimLeft(line, " \t")) && line != "..." }
	for i, line := range p.lines[1:] {
		if !speaks(line) || line[0] == ' ' {
			continue
		}
		if closes := strings.LastIndexAny(line, "]}") == 0 && !slices.ContainsFunc(p.lines[i+2:], speaks); !closes {
			return p.first + 1 + i
		}
	}
	return 0
}

// syntaxError places the parser's complaint in the file.
func syntaxError(b block, err error) *finding.Finding {
	line, reason := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(reason, "line %d:", &line); err == nil {
		_, reason, _ = strings.Cut(reason, ": ")
	}
	line = min(line, len(b.lines))
	for i, text := range b.lines {
		if strings.HasPrefix(strings.TrimLeft(text, " "), "\t") && !isBlank(text) && strings.Contains(reason, "character") {
			line, reason = i+1, "a tab indents the line"
			break
		}
	}
	return finding.Frontmatter.At(b.first+line-1, "broken YAML: %s", reason).
		Fixed("indent with spaces, close each bracket and quote, and quote text that holds \": \"")
}

// hide disguises control characters, line breaks that only YAML 1.1 knows, a question mark within text,
// and the backslash of the two escapes that only YAML 1.2 has.
func hide(text string) string {
	var out strings.Builder
	done, escaped := 0, false
	for i, r := range text {
		var hidden bool
		switch {
		case r == '\\':
			hidden = !escaped && (text[i+1] == '/' || isSurrogateEscape(text[i+1:]))
		case r == '?':
			before, _ := utf8.DecodeLastRuneInString(strings.TrimRight(text[:i], " "))
			hidden = text[i+1] > ' ' || !strings.ContainsRune("\n[{,:-", before)
		case r < ' ':
			hidden = r != '\t' && r != '\n'
		case r >= 0x7F:
			hidden = r <= 0x9F || r == '\u2028' || r == '\u2029' || r == '\ufeff' || r == 0xFFFE || r == 0xFFFF
		}
		if escaped = r == '\\' && !escaped; hidden {
			out.WriteString(text[done:i])
			out.WriteRune(disguise + r)
			done = i + utf8.RuneLen(r)
		}
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

func isSurrogateEscape(text string) bool {
	return len(text) >= 5 && (text[:2] == "ud" || text[:2] == "uD") && strings.IndexByte("89abcdefABCDEF", text[2]) >= 0
}

var hiddenEscapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\x{D005C}(?:/|u[[:xdigit:]]{4}))+`)
})

// reveal undoes hide in every scalar below n.
func reveal(n *yaml.Node) {
	if n.Style&yaml.DoubleQuotedStyle != 0 {
		n.Value = hiddenEscapes().ReplaceAllStringFunc(n.Value, func(escapes string) string {
			return unescape(undisguise(escapes))
		})
	}
	n.Value = undisguise(strings.TrimSuffix(strings.ReplaceAll(n.Value, spaced+": ", ":"), spaced))
	for _, child := range n.Content {
		reveal(child)
	}
}

func undisguise(text string) string {
	return strings.Map(func(r rune) rune {
		if r&^0xFFFF == disguise {
			return r - disguise
		}
		return r
	}, text)
}

// members yields the keys and values of a map.
func members(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for both := range slices.Chunk(n.Content, 2) {
			if !yield(both[0], both[1]) {
				return
			}
		}
	}
}
