package frontmatter

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-json/jsontext"
	"go.yaml.in/yaml/v3"

	"ockit/lib/jscompat"
	"ockit/lib/json5"
)

// cutSimple takes from the top of b the entries that need no YAML parser, whose cost is most of a discovery's:
// one line of ordinary text, and metadata that is JSON. Most frontmatter has nothing else.
func cutSimple(b block) (pairs []pair, rest block) {
	for len(b.lines) > 0 {
		end := 1
		for end < len(b.lines) && (b.lines[end] == "" || b.lines[end][0] == ' ') {
			end++
		}
		// What follows must be a key, or it may be a part of this entry.
		if end < len(b.lines) {
			if next, _ := cutSpacedKey(b.lines[end]); next == "" {
				break
			}
		}
		p, ok := simplePair(b.slice(0, end))
		if !ok {
			break
		}
		pairs, b = append(pairs, p), b.slice(end, len(b.lines))
	}
	return pairs, b
}

// cutSpacedKey is cutKey for a line that YAML reads in the same way. The value loses only spaces.
func cutSpacedKey(line string) (key, value string) {
	if key, _ = cutKey(line); key == "" {
		return "", ""
	}
	if value = line[len(key)+1:]; value != "" && value[0] != ' ' {
		return "", ""
	}
	return key, strings.Trim(value, " ")
}

func simplePair(entry block) (p pair, ok bool) {
	key, value := cutSpacedKey(entry.lines[0])
	if key == "" {
		return p, false
	}
	nodes := &[2]yaml.Node{{Kind: yaml.ScalarNode, Value: key}, {Kind: yaml.ScalarNode, Value: value}}
	p = pair{key: &nodes[0], value: &nodes[1], block: entry}
	switch {
	case key == keyMetadata:
		p.json = parseJSON(strings.Join(entry.lines, "\n")[len(key)+1:])
		return p, p.json != nil
	case value == "" || slices.ContainsFunc(entry.lines[1:], func(line string) bool { return line != "" }):
		return p, false
	case value[0] == '"':
		p.value.Style, p.value.Value = yaml.DoubleQuotedStyle, unquote(value)
		return p, len(value) > 1 && !strings.ContainsAny(p.value.Value, `"\`)
	}
	plain := !strings.Contains(value, ": ") && !strings.Contains(value, " #") && !strings.Contains(value, "\t")
	return p, plain && (isAlphanumeric(rune(value[0])) || value[0] >= 0x80) && !strings.HasSuffix(value, ":")
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// parseJSON returns the object that text is, if it is JSON but for trailing commas, and repeats no key.
// YAML reads such text alike.
func parseJSON(text string) *jscompat.Object {
	if !strings.HasPrefix(strings.TrimLeft(text, " \n"), "{") {
		return nil
	}
	compact, err := json5.ToJSON([]byte(text))
	if err != nil {
		return nil
	}
	kept := 0
	for i := range len(text) {
		if kept < len(compact) && text[i] == compact[kept] {
			kept++
		} else if text[i] != ' ' && text[i] != '\n' && text[i] != ',' {
			return nil
		}
	}
	object, decoder := new(jscompat.Object), decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	if decoder.Reset(bytes.NewBuffer(compact)); object.UnmarshalJSONFrom(decoder) != nil {
		return nil
	}
	return object
}
