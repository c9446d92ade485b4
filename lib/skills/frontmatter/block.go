package frontmatter

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"ockit/lib/jscompat"
)

// block is a run of frontmatter lines.
type block struct {
	lines []string
	first int // the line of the file that lines[0] is
}

func (b block) slice(from, to int) block { return block{b.lines[from:to], b.first + from} }

// entries splits b at each line that begins with a key. Lines before the first key are left out.
func (b block) entries() (entries []block) {
	start := -1
	for i, line := range b.lines {
		if key, _ := cutEntry(line); key != "" {
			if start >= 0 {
				entries = append(entries, b.slice(start, i))
			}
			start = i
		}
	}
	if start >= 0 {
		entries = append(entries, b.slice(start, len(b.lines)))
	}
	return entries
}

// text returns the value of an entry as one line of prose.
func (b block) text() string {
	_, value := cutEntry(b.lines[0])
	var parts []string
	if value != "" && !isBlockHeader(value) {
		parts = append(parts, value)
	}
	for _, line := range b.lines[1:] {
		if !isBlank(line) {
			parts = append(parts, jscompat.Trim(line))
		}
	}
	return unquote(strings.Join(parts, " "))
}

// wraps reports whether the value of an entry goes on below its key.
func (b block) wraps() bool {
	for _, line := range b.lines[1:] {
		if !isBlank(line) {
			return true
		}
	}
	return false
}

// lineValues reads each "key: value" line without YAML. OpenClaw falls back on these values.
func (b block) lineValues() map[string]string {
	values := make(map[string]string, len(b.lines))
	for i, line := range b.lines {
		key, value := cutKey(line)
		if key == "" {
			continue
		}
		if value == "" && i+1 < len(b.lines) && isIndented(b.lines[i+1]) {
			end := i + 1
			for end < len(b.lines) && (b.lines[end] == "" || isIndented(b.lines[end])) {
				end++
			}
			value = jscompat.Trim(strings.Join(b.lines[i+1:end], "\n"))
		} else {
			value = unquote(value)
		}
		if value != "" {
			values[key] = value
		}
	}
	return values
}

// cutKey splits a line that starts with a bare word and a colon. The key is "" for any other line.
func cutKey(line string) (key, value string) {
	key, value, found := strings.Cut(line, ":")
	if !found || strings.ContainsFunc(key, func(r rune) bool { return !isAlphanumeric(r) && r != '_' && r != '-' }) {
		return "", ""
	}
	return key, jscompat.Trim(value)
}

// cutEntry is cutKey for any key that people type: quoted, or of several words, or in another script.
// A bare word needs no blank after its colon, unless it is the scheme of a URL.
func cutEntry(line string) (key, value string) {
	if key, value = cutKey(line); key != "" && !strings.HasPrefix(value, "//") {
		return key, value
	}
	key, value, found := strings.Cut(line, ":")
	key = unquote(strings.TrimRight(key, " \t"))
	if first, _ := utf8.DecodeRuneInString(key); !found || !unicode.IsLetter(first) || value != "" && !isIndented(value) {
		return "", ""
	}
	return key, jscompat.Trim(value)
}

func unquote(value string) string {
	if value != "" && (value[0] == '"' || value[0] == '\'') && value[len(value)-1] == value[0] {
		return value[1:max(1, len(value)-1)]
	}
	return value
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

func isIndented(line string) bool { return line != "" && (line[0] == ' ' || line[0] == '\t') }

// isBlank reports whether a line is empty or a comment. An indented "#12" may be a part of wrapped text.
func isBlank(line string) bool {
	text := jscompat.Trim(line)
	return text == "" || line[0] == '#' || strings.HasPrefix(text, "# ")
}

// isBlockHeader reports whether a value is one such as "|" or ">-".
func isBlockHeader(value string) bool {
	header := strings.TrimRight(value, "+-123456789")
	return header == "|" || header == ">"
}
