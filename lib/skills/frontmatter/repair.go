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

// rewrite lets change edit the lines, and keeps the result only if it is YAML.
func (b block) rewrite(change func(lines []string)) bool {
	changed := block{slices.Clone(b.lines), b.first}
	if change(changed.lines); slices.Equal(changed.lines, b.lines) {
		return false
	}
	_, fault := parseYAML(changed)
	if fault == nil {
		copy(b.lines, changed.lines)
	}
	return fault == nil
}

var tightKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w):([\[{])`) })

// toYAML11 respells what is valid only in YAML 1.2: "key:{" within brackets, and a tab before a value.
func toYAML11(lines []string) {
	above := 0 // the last line that is not empty
	for i, line := range lines {
		text := strings.TrimLeft(line, " ")
		switch indent := len(line) - len(text); {
		case text == "":
			continue
		case strings.HasPrefix(text, "-\t") || strings.HasPrefix(text, "- \t"):
			line = line[:indent] + "- " + strings.TrimLeft(text[1:], " \t")
		case text[0] == '\t' && above < i:
			lines[above], line = belowOpener(lines[above], line, indent)
		}
		if start := strings.IndexAny(line, "[{"); start >= 0 {
			line = line[:start] + tightKey().ReplaceAllString(line[start:], "${1}"+spaced+": ${2}")
		}
		lines[i], above = line, i
	}
}

// belowOpener respells a line in which a tab follows indent spaces, if it starts the value of the line opener.
func belowOpener(opener, line string, indent int) (newOpener, newLine string) {
	owner := strings.TrimRight(opener, " ")
	mark := owner[strings.LastIndexByte(owner, ' ')+1:]
	column := len(owner) - len(strings.TrimLeft(owner, " -"))
	if rest := owner[column:]; rest == "" || isBlockHeader(rest) { // the value is a list's item, not a key's
		column = strings.LastIndexByte(owner[:column], '-')
	}
	value := strings.TrimLeft(line, " \t")
	key, _ := cutEntry(value)
	switch {
	case indent <= column: // the tab stands for indentation, which no YAML allows
	case isBlockHeader(mark) && opens(strings.TrimSuffix(owner, " "+mark)): // the tab is text, once the header says where the indentation ends
		opener = owner + strconv.Itoa(indent-column)
	case opens(owner) && key == "" && !strings.HasPrefix(value+" ", "- "):
		line = strings.Repeat(" ", len(line)-len(value)) + value
	}
	return opener, line
}

// opens reports whether a value may follow text, which then ends in a key or in a list's dash.
func opens(text string) bool {
	return strings.HasSuffix(text, ":") || strings.HasSuffix(text, " -") || text == "-"
}

func expandTabs(lines []string) {
	for i, line := range lines {
		text := strings.TrimLeft(line, " \t")
		lines[i] = strings.ReplaceAll(line[:len(line)-len(text)], "\t", "    ") + text
	}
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
