package frontmatter

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"ockit/lib/jscompat"
	"ockit/lib/skills/finding"
)

// repair returns b with each entry that is not YAML rewritten as its author meant it. Every line keeps its number.
func (d *Document) repair(b block) (block, *finding.Finding) {
	b.lines = slices.Clone(b.lines)
	for i, line := range b.lines {
		if text := strings.TrimLeft(line, " \t"); strings.HasPrefix(line, "\t") && (text == "" || text[0] == '#') {
			b.lines[i] = text // YAML 1.2 allows a tab on a line that says nothing
		}
	}
	for _, entry := range b.entries() {
		if _, fault := parseYAML(entry); fault != nil {
			if fault = d.repairEntry(entry, fault); fault != nil {
				return b, fault
			}
		}
	}
	return b, nil
}

// repairEntry rewrites one entry in place, or says why its meaning cannot be told.
func (d *Document) repairEntry(entry block, fault *finding.Finding) *finding.Finding {
	key, value := cutEntry(entry.lines[0])
	if entry.rewrite(toYAML11) {
		return nil
	}
	if key == keyMetadata {
		fault.Message = "metadata holds " + fault.Message + "; its requirements would be lost"
		return fault
	}
	if entry.rewrite(expandTabs) {
		d.note(finding.Dropped.At(fault.Line, "OpenClaw skips the skill, because a tab indents the value of %s", key).
			Fixed("indent with spaces"))
		return nil
	}
	if unclear := ambiguity(key, entry); unclear != nil {
		return unclear
	}
	typedKey, _, _ := strings.Cut(entry.lines[0], ":")
	quoted := typedKey + ": " + strconv.Quote(entry.text())
	if !openClawQuotes(key, value, entry) {
		d.note(finding.Dropped.At(entry.first, "OpenClaw skips the skill, because the value of %s is not valid YAML", key).
			Fixed("write %s", quoted))
	}
	clear(entry.lines)
	entry.lines[0] = quoted
	return nil
}

// rewrite passes each line through change, and keeps the result only if it is YAML.
func (b block) rewrite(change func(line string) string) bool {
	changed := block{make([]string, len(b.lines)), b.first}
	for i, line := range b.lines {
		changed.lines[i] = change(line)
	}
	if slices.Equal(changed.lines, b.lines) {
		return false
	}
	_, fault := parseYAML(changed)
	if fault == nil {
		copy(b.lines, changed.lines)
	}
	return fault == nil
}

var tightKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w):([\[{])`) })

// toYAML11 respells what is valid only in YAML 1.2: "key:{" within brackets, and a tab that follows the
// indentation of a value.
func toYAML11(line string) string {
	text := strings.TrimLeft(line, " ")
	if indent := line[:len(line)-len(text)]; strings.HasPrefix(text, "-\t") || strings.HasPrefix(text, "- \t") {
		line = indent + "- " + strings.TrimLeft(text[1:], " \t")
	} else if value := strings.TrimLeft(text, " \t"); indent != "" && !strings.HasPrefix(value+" ", "- ") {
		if key, _ := cutKey(value); key == "" {
			line = indent + strings.Repeat(" ", len(text)-len(value)) + value
		}
	}
	if start := strings.IndexAny(line, "[{"); start >= 0 {
		return line[:start] + tightKey().ReplaceAllString(line[start:], "${1}"+spaced+": ${2}")
	}
	return line
}

func expandTabs(line string) string {
	text := strings.TrimLeft(line, " \t")
	return strings.ReplaceAll(line[:len(line)-len(text)], "\t", "    ") + text
}

// ambiguity refuses to read an entry as prose if that could swallow a key that matters.
func ambiguity(key string, entry block) *finding.Finding {
	for i, line := range entry.lines[1:] {
		switch inner, _ := cutEntry(strings.TrimLeftFunc(line, jscompat.IsSpace)); inner {
		case keyName, keyDescription, keyMetadata, keyUserCalls, keyNoModel, "openclaw", "requires":
			return finding.Frontmatter.At(entry.first+1+i, "%s is indented, so it may be a key or a part of %s", inner, key).
				Fixed("move the key to the margin, or quote the value of %s", key)
		}
	}
	if entry.wraps() && (key == keyName || key == keyUserCalls || key == keyNoModel) {
		return finding.Frontmatter.At(entry.first, "the line below %s is neither a key nor a part of its value", key).
			Fixed("write one \"key: value\" a line, starting at the margin")
	}
	return nil
}

// openClawQuotes reports whether OpenClaw makes the same repair. It does for one line of three keys.
func openClawQuotes(key, value string, entry block) bool {
	_, afterColon, _ := strings.Cut(entry.lines[0], ":")
	if entry.wraps() || !isIndented(afterColon) {
		return false
	}
	return key == keyDescription || (key == "summary" || key == "read_when") && strings.Contains(value, ": ")
}
