package frontmatter

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"ockit/lib/jscompat"
	"ockit/lib/skills/finding"
)

// readBlock fills in the fields and the metadata.
func (d *Document) readBlock(b block) error {
	pairs, rest := cutSimple(b)
	if len(rest.lines) > 0 {
		more, fault := d.parseOrRepair(rest)
		if fault != nil {
			return fault
		}
		pairs = append(pairs, more...)
	}
	return d.readPairs(b, pairs)
}

func (d *Document) parseOrRepair(b block) ([]pair, *finding.Finding) {
	pairs, fault := parseYAML(b)
	if fault == nil {
		return pairs, nil
	}
	if b, fault = d.repair(b); fault != nil {
		return nil, fault
	}
	return parseYAML(b)
}

func (d *Document) readPairs(b block, pairs []pair) error {
	r := fieldReader{Document: d, lineValues: b.lineValues()}
	for _, p := range pairs {
		if fault := r.read(p); fault != nil {
			return fault
		}
	}
	for key, value := range r.lineValues {
		if _, set := d.Fields[key]; !set {
			d.Fields[key] = value
		}
	}
	return nil
}

// fieldReader flattens the pairs of one document.
type fieldReader struct {
	*Document
	converter
	lineValues map[string]string
}

func (r *fieldReader) read(p pair) *finding.Finding {
	key := jscompat.Trim(keyText(p.key))
	if first, _ := utf8.DecodeRuneInString(p.lines[0]); first > unicode.MaxASCII && jscompat.IsSpace(first) && r.Lines[keyMetadata] != 0 {
		return finding.Frontmatter.At(p.first, "%U indents the line, which YAML takes for text; requirements would be lost", first).
			Fixed("indent with plain spaces")
	}
	r.repeated, r.garbled = nil, false
	value, err := r.value(p.value, 0)
	if err != nil {
		return finding.Frontmatter.At(p.first, "%s is too large: %v", key, err).Fixed("simplify it")
	}
	if p.json != nil {
		value = p.json
	}
	text := r.flatten(key, value, p)
	if fault := r.checkRepeats(key, text, p); fault != nil {
		return fault
	}
	if line := p.firstAtMargin(); line > 0 && p.value.Style&yaml.FlowStyle != 0 && p.key.Column == 1 {
		r.note(finding.Dropped.At(line, "OpenClaw skips the skill, because no space indents this line of %s", key).
			Fixed("indent it with spaces"))
	}
	if r.Lines[key] = p.first; key == "" || value == nil {
		return nil
	}
	r.Fields[key] = text
	switch key {
	case keyDescription:
		r.checkDescription(p)
	case keyMetadata:
		return r.readMetadata(value, p)
	}
	return nil
}

// flatten returns a value as text. A list or map whose first line has a second colon stays as it was typed.
func (r *fieldReader) flatten(key string, value any, p pair) string {
	switch value.(type) {
	case []any, *jscompat.Object:
		if typed, ok := r.lineValues[key]; ok && p.keepsLine() {
			return typed
		}
		return string(appendJSON(nil, value))
	}
	return jscompat.Trim(toString(value))
}

func (p pair) keepsLine() bool {
	_, value := cutKey(p.lines[0])
	return strings.Contains(value, ":")
}

// checkRepeats lets the last of two equal keys win, except where requirements could be lost that way.
func (r *fieldReader) checkRepeats(key, text string, p pair) *finding.Finding {
	name, line, differs := key, p.first, r.Fields[key] != text
	if r.repeated != nil {
		name, line, differs = keyText(r.repeated), p.first+r.repeated.Line-p.key.Line, true
	} else if r.Lines[key] == 0 {
		return nil
	}
	const fix = "keep one of them"
	if key == keyMetadata && (differs || p.keepsLine()) {
		return finding.Frontmatter.At(line, "the key %s is repeated, so the skill's requirements are unclear", name).Fixed(fix)
	}
	r.note(finding.Dropped.At(line, "OpenClaw skips the skill, because the key %s is repeated", name).Fixed(fix))
	if differs {
		r.note(finding.Ambiguous.At(line, "the key %s is repeated, and its last value is used", name).Fixed(fix))
	}
	return nil
}

// checkDescription notices prose of which YAML took a part for syntax.
func (r *fieldReader) checkDescription(p pair) {
	const fix = "put the description in quotes"
	n, typed := p.value, p.text()
	switch {
	case n.Kind == yaml.MappingNode && n.Style == 0 && isProse(n.Content[0].Value):
		r.Fields[keyDescription] = typed
		r.note(finding.Misread.At(p.first, "OpenClaw shows the description as JSON, because \": \" makes it a map").Fixed(fix))
	case n.Kind != yaml.ScalarNode && n.Kind != yaml.AliasNode:
		r.note(finding.Ambiguous.At(p.first, "the description is a list or a map, not text").Fixed(fix))
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") || n.Anchor != "":
		word, _, _ := strings.Cut(typed, " ")
		r.note(finding.Ambiguous.At(p.first, "YAML takes %q for a marker and leaves it out of the description", word).Fixed(fix))
	case n.Style == 0 && strings.Contains(typed, " #"):
		_, lost, _ := strings.Cut(typed, " #")
		r.note(finding.Ambiguous.At(p.first, "YAML takes %q for a comment and leaves it out of the description", "#"+lost).Fixed(fix))
	}
}

// isProse reports whether a key reads as the start of a sentence.
func isProse(key string) bool {
	first, _ := utf8.DecodeRuneInString(key)
	return unicode.IsUpper(first) || strings.Contains(key, " ")
}
